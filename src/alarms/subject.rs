//! One thing that a rule is judging, over its whole life, which may span several tracks.

use std::sync::Arc;

use super::desk::{Active, Shortfall};
use super::place::Place;
use super::stay::Whereabouts;
use super::travel::{self, Build, Travel};
use crate::config::AlarmRule;
use crate::domain::{BoundingBox, Camera, Cause, Condition, Object, PerCamera, Timestamp, is_same_class};

/// The default of `min_score`.
const USUAL_SCORE: f32 = 0.5;
/// How long the score must be kept, in all.
const SURE_FOR_S: f32 = 0.5;
/// Whatever has moved this many of its heights, and been seen for this long, needs no score by default.
const FAR_HEIGHTS: f32 = 2.0;
const FAR_SEEN_S: f32 = 1.5;
/// Someone who appears and stands still must be this plain to the infrared camera, for this long.
const ARRIVAL_SCORE: f32 = 0.7;
const ARRIVAL_S: f32 = 1.25;
/// A subject is standing still while it stays within this share of its height of one place.
const STILL_HEIGHTS: f32 = 0.5;
const SAME_PLACE_IOU: f32 = 0.5;
/// What was lost after it had been still for this long is looked for in the same place.
const RESTED_S: f32 = 1.5;
/// A subject is hidden when it has not been plain to see for this long.
pub const HIDDEN_AFTER_S: f32 = 0.2;
/// The same object is never this many times as tall under its next track. In a crowd, its last box may have taken in
/// someone nearer.
const MAX_HEIGHT_RATIO: f32 = 4.0;
/// A hidden object may be this many of its heights from where it was last seen, and so many more each second.
const REACH_HEIGHTS: f32 = 0.75;
const REACH_HEIGHTS_PER_S: f32 = 1.0;
/// A box within this share of its height of the edge may be coming into the picture, or leaving it.
const EDGE_HEIGHTS: f32 = 0.05;
/// Two tracks that were both seen for longer than this are two objects.
const MAX_OVERLAP_S: f32 = 1.5;
/// A run of plain sightings ends at a gap this long.
const RUN_GAP_S: f32 = 0.5;

/// One sighting of a subject, with what the watch knows of its surroundings.
pub struct Glimpse<'a> {
    pub object: &'a Object,
    /// Its box, and the whole picture, in pixels of the scene.
    pub bounds: BoundingBox,
    pub picture: BoundingBox,
    pub now: Timestamp,
    /// The time since the message before.
    pub interval_s: f32,
    /// It lies within a subject that has an alarm, and may be a part of that one.
    pub is_covered: bool,
}

/// When and where a subject was plain to see: on its own, and with the rule's score.
#[derive(Clone, Copy)]
struct Appearance {
    time: Timestamp,
    bounds: BoundingBox,
    is_at_edge: bool,
}

impl Glimpse<'_> {
    fn appearance(&self) -> Appearance {
        let is_at_edge = !self.picture.grown(-EDGE_HEIGHTS * self.bounds.height()).contains(&self.bounds);
        Appearance { time: self.now, bounds: self.bounds, is_at_edge }
    }
}

/// What is known of one object. Its boxes are in pixels of the scene, apart from `published`.
pub struct Subject {
    pub track: u64,
    pub label: Arc<str>,
    pub published: BoundingBox,
    pub bounds: BoundingBox,
    /// The first and the last of its latest run of plain sightings. Its track may be older, and have been on something
    /// else.
    emergence: Appearance,
    last_plain: Appearance,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// When it last had the rule's score.
    pub last_sure: Timestamp,
    score: f32,
    best_score: f32,
    tallest: f32,
    /// How long it has been seen on its own: at all, with the rule's score, and plainly in infrared.
    seen_s: f32,
    sure_s: f32,
    warm_s: f32,
    seen_by: PerCamera<bool>,
    travel: Travel,
    resting_place: BoundingBox,
    pub resting_since: Timestamp,
    /// It is a person, who appeared where nothing had stood while the rig was watching.
    pub has_arrived: bool,
    /// It has proved real and been compared with the hidden subjects, or has taken over from one.
    pub is_identified: bool,
    pub whereabouts: Whereabouts,
    pub alarm: Option<Active>,
    /// Why it had no alarm when it was last in the rule's place.
    pub shortfall: Option<Shortfall>,
    /// The reason that has been told as a near miss.
    pub told: Option<Condition>,
}

impl Subject {
    pub fn new(track: u64, glimpse: &Glimpse) -> Self {
        Self {
            track,
            label: glimpse.object.label.clone(),
            published: glimpse.object.bounds,
            bounds: glimpse.bounds,
            emergence: glimpse.appearance(),
            last_plain: glimpse.appearance(),
            first_seen: glimpse.now,
            last_seen: glimpse.now,
            last_sure: glimpse.now,
            score: 0.0,
            best_score: 0.0,
            tallest: 0.0,
            seen_s: 0.0,
            sure_s: 0.0,
            warm_s: 0.0,
            seen_by: PerCamera::default(),
            travel: Travel::new(if is_person(&glimpse.object.label) { Build::Person } else { Build::Rigid }),
            resting_place: glimpse.bounds,
            resting_since: glimpse.now,
            has_arrived: false,
            is_identified: false,
            whereabouts: Whereabouts::default(),
            alarm: None,
            shortfall: None,
            told: None,
        }
    }

    pub fn observe(&mut self, glimpse: &Glimpse, rule: &AlarmRule) {
        let Glimpse { object, bounds, picture, now, .. } = *glimpse;
        let missing_s = now.since(self.last_seen).as_secs_f32() - glimpse.interval_s;
        self.travel.notice_break(&self.bounds, &bounds, missing_s);
        self.published = object.bounds;
        self.bounds = bounds;
        self.last_seen = now;
        self.score = object.score;
        if self.has_the_score(rule) {
            self.last_sure = now;
        }
        if glimpse.is_covered {
            return;
        }
        if self.last_sure == now {
            if now.since(self.last_plain.time).as_secs_f32() > RUN_GAP_S + glimpse.interval_s {
                self.emergence = glimpse.appearance();
            }
            self.last_plain = glimpse.appearance();
        }
        self.count_evidence(glimpse, rule);
        // A predicted box runs on when its object stops.
        if !object.held {
            let witnesses = if object.seen_by.len() > 1 { 2 } else { usize::from(is_warm(object)) };
            self.travel.observe(&bounds, witnesses, &picture, rule.min_travel, now);
        }
        if self.travel.distance(&self.resting_place, &bounds, &picture) > STILL_HEIGHTS * bounds.height() {
            self.resting_place = bounds;
            self.resting_since = now;
        }
    }

    fn count_evidence(&mut self, glimpse: &Glimpse, rule: &AlarmRule) {
        let object = glimpse.object;
        self.best_score = self.best_score.max(object.score);
        self.tallest = self.tallest.max(glimpse.bounds.height());
        self.seen_s += glimpse.interval_s;
        if object.score >= rule.min_score.unwrap_or(USUAL_SCORE) {
            self.sure_s += glimpse.interval_s;
        }
        if object.score >= ARRIVAL_SCORE && is_warm(object) {
            self.warm_s += glimpse.interval_s;
        }
        for &camera in object.seen_by.iter() {
            self.seen_by[camera] = true;
        }
    }

    /// Whether its latest score is enough.
    fn has_the_score(&self, rule: &AlarmRule) -> bool {
        self.score >= rule.min_score.unwrap_or(USUAL_SCORE) || self.needs_no_score(rule)
    }

    fn needs_no_score(&self, rule: &AlarmRule) -> bool {
        let is_faint_throughout = self.sure_s < 0.5 * self.seen_s;
        rule.min_score.is_none()
            && is_faint_throughout
            && self.travel.heights >= FAR_HEIGHTS
            && self.seen_s >= FAR_SEEN_S
    }

    /// Whether it has been seen on its own at all, and not only as a part of another.
    pub fn has_stood_alone(&self) -> bool {
        self.seen_s > 0.0
    }

    /// Whether it is a real thing that has come, wherever it is.
    pub fn check_is_real(&self, rule: &AlarmRule) -> Result<(), Shortfall> {
        let needed_score = rule.min_score.unwrap_or(USUAL_SCORE);
        let needed_s = rule.min_duration_s.unwrap_or(SURE_FOR_S).min(SURE_FOR_S);
        if self.seen_s < needed_s {
            let why = format!("it was seen for {:.2} s, and {needed_s} s are needed", self.seen_s);
            return Err(Shortfall::new(Condition::MinDuration, why));
        }
        let has_kept_its_score = self.best_score >= needed_score && self.sure_s >= needed_s;
        if !has_kept_its_score && !self.needs_no_score(rule) {
            let why = format!(
                "its best score was {:.2}; it had {needed_score} for {:.2} s, and {needed_s} s are needed",
                self.best_score, self.sure_s
            );
            return Err(Shortfall::new(Condition::MinScore, why));
        }
        let stands_in_a_new_place = rule.min_travel.is_none() && self.has_arrived && self.warm_s >= ARRIVAL_S;
        if !self.travel.suffices(rule.min_travel) && !stands_in_a_new_place {
            return Err(Shortfall::new(Condition::MinTravel, self.lack_of_travel(rule)));
        }
        Ok(())
    }

    fn lack_of_travel(&self, rule: &AlarmRule) -> String {
        let needed = rule.min_travel.unwrap_or(travel::usual_pixels(self.tallest));
        let apparent = self.travel.apparent_pixels;
        if apparent >= needed {
            return format!("its box jumped by {apparent:.0} px, but it was not seen to move there");
        }
        format!("it moved {apparent:.0} px, and {needed:.0} px are needed")
    }

    /// The rest of the rule. `watching` has the cameras that work: one that is lost or covered cannot be a witness.
    pub fn check_is_wanted(
        &self,
        rule: &AlarmRule,
        watching: PerCamera<bool>,
        now: Timestamp,
    ) -> Result<(), Shortfall> {
        if let Some(needed) = rule.min_height.filter(|&needed| self.tallest < needed) {
            let why = format!("it was {:.0} px tall, and {needed} px are needed", self.tallest);
            return Err(Shortfall::new(Condition::MinHeight, why));
        }
        let mut witnesses = rule.seen_by.iter().flat_map(|witnesses| witnesses.cameras());
        if let Some(camera) = witnesses.find(|&camera| watching[camera] && !self.seen_by[camera]) {
            return Err(Shortfall::new(Condition::SeenBy, format!("the {camera} camera did not see it")));
        }
        let came = self.whereabouts.stay.filter(|_| rule.line.is_none()).map_or(self.first_seen, |stay| stay.came);
        let stayed_s = now.since(came).as_secs_f32();
        if let Some(needed_s) = rule.min_duration_s.filter(|&needed_s| stayed_s < needed_s) {
            let why = format!("it was there for {stayed_s:.1} s, and {needed_s} s are needed");
            return Err(Shortfall::new(Condition::MinDuration, why));
        }
        Ok(())
    }

    pub fn was_at_edge(&self) -> bool {
        self.last_plain.is_at_edge
    }

    pub fn is_plain(&self, now: Timestamp) -> bool {
        self.last_plain.time == now
    }

    pub fn is_hidden(&self, now: Timestamp) -> bool {
        now.since(self.last_plain.time).as_secs_f32() >= HIDDEN_AFTER_S
    }

    /// Whether it is plain to see where the `hidden` subject was standing still. Such a one proves nothing under its
    /// new track, but is known by the place. What was moving must not be mistaken for the parked thing that it passed.
    pub fn stands_in_place_of(&self, hidden: &Self, now: Timestamp) -> bool {
        let had_rested = hidden.last_plain.time.since(hidden.resting_since).as_secs_f32() >= RESTED_S;
        had_rested && self.last_sure == now && hidden.bounds.iou(&self.bounds) >= SAME_PLACE_IOU
    }

    /// If this may be the `hidden` subject under a new track: how much of that one's reach it is away, from 0 to 1.
    pub fn distance_from_hidden(&self, hidden: &Self) -> Option<f32> {
        let came = self.emergence;
        let went = hidden.last_plain;
        let gap_s = came.time.seconds_after(went.time) as f32;
        let has_walked_in = came.is_at_edge && !went.is_at_edge;
        // Either may have been half hidden, so their fuller views count too.
        let is_too_tall = came.bounds.height() > MAX_HEIGHT_RATIO * hidden.tallest;
        let is_too_short = went.bounds.height() > MAX_HEIGHT_RATIO * self.tallest;
        if !may_be_confused(&self.label, &hidden.label)
            || gap_s < -MAX_OVERLAP_S
            || has_walked_in
            || is_too_tall
            || is_too_short
        {
            return None;
        }
        let [x, y] = came.bounds.centre();
        let [hidden_x, hidden_y] = went.bounds.centre();
        let reach = self.tallest.max(went.bounds.height()) * (REACH_HEIGHTS + REACH_HEIGHTS_PER_S * gap_s.max(0.0));
        Some((x - hidden_x).hypot(y - hidden_y) / reach).filter(|&share| share <= 1.0)
    }

    /// Goes on with the life of the `earlier` subject, and with its alarm.
    pub fn take_over(&mut self, earlier: Self, rule: &AlarmRule, place: &Place) {
        self.first_seen = earlier.first_seen;
        self.best_score = self.best_score.max(earlier.best_score);
        self.tallest = self.tallest.max(earlier.tallest);
        self.seen_s += earlier.seen_s;
        self.sure_s += earlier.sure_s;
        self.warm_s += earlier.warm_s;
        self.has_arrived |= earlier.has_arrived;
        self.seen_by = PerCamera::from_fn(|camera| self.seen_by[camera] || earlier.seen_by[camera]);
        self.travel.add(&earlier.travel);
        if earlier.resting_place.iou(&self.bounds) >= SAME_PLACE_IOU {
            self.resting_place = earlier.resting_place;
            self.resting_since = earlier.resting_since;
        }
        let way = [feet(&earlier.last_plain.bounds), feet(&self.emergence.bounds)];
        self.whereabouts.take_over(earlier.whereabouts);
        self.whereabouts.leap(place, way, self.bounds.height(), rule, self.last_seen);
        self.whereabouts.settle(rule, earlier.alarm.is_some(), self.last_seen);
        self.alarm = earlier.alarm;
        self.shortfall = earlier.shortfall;
        self.told = earlier.told;
    }

    /// How good a picture of it the latest frames are: large, sure and whole.
    pub fn view(&self) -> f32 {
        let whole = if self.was_at_edge() { 0.5 } else { 1.0 };
        self.score * self.bounds.area().sqrt() * whole
    }

    pub fn cause(&self) -> Cause {
        Cause {
            direction: self.whereabouts.direction,
            track: Some(self.track),
            label: Some(self.label.clone()),
            score: Some(self.best_score.max(self.score)),
            seen_by: Camera::BOTH.into_iter().filter(|&camera| self.seen_by[camera]).collect(),
            ..Cause::at(self.published)
        }
    }
}

/// The middle of the lower edge, and just inside the box.
pub fn feet(bounds: &BoundingBox) -> [f32; 2] {
    [bounds.centre()[0], bounds.bottom - 1.0]
}

fn is_warm(object: &Object) -> bool {
    object.seen_by.contains(&Camera::Infrared)
}

pub fn is_person(label: &str) -> bool {
    is_same_class("person", label)
}

/// A detector may call one van a car and then a truck, but knows a person from either.
fn may_be_confused(first: &str, second: &str) -> bool {
    is_person(first) == is_person(second)
}
