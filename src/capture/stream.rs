//! Decides which sources a rig opens, and which cameras each one serves.

use super::open::open_source;
use super::source::VideoSource;
use super::stems::{PairedFolder, are_paired_folders, pair_folders};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::{Camera, PerCamera};
use crate::error::{Result, bad_input};

/// A recording whose two cameras are further apart in time is read twice, since the frames between would be kept.
const MAX_SHARED_OFFSET_MS: f64 = 1000.0;

/// A source that is opened once, for one camera or for both.
#[derive(Clone)]
pub struct Stream {
    /// The first of its cameras, after which its threads are named.
    pub camera: Camera,
    /// What the source is opened with.
    pub config: CameraConfig,
    /// The settings of each camera that it serves.
    pub cameras: PerCamera<Option<CameraConfig>>,
    /// Set for a folder whose files are paired with the other camera's.
    pub(super) paired_folder: Option<PairedFolder>,
}

impl Stream {
    /// One stream if both cameras name the same source, and else one for each camera.
    pub fn of_rig(config: &Config) -> Result<Vec<Self>> {
        if let Some(cameras) = sharing_cameras(config) {
            return Ok(vec![Self::shared(cameras)?]);
        }
        let mut folders = pair_folders(config)?;
        let mut streams = Vec::new();
        for (camera, settings) in config.cameras() {
            streams.push(Self { paired_folder: folders[camera].take(), ..Self::single(camera, settings) });
        }
        Ok(streams)
    }

    /// Whether one stream serves both cameras.
    pub fn is_shared(config: &Config) -> bool {
        sharing_cameras(config).is_some()
    }

    /// Whether a recorded frame's only partner is the one with the very same time: the other part of its picture, or
    /// the file of the same name.
    pub fn pairs_exactly(config: &Config) -> bool {
        let unshifted = config.cameras().all(|(_, settings)| settings.time_offset_ms == 0.0);
        unshifted && config.is_recorded() && (Self::is_shared(config) || are_paired_folders(config))
    }

    pub(super) fn single(camera: Camera, config: &CameraConfig) -> Self {
        let cameras = PerCamera::from_fn(|other| (other == camera).then(|| config.clone()));
        Self { camera, config: config.clone(), cameras, paired_folder: None }
    }

    /// The mode may be written under either camera.
    fn shared(cameras: PerCamera<&CameraConfig>) -> Result<Self> {
        let PerCamera { visible, infrared } = cameras;
        if let Some(key) = disputed_mode_key(visible, infrared) {
            return Err(bad_input!(
                "both cameras read {}, which is opened once, but they differ in `{key}`; give both the same",
                visible.resolved
            ));
        }
        let config = CameraConfig {
            width: visible.width.or(infrared.width),
            height: visible.height.or(infrared.height),
            format: visible.format.or(infrared.format),
            fps: visible.fps.or(infrared.fps),
            sensor_mode: visible.sensor_mode.or(infrared.sensor_mode),
            sensor: infrared.sensor,
            timeout_s: visible.timeout_s.min(infrared.timeout_s),
            ..visible.clone()
        };
        let cameras = PerCamera::from_fn(|camera| Some(cameras[camera].clone()));
        Ok(Self { camera: Camera::Visible, config, cameras, paired_folder: None })
    }

    pub(super) fn open(&self) -> Result<Box<dyn VideoSource>> {
        match &self.paired_folder {
            Some(folder) => Ok(Box::new(folder.open())),
            None => open_source(self.camera, &self.config),
        }
    }
}

/// The two cameras' settings, if one opening of their source can serve both.
fn sharing_cameras(config: &Config) -> Option<PerCamera<&CameraConfig>> {
    let visible = config.camera(Camera::Visible)?;
    let infrared = config.camera(Camera::Infrared)?;
    // The simulated rig is two cameras under one name.
    let is_one_source = visible.resolved == infrared.resolved && visible.resolved != Source::Simulated;
    let are_live = !visible.is_recording() && !infrared.is_recording();
    let can_share = is_one_source && (are_live || are_played_alike(visible, infrared));
    can_share.then_some(PerCamera { visible, infrared })
}

fn are_played_alike(visible: &CameraConfig, infrared: &CameraConfig) -> bool {
    let are_recordings = visible.is_recording() && infrared.is_recording();
    let has_one_rate = visible.fps == infrared.fps || !matches!(visible.resolved, Source::Pictures(_));
    let are_near = (visible.time_offset_ms - infrared.time_offset_ms).abs() <= MAX_SHARED_OFFSET_MS;
    are_recordings && has_one_rate && are_near && visible.repeat == infrared.repeat
}

/// A key in which the cameras ask one device for different modes. No other source is asked for a mode.
fn disputed_mode_key(visible: &CameraConfig, infrared: &CameraConfig) -> Option<&'static str> {
    if !matches!(visible.resolved, Source::V4l2(_) | Source::Csi(_)) {
        return None;
    }
    let keys = [
        ("width", differ(visible.width, infrared.width)),
        ("height", differ(visible.height, infrared.height)),
        ("format", differ(visible.format, infrared.format)),
        ("fps", differ(visible.fps, infrared.fps)),
        ("sensor_mode", differ(visible.sensor_mode, infrared.sensor_mode)),
        ("backend", visible.backend != infrared.backend),
    ];
    keys.into_iter().find_map(|(key, is_disputed)| is_disputed.then_some(key))
}

fn differ<T: PartialEq>(first: Option<T>, second: Option<T>) -> bool {
    first.is_some() && second.is_some() && first != second
}
