//! What the outputs are given for each set of frames.

use std::sync::{Arc, OnceLock};

use crate::domain::{FrameSet, Homography, Message, Timestamp};

/// The frames that a message was made from. They hold the cameras' buffers, of which there are few.
pub struct ReportFrames {
    pub set: FrameSet,
    /// From infrared pixels to those of the message's boxes.
    pub from_infrared: Homography,
    /// From the points of the zones, lines and masks to those pixels. Absent while they cannot be placed.
    pub from_scene: Option<Homography>,
}

/// A message on its way out. Each output gets a clone, and the clones share the message, its JSON and the frames.
#[derive(Clone)]
pub struct Report {
    /// Absent only while no model serves. Such a report goes only to outputs that want frames.
    pub message: Option<Arc<Message>>,
    /// Present only for an output that wants frames, and only while it keeps up.
    pub frames: Option<Arc<ReportFrames>>,
    /// When the inference thread let go of it. Delivery latency counts from here.
    pub handed_over: Timestamp,
    json: Arc<OnceLock<String>>,
}

impl Report {
    pub fn new(message: Option<Message>, frames: ReportFrames, handed_over: Timestamp) -> Self {
        Self { message: message.map(Arc::new), frames: Some(Arc::new(frames)), handed_over, json: Arc::default() }
    }

    pub fn without_frames(&self) -> Self {
        Self { message: self.message.clone(), frames: None, handed_over: self.handed_over, json: self.json.clone() }
    }

    /// The message as JSON, or `null` without one. It is made once, by the first output that needs it.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| serde_json::to_string(&self.message).unwrap_or_default())
    }
}
