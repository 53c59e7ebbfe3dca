//! The watch of a rule on heat.

use super::desk::{Active, Desk, Shortfall};
use super::observation::{Infrared, Observation};
use super::rise::{HOTTER_THAN_PEOPLE_C, RiseMeter};
use crate::config::AlarmRule;
use crate::domain::{Cause, Condition, EndReason, Hotspot, Temperatures, Timestamp};

/// The default of `for_s`.
const USUAL_FOR_S: f32 = 2.0;
/// A flame flickers, so heat that is gone for less than this has lasted.
const FLICKER_S: f32 = 0.75;
/// An alarm ends when its place has been this far below `above_c`, and not rising, for this long.
const COOLER_BY_C: f32 = 2.0;
const COOL_FOR_S: f32 = 5.0;
/// One frame is never enough: the first after a shutter may show anything.
const MIN_HOT_FRAMES: u32 = 2;

/// A time in which the rule's place is hot, or was so a moment ago.
struct Spell {
    began: Timestamp,
    first_c: f32,
    last_hot: Timestamp,
    hot_frames: u32,
    /// The first of the latest frames, if they were all cool.
    cool_since: Option<Timestamp>,
    /// The highest temperature, at the latest hot place.
    peak: Hotspot,
    alarm: Option<Active>,
    /// Why its alarm was withheld, once that has been told.
    told: Option<Condition>,
}

impl Spell {
    fn cause(&self) -> Cause {
        Cause { temperature_c: Some(self.peak.celsius), ..Cause::at(self.peak.bounds) }
    }
}

/// Follows the hottest spot in one rule's place.
pub struct HeatWatch {
    rise: Option<RiseMeter>,
    spell: Option<Spell>,
    latest: Option<Hotspot>,
}

/// The hottest spot in the rule's place, if the infrared camera sees that.
pub fn hotspot(rule: &AlarmRule, temperatures: &Temperatures) -> Option<Hotspot> {
    match &rule.zone {
        Some(zone) => temperatures.zones.get(zone).copied(),
        None => temperatures.whole_picture,
    }
}

impl HeatWatch {
    pub fn new(rule: &AlarmRule) -> Self {
        Self { rise: rule.rise_c_per_min.map(RiseMeter::new), spell: None, latest: None }
    }

    /// Without a reading nothing changes: a fire is not over because the camera is lost.
    pub fn observe(&mut self, seen: &Observation, desk: &mut Desk) {
        let Infrared::Measured(temperatures) = seen.infrared else { return };
        let Some(spot) = hotspot(desk.rule, temperatures) else { return };
        self.latest = Some(spot);
        let is_rising = self.rise.as_mut().is_some_and(|rise| rise.is_rising(spot.celsius, seen.now));
        if is_rising || desk.rule.above_c.is_some_and(|limit| spot.celsius > limit) {
            self.observe_hot(spot, desk);
        } else {
            self.observe_cool(spot, desk);
        }
    }

    /// The hottest spot, while it has an alarm.
    pub fn alarmed_spot(&self) -> Option<Hotspot> {
        self.latest.filter(|_| self.spell.as_ref().is_some_and(|spell| spell.alarm.is_some()))
    }

    pub fn end_alarms(&mut self, reason: EndReason, desk: &mut Desk) {
        if let Some(spell) = &mut self.spell
            && let Some(alarm) = spell.alarm.take()
        {
            desk.end(alarm, spell.cause(), reason);
            spell.told = desk.ledger.unarmed.as_ref().map(|shortfall| shortfall.failed);
        }
    }

    fn observe_hot(&mut self, spot: Hotspot, desk: &mut Desk) {
        let now = desk.now;
        let spell = self.spell.get_or_insert(Spell {
            began: now,
            first_c: spot.celsius,
            last_hot: now,
            hot_frames: 0,
            cool_since: None,
            peak: spot,
            alarm: None,
            told: None,
        });
        spell.last_hot = now;
        spell.hot_frames = spell.hot_frames.saturating_add(1);
        spell.cool_since = None;
        spell.peak = Hotspot { celsius: spell.peak.celsius.max(spot.celsius), ..spot };
        let view = spot.celsius.max(1.0);
        if let Some(alarm) = &mut spell.alarm {
            return desk.offer_view(alarm, view);
        }
        let has_lasted = now.since(spell.began).as_secs_f32() >= desk.rule.for_s.unwrap_or(USUAL_FOR_S);
        if !has_lasted || spell.hot_frames < MIN_HOT_FRAMES {
            return;
        }
        match desk.start(spell.cause(), view) {
            Ok(alarm) => spell.alarm = Some(alarm),
            Err(shortfall) if spell.told.replace(shortfall.failed) != Some(shortfall.failed) => {
                desk.near_miss(shortfall, spell.cause());
            }
            Err(_) => {}
        }
    }

    fn observe_cool(&mut self, spot: Hotspot, desk: &mut Desk) {
        let Some(spell) = &mut self.spell else { return };
        let was_met = spell.alarm.is_some() || spell.told.is_some();
        let is_near_limit = desk.rule.above_c.is_some_and(|limit| spot.celsius > limit - COOLER_BY_C);
        // What has stopped rising because it burns is not over.
        let stays_hot = self.rise.is_some() && spot.celsius >= HOTTER_THAN_PEOPLE_C.max(spell.first_c - COOLER_BY_C);
        if was_met && (is_near_limit || stays_hot) {
            spell.cool_since = None;
            return;
        }
        let cool_s = desk.now.since(*spell.cool_since.get_or_insert(desk.now)).as_secs_f32();
        let patience_s = if was_met { COOL_FOR_S } else { FLICKER_S };
        let Some(mut spell) = self.spell.take_if(|_| cool_s >= patience_s) else { return };
        if let Some(alarm) = spell.alarm.take() {
            desk.end(alarm, spell.cause(), EndReason::Cooled);
        } else if !was_met {
            let lasted_s = spell.last_hot.since(spell.began).as_secs_f32();
            let needed_s = desk.rule.for_s.unwrap_or(USUAL_FOR_S);
            let why = format!("the heat lasted {lasted_s:.1} s, and {needed_s} s are needed, in two frames or more");
            desk.near_miss(Shortfall::new(Condition::For, why), spell.cause());
        }
    }
}
