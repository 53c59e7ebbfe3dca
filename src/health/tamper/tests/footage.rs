//! Footage for the tests, and what can be done to it.

use crate::capture::Recording;
use crate::config::Config;
use crate::domain::{Camera, Frame, Image, PerCamera, PixelFormat, Size, Timestamp};

/// The time between pictures.
pub const STEP_S: f64 = 0.25;

pub type Footage = PerCamera<Vec<Picture>>;

/// A grey picture in its sensor's levels.
#[derive(Clone)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    is_16_bit: bool,
    levels: Vec<f32>,
}

pub fn config(cameras: &str) -> Config {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rig.yaml");
    std::fs::write(&path, format!("cameras:\n{cameras}model: {{path: model.onnx}}\n")).unwrap();
    Config::load(&path).unwrap()
}

pub fn read(source: impl Fn(Camera) -> String) -> Footage {
    let line = |camera: Camera| format!("  {}: {{source: '{}'}}\n", camera.name(), source(camera));
    let config = config(&Camera::BOTH.map(line).concat());
    let (mut recordings, _) = Recording::of_rig(&config).unwrap();
    PerCamera::from_fn(|camera| {
        let mut recording = recordings[camera].take().unwrap().open().unwrap();
        let mut pictures = Vec::new();
        while let Some(frame) = recording.next_frame().unwrap() {
            while frame.captured.seconds_after(Timestamp::default()) >= pictures.len() as f64 * STEP_S {
                pictures.push(Picture::of(&frame.image));
            }
        }
        pictures
    })
}

impl Picture {
    /// A large image gives every second pixel, to keep the tests short.
    fn of(image: &Image) -> Self {
        let step = if image.size().width > 400 { 2 } else { 1 };
        let width = image.size().width as usize;
        let mut levels = Vec::new();
        for y in (0..image.size().height as usize).step_by(step) {
            image.levels(y, 0..width, step, |level| levels.push(f32::from(level)));
        }
        let width = width / step;
        Self { width, height: levels.len() / width, is_16_bit: image.format() == PixelFormat::Gray16, levels }
    }

    pub fn frame(&self, seconds: f64) -> Frame {
        let size = Size::new(self.width as u32, self.height as u32);
        let image = if self.is_16_bit {
            let bytes: Vec<u8> = self.levels.iter().flat_map(|&level| (level as u16).to_le_bytes()).collect();
            Image::packed(PixelFormat::Gray16, size, bytes)
        } else {
            let bytes: Vec<u8> = self.levels.iter().map(|&level| (level + 0.5) as u8).collect();
            Image::packed(PixelFormat::Gray8, size, bytes)
        };
        Frame { still: false, captured: Timestamp::default().shifted(seconds), ..Frame::new(image.unwrap()) }
    }

    /// `paint` takes a place, from 0 to 1 across and down, and the level there.
    pub fn painted(&self, mut paint: impl FnMut(f32, f32, f32) -> f32) -> Self {
        let mut painted = self.clone();
        for (y, row) in painted.levels.chunks_mut(self.width).enumerate() {
            for (x, level) in row.iter_mut().enumerate() {
                *level = paint(x as f32 / self.width as f32, y as f32 / self.height as f32, *level);
            }
        }
        painted
    }

    /// The picture is mirrored beyond its borders.
    pub fn at(&self, x: f32, y: f32) -> f32 {
        let pixel = |place: f32, length: usize| {
            let mirrored = 1.0 - (place.rem_euclid(2.0) - 1.0).abs();
            ((mirrored * length as f32 + 0.01) as usize).min(length - 1)
        };
        self.levels[pixel(y, self.height) * self.width + pixel(x, self.width)]
    }

    pub fn noisy(&self, deviation: f32, seconds: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(seconds.to_bits());
        self.painted(|_, _, level| level + (random.f32() - 0.5) * 3.46 * deviation)
    }

    /// Unevenly lit, over `share` of the width, with a gain that hunts.
    pub fn covered(&self, brightness: f32, share: f32, seconds: f64) -> Self {
        let base = if self.is_16_bit { 29_000.0 } else { 0.0 };
        let gain = 1.0 + 0.05 * seconds.sin() as f32;
        let cover = |x: f32, y: f32| base + gain * brightness * (1.0 - 0.3 * (x - 0.4).powi(2) - 0.1 * y);
        self.painted(|x, y, level| if x < share { cover(x, y) } else { level }).noisy(3.0, seconds)
    }

    /// Two passes of a box each way, whose radius is `share` of the width.
    pub fn blurred(&self, share: f32) -> Self {
        let radius = (share * self.width as f32).round() as usize;
        (0..4).fold(self.clone(), |picture, _| picture.smeared_and_transposed(radius))
    }

    fn smeared_and_transposed(&self, radius: usize) -> Self {
        let mut levels = vec![0.0; self.levels.len()];
        for (y, row) in self.levels.chunks(self.width).enumerate() {
            let mut sums = vec![0.0f64; self.width + 1];
            for x in 0..self.width {
                sums[x + 1] = sums[x] + f64::from(row[x]);
            }
            for x in 0..self.width {
                let from = x.saturating_sub(radius);
                let to = (x + radius + 1).min(self.width);
                levels[x * self.height + y] = ((sums[to] - sums[from]) / (to - from) as f64) as f32;
            }
        }
        Self { width: self.height, height: self.width, levels, ..*self }
    }

    pub fn turned(&self, across: f32, down: f32) -> Self {
        self.painted(|x, y, _| self.at(x + across, y + down))
    }

    /// With `share` of its contrast.
    pub fn flattened(&self, share: f32) -> Self {
        let mean = self.levels.iter().map(|&level| f64::from(level)).sum::<f64>() / self.levels.len() as f64;
        self.painted(|_, _, level| mean as f32 + (level - mean as f32) * share)
    }

    pub fn halved(&self) -> Self {
        let levels = vec![0.0; self.levels.len() / 4];
        let smooth = self.blurred(1.0 / self.width as f32);
        Self { width: self.width / 2, height: self.height / 2, levels, ..*self }.painted(|x, y, _| smooth.at(x, y))
    }
}
