//! The rig file: one module for each section.

mod calibration;
mod camera;
mod fusion;
mod http;
mod model;
mod mqtt;
mod outputs;
mod regions;
mod secret;
mod source;
mod yaml;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use calibration::Calibration;
pub use camera::{CameraConfig, CaptureBackend, Format, Sensor, SensorPolarity, Telemetry};
pub use fusion::{FusionConfig, TrackingConfig};
pub use http::HttpConfig;
pub use model::{Backend, Expected, ModelConfig, WantedPrecision, read_labels};
pub use mqtt::{Broker, MqttConfig};
pub use outputs::{JournalConfig, OutputsConfig};
pub use regions::{Line, Mask, Zone};
pub use secret::SecretFile;
pub use source::Source;
use yaml::{Checked, Problem, in_range};

use crate::domain::{Camera, Size};
use crate::error::Result;

pub const DEFAULT_PATH: &str = "/etc/pitviper/rig.yaml";
const VERSION: u32 = 1;

/// A rig: its cameras, its model, and where detections go. Relative paths are relative to this file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pitviper rig file")]
pub struct Config {
    /// The version of this format.
    #[serde(default = "version")]
    pub version: u32,
    /// The default is the file's stem.
    #[serde(default)]
    pub name: String,
    /// The default is `$STATE_DIRECTORY`, else `pitviper` in the user's XDG state folder.
    #[serde(default)]
    pub state_dir: PathBuf,
    pub cameras: Cameras,
    pub model: ModelConfig,
    /// The most messages a second from live cameras.
    #[serde(default)]
    pub max_fps: Option<f64>,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub fusion: FusionConfig,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub tracking: TrackingConfig,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub zones: Vec<Zone>,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub lines: Vec<Line>,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub masks: Vec<Mask>,
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub outputs: OutputsConfig,
    /// The file's own absolute path.
    #[serde(skip)]
    pub path: PathBuf,
    /// The content of `fusion.calibration`.
    #[serde(skip)]
    pub calibration: Option<Calibration>,
}

fn version() -> u32 {
    VERSION
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cameras {
    pub visible: Option<CameraConfig>,
    pub infrared: Option<CameraConfig>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = Self::load_uncalibrated(path)?;
        config.calibration = config.fusion.calibration.as_deref().map(Calibration::load).transpose()?;
        Ok(config)
    }

    /// Leaves the calibration file unread, for the command that is about to write it.
    pub fn load_uncalibrated(path: &Path) -> Result<Self> {
        yaml::load(
            path,
            "rig file",
            "Write one with `pitviper init`, or name another with --config",
            |config: &mut Self| {
                config.path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
                config.complete()
            },
        )
    }

    /// Fills in defaults that depend on the file's place, makes paths absolute, and checks what types cannot.
    fn complete(&mut self) -> Checked {
        if self.version != VERSION {
            return Err(Problem::at(
                "version",
                format!("version {} is unknown; this pitviper reads version {VERSION}", self.version),
            ));
        }
        let (folder, named) = (crate::store::parent(&self.path).to_owned(), !self.name.is_empty());
        if !named {
            self.name = self.path.file_stem().unwrap_or_default().to_string_lossy().replace(['+', '#'], "-");
        }
        yaml::check_name("name", &self.name)?;
        self.state_dir =
            if self.state_dir.as_os_str().is_empty() { default_state_dir() } else { folder.join(&self.state_dir) };
        if self.cameras().next().is_none() {
            return Err(Problem::at("cameras", "there is no camera; add `visible:` or `infrared:` with a `source:`"));
        }
        for (camera, config) in
            [(Camera::Visible, &mut self.cameras.visible), (Camera::Infrared, &mut self.cameras.infrared)]
        {
            if let Some(config) = config {
                config.complete(camera, &folder).map_err(|problem| problem.under(&format!("cameras.{camera}")))?;
            }
        }
        self.model.complete(&folder).map_err(|problem| problem.under("model"))?;
        in_range("max_fps", self.max_fps, 0.01..=1000.0)?;
        self.fusion.complete(&folder).map_err(|problem| problem.under("fusion"))?;
        self.tracking.check().map_err(|problem| problem.under("tracking"))?;
        regions::check(self)?;
        self.outputs.complete(&folder, named).map_err(|problem| problem.under("outputs"))
    }

    pub fn camera(&self, camera: Camera) -> Option<&CameraConfig> {
        match camera {
            Camera::Visible => self.cameras.visible.as_ref(),
            Camera::Infrared => self.cameras.infrared.as_ref(),
        }
    }

    pub fn cameras(&self) -> impl Iterator<Item = (Camera, &CameraConfig)> {
        Camera::BOTH.into_iter().filter_map(|camera| Some((camera, self.camera(camera)?)))
    }

    /// Whether every camera is a recording.
    pub fn is_recorded(&self) -> bool {
        self.cameras().all(|(_, camera)| camera.is_recording())
    }

    /// The visible camera's upright size, if the rig file or the calibration tells it.
    pub fn visible_size(&self) -> Option<Size> {
        self.camera(Camera::Visible)
            .and_then(CameraConfig::upright_size)
            .or(self.calibration.as_ref().map(|known| known.visible_size))
    }

    /// Where frames are kept for the acceptance test.
    pub fn samples_folder(&self) -> PathBuf {
        self.state_dir.join("samples").join(self.key())
    }

    /// Names this rig's own files where several rigs share a state folder.
    pub fn key(&self) -> String {
        crate::store::key_of(&self.path.to_string_lossy())
    }
}

fn default_state_dir() -> PathBuf {
    let set = |name: &str| {
        std::env::var_os(name).and_then(|value| std::env::split_paths(&value).next()).filter(|path| path.is_absolute())
    };
    let own = || set("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    set("STATE_DIRECTORY").unwrap_or_else(|| own().unwrap_or_else(|| "/var/lib".into()).join("pitviper"))
}
