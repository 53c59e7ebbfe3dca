//! Gathers pairs of images, spread over a recording or over some seconds of live video.

use std::time::Duration;

use image::{GrayImage, RgbImage};

use crate::calibrate::{self, Grey, MotionSample};
use crate::cli::terminal::Meter;
use crate::config::Config;
use crate::domain::{Camera, Frame, FrameSet, Homography, PerCamera, Size, Timestamp};
use crate::engine::Progress;
use crate::error::{Result, failure};
use crate::imaging::{render, render_grey};
use crate::rig::{LiveFeed, Playback};

/// Images are reduced to this many pixels on their longest side, which bounds the memory.
const LONGEST_SIDE: u32 = 1280;
/// The same for measuring motion, which needs far less.
const MOTION_SIDE: u32 = 160;
/// A longer recording is read only up to this many frames.
const MAX_FRAMES: usize = 3600;

/// What the two cameras saw at one moment, reduced to at most [`LONGEST_SIDE`].
pub struct ReducedPair {
    pub visible: RgbImage,
    pub infrared: GrayImage,
}

impl ReducedPair {
    fn new(frames: PerCamera<&Frame>) -> Self {
        Self { visible: render(frames.visible, LONGEST_SIDE), infrared: render_grey(frames.infrared, LONGEST_SIDE) }
    }

    fn size(&self, camera: Camera) -> Size {
        match camera {
            Camera::Visible => Size::new(self.visible.width(), self.visible.height()),
            Camera::Infrared => Size::new(self.infrared.width(), self.infrared.height()),
        }
    }

    pub fn to_greys(&self) -> PerCamera<Grey> {
        let visible = image::imageops::grayscale(&self.visible);
        PerCamera { visible: Grey::from(&visible), infrared: Grey::from(&self.infrared) }
    }
}

/// What was gathered from the cameras.
pub struct CollectedPairs {
    /// At least one.
    pub pairs: Vec<ReducedPair>,
    /// The cameras' own sizes.
    pub sizes: PerCamera<Size>,
    /// Seconds to add to the infrared camera's times, if motion tells.
    pub time_offset: Option<f64>,
}

impl CollectedPairs {
    /// An alignment in the cameras' own pixels, in those of the reduced images.
    pub fn between_reduced(&self, infrared_to_visible: &Homography) -> Homography {
        self.enlargement(Camera::Infrared).then(infrared_to_visible).then(&self.reduction(Camera::Visible))
    }

    /// From the pixels of the reduced images to the camera's own.
    pub fn enlargement(&self, camera: Camera) -> Homography {
        Homography::stretch(self.pairs[0].size(camera), self.sizes[camera])
    }

    /// From the camera's own pixels to those of the reduced images.
    pub fn reduction(&self, camera: Camera) -> Homography {
        Homography::stretch(self.sizes[camera], self.pairs[0].size(camera))
    }
}

/// Gathers up to `wanted` pairs. Live cameras are watched for `seconds`.
pub fn collect(config: &Config, wanted: usize, seconds: u64, meter: &Meter) -> Result<CollectedPairs> {
    let mut next_set = open_cameras(config, seconds)?;
    let mut spread = EvenSpread::new(wanted);
    let mut motion = PerCamera::<MotionLog>::default();
    let mut first_sizes = None;
    let mut first_time = None;
    for _ in 0..MAX_FRAMES {
        let Some(set) = next_set()? else { break };
        let start = *first_time.get_or_insert(set.captured());
        for (camera, slot) in set.present() {
            if !slot.reused && !slot.frame.still {
                motion[camera].add(&slot.frame, start);
            }
        }
        let Some(frames) = fresh_pair(&set) else { continue };
        let sizes = PerCamera::from_fn(|camera| frames[camera].size());
        if first_sizes.is_some_and(|first| first != sizes) {
            return Err(failure!(
                "the frames change in size ({} and {}); calibrate with pictures from one rig in one mode",
                sizes.visible,
                sizes.infrared
            ));
        }
        first_sizes = Some(sizes);
        spread.offer(frames);
        meter.show(Progress::step(format!("collecting frames ({} pairs seen)", spread.offered)));
    }
    let Some(sizes) = first_sizes else {
        return Err(failure!(
            "the cameras gave no frames close enough in time to pair; check `time_offset_ms` and `fusion.max_skew_ms`"
        ));
    };
    let time_offset = calibrate::time_offset(&motion.visible.samples, &motion.infrared.samples);
    Ok(CollectedPairs { pairs: spread.finish(), sizes, time_offset })
}

/// A function that gives the next frames, and `None` at the end of the recording or after `seconds` of live video.
fn open_cameras(config: &Config, seconds: u64) -> Result<Box<dyn FnMut() -> Result<Option<FrameSet>>>> {
    if config.is_recorded() {
        let mut playback = Playback::open(config)?;
        return Ok(Box::new(move || playback.next_set()));
    }
    log::info!(
        "watching the cameras for {seconds} s. Turn the rig slowly across a scene with edges at working distance, or \
         walk through the view"
    );
    let mut feed = LiveFeed::start(config, Duration::from_secs(seconds))?;
    Ok(Box::new(move || feed.next_set()))
}

/// Both cameras' frames, if neither was part of an earlier set.
fn fresh_pair(set: &FrameSet) -> Option<PerCamera<&Frame>> {
    let (visible, infrared) = set.both()?;
    if visible.reused || infrared.reused {
        return None;
    }
    Some(PerCamera { visible: &visible.frame, infrared: &infrared.frame })
}

/// How much moved between one camera's frames.
#[derive(Default)]
struct MotionLog {
    previous: Option<Grey>,
    samples: Vec<MotionSample>,
}

impl MotionLog {
    /// Times count from `start`, so that a recording gives the same figures whenever it is played.
    fn add(&mut self, frame: &Frame, start: Timestamp) {
        let current = Grey::from(&render_grey(frame, MOTION_SIDE));
        if let Some(previous) = &self.previous {
            let time = frame.captured.seconds_after(start);
            self.samples.push(MotionSample { time, motion: calibrate::motion(previous, &current) });
        }
        self.previous = Some(current);
    }
}

/// Keeps pairs spread evenly over a stream of unknown length.
struct EvenSpread {
    wanted: usize,
    kept: Vec<ReducedPair>,
    /// One pair in this many is kept.
    stride: usize,
    /// The number of pairs so far, kept or not.
    offered: usize,
}

impl EvenSpread {
    fn new(wanted: usize) -> Self {
        Self { wanted, kept: Vec::new(), stride: 1, offered: 0 }
    }

    fn offer(&mut self, frames: PerCamera<&Frame>) {
        if self.offered.is_multiple_of(self.stride) {
            self.kept.push(ReducedPair::new(frames));
        }
        self.offered += 1;
        // The length is unknown, so every second pair is let go whenever twice enough have gathered.
        if self.kept.len() == 2 * self.wanted {
            self.kept = self.kept.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
    }

    /// Thins what was kept, evenly, to the number wanted.
    fn finish(self) -> Vec<ReducedPair> {
        let count = self.kept.len();
        let mut chosen = Vec::new();
        for (index, pair) in self.kept.into_iter().enumerate() {
            // This holds each time that `index * wanted / count` reaches another whole number.
            if index * self.wanted % count < self.wanted {
                chosen.push(pair);
            }
        }
        chosen
    }
}
