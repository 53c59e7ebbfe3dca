//! The simulated street as raw frames, with its ground truth.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

pub const FPS: usize = 10;
const FRAMES: usize = 24 * FPS;
/// The ground truth has three frames for each of these.
const LABELS_PER_FRAME: usize = 3;

/// One of the two cameras.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lens {
    Visible,
    Infrared,
}

impl Lens {
    pub const BOTH: [Self; 2] = [Self::Visible, Self::Infrared];

    pub fn name(self) -> &'static str {
        match self {
            Self::Visible => "visible",
            Self::Infrared => "infrared",
        }
    }
}

/// The part of the scene that a rig is shown, forwards and backwards so that it never jumps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Light {
    Day,
    Night,
}

impl Light {
    pub fn frame_at(self, tick: usize) -> usize {
        const LENGTH: usize = 9 * FPS;
        let first = if self == Self::Day { 0 } else { 14 * FPS };
        first + (tick % (2 * LENGTH)).abs_diff(LENGTH)
    }
}

/// An image with one or three levels for each pixel.
#[derive(Clone)]
pub struct Raster {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub levels: Vec<u16>,
}

impl Raster {
    fn drawn(width: usize, height: usize, channels: usize, level: impl Fn(usize, usize, usize) -> u16) -> Self {
        let mut levels = Vec::with_capacity(width * height * channels);
        for y in 0..height {
            for x in 0..width {
                levels.extend((0..channels).map(|channel| level(x, y, channel)));
            }
        }
        Self { width, height, channels, levels }
    }

    pub fn at(&self, x: usize, y: usize, channel: usize) -> u16 {
        self.levels[(y * self.width + x) * self.channels + channel]
    }

    pub fn redrawn(&self, level: impl Fn(usize, usize, usize) -> u16) -> Self {
        Self::drawn(self.width, self.height, self.channels, level)
    }

    pub fn doubled(&self) -> Self {
        Self::drawn(2 * self.width, 2 * self.height, self.channels, |x, y, channel| self.at(x / 2, y / 2, channel))
    }

    /// Two box filters of that radius along each axis, which is near a Gaussian.
    pub fn blurred(&self, radius: usize) -> Self {
        (0..4).fold(self.clone(), |image, _| image.smeared_and_transposed(radius))
    }

    fn smeared_and_transposed(&self, radius: usize) -> Self {
        let mut result = Self { width: self.height, height: self.width, ..self.clone() };
        let mut sums = vec![0; self.width + 1];
        for y in 0..self.height {
            for channel in 0..self.channels {
                for x in 0..self.width {
                    sums[x + 1] = sums[x] + usize::from(self.at(x, y, channel));
                }
                for x in 0..self.width {
                    let first = x.saturating_sub(radius);
                    let end = (x + radius + 1).min(self.width);
                    let mean = (sums[end] - sums[first]) / (end - first);
                    result.levels[(x * self.height + y) * self.channels + channel] = mean as u16;
                }
            }
        }
        result
    }
}

/// Both cameras' frames, and who is in them.
pub struct Footage {
    visible: Vec<Raster>,
    infrared: Vec<Raster>,
    /// For each frame, the centres of the people who are well inside it, as shares of its width and height.
    people: Vec<Vec<[f64; 2]>>,
}

impl Footage {
    /// The visible frames are halved, so that many rigs can run at once.
    pub fn render() -> Self {
        let rig = Rig::simulated_once();
        let mut child = rig.program().args(["generate", "simulated-frames"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut frames = child.stdout.take().unwrap();
        let mut rgb = vec![0; 640 * 480 * 3];
        let mut counts = vec![0; 320 * 256 * 2];
        let mut visible = Vec::new();
        let mut infrared = Vec::new();
        for _ in 0..FRAMES {
            frames.read_exact(&mut rgb).unwrap();
            frames.read_exact(&mut counts).unwrap();
            visible.push(Raster::drawn(320, 240, 3, |x, y, channel| rgb[(2 * y * 640 + 2 * x) * 3 + channel].into()));
            let (counts, _) = counts.as_chunks();
            infrared.push(Raster::drawn(320, 256, 1, |x, y, _| u16::from_le_bytes(counts[y * 320 + x])));
        }
        assert!(child.wait().unwrap().success());
        Self { visible, infrared, people: read_people(&rig) }
    }

    pub fn image(&self, lens: Lens, frame: usize) -> &Raster {
        match lens {
            Lens::Visible => &self.visible[frame],
            Lens::Infrared => &self.infrared[frame],
        }
    }

    pub fn people(&self, frame: usize) -> &[[f64; 2]] {
        &self.people[frame]
    }
}

fn read_people(rig: &Rig) -> Vec<Vec<[f64; 2]>> {
    let labels: Value = serde_json::from_str(&rig.read("labels.json")).unwrap();
    let mut people = vec![Vec::new(); FRAMES];
    for annotation in list(&labels["annotations"]) {
        let frame = number(&annotation["image_id"]) as usize;
        if frame.is_multiple_of(LABELS_PER_FRAME) && annotation["category_id"] == 1 && annotation["iscrowd"] == 0 {
            let [left, top, width, height] = numbers(&annotation["bbox"]);
            people[frame / LABELS_PER_FRAME].push([(left + width / 2.0) / 640.0, (top + height / 2.0) / 480.0]);
        }
    }
    people
}
