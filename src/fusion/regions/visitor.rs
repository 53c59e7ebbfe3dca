//! What is remembered of one track at the zones and lines, and the events that it causes there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::crossing::is_clear_of;
use crate::config::{Line, Zone};
use crate::domain::polygon::{Point, crossing};
use crate::domain::{EventKind, Timestamp, ZoneEvent, rounded};

/// An object is in or out of a zone once it has been so for this long, so that a box that jitters on the border gives
/// no stream of events.
const DEBOUNCE_S: f32 = 0.2;
const SECONDS_DECIMALS: i32 = 2;

/// Where a track is seen in one frame, with respect to one zone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Inside,
    Outside,
}

/// One track's state at one zone.
#[derive(Default)]
struct Stay {
    /// When the track came in. `None` while it counts as outside.
    entered: Option<Timestamp>,
    /// Since when the track has been on the other side of the border than `entered` says.
    changing_since: Option<Timestamp>,
    dwell_reported: bool,
}

impl Stay {
    fn is_inside(&self) -> bool {
        self.entered.is_some()
    }

    /// Takes note of where the track is seen. If a change of side has lasted long enough to count, returns its start.
    fn debounce(&mut self, presence: Presence, now: Timestamp) -> Option<Timestamp> {
        let seen_inside = presence == Presence::Inside;
        if seen_inside == self.is_inside() {
            self.changing_since = None;
            return None;
        }
        let since = *self.changing_since.get_or_insert(now);
        let has_lasted = now.since(since).as_secs_f32() >= DEBOUNCE_S;
        has_lasted.then_some(since)
    }
}

/// One track's state at every zone and line. Its methods add the events that they find to `events`.
pub struct Visitor {
    track: u64,
    label: Arc<str>,
    pub last_seen: Timestamp,
    /// By the zone's name.
    stays: BTreeMap<Arc<str>, Stay>,
    /// By the line's name: the last place that was clearly to one side of it.
    last_clear_places: BTreeMap<Arc<str>, Point>,
}

impl Visitor {
    pub fn new(track: u64, label: Arc<str>, now: Timestamp) -> Self {
        Self { track, label, last_seen: now, stays: BTreeMap::new(), last_clear_places: BTreeMap::new() }
    }

    pub fn is_in(&self, zone: &Zone) -> bool {
        self.stays.get(&zone.name).is_some_and(Stay::is_inside)
    }

    /// The names of the zones that the track is in, sorted.
    pub fn zones(&self) -> Vec<Arc<str>> {
        self.stays.iter().filter(|(_, stay)| stay.is_inside()).map(|(name, _)| name.clone()).collect()
    }

    /// Gives `enter`, `leave` and `dwell`. A stay is timed from the crossing of the border, before the debounce.
    pub fn observe_zone(&mut self, zone: &Zone, presence: Presence, now: Timestamp, events: &mut Vec<ZoneEvent>) {
        let stay = self.stays.entry(zone.name.clone()).or_default();
        let event = |kind, duration| zone_event(kind, self.track, &self.label, &zone.name, duration);

        if let Some(changed) = stay.debounce(presence, now) {
            match stay.entered {
                None => {
                    events.push(event(EventKind::Enter, None));
                    *stay = Stay { entered: Some(changed), ..Stay::default() };
                }
                Some(entered) => {
                    events.push(event(EventKind::Leave, Some(changed.since(entered))));
                    *stay = Stay::default();
                }
            }
        }
        if let Some(entered) = stay.entered
            && let Some(dwell_s) = zone.dwell_s
            && !stay.dwell_reported
            && presence == Presence::Inside
            && now.since(entered).as_secs_f32() >= dwell_s
        {
            stay.dwell_reported = true;
            events.push(event(EventKind::Dwell, Some(now.since(entered))));
        }
    }

    /// Gives `cross`. `height` is that of the track's box, in pixels.
    pub fn observe_line(&mut self, line: &Line, feet: Point, height: f32, events: &mut Vec<ZoneEvent>) {
        if !is_clear_of(line, feet, height) {
            return;
        }
        let previous_place = self.last_clear_places.insert(line.name.clone(), feet);
        if let Some(before) = previous_place
            && let Some(direction) = crossing([line.from, line.to], before, feet)
        {
            events.push(ZoneEvent {
                kind: EventKind::Cross,
                zone: None,
                line: Some(line.name.clone()),
                track: self.track,
                label: self.label.clone(),
                direction: Some(direction),
                seconds: None,
            });
        }
    }

    /// Gives `leave` for each zone that the track is in and that is not named in `kept`. Those stays end when the
    /// track was last seen.
    pub fn leave_zones_except(&mut self, kept: &[Arc<str>], events: &mut Vec<ZoneEvent>) {
        for (name, stay) in self.stays.extract_if(.., |name, _| !kept.contains(name)) {
            if let Some(entered) = stay.entered {
                let duration = self.last_seen.since(entered);
                events.push(zone_event(EventKind::Leave, self.track, &self.label, &name, Some(duration)));
            }
        }
    }

    /// Forgets which side of each line the track is on.
    pub fn forget_lines(&mut self) {
        self.last_clear_places.clear();
    }
}

fn zone_event(kind: EventKind, track: u64, label: &Arc<str>, zone: &Arc<str>, stayed: Option<Duration>) -> ZoneEvent {
    let seconds = stayed.map(|duration| rounded(duration.as_secs_f32(), SECONDS_DECIMALS));
    ZoneEvent { kind, zone: Some(zone.clone()), line: None, track, label: label.clone(), direction: None, seconds }
}
