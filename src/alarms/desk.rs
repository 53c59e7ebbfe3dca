//! Where a watch goes to start or end an alarm, or to record a near miss.

use std::collections::VecDeque;
use std::sync::Arc;

use super::place::Place;
use crate::config::AlarmRule;
use crate::domain::{
    Alarm, AlarmState, BestView, BoundingBox, Cause, Condition, EndReason, NearMiss, Timestamp, rounded,
};

/// How many digits of the run's id begin an alarm's id.
const RUN_DIGITS: usize = 8;
/// A view replaces an alarm's picture if it is this many times as good, and this much later.
const BETTER_VIEW: f32 = 1.25;
const VIEW_EVERY_S: f32 = 1.0;
/// A near miss for the same reason and at the same place is not told again for this long.
const REPEAT_AFTER_S: f32 = 600.0;
const SAME_PLACE_IOU: f32 = 0.5;
const MAX_REMEMBERED_MISSES: usize = 256;

/// The alarms' part of one message.
#[derive(Default)]
pub struct Outcome {
    pub alarms: Vec<Alarm>,
    pub near_misses: Vec<NearMiss>,
    pub best_views: Vec<BestView>,
}

/// Gives each alarm of a run its id.
pub struct Ids {
    run: String,
    last: u64,
}

impl Ids {
    pub fn new(run_id: &str) -> Self {
        Self { run: run_id.chars().take(RUN_DIGITS).collect(), last: 0 }
    }

    fn next(&mut self) -> Arc<str> {
        self.last += 1;
        format!("{}-{}", self.run, self.last).into()
    }
}

/// Why something raises no alarm, for now.
#[derive(Clone)]
pub struct Shortfall {
    pub failed: Condition,
    pub why: String,
}

impl Shortfall {
    pub fn new(failed: Condition, why: impl Into<String>) -> Self {
        Self { failed, why: why.into() }
    }

    /// Whether the rule was met, and only the moment was wrong.
    pub fn is_withheld(&self) -> bool {
        matches!(self.failed, Condition::Cooldown | Condition::Schedule | Condition::Disarmed)
    }
}

/// An alarm that has started and not yet ended.
pub struct Active {
    id: Arc<str>,
    started: Timestamp,
    /// How good its picture is, and when that was taken.
    view: f32,
    viewed: Timestamp,
}

struct ToldMiss {
    failed: Condition,
    bounds: BoundingBox,
    time: Timestamp,
}

/// What one rule remembers of its own alarms and near misses.
#[derive(Default)]
pub struct Ledger {
    /// Present while the rule is not armed, with the reason.
    pub unarmed: Option<Shortfall>,
    pub active: u32,
    pub raised: u64,
    pub near_misses: u64,
    last_start: Option<Timestamp>,
    told: VecDeque<ToldMiss>,
}

/// One rule's way to the outcome of one message.
pub struct Desk<'a> {
    pub rule: &'a AlarmRule,
    pub place: &'a Place,
    pub now: Timestamp,
    pub ledger: &'a mut Ledger,
    pub ids: &'a mut Ids,
    pub outcome: &'a mut Outcome,
}

impl Desk<'_> {
    /// Starts an alarm, unless the rule is not armed or is cooling down. `view` says how good a picture this would be.
    pub fn start(&mut self, cause: Cause, view: f32) -> Result<Active, Shortfall> {
        if let Some(shortfall) = &self.ledger.unarmed {
            return Err(shortfall.clone());
        }
        let cooldown_s = self.rule.cooldown_s;
        if self.ledger.last_start.is_some_and(|last| self.now.since(last).as_secs_f32() < cooldown_s) {
            let why = format!("another alarm had started within {cooldown_s} s");
            return Err(Shortfall::new(Condition::Cooldown, why));
        }
        self.ledger.last_start = Some(self.now);
        self.ledger.active += 1;
        self.ledger.raised += 1;
        let active = Active { id: self.ids.next(), started: self.now, view, viewed: self.now };
        self.outcome.best_views.push(BestView { id: active.id.clone(), bounds: cause.bounds });
        self.outcome.alarms.push(self.alarm(&active, AlarmState::Start, cause));
        Ok(active)
    }

    pub fn offer_view(&mut self, active: &mut Active, view: f32, bounds: BoundingBox) {
        if view > BETTER_VIEW * active.view && self.now.since(active.viewed).as_secs_f32() >= VIEW_EVERY_S {
            active.view = view;
            active.viewed = self.now;
            self.outcome.best_views.push(BestView { id: active.id.clone(), bounds });
        }
    }

    pub fn end(&mut self, active: Active, cause: Cause, reason: EndReason) {
        self.ledger.active -= 1;
        let seconds = rounded(self.now.since(active.started).as_secs_f32(), 2);
        let alarm = self.alarm(&active, AlarmState::End, cause);
        self.outcome.alarms.push(Alarm { seconds: Some(seconds), reason: Some(reason), ..alarm });
    }

    /// Something that flickers in one place is told once in a while. What met the rule is always told.
    pub fn near_miss(&mut self, shortfall: Shortfall, cause: Cause) {
        let told = &mut self.ledger.told;
        told.retain(|miss| self.now.since(miss.time).as_secs_f32() < REPEAT_AFTER_S);
        let is_same =
            |miss: &ToldMiss| miss.failed == shortfall.failed && miss.bounds.iou(&cause.bounds) >= SAME_PLACE_IOU;
        if !shortfall.is_withheld() && told.iter().any(is_same) {
            return;
        }
        if told.len() == MAX_REMEMBERED_MISSES {
            told.pop_front();
        }
        told.push_back(ToldMiss { failed: shortfall.failed, bounds: cause.bounds, time: self.now });
        self.ledger.near_misses += 1;
        let Shortfall { failed, why } = shortfall;
        self.outcome.near_misses.push(NearMiss {
            name: self.rule.name.clone(),
            failed,
            why,
            cause: self.placed(cause),
        });
    }

    fn alarm(&self, active: &Active, state: AlarmState, cause: Cause) -> Alarm {
        let name = self.rule.name.clone();
        Alarm { id: active.id.clone(), name, state, cause: self.placed(cause), seconds: None, reason: None }
    }

    fn placed(&self, cause: Cause) -> Cause {
        Cause { zone: self.rule.zone.clone(), line: self.rule.line.clone(), ..cause }
    }
}
