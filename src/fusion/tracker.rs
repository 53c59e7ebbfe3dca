//! Follows objects from message to message, after ByteTrack: confident boxes are assigned first, and faint ones may
//! then keep a track alive but never start one. Tracks live in the published space, so a change of camera keeps them.

use std::sync::Arc;

use super::assignment::assign;
use super::motion::Motion;
use crate::domain::{BoundingBox, Detection, Grid, Timestamp};

const MAX_TRACKS: usize = 1024;
/// A track gets its id at this many sightings, so that a flicker uses up none.
const CONFIRMED: u32 = 2;
/// An unconfirmed track is given up after this many seconds.
const TENTATIVE_AGE: f32 = 0.25;
const CONFIDENT_IOU: f32 = 0.2;
const FAINT_IOU: f32 = 0.45;
const INSIDE: f32 = 0.8;

struct Track {
    id: Option<u64>,
    label: Arc<str>,
    motion: Motion,
    seen: Timestamp,
    hits: u32,
}

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
    last_id: u64,
    time: Timestamp,
    /// The ids that ended since the caller last emptied this.
    pub ended: Vec<u64>,
}

impl Tracker {
    /// Moves every track to `now`, and ends those unseen for longer than `max_age` seconds.
    pub fn advance(&mut self, now: Timestamp, max_age: f32) {
        let (before, dt) = (self.time, now.since(self.time).as_secs_f32());
        self.time = now.max(before);
        // A track that was seen in the last message always gets this one's chance, however low the frame rate.
        let expired = |track: &mut Track| {
            let age = now.since(track.seen).as_secs_f32();
            age > if track.id.is_some() { max_age } else { TENTATIVE_AGE }
                && (track.seen < before || age > max_age + 5.0)
        };
        self.ended.extend(self.tracks.extract_if(.., expired).filter_map(|track| track.id));
        self.tracks.iter_mut().for_each(|track| track.motion.predict(dt));
    }

    pub fn clear(&mut self) {
        self.ended.extend(self.tracks.drain(..).filter_map(|track| track.id));
    }

    /// Moves boxes that were captured `age` seconds ago to where their objects are now.
    pub fn catch_up(&self, detections: &mut [Detection], age: f32, classes: &[Arc<str>]) {
        let then: Vec<BoundingBox> =
            self.tracks.iter().map(|track| track.motion.bounds().moved(track.motion.travel(-age))).collect();
        let boxes: Vec<BoundingBox> = detections.iter().map(|detection| detection.bounds).collect();
        let affinity = |t: usize, d: usize| {
            let track = &self.tracks[t];
            Some(then[t].iou(&boxes[d])).filter(|&iou| {
                iou >= CONFIDENT_IOU && track.id.is_some() && track.label == classes[detections[d].class as usize]
            })
        };
        for (t, d) in assign(&then, &boxes, affinity) {
            detections[d].bounds = boxes[d].moved(self.tracks[t].motion.travel(age));
        }
    }

    /// The id for each detection, and how many tracks were dropped at the cap. They must be sorted best first.
    pub fn update(
        &mut self,
        detections: &[Detection],
        min_score: f32,
        classes: &[Arc<str>],
    ) -> (Vec<Option<u64>>, u64) {
        let (mut ids, mut placed, mut served) =
            (vec![None; detections.len()], vec![false; detections.len()], vec![None; self.tracks.len()]);
        let reach: Vec<BoundingBox> =
            self.tracks.iter().map(|track| track.motion.bounds().grown(2.0 * track.motion.leeway())).collect();
        let boxes: Vec<BoundingBox> = detections.iter().map(|detection| detection.bounds).collect();
        let confident = detections.partition_point(|detection| detection.score >= min_score);
        // Confirmed tracks choose before tentative ones, so that a duplicate box cannot take an object over.
        for (range, confirmed, least) in [
            (0..confident, true, CONFIDENT_IOU),
            (confident..boxes.len(), true, FAINT_IOU),
            (0..confident, false, CONFIDENT_IOU),
        ] {
            let affinity = |t: usize, d: usize| {
                let (track, d) = (&self.tracks[t], range.start + d);
                let open = served[t].is_none()
                    && !placed[d]
                    && track.id.is_some() == confirmed
                    && track.label == classes[detections[d].class as usize];
                let leeway = track.motion.leeway();
                let iou = open.then(|| track.motion.bounds().grown(leeway).iou(&boxes[d].grown(leeway)))?;
                (iou >= least)
                    .then(|| iou * (1.0 + detections[d].score) / (1.0 + self.time.since(track.seen).as_secs_f32()))
            };
            for (t, d) in assign(&reach, &boxes[range.clone()], affinity) {
                let (track, d) = (&mut self.tracks[t], range.start + d);
                track.motion.correct(&boxes[d]);
                (track.seen, track.hits) = (self.time, track.hits.saturating_add(1));
                if track.id.is_none() && track.hits >= CONFIRMED {
                    self.last_id += 1;
                    track.id = Some(self.last_id);
                }
                (ids[d], placed[d], served[t]) = (track.id, true, Some(d));
            }
        }
        // A box inside a better one of its class is usually a part of that object, and starts no track of its own.
        let mut better = Grid::covering(boxes[..confident].iter().copied());
        let starts_one = |&d: &usize| {
            let holds = |other: usize| {
                detections[other].class == detections[d].class
                    && boxes[d].within(&boxes[other]).area() > INSIDE * boxes[d].area()
            };
            let alone = !placed[d] && !better.near(&boxes[d]).any(holds);
            better.insert(d, &boxes[d]);
            alone
        };
        for d in (0..confident).filter(starts_one) {
            let (label, motion) = (classes[detections[d].class as usize].clone(), Motion::new(&boxes[d]));
            self.tracks.push(Track { id: None, label, motion, seen: self.time, hits: 1 });
            served.push(Some(d));
        }
        let over_cap = self.cap(&served, &mut ids);
        (ids, over_cap as u64)
    }

    /// Ends the tracks past the cap, and returns their number: first those unseen for the longest, then those with the
    /// lowest scores. `served` is each track's detection in this message, whose id is then withdrawn.
    fn cap(&mut self, served: &[Option<usize>], ids: &mut [Option<u64>]) -> usize {
        if self.tracks.len() <= MAX_TRACKS {
            return 0;
        }
        let mut ranked: Vec<_> = self.tracks.drain(..).zip(served).collect();
        ranked.sort_by_key(|(track, detection)| (detection.unwrap_or(usize::MAX), std::cmp::Reverse(track.seen)));
        for (track, detection) in ranked.drain(MAX_TRACKS..) {
            self.ended.extend(track.id);
            detection.iter().for_each(|&d| ids[d] = None);
        }
        self.tracks.extend(ranked.into_iter().map(|(track, _)| track));
        served.len() - MAX_TRACKS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids at each of `frames` steps of `1 / fps`, for objects given as a place and a score at each time.
    fn follow(fps: f32, frames: u32, objects: impl Fn(f32) -> Vec<(f32, f32)>) -> Vec<Vec<Option<u64>>> {
        let mut tracker = Tracker::default();
        let step = |frame| {
            let time = frame as f32 / fps;
            tracker.advance(Timestamp::from_nanos(0).shifted(time.into()), 2.0);
            let detection =
                |(x, score)| Detection { class: 0, score, bounds: BoundingBox::around([x, 100.0], 30.0, 80.0) };
            tracker.update(&objects(time).into_iter().map(detection).collect::<Vec<_>>(), 0.25, &["person".into()]).0
        };
        (0..frames).map(step).collect()
    }

    #[test]
    fn crossing_objects_keep_their_ids_at_any_frame_rate() {
        for fps in [4.0, 9.0, 30.0] {
            let ids = follow(fps, 6 * fps as u32, |time| vec![(100.0 + 60.0 * time, 0.9), (465.0 - 60.0 * time, 0.8)]);
            assert!(
                ids[0] == [None, None] && ids[1..].iter().all(|now| *now == ids[1] && now[0].is_some()),
                "{fps}: {ids:?}"
            );
        }
    }

    #[test]
    fn faint_boxes_keep_a_track_but_start_none() {
        assert_eq!(
            follow(30.0, 200, |time| vec![(100.0, if time < 1.0 { 0.9 } else { 0.1 }), (400.0, 0.1)])[199],
            [Some(1), None]
        );
    }

    #[test]
    fn a_box_inside_a_better_one_starts_no_track() {
        assert_eq!(follow(30.0, 10, |_| vec![(100.0, 0.9), (103.0, 0.5), (120.0, 0.4)])[9], [Some(1), None, Some(2)]);
    }

    #[test]
    fn past_the_cap_unseen_tracks_go_first_and_then_the_lowest_scores() {
        let (mut tracker, mut frame) = (Tracker::default(), 0.0);
        let mut see = |places: &[usize]| {
            frame += 1.0;
            tracker.advance(Timestamp::from_nanos(0).shifted(frame / 30.0), 2.0);
            let detection = |(rank, &place): (usize, &usize)| Detection {
                class: 0,
                score: 0.9 - rank as f32 / 4000.0,
                bounds: BoundingBox::around([50.0 * (place % 40) as f32, 50.0 * (place / 40) as f32], 20.0, 20.0),
            };
            let detections: Vec<_> = places.iter().enumerate().map(detection).collect();
            let (ids, over_cap) = tracker.update(&detections, 0.25, &["person".into()]);
            (ids, over_cap, std::mem::take(&mut tracker.ended))
        };
        let full: Vec<usize> = (0..MAX_TRACKS).collect();
        see(&full);
        let (before, over_cap, _) = see(&full);
        assert!(over_cap == 0 && before.iter().all(Option::is_some));

        // Two better objects come, and the best of the old ones is hidden.
        let crowded = [&[2000, 2001], &full[1..]].concat();
        let (ids, over_cap, ended) = see(&crowded);
        assert_eq!((over_cap, ids[MAX_TRACKS]), (2, None));
        assert_eq!(ended, [before[MAX_TRACKS - 1].unwrap(), before[0].unwrap()]);
        let (ids, over_cap, _) = see(&crowded);
        assert!(over_cap == 1 && ids[..MAX_TRACKS].iter().all(Option::is_some) && ids[MAX_TRACKS].is_none());
        assert_eq!(ids[2..MAX_TRACKS], before[1..MAX_TRACKS - 1]);
    }

    #[test]
    fn an_id_survives_a_short_gap_and_not_a_long_one() {
        for (gap, id) in [(1.5, 1), (2.5, 2)] {
            let ids =
                follow(
                    30.0,
                    180,
                    |time| if (2.0..2.0 + gap).contains(&time) { vec![] } else { vec![(50.0 * time, 0.9)] },
                );
            assert_eq!(ids[179], [Some(id)]);
        }
    }
}
