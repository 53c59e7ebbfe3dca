//! The rig file's top level, and how the file is loaded.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::alarms::{self, AlarmRule, Surroundings};
use super::calibration::Calibration;
use super::camera::CameraConfig;
use super::evidence::EvidenceConfig;
use super::fusion::{FusionConfig, TrackingConfig};
use super::model::ModelConfig;
use super::outputs::{OutputsConfig, RigName};
use super::regions::{self, Line, Mask, Zone};
use super::schedule::Location;
use super::switch::Switch;
use super::validation::{Checked, InvalidValue, check_name, check_version, in_range};
use super::yaml::{self, FileKind};
use crate::domain::{Camera, Size, redact};
use crate::error::{Result, bad_input};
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
    /// For sunset and sunrise in the alarms' schedules.
    #[serde(default)]
    pub location: Option<Location>,
    pub cameras: Cameras,
    /// It may be left out where the only alarms are on temperature.
    #[serde(default = "ModelConfig::absent", skip_serializing_if = "ModelConfig::is_absent")]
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
    pub alarms: Vec<AlarmRule>,
    /// It is on by default when there are alarms. With `false` they are stored without pictures and clips.
    #[serde(default)]
    pub evidence: Option<Switch<EvidenceConfig>>,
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
        self.complete_model(&folder)?;
        in_range("max_fps", self.max_fps, 0.01..=1000.0)?;
        self.fusion.complete(&folder).map_err(|problem| problem.under("fusion"))?;
        self.tracking.check().map_err(|problem| problem.under("tracking"))?;
        regions::check_scene_size(self.scene_size)?;
        regions::check(&self.zones, &self.lines, &self.masks, &self.tracking)?;
        self.check_alarms()?;
        self.outputs.complete(&folder, rig_name).map_err(|problem| problem.under("outputs"))
    }

    fn complete_model(&mut self, folder: &Path) -> Checked {
        if self.has_model() {
            return self.model.complete(folder).map_err(|problem| problem.under("model"));
        }
        let watches_only_heat = !self.alarms.is_empty() && self.alarms.iter().all(AlarmRule::is_on_heat);
        if !watches_only_heat || !self.lines.is_empty() || self.fusion.infrared_model.is_some() {
            let message = "this is missing; add a line such as `model: {path: best.onnx}`. Only a rig that watches \
                           nothing but temperatures needs none";
            return Err(InvalidValue::at("model", message));
        }
        Ok(())
    }

    fn check_alarms(&self) -> Checked {
        if let Some(location) = self.location {
            location.check().map_err(|problem| problem.under("location"))?;
        }
        if let Some(Switch::Set(evidence)) = &self.evidence {
            evidence.check().map_err(|problem| problem.under("evidence"))?;
        }
        let surroundings = Surroundings {
            zones: &self.zones,
            lines: &self.lines,
            cameras: self.cameras().map(|(camera, _)| camera).collect(),
            location: self.location,
            has_tracks: self.tracking.enabled,
        };
        alarms::check(&self.alarms, &surroundings)
    }

    /// The same rig without zones, lines and alarms, which only name classes and change no detection.
    pub fn without_rules(&self) -> Self {
        Self { zones: Vec::new(), lines: Vec::new(), alarms: Vec::new(), ..self.clone() }
    }

    pub fn has_model(&self) -> bool {
        !self.model.is_absent()
    }

    /// For the commands that are about the model.
    pub fn require_model(&self) -> Result<()> {
        if !self.has_model() {
            return Err(bad_input!("{} has no `model`, which this command is about; add one", self.path.display()));
        }
        Ok(())
    }

    /// The settings for pictures and clips, if any are kept.
    pub fn evidence(&self) -> Option<EvidenceConfig> {
        let switch = self.evidence.clone().unwrap_or(Switch::Plain(true));
        switch.settings().filter(|_| !self.alarms.is_empty())
    }

    /// The limits on what is stored. Where the rig file sets none, a rig without alarms deletes nothing, because the
    /// limits that its old alarms were kept under may have been removed with them.
    pub fn evidence_limits(&self) -> EvidenceConfig {
        match self.evidence {
            Some(Switch::Set(evidence)) => evidence,
            _ if self.alarms.is_empty() => EvidenceConfig::WITHOUT_LIMITS,
            _ => EvidenceConfig::default(),
        }
    }

    /// Takes the state folder of the packaged service, if this is one of its rig files and names none itself.
    pub fn adopt_service_state_dir(&mut self) {
        let is_packaged = self.path.parent() == Path::new(DEFAULT_PATH).parent();
        if !is_packaged || self.state_dir != default_state_dir() || std::env::var_os("STATE_DIRECTORY").is_some() {
            return;
        }
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let instance = if self.path == Path::new(DEFAULT_PATH) { String::new() } else { format!("@{stem}") };
        self.state_dir = format!("/var/lib/pitviper{instance}").into();
    }

    /// Where this rig's alarms are stored, with its arming.
    pub fn alarms_folder(&self) -> PathBuf {
        self.state_dir.join("alarms").join(store::identifier(&self.name))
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

    /// Stands for the settings that decide what a pair shows: where its frames come from, and [`Self::picture_key`].
    pub fn view_key(&self) -> String {
        let origin = |(_, settings): (Camera, &CameraConfig)| {
            let CameraConfig { width, height, sensor_mode, telemetry, .. } = *settings;
            let source = settings.source.as_deref().or(settings.gstreamer.as_deref());
            (source.map(redact), width, height, sensor_mode, telemetry)
        };
        let origins: Vec<_> = self.cameras().map(origin).collect();
        store::key_of(&(origins, self.picture_key()))
    }

    /// Stands for the settings that make pictures of the frames, and align the two. Several recordings of one rig
    /// share it.
    pub fn picture_key(&self) -> String {
        let view = |(camera, settings): (Camera, &CameraConfig)| {
            let CameraConfig { crop, rotate, flip, sensor, polarity, window, window_c, kelvin_per_count, .. } =
                *settings;
            (camera, crop, rotate, flip, sensor, polarity, window, window_c, kelvin_per_count)
        };
        let views: Vec<_> = self.cameras().map(view).collect();
        store::key_of(&(views, self.calibration.as_ref().map(|calibration| calibration.to_yaml(""))))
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

    /// Every class name that a zone, line, mask or alarm filters by.
    pub fn region_classes(&self) -> impl Iterator<Item = &String> {
        let of_zones = self.zones.iter().flat_map(|zone| &zone.classes);
        let of_lines = self.lines.iter().flat_map(|line| &line.classes);
        let of_masks = self.masks.iter().flat_map(|mask| &mask.classes);
        let of_alarms = self.alarms.iter().flat_map(|alarm| &alarm.classes);
        of_zones.chain(of_lines).chain(of_masks).chain(of_alarms)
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
