//! One object that is being followed.

use std::sync::Arc;

use super::motion::Motion;
use crate::domain::{BoundingBox, Detection, Timestamp};

/// A track gets its id when it has been detected this many times, so that a flicker uses up none.
const HITS_TO_CONFIRM: u32 = 2;
/// A tentative track is given up when it has been unseen for this long.
const TENTATIVE_MAX_AGE_S: f32 = 0.25;
/// A track that has been unseen for this long takes no box that is this many times as tall, or as short.
const LOST_AFTER_S: f32 = 0.25;
const MAX_HEIGHT_RATIO: f32 = 1.8;
/// How far past the maximum age a gap between two messages may go before it ends every track.
pub const MESSAGE_GAP_GRACE_S: f32 = 5.0;

/// A track is tentative until it has an id, and confirmed from then on.
pub struct Track {
    pub id: Option<u64>,
    /// The name of its class. An index would change its meaning with the model.
    pub label: Arc<str>,
    pub motion: Motion,
    pub last_seen: Timestamp,
    /// How many times it has been detected.
    hits: u32,
}

impl Track {
    /// A tentative track, at its first detection.
    pub fn new(label: Arc<str>, bounds: &BoundingBox, now: Timestamp) -> Self {
        Self { id: None, label, motion: Motion::new(bounds), last_seen: now, hits: 1 }
    }

    pub fn is_confirmed(&self) -> bool {
        self.id.is_some()
    }

    /// Whether it is still tentative, and has been detected often enough to get an id.
    pub fn is_due_an_id(&self) -> bool {
        !self.is_confirmed() && self.hits >= HITS_TO_CONFIRM
    }

    pub fn has_class_of(&self, detection: &Detection, classes: &[Arc<str>]) -> bool {
        self.label == classes[detection.class as usize]
    }

    /// Takes in a detection of the object.
    pub fn observe(&mut self, bounds: &BoundingBox, now: Timestamp) {
        self.motion.correct(bounds);
        self.last_seen = now;
        self.hits = self.hits.saturating_add(1);
    }

    /// Whether it has been unseen for too long. `previous` is the time of the message before the one at `now`.
    pub fn has_expired(&self, previous: Timestamp, now: Timestamp, max_age_s: f32) -> bool {
        let age_s = now.since(self.last_seen).as_secs_f32();
        let limit_s = if self.is_confirmed() { max_age_s } else { TENTATIVE_MAX_AGE_S };
        // A track that was seen in the previous message gets its chance in this one, so that a low frame rate does not
        // end it.
        let has_had_its_chance = self.last_seen < previous || age_s > max_age_s + MESSAGE_GAP_GRACE_S;
        age_s > limit_s && has_had_its_chance
    }

    /// Every detection that can match this track overlaps this box.
    pub fn search_area(&self) -> BoundingBox {
        self.motion.bounds().grown(2.0 * self.motion.uncertainty())
    }

    /// How good a match a detection is, or `None` if it overlaps the predicted box by less than `min_iou`. A higher
    /// score counts for it, and a longer time unseen against.
    pub fn affinity(&self, detection: &Detection, min_iou: f32, now: Timestamp) -> Option<f32> {
        if !self.has_size_of(&detection.bounds, now) {
            return None;
        }
        // Both boxes grow by the uncertainty, so that an object whose speed is not yet known can still be matched.
        let uncertainty = self.motion.uncertainty();
        let predicted = self.motion.bounds().grown(uncertainty);
        let iou = predicted.iou(&detection.bounds.grown(uncertainty));
        if iou >= min_iou {
            let unseen_s = now.since(self.last_seen).as_secs_f32();
            return Some(iou * (1.0 + detection.score) / (1.0 + unseen_s));
        }
        None
    }

    /// A track that has lost its object is searched for widely, and must not take another of a quite different size.
    /// One that has not may follow a box that is cut in half.
    fn has_size_of(&self, bounds: &BoundingBox, now: Timestamp) -> bool {
        let ratio = bounds.height() / self.motion.bounds().height();
        let is_lost = now.since(self.last_seen).as_secs_f32() > LOST_AFTER_S;
        !is_lost || (1.0 / MAX_HEIGHT_RATIO..=MAX_HEIGHT_RATIO).contains(&ratio)
    }
}
