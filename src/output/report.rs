//! What the outputs are given for each set of frames.

use std::sync::{Arc, OnceLock};

use super::picture::AlarmPicture;
use crate::domain::{Alarmed, FrameSet, Homography, Message, Size, Timestamp};
use crate::video::Shot;

/// The frames that a message was made from. They hold the cameras' buffers, of which there are few.
pub struct ReportFrames {
    pub set: FrameSet,
    /// From infrared pixels to those of the message's boxes.
    pub from_infrared: Homography,
    /// Of the picture that the message's boxes are in.
    pub space_size: Size,
    /// Of the picture that the zones, lines and masks were drawn on. Absent while they cannot be placed.
    pub scene_size: Option<Size>,
    pub alarmed: Alarmed,
}

impl ReportFrames {
    #[cfg(test)]
    pub fn empty() -> Self {
        let from_infrared = Homography::IDENTITY;
        Self {
            set: FrameSet::default(),
            from_infrared,
            space_size: Size::default(),
            scene_size: None,
            alarmed: Alarmed::default(),
        }
    }

    /// From the points of the zones, lines and masks to the pixels of the message's boxes.
    pub fn scene_to_space(&self) -> Option<Homography> {
        Some(Homography::stretch(self.scene_size?, self.space_size))
    }

    pub fn shot(&self, message: Option<&Message>) -> Shot {
        Shot::new(self.set.clone(), self.from_infrared, message, &self.alarmed)
    }
}

/// A message on its way out. Each output gets a clone, and the clones share the message, its JSON and the frames.
#[derive(Clone)]
pub struct Report {
    /// Absent only while no model serves. Such a report goes only to outputs that want frames.
    pub message: Option<Arc<Message>>,
    /// Present only for an output that wants frames, and only while it keeps up.
    pub frames: Option<Arc<ReportFrames>>,
    /// Present if an alarm starts in this message, or is seen better than before.
    pub picture: Option<Arc<AlarmPicture>>,
    /// When its frames were captured. Without frames, when it was made.
    pub time: Timestamp,
    /// When the inference thread let go of it. Delivery latency counts from here.
    pub handed_over: Timestamp,
    json: Arc<OnceLock<String>>,
}

impl Report {
    pub fn new(message: Option<Message>, frames: ReportFrames, handed_over: Timestamp) -> Self {
        let time = if frames.set.present().next().is_some() { frames.set.captured() } else { handed_over };
        let message = message.map(Arc::new);
        Self { message, frames: Some(Arc::new(frames)), picture: None, time, handed_over, json: Arc::default() }
    }

    pub fn without_frames(&self) -> Self {
        Self { frames: None, ..self.clone() }
    }

    /// For keeping, or for a queue that has no use for the picture.
    pub fn message_only(&self) -> Self {
        Self { picture: None, ..self.without_frames() }
    }

    /// `None` unless it has a frame.
    pub fn shot(&self) -> Option<Shot> {
        let frames = self.frames.as_ref().filter(|frames| frames.set.present().next().is_some())?;
        Some(frames.shot(self.message.as_deref()))
    }

    /// The message as JSON, or `null` without one. It is made once, by the first output that needs it.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| serde_json::to_string(&self.message).unwrap_or_default())
    }
}
