//! The watch of a rule on heat.

use super::desk::{Active, Desk, Shortfall};
use super::observation::{Infrared, Observation};
use super::rise::RiseMeter;
use crate::config::AlarmRule;
use crate::domain::{Cause, Condition, EndReason, HeatMap, Hotspot, Temperatures, Timestamp};

/// The default of `for_s`.
const USUAL_FOR_S: f32 = 2.0;
/// A flame flickers, so heat that is gone for less than this has lasted.
const FLICKER_S: f32 = 0.75;
/// An alarm ends when its place has been this far below `above_c`, or has not been rising, for this long.
const COOLER_BY_C: f32 = 2.0;
const COOL_FOR_S: f32 = 5.0;
/// One frame is never enough: the first after a shutter may show anything.
const MIN_HOT_FRAMES: u32 = 2;
/// Two spots within this many of their marks' widths are one fire.
const SAME_FIRE_MARKS: f32 = 3.0;

/// A time in which one of the rule's two conditions holds, or did so a moment ago.
struct Spell {
    began: Timestamp,
    last_hot: Timestamp,
    hot_frames: u32,
    /// The first of the latest frames, if they were all cool.
    cool_since: Option<Timestamp>,
    /// The latest hot spot, and the highest temperature.
    spot: Hotspot,
    peak_c: f32,
    /// Whether it has lasted for `for_s`.
    is_met: bool,
    alarm: Option<Active>,
    /// Why its alarm was withheld, once that has been told.
    told: Option<Condition>,
}

/// What one frame says of one condition.
enum Finding {
    /// With the time since which this very spot has been so, if that is known.
    Hot(Hotspot, Option<Timestamp>),
    /// It neither starts an alarm nor ends one.
    Lukewarm,
    Cool,
}

/// Follows the heat in one rule's place. The limit and the rise have a spell each, so that an alarm for one hides
/// nothing of the other. Where both are about the same fire, they share one alarm.
pub struct HeatWatch {
    meter: Option<RiseMeter>,
    over_limit: Option<Spell>,
    rising: Option<Spell>,
}

/// The temperatures in the rule's place, if the infrared camera sees that.
pub fn heat_map<'a>(rule: &AlarmRule, temperatures: &'a Temperatures) -> Option<&'a HeatMap> {
    match &rule.zone {
        Some(zone) => temperatures.zones.get(zone),
        None => temperatures.whole_picture.as_ref(),
    }
}

impl HeatWatch {
    pub fn new(rule: &AlarmRule) -> Self {
        Self { meter: rule.rise_c_per_min.map(RiseMeter::new), over_limit: None, rising: None }
    }

    /// Without a reading nothing changes: a fire is not over because the camera is lost.
    pub fn observe(&mut self, seen: &Observation, desk: &mut Desk) {
        let Infrared::Measured(temperatures) = seen.infrared else { return };
        let Some(map) = heat_map(desk.rule, temperatures) else { return };
        let against_limit = match desk.rule.above_c {
            Some(limit) if map.hottest.celsius > limit => Finding::Hot(map.hottest, None),
            Some(limit) if map.hottest.celsius > limit - COOLER_BY_C => Finding::Lukewarm,
            _ => Finding::Cool,
        };
        follow(&mut self.over_limit, &mut self.rising, against_limit, map, desk);
        let risen = self.meter.as_mut().and_then(|meter| meter.observe(&map.cells, seen.now));
        let against_rate = risen.map_or(Finding::Cool, |(spot, since)| Finding::Hot(spot, Some(since)));
        follow(&mut self.rising, &mut self.over_limit, against_rate, map, desk);
    }

    /// The spots that have an alarm.
    pub fn alarmed_spots(&self) -> impl Iterator<Item = Hotspot> {
        self.over_limit.iter().chain(&self.rising).filter(|spell| spell.alarm.is_some()).map(|spell| spell.spot)
    }

    pub fn end_alarms(&mut self, reason: EndReason, desk: &mut Desk) {
        for spell in self.over_limit.iter_mut().chain(&mut self.rising) {
            if let Some(alarm) = spell.alarm.take() {
                desk.end(alarm, spell.cause(), reason);
                spell.told = desk.ledger.unarmed.as_ref().map(|shortfall| shortfall.failed);
            }
        }
    }
}

/// Takes one frame's finding on one condition. `other` is the spell of the other condition.
fn follow(own: &mut Option<Spell>, other: &mut Option<Spell>, finding: Finding, map: &HeatMap, desk: &mut Desk) {
    let now = desk.now;
    if let Finding::Hot(spot, since) = finding {
        let spell = own.get_or_insert_with(|| Spell::new(spot, now));
        spell.extend(spot, since, desk);
        let twin = other.as_mut().filter(|other| other.is_same_fire(spell));
        return spell.judge(twin, desk);
    }
    let Some(spell) = own else { return };
    if spell.is_met && matches!(finding, Finding::Lukewarm) {
        spell.cool_since = None;
        return;
    }
    let cool_s = now.since(*spell.cool_since.get_or_insert(now)).as_secs_f32();
    if let Some(spell) = own.take_if(|spell| cool_s >= if spell.is_met { COOL_FOR_S } else { FLICKER_S }) {
        let twin = other.as_mut().filter(|other| other.is_same_fire(&spell));
        spell.finish(twin, map, desk);
    }
}

impl Spell {
    fn new(spot: Hotspot, now: Timestamp) -> Self {
        Self {
            began: now,
            last_hot: now,
            hot_frames: 0,
            cool_since: None,
            spot,
            peak_c: spot.celsius,
            is_met: false,
            alarm: None,
            told: None,
        }
    }

    fn extend(&mut self, spot: Hotspot, since: Option<Timestamp>, desk: &Desk) {
        // Something hot that is carried past is new in each cell, and lasts in none.
        if let Some(since) = since.filter(|_| self.cool_since.is_none() && !is_near(&self.spot, &spot, 0.5)) {
            self.began = self.began.max(since);
        }
        self.last_hot = desk.now;
        self.hot_frames = self.hot_frames.saturating_add(1);
        self.cool_since = None;
        self.spot = spot;
        self.peak_c = self.peak_c.max(spot.celsius);
        let has_lasted = desk.now.since(self.began).as_secs_f32() >= desk.rule.for_s.unwrap_or(USUAL_FOR_S);
        self.is_met |= has_lasted && self.hot_frames >= MIN_HOT_FRAMES;
    }

    /// `twin` is the other condition's spell, if it is about the same fire.
    fn judge(&mut self, twin: Option<&mut Spell>, desk: &mut Desk) {
        let view = self.spot.celsius.max(1.0);
        if let Some(alarm) = &mut self.alarm {
            return desk.offer_view(alarm, view, self.spot.bounds);
        }
        if !self.is_met || twin.as_ref().is_some_and(|twin| twin.alarm.is_some()) {
            return;
        }
        match desk.start(self.cause(), view) {
            Ok(alarm) => self.alarm = Some(alarm),
            Err(shortfall) => {
                let was_told = self.told.replace(shortfall.failed).or(twin.and_then(|twin| twin.told));
                if was_told != Some(shortfall.failed) {
                    desk.near_miss(shortfall, self.cause());
                }
            }
        }
    }

    fn finish(mut self, twin: Option<&mut Spell>, map: &HeatMap, desk: &mut Desk) {
        if let Some(twin) = twin.filter(|twin| twin.is_met && twin.alarm.is_none()) {
            twin.alarm = self.alarm;
            twin.peak_c = twin.peak_c.max(self.peak_c);
        } else if let Some(alarm) = self.alarm.take() {
            let mut here = map.cells.iter().flatten().filter(|spot| is_near(spot, &self.spot, 1.0));
            let is_as_hot = here.any(|spot| spot.celsius >= self.peak_c - 2.0 * COOLER_BY_C);
            desk.end(alarm, self.cause(), if is_as_hot { EndReason::Still } else { EndReason::Cooled });
        } else if !self.is_met {
            let lasted_s = self.last_hot.since(self.began).as_secs_f32();
            let needed_s = desk.rule.for_s.unwrap_or(USUAL_FOR_S);
            let why = format!("the heat lasted {lasted_s:.1} s, and {needed_s} s are needed, in two frames or more");
            desk.near_miss(Shortfall::new(Condition::For, why), self.cause());
        }
    }

    fn is_same_fire(&self, other: &Self) -> bool {
        is_near(&self.spot, &other.spot, SAME_FIRE_MARKS)
            || self.began.distance(other.began).as_secs_f32() <= COOL_FOR_S
    }

    fn cause(&self) -> Cause {
        Cause { temperature_c: Some(self.peak_c), ..Cause::at(self.spot.bounds) }
    }
}

/// Whether two spots lie within this many widths of their marks.
fn is_near(first: &Hotspot, second: &Hotspot, marks: f32) -> bool {
    let [x, y] = first.bounds.centre();
    let [other_x, other_y] = second.bounds.centre();
    (x - other_x).hypot(y - other_y) <= marks * first.bounds.width()
}
