//! Holds a watch for each rule, and shows each message to all of them.

use jiff::tz::TimeZone;

use super::desk::{Desk, Ids, Ledger, Outcome, Shortfall};
use super::heat::HeatWatch;
use super::hours::Almanac;
use super::objects::ObjectWatch;
use super::observation::Observation;
use super::place::Place;
use super::symptoms::{self, Obstacle};
use crate::config::{AlarmRule, Line, Zone};
use crate::domain::{Alarm, Alarmed, Arming, Condition, EndReason, RuleStatus, Symptom, Timestamp};

/// The schedules are looked at this often.
const SCHEDULES_EVERY_S: f32 = 1.0;

enum Watch {
    Objects(ObjectWatch),
    Heat(HeatWatch),
}

/// One rule, with all that it remembers.
struct Post {
    rule: AlarmRule,
    place: Place,
    watch: Watch,
    ledger: Ledger,
    obstacle: Option<Obstacle>,
}

/// The alarms of one run.
pub struct Judge {
    posts: Vec<Post>,
    ids: Ids,
    almanac: Almanac,
    arming: Arming,
    /// When the rules were last armed or disarmed. Absent after a change that bears on that.
    armed_at: Option<Timestamp>,
    /// The time of the latest message.
    now: Timestamp,
    /// What the next message is to carry.
    outcome: Outcome,
    clock_symptom: Option<Symptom>,
}

impl Post {
    fn new(rule: &AlarmRule, place: Place) -> Self {
        let watch =
            if rule.is_on_heat() { Watch::Heat(HeatWatch::new(rule)) } else { Watch::Objects(ObjectWatch::default()) };
        Self { rule: rule.clone(), place, watch, ledger: Ledger::default(), obstacle: None }
    }

    fn at_desk(
        &mut self,
        ids: &mut Ids,
        outcome: &mut Outcome,
        now: Timestamp,
        work: impl FnOnce(&mut Watch, &mut Desk),
    ) {
        work(
            &mut self.watch,
            &mut Desk { rule: &self.rule, place: &self.place, now, ledger: &mut self.ledger, ids, outcome },
        );
    }
}

impl Watch {
    fn observe(&mut self, seen: &Observation, desk: &mut Desk) {
        match self {
            Self::Objects(watch) => watch.observe(seen, desk),
            Self::Heat(watch) => watch.observe(seen, desk),
        }
    }

    fn disarm(&mut self, desk: &mut Desk) {
        match self {
            Self::Objects(watch) => watch.end_alarms(EndReason::Disarmed, desk),
            Self::Heat(watch) => watch.end_alarms(EndReason::Disarmed, desk),
        }
    }

    fn close(&mut self, reason: EndReason, desk: &mut Desk) {
        match self {
            Self::Objects(watch) => watch.close(reason, desk),
            // A fire is not over because the camera is lost.
            Self::Heat(_) if reason == EndReason::Blind => {}
            Self::Heat(watch) => watch.end_alarms(reason, desk),
        }
    }
}

impl Judge {
    /// It has no rules until [`Self::configure`].
    pub fn new(run_id: &str) -> Self {
        Self {
            posts: Vec::new(),
            ids: Ids::new(run_id),
            almanac: Almanac { time_zone: TimeZone::UTC, location: None },
            arming: Arming::default(),
            armed_at: None,
            now: Timestamp::default(),
            outcome: Outcome::default(),
            clock_symptom: None,
        }
    }

    /// A rule that is as it was, in the same place, goes on undisturbed. The alarms of the others end.
    pub fn configure(&mut self, rules: &[AlarmRule], zones: &[Zone], lines: &[Line], almanac: Almanac) {
        self.almanac = almanac;
        self.armed_at = None;
        let mut old_posts = std::mem::take(&mut self.posts);
        for rule in rules {
            let place = Place::of(rule, zones, lines);
            let unchanged = old_posts.extract_if(.., |post| post.rule == *rule && post.place == place).next();
            self.posts.push(unchanged.unwrap_or_else(|| Post::new(rule, place)));
        }
        for mut post in old_posts {
            let close = |watch: &mut Watch, desk: &mut Desk| watch.close(EndReason::Reloaded, desk);
            post.at_desk(&mut self.ids, &mut self.outcome, self.now, close);
        }
    }

    /// It takes effect with the next message.
    pub fn set_arming(&mut self, arming: Arming) {
        self.arming = arming;
        self.armed_at = None;
    }

    pub fn observe(&mut self, seen: &Observation) -> Outcome {
        self.now = seen.now;
        if self.armed_at.is_none_or(|armed_at| seen.now.distance(armed_at).as_secs_f32() >= SCHEDULES_EVERY_S) {
            self.arm(seen);
        }
        for post in &mut self.posts {
            post.at_desk(&mut self.ids, &mut self.outcome, seen.now, |watch, desk| watch.observe(seen, desk));
            if let Some(obstacle) = symptoms::obstacle(&post.rule, seen) {
                post.obstacle = obstacle;
            }
        }
        std::mem::take(&mut self.outcome)
    }

    /// Ends the alarms, because no message is likely to follow.
    pub fn close(&mut self, reason: EndReason) -> Outcome {
        for post in &mut self.posts {
            post.at_desk(&mut self.ids, &mut self.outcome, self.now, |watch, desk| watch.close(reason, desk));
        }
        std::mem::take(&mut self.outcome)
    }

    pub fn symptoms(&self) -> impl Iterator<Item = Symptom> {
        let blocked = self.posts.iter().filter_map(|post| Some((&post.rule, post.obstacle.as_ref()?)));
        symptoms::cannot_fire(blocked).into_iter().chain(self.clock_symptom.clone())
    }

    /// Each rule's state and counts, in the order of the rig file.
    pub fn rules(&self) -> Vec<RuleStatus> {
        let status = |Post { rule, ledger, .. }: &Post| RuleStatus {
            name: rule.name.clone(),
            armed: ledger.unarmed.is_none(),
            active: ledger.active,
            raised: ledger.raised,
            near_misses: ledger.near_misses,
        };
        self.posts.iter().map(status).collect()
    }

    pub fn alarmed(&self) -> Alarmed {
        let mut alarmed = Alarmed::default();
        for post in &self.posts {
            match &post.watch {
                Watch::Objects(watch) => alarmed.tracks.extend(watch.alarmed_tracks()),
                Watch::Heat(watch) => alarmed.spots.extend(watch.alarmed_spots()),
            }
        }
        alarmed
    }

    pub fn watches_heat(&self) -> bool {
        self.posts.iter().any(|post| post.rule.is_on_heat())
    }

    pub fn arming(&self) -> Arming {
        self.arming
    }

    /// Has the next message carry the ends of alarms that an earlier run left open.
    pub fn owe(&mut self, ends: Vec<Alarm>) {
        self.outcome.alarms.extend(ends);
    }

    fn arm(&mut self, seen: &Observation) {
        self.armed_at = Some(seen.now);
        let follows_a_schedule = self.posts.iter().any(|post| post.rule.schedule.is_some());
        self.clock_symptom =
            symptoms::unset_clock(seen).filter(|_| follows_a_schedule && self.arming == Arming::Schedule);
        for post in &mut self.posts {
            post.ledger.unarmed = match (self.arming, &post.rule.schedule) {
                (Arming::Disarmed, _) if !post.rule.always_armed => {
                    Some(Shortfall::new(Condition::Disarmed, "the rig was disarmed"))
                }
                (Arming::Schedule, Some(schedule)) if !self.almanac.covers(schedule, seen.wall) => {
                    Some(Shortfall::new(Condition::Schedule, format!("the alarm is armed only {schedule}")))
                }
                _ => None,
            };
            if post.ledger.unarmed.is_some() {
                post.at_desk(&mut self.ids, &mut self.outcome, seen.now, Watch::disarm);
            }
        }
    }
}
