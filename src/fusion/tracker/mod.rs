//! Follows objects from message to message, after ByteTrack: confident boxes are assigned first, and faint ones may
//! then keep a track alive but never start one. Tracks live in the published space, so a change of camera keeps them.

mod motion;
#[cfg(test)]
mod tests;
mod track;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use self::track::{MESSAGE_GAP_GRACE_S, Track};
use super::assignment::assign;
use crate::domain::{BoundingBox, Detection, Grid, Size, Timestamp};

const MAX_TRACKS: usize = 1024;
/// The overlap with a track's predicted box that a confident detection needs.
const CONFIDENT_MIN_IOU: f32 = 0.2;
/// The same for a faint detection.
const FAINT_MIN_IOU: f32 = 0.45;
/// A box is inside another if more than this share of its area is.
const INSIDE_SHARE: f32 = 0.8;

/// What the tracker made of one message's detections.
pub struct Tracked {
    /// For each detection, the id of its track, if it has a confirmed one.
    pub ids: Vec<Option<u64>>,
    /// How many tracks were dropped at the cap.
    pub over_cap: u64,
}

/// The tracks of one rig. For each message, call [`Self::advance`] and then [`Self::update`].
#[derive(Default)]
pub struct Tracker {
    /// At most [`MAX_TRACKS`].
    tracks: Vec<Track>,
    /// Ids count from 1, and are never used again.
    last_id: u64,
    /// The time to which the tracks have been moved. It never goes back.
    time: Timestamp,
    /// The ids that have ended since [`Self::take_ended`].
    ended: Vec<u64>,
}

/// One round of matching, between the detections and the tracks that are still free.
struct Round {
    /// Which of the message's detections take part.
    detections: Range<usize>,
    /// Whether the confirmed tracks take part, or the tentative ones.
    confirmed: bool,
    min_iou: f32,
}

/// One message's detections, and which of them belongs to which track so far.
struct Association<'a> {
    /// Best first.
    detections: &'a [Detection],
    classes: &'a [Arc<str>],
    /// For each detection, its box.
    boxes: Vec<BoundingBox>,
    /// For each detection, whether a track has taken it.
    matched: Vec<bool>,
    /// For each detection, the id of its track.
    ids: Vec<Option<u64>>,
    /// For each track, the index of its detection.
    detection_of_track: Vec<Option<usize>>,
}

impl Tracker {
    /// Moves every track to `now`, and ends those unseen for longer than `max_age_s`.
    pub fn advance(&mut self, now: Timestamp, max_age_s: f32) {
        let previous = self.time;
        self.time = now.max(previous);
        for expired in self.tracks.extract_if(.., |track| track.has_expired(previous, now, max_age_s)) {
            self.ended.extend(expired.id);
        }
        let elapsed_s = now.since(previous).as_secs_f32();
        for track in &mut self.tracks {
            track.motion.predict(elapsed_s);
        }
    }

    /// Carries the tracks over from a picture of one size to the same view in another.
    pub fn resize(&mut self, from: Size, to: Size) {
        let factors = [to.width as f32 / from.width as f32, to.height as f32 / from.height as f32];
        for track in &mut self.tracks {
            track.motion.scale(factors);
        }
    }

    /// Ends every track.
    pub fn clear(&mut self) {
        for track in self.tracks.drain(..) {
            self.ended.extend(track.id);
        }
    }

    /// The ids that have ended since the last call.
    pub fn take_ended(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.ended)
    }

    /// Moves boxes that were captured `age_s` ago to where their objects are now. A box that matches no confirmed track
    /// stays where it is.
    pub fn catch_up(&self, detections: &mut [Detection], age_s: f32, classes: &[Arc<str>]) {
        let box_at_capture = |track: &Track| track.motion.bounds().moved(track.motion.travel(-age_s));
        let track_boxes: Vec<BoundingBox> = self.tracks.iter().map(box_at_capture).collect();
        let boxes: Vec<BoundingBox> = detections.iter().map(|detection| detection.bounds).collect();
        let matches = assign(&track_boxes, &boxes, |track_index, detection_index| {
            let track = &self.tracks[track_index];
            let detection = &detections[detection_index];
            let iou = track_boxes[track_index].iou(&detection.bounds);
            let can_match = iou >= CONFIDENT_MIN_IOU && track.is_confirmed() && track.has_class_of(detection, classes);
            can_match.then_some(iou)
        });
        for pair in matches {
            let travel = self.tracks[pair.left].motion.travel(age_s);
            detections[pair.right].bounds = boxes[pair.right].moved(travel);
        }
    }

    /// Matches one message's detections to the tracks, and starts tracks for new objects.
    ///
    /// The detections must be sorted best first. Those with at least `min_score` are confident, and the rest faint.
    pub fn update(&mut self, detections: &[Detection], min_score: f32, classes: &[Arc<str>]) -> Tracked {
        let mut association = Association {
            detections,
            classes,
            boxes: detections.iter().map(|detection| detection.bounds).collect(),
            matched: vec![false; detections.len()],
            ids: vec![None; detections.len()],
            detection_of_track: vec![None; self.tracks.len()],
        };
        let search_areas: Vec<BoundingBox> = self.tracks.iter().map(Track::search_area).collect();
        let confident_count = detections.partition_point(|detection| detection.score >= min_score);
        // Confirmed tracks choose before tentative ones, so that a duplicate box cannot take an object over.
        let rounds = [
            Round { detections: 0..confident_count, confirmed: true, min_iou: CONFIDENT_MIN_IOU },
            Round { detections: confident_count..detections.len(), confirmed: true, min_iou: FAINT_MIN_IOU },
            Round { detections: 0..confident_count, confirmed: false, min_iou: CONFIDENT_MIN_IOU },
        ];
        for round in &rounds {
            self.match_round(round, &search_areas, &mut association);
        }
        self.start_tracks(confident_count, &mut association);
        let over_cap = self.enforce_cap(&mut association);
        Tracked { ids: association.ids, over_cap: over_cap as u64 }
    }

    /// `search_areas` has one box for each track.
    fn match_round(&mut self, round: &Round, search_areas: &[BoundingBox], association: &mut Association) {
        let first_detection = round.detections.start;
        let boxes = &association.boxes[round.detections.clone()];
        let matches = assign(search_areas, boxes, |track_index, index_in_round| {
            let detection_index = first_detection + index_in_round;
            if association.detection_of_track[track_index].is_some() || association.matched[detection_index] {
                return None;
            }
            let track = &self.tracks[track_index];
            let detection = &association.detections[detection_index];
            if track.is_confirmed() != round.confirmed || !track.has_class_of(detection, association.classes) {
                return None;
            }
            track.affinity(detection, round.min_iou, self.time)
        });

        for pair in matches {
            let track = &mut self.tracks[pair.left];
            let detection_index = first_detection + pair.right;
            track.observe(&association.boxes[detection_index], self.time);
            if track.is_due_an_id() {
                self.last_id += 1;
                track.id = Some(self.last_id);
            }
            association.ids[detection_index] = track.id;
            association.matched[detection_index] = true;
            association.detection_of_track[pair.left] = Some(detection_index);
        }
    }

    /// Starts a tentative track for each confident detection that has none. A box inside a better one of its class is
    /// usually a part of that object, and starts no track of its own.
    fn start_tracks(&mut self, confident_count: usize, association: &mut Association) {
        let confident = &association.detections[..confident_count];
        let mut better_boxes = Grid::covering(confident.iter().map(|detection| detection.bounds));
        for (index, detection) in confident.iter().enumerate() {
            let is_new_object = !association.matched[index]
                && !better_boxes.near(&detection.bounds).any(|better| is_part_of(detection, &confident[better]));
            if is_new_object {
                let label = association.classes[detection.class as usize].clone();
                self.tracks.push(Track::new(label, &detection.bounds, self.time));
                association.detection_of_track.push(Some(index));
            }
            better_boxes.insert(index, &detection.bounds);
        }
    }

    /// Ends the tracks past the cap, and returns their number. Those unseen for the longest go first, and then those
    /// with the lowest scores, whose detections lose their ids.
    fn enforce_cap(&mut self, association: &mut Association) -> usize {
        let excess = self.tracks.len().saturating_sub(MAX_TRACKS);
        if excess == 0 {
            return 0;
        }
        let mut ranked: Vec<_> = self.tracks.drain(..).zip(&association.detection_of_track).collect();
        // The detections are best first, so a lower index is a higher score.
        ranked.sort_by_key(|(track, detection)| (detection.unwrap_or(usize::MAX), Reverse(track.last_seen)));
        for (track, &detection) in ranked.drain(MAX_TRACKS..) {
            self.ended.extend(track.id);
            if let Some(index) = detection {
                association.ids[index] = None;
            }
        }
        self.tracks.extend(ranked.into_iter().map(|(track, _)| track));
        excess
    }
}

/// The longest time between two messages over which a track can form or last.
pub fn longest_gap_s(max_age_s: f32) -> f32 {
    max_age_s + MESSAGE_GAP_GRACE_S
}

fn is_part_of(part: &Detection, whole: &Detection) -> bool {
    part.class == whole.class && part.bounds.within(&whole.bounds).area() > INSIDE_SHARE * part.bounds.area()
}
