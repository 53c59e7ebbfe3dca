//! Shots in, H.264 out, through the best encoder that works.

use std::time::Duration;

use image::RgbImage;

use super::encoder::{Encoder, Packet, encoder_names};
use super::screen::{Screen, View};
use super::shot::Shot;
use crate::domain::{FrameSizes, Timestamp};
use crate::error::{Result, failure};

/// The least time between two pictures. A player cannot show two for one instant.
const MIN_STEP: Duration = Duration::from_millis(1);

/// One video that is being made.
pub struct Filming {
    views: Vec<View>,
    max_height: u32,
    fps: u32,
    /// The size of each camera's latest frame, and the sizes that the screen was laid out for.
    frame_sizes: FrameSizes,
    laid_out_for: FrameSizes,
    screen: Screen,
    /// The encoders that have not failed, best first. The first is the one in use.
    candidates: Vec<&'static str>,
    encoder: Option<Encoder>,
    due: Timestamp,
    last_picture: Option<Timestamp>,
}

impl Filming {
    /// `fps` is the most pictures a second.
    pub fn new(views: Vec<View>, max_height: u32, fps: u32) -> Self {
        Self {
            screen: Screen::new(&views, FrameSizes::default(), max_height),
            views,
            max_height,
            fps,
            frame_sizes: FrameSizes::default(),
            laid_out_for: FrameSizes::default(),
            candidates: Vec::new(),
            encoder: None,
            due: Timestamp::default(),
            last_picture: None,
        }
    }

    /// Whether a shot of this time would keep within the rate. If so, it counts as taken.
    pub fn is_due(&mut self, time: Timestamp) -> bool {
        let interval = Duration::from_secs(1) / self.fps;
        // Frames come a little before or after the due times. Counting from those gives the full rate.
        if time + interval / 4 < self.due {
            return false;
        }
        self.due = if time < self.due + interval { self.due + interval } else { time + interval };
        true
    }

    /// Lays the screen out anew if the cameras' sizes have changed. The video then starts again, in the new size.
    pub fn fit(&mut self, shot: &Shot) {
        for (camera, slot) in shot.set.present() {
            self.frame_sizes[camera] = Some(slot.frame.size());
        }
        if self.frame_sizes == self.laid_out_for {
            return;
        }
        self.laid_out_for = self.frame_sizes;
        let screen = Screen::new(&self.views, self.frame_sizes, self.max_height);
        if screen.size() != self.screen.size() {
            self.screen = screen;
            self.encoder = None;
        }
    }

    pub fn paint(&mut self, shot: &Shot) -> RgbImage {
        self.screen.paint(shot)
    }

    /// Takes a picture from [`Self::paint`]. An encoder that fails gives way to the next best. After an error, which
    /// means that all have failed, the next call tries them again.
    pub fn encode(&mut self, picture: RgbImage, time: Timestamp) -> Result<Vec<Packet>> {
        let time = self.last_picture.map_or(time, |last| time.max(last + MIN_STEP));
        self.last_picture = Some(time);
        if self.candidates.is_empty() {
            self.candidates = encoder_names()?;
        }
        loop {
            let name = self.candidates[0];
            let error = match self.encode_with(name, picture.clone(), time) {
                Ok(packets) => return Ok(packets),
                Err(error) => error,
            };
            self.candidates.remove(0);
            match self.candidates.first() {
                Some(next) => log::warn!("the video encoder {name} failed, so {next} takes over: {error}"),
                None => return Err(failure!("the video encoder {name} failed: {error}")),
            }
        }
    }

    fn encode_with(&mut self, name: &str, picture: RgbImage, time: Timestamp) -> Result<Vec<Packet>> {
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => Encoder::start(name, self.screen.size(), self.fps)?,
        };
        let packets = encoder.encode(picture, time)?;
        self.encoder = Some(encoder);
        Ok(packets)
    }

    /// The packets that the encoder still owes.
    pub fn finish(self) -> Vec<Packet> {
        self.encoder.map(Encoder::finish).unwrap_or_default()
    }
}
