//! The rig file's top level, and how the file is loaded.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::calibration::Calibration;
use super::camera::CameraConfig;
use super::fusion::{FusionConfig, TrackingConfig};
use super::model::ModelConfig;
use super::outputs::{OutputsConfig, RigName};
use super::regions::{self, Line, Mask, Zone};
use super::validation::{Checked, InvalidValue, check_name, check_version, in_range};
use super::yaml::{self, FileKind};
use crate::domain::{Camera, Size, redact};
use crate::error::Result;
use crate::store;

/// The rig file that the `pitviper` service reads.
pub const DEFAULT_PATH: &str = "/etc/pitviper/rig.yaml";
const VERSION: u32 = 1;
const RIG_FILE: FileKind =
    FileKind { name: "rig file", how_to_get: "Write one with `pitviper init`, or name another with --config" };

/// A rig: its cameras, its model, and where detections go. Relative paths are relative to this file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pitviper rig file")]
pub struct Config {
    /// The version of this format.
    #[serde(default = "default_version")]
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
    /// The width and height of the picture on which the zones, lines and masks were drawn. The default is the visible
    /// camera's size, from its settings, the calibration or its first frame.
    #[serde(default)]
    pub scene_size: Option<Size>,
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

fn default_version() -> u32 {
    VERSION
}

/// The cameras. A rig needs at least one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cameras {
    pub visible: Option<CameraConfig>,
    pub infrared: Option<CameraConfig>,
}

impl Cameras {
    fn complete(&mut self, folder: &Path) -> Checked {
        if self.visible.is_none() && self.infrared.is_none() {
            return Err(InvalidValue::in_section("there is no camera; add `visible:` or `infrared:` with a `source:`"));
        }
        if let Some(visible) = &mut self.visible {
            visible.complete(Camera::Visible, folder).map_err(|problem| problem.under("visible"))?;
        }
        if let Some(infrared) = &mut self.infrared {
            infrared.complete(Camera::Infrared, folder).map_err(|problem| problem.under("infrared"))?;
        }
        Ok(())
    }
}

impl Config {
    /// Reads and validates the rig file, and the calibration file that it names.
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = Self::load_uncalibrated(path)?;
        if let Some(calibration_file) = &config.fusion.calibration {
            config.calibration = Some(Calibration::load(calibration_file)?);
        }
        Ok(config)
    }

    /// Leaves the calibration file unread, for the command that is about to write it.
    pub fn load_uncalibrated(path: &Path) -> Result<Self> {
        yaml::load(path, &RIG_FILE, |config: &mut Self| {
            config.path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            config.complete()
        })
    }

    /// Fills in defaults that depend on the file's place, makes paths absolute, and checks what types cannot.
    pub(super) fn complete(&mut self) -> Checked {
        check_version(self.version, VERSION)?;
        let folder = store::parent(&self.path).to_owned();

        let rig_name = if self.name.is_empty() { RigName::FromFileStem } else { RigName::Written };
        if rig_name == RigName::FromFileStem {
            self.name = default_name(&self.path);
        }
        check_name("name", &self.name)?;

        if self.state_dir.as_os_str().is_empty() {
            self.state_dir = default_state_dir();
        } else {
            self.state_dir = folder.join(&self.state_dir);
        }

        self.cameras.complete(&folder).map_err(|problem| problem.under("cameras"))?;
        self.model.complete(&folder).map_err(|problem| problem.under("model"))?;
        in_range("max_fps", self.max_fps, 0.01..=1000.0)?;
        self.fusion.complete(&folder).map_err(|problem| problem.under("fusion"))?;
        self.tracking.check().map_err(|problem| problem.under("tracking"))?;
        regions::check_scene_size(self.scene_size)?;
        regions::check(&self.zones, &self.lines, &self.masks, &self.tracking)?;
        self.outputs.complete(&folder, rig_name).map_err(|problem| problem.under("outputs"))
    }

    pub fn camera(&self, camera: Camera) -> Option<&CameraConfig> {
        match camera {
            Camera::Visible => self.cameras.visible.as_ref(),
            Camera::Infrared => self.cameras.infrared.as_ref(),
        }
    }

    /// The cameras that the rig has, the visible one first.
    pub fn cameras(&self) -> impl Iterator<Item = (Camera, &CameraConfig)> {
        Camera::BOTH.into_iter().filter_map(|camera| Some((camera, self.camera(camera)?)))
    }

    /// Whether every camera is a recording.
    pub fn is_recorded(&self) -> bool {
        self.cameras().all(|(_, camera)| camera.is_recording())
    }

    /// The visible camera's upright size, if the rig file or the calibration tells it.
    pub fn visible_size(&self) -> Option<Size> {
        let configured = self.camera(Camera::Visible).and_then(CameraConfig::upright_size);
        let calibrated = self.calibration.as_ref().map(|calibration| calibration.visible_size);
        configured.or(calibrated)
    }

    /// The camera on whose picture the zones, lines and masks are drawn.
    pub fn scene_camera(&self) -> Camera {
        if self.cameras.visible.is_some() { Camera::Visible } else { Camera::Infrared }
    }

    /// Changes with the regions' points, and with those settings of the scene's camera that decide what its picture
    /// shows. A scene size that was taken from a frame holds for as long as this does.
    pub fn scene_key(&self) -> String {
        let picture = self.camera(self.scene_camera()).map(|camera| {
            json!({
                "source": camera.source.as_deref().map(redact),
                "gstreamer": camera.gstreamer.as_deref().map(redact),
                "width": camera.width,
                "height": camera.height,
                "format": camera.format,
                "sensor": camera.sensor,
                "telemetry": camera.telemetry,
                "crop": camera.crop,
                "rotate": camera.rotate,
                "flip": camera.flip,
            })
        });
        let zones: Vec<_> = self.zones.iter().map(|zone| &zone.polygon).collect();
        let lines: Vec<_> = self.lines.iter().map(|line| [line.from, line.to]).collect();
        let masks: Vec<_> = self.masks.iter().map(|mask| &mask.polygon).collect();
        store::key_of(&json!([self.scene_camera(), picture, zones, lines, masks]))
    }

    /// Every class name that a zone, line or mask filters by.
    pub fn region_classes(&self) -> impl Iterator<Item = &String> {
        let of_zones = self.zones.iter().flat_map(|zone| &zone.classes);
        let of_lines = self.lines.iter().flat_map(|line| &line.classes);
        let of_masks = self.masks.iter().flat_map(|mask| &mask.classes);
        of_zones.chain(of_lines).chain(of_masks)
    }

    /// Where frames are kept for the acceptance test.
    pub fn samples_folder(&self) -> PathBuf {
        self.state_dir.join("samples").join(self.key())
    }

    /// Names this rig's own files where several rigs share a state folder.
    pub fn key(&self) -> String {
        store::key_of(&self.path.to_string_lossy())
    }
}

/// The name of a rig whose file sets none: the file's stem, with MQTT's wildcards replaced.
pub fn default_name(rig_file: &Path) -> String {
    let stem = rig_file.file_stem().unwrap_or_default();
    stem.to_string_lossy().replace(['+', '#'], "-")
}

fn default_state_dir() -> PathBuf {
    if let Some(from_systemd) = folder_from_environment("STATE_DIRECTORY") {
        return from_systemd;
    }
    if let Some(state_home) = folder_from_environment("XDG_STATE_HOME") {
        return state_home.join("pitviper");
    }
    match std::env::home_dir() {
        Some(home) => home.join(".local/state/pitviper"),
        None => PathBuf::from("/var/lib/pitviper"),
    }
}

/// The first folder that the variable lists, if it is an absolute path.
fn folder_from_environment(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    let first = std::env::split_paths(&value).next()?;
    first.is_absolute().then_some(first)
}
