//! What `check`, a start and a reload all ask of a rig file's cameras.

use crate::capture::{self, Recording, UnopenedRecording};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::Camera;
use crate::error::{Blame, Error, Result};

/// Refuses a source that can never give a frame. Returns the errors that are this machine's fault, such as a missing
/// plugin: the rig file may be meant for another.
///
/// Live cameras are not opened, since they may come later. Files are, as far as their first frame.
pub fn validate_sources(config: &Config) -> Result<Vec<Error>> {
    let (mut recordings, _) = Recording::of_rig(config)?;
    let mut lacks = Vec::new();
    for (camera, settings) in config.cameras() {
        match validate_source(camera, settings, recordings[camera].take()) {
            Ok(()) => {}
            Err(error) if error.blame == Blame::System || settings.awaits_credential() => lacks.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok(lacks)
}

fn validate_source(camera: Camera, settings: &CameraConfig, recording: Option<UnopenedRecording>) -> Result<()> {
    match (&settings.resolved, recording) {
        (Source::Pipeline(_), _) => capture::check_pipeline(camera, settings)
            .map_err(|error| error.about(format_args!("`cameras.{camera}.gstreamer`"))),
        (Source::Video(_) | Source::Pictures(_), Some(recording)) => {
            recording.open()?.next_frame()?;
            Ok(())
        }
        _ => settings.password().map(drop),
    }
}
