//! Turns a camera's pictures into frames: crops telemetry, sets the contrast window, and recognises a closed shutter
//! or a frozen picture. It takes the time as an argument.

use std::time::Duration;

use super::repeats::Repeats;
use super::thermal::{Levels, Steady, read_sensor};
use crate::config::{CameraConfig, Sensor, SensorPolarity, Source};
use crate::domain::{Camera, Frame, Image, PixelFormat, Timestamp};
use crate::error::Result;

/// Slow thermal cores repeat each frame to fill a faster stream. A longer repeat is the shutter.
const SHUTTER_AFTER: Duration = Duration::from_millis(250);
/// A frame whose median moves by this share of the window is not believed until the next one agrees.
const WILD: f32 = 0.75;

pub enum Conditioned {
    /// Its index and times are still to be set.
    Frame(Frame),
    /// A repeated or wild frame, left out.
    Skipped,
    Shutter,
    /// The picture has not changed for `frozen_s`.
    Frozen,
}

pub struct Conditioner {
    camera: Camera,
    config: CameraConfig,
    stills: bool,
    /// Whether repeats and wild frames are looked for. Every frame of a recording is kept.
    watchful: bool,
    window: Steady,
    turn: usize,
    repeats: Repeats,
    median: f32,
    doubted: Option<f32>,
    after_shutter: bool,
}

impl Conditioner {
    pub fn new(camera: Camera, config: &CameraConfig) -> Self {
        Self {
            camera,
            config: config.clone(),
            stills: config.is_stills(),
            watchful: config.frozen_s > 0.0 && (!config.is_recording() || config.resolved == Source::Simulated),
            window: Steady::default(),
            turn: 0,
            repeats: Repeats::default(),
            median: 0.0,
            doubted: None,
            after_shutter: false,
        }
    }

    pub fn for_stills(camera: Camera, config: &CameraConfig) -> Self {
        Self { stills: true, watchful: false, ..Self::new(camera, config) }
    }

    pub fn condition(&mut self, image: Image, now: Timestamp) -> Result<Conditioned> {
        let infrared = self.camera == Camera::Infrared;
        let thermal = infrared && self.config.sensor != Some(Sensor::Nir);
        let (image, radiometry, closed) = if thermal {
            read_sensor(image, &self.config).map(|reading| (reading.image, reading.radiometry, reading.shutter))?
        } else {
            (image, None, false)
        };
        if self.watchful {
            let repeated = self.repeats.lasted(&image, now, thermal);
            // An encoder also repeats the picture when little moves, so a network camera's repeats are no shutter.
            let raw = !matches!(self.config.resolved, Source::Rtsp(_));
            match repeated.filter(|_| thermal && raw && self.repeats.moving) {
                _ if repeated.is_some_and(|time| time.as_secs_f64() >= self.config.frozen_s) => {
                    return Ok(Conditioned::Frozen);
                }
                Some(time) if time < SHUTTER_AFTER && !closed => return Ok(Conditioned::Skipped),
                None if !closed => {}
                _ => {
                    self.after_shutter = true;
                    return Ok(Conditioned::Shutter);
                }
            }
        }
        let mut frame =
            Frame { orientation: self.config.orientation(), still: self.stills, radiometry, ..Frame::new(image) };
        if infrared || frame.image.format() == PixelFormat::Gray16 {
            self.turn = self.turn.wrapping_add(1);
            let levels = Levels::of(&frame.image, (!self.stills).then_some(self.turn));
            // A TC001's first frames are filler of one value.
            let filler = self.watchful && radiometry.is_some() && levels.low == levels.high;
            if filler || (self.watchful && thermal && self.is_wild(levels.median, now)) {
                return Ok(Conditioned::Skipped);
            }
            let min_width = match (radiometry, frame.image.format()) {
                (Some(radiometry), _) => 2.0 / radiometry.kelvin_per_count,
                (None, PixelFormat::Gray16) => 64.0,
                (None, _) => 32.0,
            };
            let target = levels.window(min_width);
            frame.window = Some(if self.stills { target } else { self.window.follow(target, now) });
            frame.white_hot = thermal.then_some(self.config.polarity == SensorPolarity::White);
        }
        Ok(Conditioned::Frame(frame))
    }

    fn is_wild(&mut self, median: f32, now: Timestamp) -> bool {
        let reach = self.window.current().map_or(f32::MAX, |window| WILD * (window.high - window.low));
        let (step, doubted) = (median - self.median, self.doubted.take());
        if step.abs() > reach && doubted.is_none_or(|before| (median - before).abs() > reach) {
            self.doubted = Some(median);
            return true;
        }
        if std::mem::take(&mut self.after_shutter) || step.abs() > reach {
            self.window.shift(step, now);
        }
        self.median = median;
        false
    }
}

#[cfg(test)]
mod tests;
