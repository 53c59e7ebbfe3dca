//! The watch of a rule on objects.

use std::collections::{BTreeMap, VecDeque};

use super::desk::{Desk, Shortfall};
use super::observation::Observation;
use super::stay::Stay;
use super::subject::{Glimpse, HIDDEN_AFTER_S, Subject, feet, is_person};
use crate::domain::{BoundingBox, Camera, Condition, EndReason, Homography, Object, PerCamera, Timestamp, applies_to};

/// Past this many, the subjects without an alarm that were seen longest ago are forgotten.
const MAX_SUBJECTS: usize = 1024;
/// How long a subject is waited for when it is hidden, and when it has left the picture or the zone.
const HIDDEN_LASTS_S: f32 = 8.0;
const LEAVING_LASTS_S: f32 = 3.0;
/// A subject has left the zone, and is not merely hidden, if it was seen this long after it was last inside.
const SEEN_OUTSIDE_S: f32 = 0.5;
/// A subject that rests for this long has become part of the scene: usually, and when its alarm was withheld.
const ALARM_RESTS_S: f32 = 600.0;
const WITHHELD_RESTS_S: f32 = 60.0;
/// What stays in the rule's place without an alarm is told as a near miss after this long.
const TELL_AFTER_S: f32 = 10.0;
/// A box with this share of its area in another's may be a part of that object.
const COVERED_SHARE: f32 = 0.75;
/// A camera that has given no usable frame for this long is not watching. A shutter closes for less.
const WATCH_LAPSES_S: f32 = 3.0;
/// What the infrared camera finds this soon after it began to watch was there before.
const SETTLING_S: f32 = 3.0;
/// Of the places in which something has stood, this many are remembered.
const MAX_FIXTURES: usize = 256;
const SAME_PLACE_IOU: f32 = 0.3;

/// When a camera began to give usable frames, and when it last did.
#[derive(Clone, Copy)]
struct Vigil {
    began: Timestamp,
    latest: Timestamp,
}

/// Follows the objects of one rule's classes, and decides which deserve an alarm.
#[derive(Default)]
pub struct ObjectWatch {
    /// By their latest tracks.
    subjects: BTreeMap<u64, Subject>,
    /// Where something was seen that never came or went, in pixels of the scene. The oldest is first.
    fixtures: VecDeque<BoundingBox>,
    vigils: PerCamera<Option<Vigil>>,
    last_message: Option<Timestamp>,
    /// The time between the latest message and the one before.
    interval_s: f32,
}

impl ObjectWatch {
    pub fn observe(&mut self, seen: &Observation, desk: &mut Desk) {
        self.interval_s = self.last_message.replace(seen.now).map_or(0.0, |last| seen.now.since(last).as_secs_f32());
        self.keep_vigil(seen);
        let mut present = Vec::new();
        for object in seen.objects.iter().filter(|object| applies_to(&desk.rule.classes, &object.label)) {
            let Some(track) = object.track else { continue };
            self.follow(track, object, seen, desk);
            present.push((track, object.bounds.area()));
        }
        // Of a whole and its part, the whole gets the alarm.
        present.sort_by(|(_, first), (_, second)| second.total_cmp(first));
        for (track, _) in present {
            if !self.is_a_part(track, seen.now) {
                self.identify(track, desk);
                self.judge(track, desk);
            }
        }
        self.retire(desk);
    }

    /// Ends every alarm. The subjects stay, so that one who is still there when the rule is armed again has an alarm.
    pub fn end_alarms(&mut self, reason: EndReason, desk: &mut Desk) {
        for subject in self.subjects.values_mut() {
            if let Some(alarm) = subject.alarm.take() {
                desk.end(alarm, subject.cause(), reason);
                subject.told = desk.ledger.unarmed.as_ref().map(|shortfall| shortfall.failed);
            }
        }
    }

    /// Ends every alarm, tells the near misses that are owed, and forgets the subjects.
    pub fn close(&mut self, reason: EndReason, desk: &mut Desk) {
        for subject in std::mem::take(&mut self.subjects).into_values() {
            self.dismiss(subject, reason, desk);
        }
        self.last_message = None;
        self.vigils = PerCamera::default();
    }

    pub fn alarmed_tracks(&self) -> impl Iterator<Item = u64> {
        self.subjects.values().filter(|subject| subject.alarm.is_some()).map(|subject| subject.track)
    }

    fn keep_vigil(&mut self, seen: &Observation) {
        let now = seen.now;
        for camera in Camera::BOTH {
            let vigil = &mut self.vigils[camera];
            vigil.take_if(|vigil| now.since(vigil.latest).as_secs_f32() > WATCH_LAPSES_S + self.interval_s);
            if seen.seeing[camera] {
                vigil.get_or_insert(Vigil { began: now, latest: now }).latest = now;
            }
        }
    }

    /// Adds one sighting to its subject, and notes whether that is in the rule's place.
    fn follow(&mut self, track: u64, object: &Object, seen: &Observation, desk: &Desk) {
        let rule = desk.rule;
        let now = seen.now;
        let bounds = Homography::stretch(seen.size, seen.scene).bounds(&object.bounds);
        let is_covered = self.is_covered(track, &object.label, &bounds, now);
        let glimpse =
            Glimpse { object, bounds, picture: seen.scene.bounds(), now, interval_s: self.interval_s, is_covered };
        if !self.subjects.contains_key(&track) {
            let has_arrived = self.is_arrival(&glimpse);
            self.subjects.entry(track).or_insert(Subject::new(track, &glimpse)).has_arrived = has_arrived;
        }
        let Some(subject) = self.subjects.get_mut(&track) else { return };
        subject.observe(&glimpse, rule);

        let crossings = seen.events.iter().filter(|event| event.track == track && event.line == rule.line);
        for direction in crossings.filter_map(|event| event.direction) {
            subject.shortfall = subject.whereabouts.cross(direction, rule, now).or(subject.shortfall.take());
        }
        let is_inside = rule.zone.as_ref().is_some_and(|zone| object.zones.contains(zone));
        // A predicted box runs on when its object stops.
        if is_inside || !object.held {
            subject.whereabouts.step(desk.place, is_inside, feet(&bounds), bounds.height(), now);
        }
        subject.whereabouts.settle(rule, subject.alarm.is_some(), now);
    }

    /// Whether a box lies within that of another subject with an alarm, and may show the same object or a part of it,
    /// such as a bag. Of two that both have alarms, only the smaller is covered.
    fn is_covered(&self, track: u64, label: &str, bounds: &BoundingBox, now: Timestamp) -> bool {
        let has_alarm = self.subjects.get(&track).is_some_and(|subject| subject.alarm.is_some());
        let covers = |other: &&Subject| {
            let is_in_view = now.since(other.last_seen).as_secs_f32() <= self.interval_s + HIDDEN_AFTER_S;
            let holds_it = bounds.within(&other.bounds).area() >= COVERED_SHARE * bounds.area();
            let outranks_it = !has_alarm || other.bounds.area() > bounds.area();
            other.track != track && is_in_view && holds_it && outranks_it
        };
        let mut covering = self.subjects.values().filter(|other| other.alarm.is_some()).filter(covers);
        covering.any(|other| !is_person(label) || is_person(&other.label))
    }

    /// Whether a subject has no alarm, and lies within one that has.
    fn is_a_part(&self, track: u64, now: Timestamp) -> bool {
        let unalarmed = self.subjects.get(&track).filter(|subject| subject.alarm.is_none());
        unalarmed.is_some_and(|subject| self.is_covered(track, &subject.label, &subject.bounds, now))
    }

    /// Someone may step out of a door, or rise behind a wall, and never be seen to move. Only the infrared camera can
    /// vouch for that, because light also makes things appear. A vehicle never comes without moving.
    fn is_arrival(&self, glimpse: &Glimpse) -> bool {
        let has_settled = |vigil: Vigil| glimpse.now.since(vigil.began).as_secs_f32() >= SETTLING_S;
        let unproven = self.subjects.values().filter(|subject| !subject.is_identified);
        let mut places = self.fixtures.iter().chain(unproven.map(|subject| &subject.bounds));
        is_person(&glimpse.object.label)
            && self.vigils.infrared.is_some_and(has_settled)
            && !places.any(|place| place.iou(&glimpse.bounds) >= SAME_PLACE_IOU)
    }

    /// Once a subject has proved real, finds out whether it is one that was hidden.
    fn identify(&mut self, track: u64, desk: &Desk) {
        let now = desk.now;
        let Some(subject) = self.subjects.get(&track).filter(|subject| !subject.is_identified) else { return };
        let is_real = subject.check_is_real(desk.rule).is_ok();
        let missing = self.subjects.values().filter(|other| other.is_identified && !other.is_plain(now));
        let candidates = missing.filter(|other| is_real || subject.stands_in_place_of(other, now));
        let reachable = candidates.filter_map(|other| Some((subject.distance_from_hidden(other)?, other)));
        let nearest = reachable.min_by(|(first, _), (second, _)| first.total_cmp(second)).map(|(_, other)| other);
        // One that has been missing for only a moment may yet come back, and the answer can wait for that.
        if nearest.is_some_and(|other| !other.is_hidden(now)) {
            return;
        }
        let earlier = nearest.map(|hidden| hidden.track).and_then(|track| self.subjects.remove(&track));
        let Some(subject) = self.subjects.get_mut(&track) else { return };
        subject.is_identified = is_real || earlier.is_some();
        if let Some(earlier) = earlier {
            subject.take_over(earlier, desk.rule, desk.place);
        }
    }

    /// Starts the subject's alarm if it deserves one now.
    fn judge(&mut self, track: u64, desk: &mut Desk) {
        let now = desk.now;
        let watching = PerCamera::from_fn(|camera| self.vigils[camera].is_some());
        let Some(subject) = self.subjects.get_mut(&track) else { return };
        let Some(Stay { came, .. }) = subject.whereabouts.stay.filter(|stay| stay.latest == now) else { return };
        let view = subject.view();
        if let Some(alarm) = &mut subject.alarm {
            return desk.offer_view(alarm, view, subject.published);
        }
        let is_real = if subject.is_identified { Ok(()) } else { subject.check_is_real(desk.rule) };
        let verdict = is_real.and_then(|()| subject.check_is_wanted(desk.rule, watching, now));
        // The alarm's picture is of this frame, so it waits for one in which the object is plain.
        if verdict.is_ok() && (subject.last_sure != now || !subject.is_identified) {
            return;
        }
        match verdict.and_then(|()| desk.start(subject.cause(), view)) {
            Ok(alarm) => {
                subject.alarm = Some(alarm);
                subject.shortfall = None;
            }
            Err(shortfall) => {
                let may_yet_be_met = shortfall.failed == Condition::MinDuration;
                let has_lasted = now.since(came).as_secs_f32() >= TELL_AFTER_S && !may_yet_be_met;
                let is_due = shortfall.is_withheld() || has_lasted;
                subject.shortfall = Some(shortfall);
                if is_due {
                    tell_near_miss(subject, desk);
                }
            }
        }
    }

    /// Ends what has left, has been hidden for too long, or has become part of the scene.
    fn retire(&mut self, desk: &mut Desk) {
        let interval_s = self.interval_s;
        let now = desk.now;
        // A slow rig still gets its next message to find the subject in.
        let has_passed =
            |since: Timestamp, limit_s: f32| now.since(since).as_secs_f32() > limit_s.max(2.0 * interval_s);
        let mut done = Vec::new();
        for subject in self.subjects.values_mut() {
            let last_proof = if subject.is_identified { subject.last_sure } else { subject.last_seen };
            let patience_s = if subject.was_at_edge() { LEAVING_LASTS_S } else { HIDDEN_LASTS_S };
            let was_withheld = subject.shortfall.as_ref().is_some_and(Shortfall::is_withheld);
            let rest_s = if was_withheld { WITHHELD_RESTS_S } else { ALARM_RESTS_S };
            // Someone who stands in the place may still be on the way to `min_duration_s`.
            let is_elsewhere = subject.is_identified && subject.whereabouts.stay.is_none();
            let may_settle = subject.alarm.is_some() || was_withheld || is_elsewhere;
            if has_passed(last_proof, patience_s) {
                done.push((subject.track, EndReason::Gone));
            } else if may_settle && has_passed(subject.resting_since, rest_s) {
                done.push((subject.track, EndReason::Still));
            } else if let Some(Stay { latest: was_there, .. }) = subject.whereabouts.stay
                && has_passed(was_there, LEAVING_LASTS_S)
                && subject.last_seen.since(was_there).as_secs_f32() > SEEN_OUTSIDE_S
            {
                end_stay(subject, EndReason::Gone, desk);
            }
        }
        let excess = (self.subjects.len() - done.len()).saturating_sub(MAX_SUBJECTS);
        done.extend(self.stalest(excess).map(|track| (track, EndReason::Gone)));
        for (track, reason) in done {
            if let Some(subject) = self.subjects.remove(&track) {
                self.dismiss(subject, reason, desk);
            }
        }
    }

    /// The tracks of the `count` subjects that matter least.
    fn stalest(&self, count: usize) -> impl Iterator<Item = u64> + use<> {
        let mut ranked = Vec::new();
        if count > 0 {
            ranked.extend(
                self.subjects.values().map(|subject| (subject.alarm.is_some(), subject.last_seen, subject.track)),
            );
            ranked.sort_unstable();
        }
        ranked.into_iter().take(count).map(|(_, _, track)| track)
    }

    fn dismiss(&mut self, mut subject: Subject, reason: EndReason, desk: &mut Desk) {
        end_stay(&mut subject, reason, desk);
        if subject.is_identified && reason != EndReason::Still {
            return;
        }
        self.fixtures.retain(|place| place.iou(&subject.bounds) < 2.0 * SAME_PLACE_IOU);
        if self.fixtures.len() == MAX_FIXTURES {
            self.fixtures.pop_front();
        }
        self.fixtures.push_back(subject.bounds);
    }
}

/// The stay ends with the end of its alarm, or else as a near miss.
fn end_stay(subject: &mut Subject, reason: EndReason, desk: &mut Desk) {
    match subject.alarm.take() {
        Some(alarm) => desk.end(alarm, subject.cause(), reason),
        None => tell_near_miss(subject, desk),
    }
    subject.whereabouts.stay = None;
    subject.shortfall = None;
    subject.told = None;
}

fn tell_near_miss(subject: &mut Subject, desk: &mut Desk) {
    let Some(shortfall) = subject.shortfall.clone().filter(|_| subject.has_stood_alone()) else { return };
    if subject.told.replace(shortfall.failed) != Some(shortfall.failed) {
        desk.near_miss(shortfall, subject.cause());
    }
}
