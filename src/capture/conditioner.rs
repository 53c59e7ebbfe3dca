//! Turns a camera's images into frames: crops telemetry, recognises a frozen image or a closed shutter, and sets the
//! contrast window. It takes the time as an argument.

use std::sync::Arc;
use std::time::Duration;

use super::crop::crop_image;
use super::repeats::{RepeatDetector, RepeatNotice};
use super::thermal::{
    SampleGrid, Sampling, SensorImage, SettingsCheck, SmoothedWindow, fixed_window, read_sensor, scene_levels,
};
use crate::config::{CameraConfig, Sensor, SensorPolarity, Source};
use crate::domain::{Camera, Frame, Image, PixelFormat, Timestamp};
use crate::error::Result;

/// Slow thermal cores repeat each frame to fill a faster stream. A longer repeat is the shutter.
const SHUTTER_AFTER: Duration = Duration::from_millis(250);
/// No shutter stays closed for this long. With `frozen_s: 0`, a longer repeat is a still scene.
const LONGEST_SHUTTER: Duration = Duration::from_secs(5);
/// A frame whose median moves by this share of the window is an outlier, unless the frame before it agrees.
const OUTLIER_STEP: f32 = 0.75;

/// The narrowest contrast window, for a sensor that measures temperature and for those that do not.
const MIN_WINDOW_KELVIN: f32 = 2.0;
const MIN_WINDOW_16_BIT: f32 = 64.0;
const MIN_WINDOW_8_BIT: f32 = 32.0;

/// What became of an image.
pub enum Conditioned {
    /// Its index and times are still to be set.
    Frame(Frame),
    /// A repeat, a filler or an outlier, which is left out.
    Skipped,
    /// A thermal sensor has closed its shutter to calibrate itself.
    Shutter,
    /// The image has not changed for `frozen_s`.
    Frozen,
}

/// Conditions the images of one camera, which must come in their order.
pub struct Conditioner {
    camera: Camera,
    config: CameraConfig,
    /// Whether the images are unrelated, so that each gets a window of its own.
    stills: bool,
    /// Whether a freeze, the shutter, fillers and outliers are looked for. Every frame of a recording is kept.
    drops_bad_frames: bool,
    repeats: RepeatDetector,
    settings: SettingsCheck,
    window: SmoothedWindow,
    /// Counts the frames whose percentiles were taken, so that each is sampled in other rows.
    sampled_frames: usize,
    /// The median level of the last frame that was accepted.
    last_median: f32,
    /// The median level of the last frame, if that was left out as an outlier.
    outlier_median: Option<f32>,
    /// Whether the shutter has closed since the last frame that was accepted.
    after_shutter: bool,
    /// Since when the sensor has said without a break that its shutter is closed.
    flagged_since: Option<Timestamp>,
}

impl Conditioner {
    pub fn new(camera: Camera, config: &CameraConfig) -> Self {
        let acts_as_live = !config.is_recording() || config.resolved == Source::Simulated;
        // A thermal camera's first repeat already matters, since it may be the start of the shutter.
        let notice = if is_thermal(camera, config) { RepeatNotice::AtOnce } else { RepeatNotice::OneFrameLate };
        Self {
            camera,
            config: config.clone(),
            stills: config.is_stills(),
            drops_bad_frames: acts_as_live,
            repeats: RepeatDetector::new(notice),
            settings: SettingsCheck::new(camera),
            window: SmoothedWindow::default(),
            sampled_frames: 0,
            last_median: 0.0,
            outlier_median: None,
            after_shutter: false,
            flagged_since: None,
        }
    }

    /// For unrelated images, whatever the source in `config` is.
    pub fn for_stills(camera: Camera, config: &CameraConfig) -> Self {
        Self { stills: true, drops_bad_frames: false, ..Self::new(camera, config) }
    }

    pub fn condition(&mut self, image: Image, now: Timestamp) -> Result<Conditioned> {
        let sensor = if self.is_thermal() { read_sensor(image, &self.config)? } else { SensorImage::plain(image) };
        let shutter_closed = self.believes_flag(sensor.shutter_closed, now);
        let sensor = SensorImage { image: crop_image(sensor.image, self.config.crop)?, shutter_closed, ..sensor };
        let mut repeated_for = None;
        if self.drops_bad_frames && (self.is_thermal() || self.can_freeze()) {
            repeated_for = self.repeats.repeated_for(&sensor.image, now);
            if self.is_frozen(repeated_for) {
                return Ok(Conditioned::Frozen);
            }
            if let Some(left_out) = self.check_shutter(&sensor, repeated_for) {
                return Ok(left_out);
            }
        }
        let frame = Frame {
            orientation: self.config.orientation(),
            still: self.stills,
            radiometry: sensor.radiometry,
            ..Frame::new(sensor.image)
        };
        let has_window_key = self.config.window.is_some() || self.config.window_c.is_some();
        let is_grey = self.camera == Camera::Infrared || frame.image.format() == PixelFormat::Gray16;
        Ok(if is_grey || has_window_key {
            self.set_window(frame, repeated_for, now)
        } else {
            Conditioned::Frame(frame)
        })
    }

    fn is_thermal(&self) -> bool {
        is_thermal(self.camera, &self.config)
    }

    fn can_freeze(&self) -> bool {
        self.config.frozen_s > 0.0
    }

    fn is_frozen(&self, repeated_for: Option<Duration>) -> bool {
        self.can_freeze() && repeated_for.is_some_and(|time| time.as_secs_f64() >= self.config.frozen_s)
    }

    fn is_test_pattern(&self, repeated_for: Option<Duration>) -> bool {
        !self.can_freeze() && repeated_for.is_some_and(|time| time >= LONGEST_SHUTTER)
    }

    /// A flag that outlasts any shutter is being misread. The picture then shows whether the shutter is closed.
    fn believes_flag(&mut self, is_flagged: bool, now: Timestamp) -> bool {
        self.flagged_since = is_flagged.then(|| self.flagged_since.unwrap_or(now));
        self.flagged_since.is_some_and(|since| now.since(since) < LONGEST_SHUTTER)
    }

    /// Says what to give in place of an image that shows a closed shutter, or that may be the start of one.
    fn check_shutter(&mut self, sensor: &SensorImage, repeated_for: Option<Duration>) -> Option<Conditioned> {
        // An encoder also repeats the image when little moves, so a network camera's repeats are no shutter.
        let is_encoded = matches!(self.config.resolved, Source::Rtsp(_));
        let repeat_may_be_shutter = self.is_thermal() && !is_encoded && self.repeats.has_seen_change();
        let repeated_for = repeated_for.filter(|_| repeat_may_be_shutter && !self.is_test_pattern(repeated_for));
        if sensor.shutter_closed || repeated_for.is_some_and(|time| time >= SHUTTER_AFTER) {
            self.after_shutter = true;
            return Some(Conditioned::Shutter);
        }
        repeated_for.is_some().then_some(Conditioned::Skipped)
    }

    /// Gives the frame its contrast window, unless its levels show that it is no image of the scene.
    fn set_window(&mut self, mut frame: Frame, repeated_for: Option<Duration>, now: Timestamp) -> Conditioned {
        self.sampled_frames = self.sampled_frames.wrapping_add(1);
        let sampling = if self.stills { Sampling::Still } else { Sampling::Video { frame: self.sampled_frames } };
        let samples = SampleGrid::of(&frame.image, sampling);
        let levels = samples.percentiles();
        if self.drops_bad_frames {
            // A TC001's first frames are filler of one value. A flat test pattern has no units of its own.
            let is_flat = frame.radiometry.is_some() && levels.low == levels.high;
            let is_pattern = self.config.kelvin_per_count.is_some() && self.is_test_pattern(repeated_for);
            if is_flat && !is_pattern {
                return Conditioned::Skipped;
            }
            if self.is_thermal() && !self.accept_median(levels.median, now) {
                return Conditioned::Skipped;
            }
        }
        frame.white_hot = self.is_thermal().then_some(self.config.polarity == SensorPolarity::White);
        let wrong_units = self.settings.check_units(&self.config, &frame, &samples, levels);
        if wrong_units.is_some() {
            frame.radiometry = None;
        }
        let scene = if self.is_thermal() { scene_levels(samples, levels, &frame) } else { levels };
        let target = scene.window(min_window_width(&frame));
        // The scene is followed under a fixed window too, since outliers are measured against it.
        let followed = if self.stills { target } else { self.window.follow(target, now) };
        frame.window = Some(fixed_window(&self.config, frame.radiometry).unwrap_or(followed));
        frame.symptom = wrong_units.or_else(|| self.settings.check_window(&self.config, &frame, scene)).map(Arc::new);
        Conditioned::Frame(frame)
    }

    /// Refuses a single frame whose level jumps. If the level stays there, or the shutter has been closed, the
    /// sensor's level itself has stepped, and the window moves with it at once.
    fn accept_median(&mut self, median: f32, now: Timestamp) -> bool {
        let max_step = match self.window.current() {
            Some(window) => OUTLIER_STEP * (window.high - window.low),
            None => f32::MAX,
        };
        let step = median - self.last_median;
        let has_jumped = step.abs() > max_step;
        let is_unconfirmed = self.outlier_median.is_none_or(|outlier| (median - outlier).abs() > max_step);
        if has_jumped && is_unconfirmed {
            self.outlier_median = Some(median);
            return false;
        }
        if has_jumped || self.after_shutter {
            self.window.shift(step, now);
        }
        self.last_median = median;
        self.outlier_median = None;
        self.after_shutter = false;
        true
    }
}

/// One image as a frame, as `camera` with default settings would give it.
pub fn still_frame(image: Image, camera: Camera) -> Result<Option<Frame>> {
    let mut conditioner = Conditioner::for_stills(camera, &CameraConfig::default());
    match conditioner.condition(image, Timestamp::now())? {
        Conditioned::Frame(frame) => Ok(Some(frame)),
        _ => Ok(None),
    }
}

fn is_thermal(camera: Camera, config: &CameraConfig) -> bool {
    camera == Camera::Infrared && config.sensor != Some(Sensor::Nir)
}

/// In the sensor's own levels.
fn min_window_width(frame: &Frame) -> f32 {
    if let Some(radiometry) = frame.radiometry {
        return MIN_WINDOW_KELVIN / radiometry.kelvin_per_count;
    }
    if frame.image.format() == PixelFormat::Gray16 { MIN_WINDOW_16_BIT } else { MIN_WINDOW_8_BIT }
}

#[cfg(test)]
mod tests;
