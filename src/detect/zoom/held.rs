//! Carries the objects that only closer looks show well through the frames in which the looks are elsewhere.

use std::time::Duration;

use super::attention::Target;
use super::seams::Found;
use super::tiling::Tiling;
use crate::domain::{BoundingBox, Detection, Timestamp};

/// Past this many, the objects with the lowest scores are not held.
const MAX_HELD: usize = 256;
/// An object that no look has found for this long is let go, and so is every object after such a gap in the frames.
const MAX_HOLD: Duration = Duration::from_secs(2);
/// At a low frame rate the looks take longer to come back, so an object is held for at least this many frames.
const MIN_HOLD_FRAMES: u16 = 16;
/// The speed is the average over about this time.
const SPEED_MEMORY_S: f32 = 0.3;
/// An object may be this many of its heights from where it was expected, for each second since it was found.
const STRAY_PER_S: f32 = 1.5;
/// The overlap that a box needs with a held one, when both have grown by that distance.
const SAME_IOU: f32 = 0.3;
/// An object is on the move from this many of its heights a second.
const MOVING_PER_S: f32 = 0.15;

/// An object as a look last found it.
struct HeldObject {
    detection: Detection,
    found: Timestamp,
    /// In pixels a second.
    speed: [f32; 2],
    /// Whether two looks have found it. What one look imagined is not repeated.
    is_confirmed: bool,
    /// Whether the latest look at its place missed it. It is then not published, and a second miss ends it.
    is_missed: bool,
    frames_unseen: u16,
}

impl HeldObject {
    fn new(detection: Detection, now: Timestamp) -> Self {
        Self { detection, found: now, speed: [0.0; 2], is_confirmed: false, is_missed: false, frames_unseen: 0 }
    }

    fn age_s(&self, now: Timestamp) -> f32 {
        now.since(self.found).as_secs_f32()
    }

    fn expected(&self, now: Timestamp) -> BoundingBox {
        self.detection.bounds.moved(self.speed.map(|speed| speed * self.age_s(now)))
    }

    fn affinity(&self, detection: &Detection, now: Timestamp) -> f32 {
        if detection.class != self.detection.class {
            return 0.0;
        }
        let stray = STRAY_PER_S * self.detection.bounds.height() * self.age_s(now);
        self.expected(now).grown(stray).iou(&detection.bounds.grown(stray))
    }

    fn found_again(&self, detection: Detection, now: Timestamp) -> Self {
        let expected = self.expected(now).centre();
        let centre = detection.bounds.centre();
        let correction = |axis: usize| (centre[axis] - expected[axis]) / (self.age_s(now) + SPEED_MEMORY_S);
        let speed = [0, 1].map(|axis| self.speed[axis] + correction(axis));
        Self { speed, is_confirmed: true, ..Self::new(detection, now) }
    }

    /// On the scale of a [`super::attention::Clue`].
    fn weight(&self, min_score: f32) -> f32 {
        let [across, down] = self.speed;
        let is_moving = across.hypot(down) >= MOVING_PER_S * self.detection.bounds.height();
        let weight = match (self.is_confirmed, is_moving) {
            (false, _) => 8.0,
            (true, true) => 4.0,
            (true, false) => 1.0,
        };
        if self.detection.score >= min_score { weight } else { weight / 4.0 }
    }
}

/// What one frame's runs gave.
pub struct Seen<'a> {
    pub tiling: &'a Tiling,
    /// The interior of each look.
    pub looked_at: &'a [BoundingBox],
    pub now: Timestamp,
    /// Whether the whole frame shows an object well enough without a look.
    pub is_plain: &'a dyn Fn(&Found) -> bool,
}

/// One camera's held objects.
#[derive(Default)]
pub struct Held {
    /// Best first.
    objects: Vec<HeldObject>,
    last_frame: Option<Timestamp>,
}

impl Held {
    pub fn begin_frame(&mut self, now: Timestamp) {
        let is_recent = |then: Timestamp| now >= then && now.since(then) <= MAX_HOLD;
        if !self.last_frame.replace(now).is_some_and(is_recent) {
            self.objects.clear();
        }
        self.objects.retain(|object| is_recent(object.found) || object.frames_unseen < MIN_HOLD_FRAMES);
        for object in &mut self.objects {
            object.frames_unseen = object.frames_unseen.saturating_add(1);
        }
    }

    pub fn targets(&self, now: Timestamp, min_score: f32) -> impl Iterator<Item = Target> {
        self.objects.iter().map(move |object| Target {
            bounds: object.expected(now),
            urgency: object.weight(min_score) * f32::from(object.frames_unseen),
        })
    }

    /// Takes in a frame's whole objects, and returns them together with the held ones that no look was at.
    pub fn update(&mut self, objects: &[Found], seen: &Seen) -> Vec<Detection> {
        let mut detections: Vec<Detection> = objects.iter().map(|object| object.detection).collect();
        let mut is_new = vec![true; objects.len()];
        let matches = self.matches(objects, seen.now);
        let mut kept = Vec::new();
        for (mut held, index) in std::mem::take(&mut self.objects).into_iter().zip(matches) {
            if let Some(index) = index {
                is_new[index] = false;
                let object = &objects[index];
                if (seen.is_plain)(object) {
                    continue;
                }
                if object.is_from_a_look() {
                    kept.push(held.found_again(object.detection, seen.now));
                    continue;
                }
            }
            let expected = held.expected(seen.now);
            let bounds = expected.within(&seen.tiling.frame());
            let was_looked_at = seen.looked_at.iter().any(|interior| interior.contains(&bounds));
            let has_left = 2.0 * bounds.area() < expected.area();
            if has_left || (was_looked_at && (held.is_missed || !held.is_confirmed)) {
                continue;
            }
            if was_looked_at {
                held.is_missed = true;
                held.frames_unseen = 0;
            } else if held.is_confirmed && !held.is_missed {
                let carried = Detection { bounds, held: true, ..held.detection };
                match index {
                    Some(index) if detections[index].score < carried.score => detections[index] = carried,
                    Some(_) => {}
                    None => detections.push(carried),
                }
            }
            kept.push(held);
        }

        for (object, is_new) in objects.iter().zip(is_new) {
            let needs_looks = object.is_from_a_look() && !(seen.is_plain)(object);
            if is_new && needs_looks && seen.tiling.has_room_for(&object.detection.bounds) {
                kept.push(HeldObject::new(object.detection, seen.now));
            }
        }
        kept.sort_by(|first, second| second.detection.score.total_cmp(&first.detection.score));
        kept.truncate(MAX_HELD);
        self.objects = kept;
        detections
    }

    /// For each held object, the index of the same one among `objects`. The closest pairs are taken first.
    fn matches(&self, objects: &[Found], now: Timestamp) -> Vec<Option<usize>> {
        let mut pairs = Vec::new();
        for (held_index, held) in self.objects.iter().enumerate() {
            for (index, object) in objects.iter().enumerate() {
                let affinity = held.affinity(&object.detection, now);
                if affinity >= SAME_IOU {
                    pairs.push((affinity, held_index, index));
                }
            }
        }
        pairs.sort_by(|first, second| second.0.total_cmp(&first.0));
        let mut matches = vec![None; self.objects.len()];
        let mut is_taken = vec![false; objects.len()];
        for (_, held_index, index) in pairs {
            if matches[held_index].is_none() && !is_taken[index] {
                matches[held_index] = Some(index);
                is_taken[index] = true;
            }
        }
        matches
    }
}
