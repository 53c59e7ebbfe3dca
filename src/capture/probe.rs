//! Opens a camera's source once, to see whether frames come from it.

use std::fmt;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use super::gst::gstreamer_version;
use super::open::open_source;
use super::source::Pull;
use crate::config::CameraConfig;
use crate::domain::{Camera, PixelFormat, Size, Timestamp};
use crate::error::{Result, failure};
use crate::sync::spawn;

/// Enough to tell a rate by.
const FRAMES: u32 = 10;
/// How long opening and closing the source may take beyond the wait for its frames.
const HANG_MARGIN: Duration = Duration::from_secs(12);

/// What a source gave, before any telemetry or `crop` is taken off.
#[derive(Clone, Copy, Debug)]
pub struct Probed {
    pub size: Size,
    pub format: PixelFormat,
    /// As the frames came, or as a recording announces it. `None` if it cannot be told.
    pub fps: Option<f64>,
}

impl fmt::Display for Probed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.size, self.format)?;
        match self.fps {
            Some(fps) => write!(formatter, " at {fps:.1} fps"),
            None => Ok(()),
        }
    }
}

/// Opens the source exactly once, and reads a few frames for at most `patience`. It returns even if a driver hangs.
pub fn probe(camera: Camera, config: &CameraConfig, patience: Duration) -> Result<Probed> {
    // GStreamer's first start scans every plugin, which is not the camera's time.
    gstreamer_version()?;
    let (sender, result) = sync_channel(1);
    let config = config.clone();
    spawn(camera.name(), move || {
        // Nobody listens any more after a hang.
        let _ = sender.send(read_frames(camera, &config, patience));
    })?;
    let limit = patience + HANG_MARGIN;
    result.recv_timeout(limit).map_err(|_| failure!("its driver has not answered for {} s", limit.as_secs()))?
}

fn read_frames(camera: Camera, config: &CameraConfig, patience: Duration) -> Result<Probed> {
    let mut source = open_source(camera, config)?;
    let deadline = Timestamp::now() + patience;
    let mut probed = None;
    let mut first_arrival = None;
    let mut frames = 0;
    while frames < FRAMES && Timestamp::now() < deadline {
        let captured = match source.pull()? {
            Pull::Image(captured) => captured,
            Pull::Waiting => continue,
            Pull::End => return probed.ok_or_else(|| failure!("the stream ended")),
        };
        let since_first = first_arrival.get_or_insert_with(Timestamp::now).elapsed();
        let interval = if config.is_recording() { captured.interval } else { since_first.checked_div(frames) };
        let fps = interval.filter(|interval| !interval.is_zero()).map(|interval| 1.0 / interval.as_secs_f64());
        probed = Some(Probed { size: captured.image.size(), format: captured.image.format(), fps });
        frames += 1;
    }
    probed.ok_or_else(|| failure!("no frame came for {:.1} s", patience.as_secs_f32()))
}
