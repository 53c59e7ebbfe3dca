//! Gathers pairs of pictures, spread over a recording or over some seconds of live video.

use std::time::Duration;

use image::{GrayImage, RgbImage};

use crate::calibrate::{self, Grey};
use crate::cli::terminal::Meter;
use crate::config::Config;
use crate::domain::{Camera, FrameSet, PerCamera, Size};
use crate::engine::Progress;
use crate::error::{Result, failure};
use crate::imaging::{render, render_grey};
use crate::rig::{LiveFeed, Playback};

/// Pictures are reduced to this, which bounds the memory; motion needs far less.
const LONGEST_SIDE: u32 = 1280;
const MOTION_SIDE: u32 = 160;
/// A longer recording is read only up to this many frames.
const MAX_FRAMES: usize = 3600;

pub struct Pair {
    pub visible: RgbImage,
    pub infrared: GrayImage,
}

pub fn grey(picture: &GrayImage) -> Grey {
    Grey {
        width: picture.width() as usize,
        height: picture.height() as usize,
        data: picture.iter().map(|&level| f32::from(level) / 255.0).collect(),
    }
}

impl Pair {
    pub fn size(&self, camera: Camera) -> Size {
        let (width, height) =
            if camera == Camera::Visible { self.visible.dimensions() } else { self.infrared.dimensions() };
        Size::new(width, height)
    }

    pub fn greys(&self) -> (Grey, Grey) {
        (grey(&image::imageops::grayscale(&self.visible)), grey(&self.infrared))
    }
}

pub struct Collected {
    /// At least one.
    pub pairs: Vec<Pair>,
    pub sizes: PerCamera<Size>,
    /// Seconds to add to the infrared camera's times, if motion tells.
    pub time_offset: Option<f64>,
}

pub fn collect(config: &Config, wanted: usize, seconds: u64, meter: &Meter) -> Result<Collected> {
    let mut next: Box<dyn FnMut() -> Result<Option<FrameSet>>> = if config.is_recorded() {
        let mut playback = Playback::open(config)?;
        Box::new(move || playback.next_set())
    } else {
        log::info!(
            "watching the cameras for {seconds} s. Turn the rig slowly across a scene with edges at working distance, or walk through the view"
        );
        let mut watch = LiveFeed::start(config, Duration::from_secs(seconds))?;
        Box::new(move || watch.next_set())
    };
    let (mut pairs, mut sizes, mut stride, mut count) = (Vec::new(), None, 1, 0);
    let (mut previous, mut motion) = (PerCamera::<Option<Grey>>::default(), PerCamera::<Vec<_>>::default());
    for set in std::iter::from_fn(|| next().transpose()).take(MAX_FRAMES) {
        let set = set?;
        for (camera, slot) in set.present().filter(|(_, slot)| !slot.reused && !slot.frame.still) {
            let now = grey(&render_grey(&slot.frame, MOTION_SIDE));
            motion[camera].extend(
                previous[camera]
                    .as_ref()
                    .map(|before| (slot.frame.captured.nanos as f64 / 1e9, calibrate::motion(before, &now))),
            );
            previous[camera] = Some(now);
        }
        let Some((visible, infrared)) =
            set.both().filter(|(a, b)| !a.reused && !b.reused).map(|(a, b)| (&a.frame, &b.frame))
        else {
            continue;
        };
        let now = PerCamera { visible: visible.size(), infrared: infrared.size() };
        if *sizes.get_or_insert(now) != now {
            return Err(failure!(
                "the frames change in size ({} and {}); calibrate with pictures from one rig in one mode",
                now.visible,
                now.infrared
            ));
        }
        // The length is unknown, so every second pair is let go whenever twice enough have gathered.
        if count % stride == 0 {
            pairs.push(Pair { visible: render(visible, LONGEST_SIDE), infrared: render_grey(infrared, LONGEST_SIDE) });
            if pairs.len() == 2 * wanted {
                (pairs, stride) = (pairs.into_iter().step_by(2).collect(), stride * 2);
            }
        }
        count += 1;
        meter.show(Progress::step(format!("collecting frames ({count} pairs seen)")));
    }
    let sizes = sizes.ok_or_else(|| {
        failure!(
            "the cameras gave no frames close enough in time to pair; check `time_offset_ms` and `fusion.max_skew_ms`"
        )
    })?;
    let have = pairs.len();
    let pairs = (0..).zip(pairs).filter(|(index, _)| index * wanted % have < wanted).map(|(_, pair)| pair).collect();
    Ok(Collected { pairs, sizes, time_offset: calibrate::time_offset(&motion.visible, &motion.infrared) })
}
