//! Zones, lines and masks, and the events that tracks cause at them.
//!
//! Zones and lines are drawn on the ground, so they judge an object by its feet. A mask judges it by its centre.
//! Everything here is in the scene's pixels, and only published objects are shown to it.

mod crossing;
mod reach;
#[cfg(test)]
mod tests;
mod visitor;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::watch::RegionWatch;

use self::visitor::{Presence, Visitor};
use crate::config::{Line, Mask, Zone};
use crate::domain::polygon::{Point, contains};
use crate::domain::{BoundingBox, Timestamp, ZoneEvent, applies_to};

/// An object that is missing from the messages stays in its zones for this long after it was last published.
pub const MAX_MISSED_S: f32 = 0.5;

/// The rig's zones and lines, and the state of every track at them.
#[derive(Default)]
pub struct Regions {
    zones: Vec<Zone>,
    lines: Vec<Line>,
    /// By the track's id. Each stays until [`Self::forget`].
    visitors: BTreeMap<u64, Visitor>,
    /// The events since [`Self::take_events`], oldest first.
    events: Vec<ZoneEvent>,
}

impl Regions {
    /// Objects stay in the zones that are as they were, and leave those that have changed or gone.
    pub fn configure(&mut self, zones: &[Zone], lines: &[Line]) {
        let unchanged = zones.iter().filter(|zone| self.zones.contains(zone));
        let kept: Vec<Arc<str>> = unchanged.map(|zone| zone.name.clone()).collect();
        let lines_changed = self.lines != lines;
        for visitor in self.visitors.values_mut() {
            visitor.leave_zones_except(&kept, &mut self.events);
            // A line that is moved past an object has not been crossed by it.
            if lines_changed {
                visitor.forget_lines();
            }
        }
        self.zones = zones.to_vec();
        self.lines = lines.to_vec();
    }

    /// Takes note of where a track is in `frame`, and returns the names of the zones that it is in.
    pub fn visit(
        &mut self,
        track: u64,
        label: &Arc<str>,
        bounds: &BoundingBox,
        frame: &BoundingBox,
        now: Timestamp,
    ) -> Vec<Arc<str>> {
        if self.zones.is_empty() && self.lines.is_empty() {
            return Vec::new();
        }
        let feet = feet(bounds, frame);
        let visitor = self.visitors.entry(track).or_insert_with(|| Visitor::new(track, label.clone(), now));
        visitor.last_seen = now;
        for zone in &self.zones {
            let is_inside = contains(&zone.polygon, feet) && applies_to(&zone.classes, label);
            let presence = if is_inside { Presence::Inside } else { Presence::Outside };
            visitor.observe_zone(zone, presence, now, &mut self.events);
        }
        for line in &self.lines {
            if applies_to(&line.classes, label) {
                visitor.observe_line(line, feet, bounds.height(), &mut self.events);
            }
        }
        visitor.zones()
    }

    /// Keeps a track in its zones while its place is only predicted, and returns their names. A prediction runs on when
    /// its object stops, so it causes no event.
    pub fn hold(&mut self, track: u64, now: Timestamp) -> Vec<Arc<str>> {
        let Some(visitor) = self.visitors.get_mut(&track) else { return Vec::new() };
        visitor.last_seen = now;
        visitor.zones()
    }

    /// A track that ends leaves its zones.
    pub fn forget(&mut self, track: u64) {
        if let Some(mut visitor) = self.visitors.remove(&track) {
            visitor.leave_zones_except(&[], &mut self.events);
        }
    }

    /// Takes the tracks that have been missed for too long out of their zones. Call it after a message's visits.
    ///
    /// They keep their side of each line, so one that comes back on the other side has crossed it.
    pub fn release_missed(&mut self, now: Timestamp) {
        for visitor in self.visitors.values_mut() {
            if now.since(visitor.last_seen).as_secs_f32() > MAX_MISSED_S {
                visitor.leave_zones_except(&[], &mut self.events);
            }
        }
    }

    /// Every track leaves its zones, and is on no side of any line.
    pub fn forget_all(&mut self) {
        for mut visitor in std::mem::take(&mut self.visitors).into_values() {
            visitor.leave_zones_except(&[], &mut self.events);
        }
    }

    /// Whether a subscriber who has had every event so far takes some zone to be occupied.
    pub fn owes_a_leave(&self) -> bool {
        let is_in_a_zone = |visitor: &Visitor| self.zones.iter().any(|zone| visitor.is_in(zone));
        !self.events.is_empty() || self.visitors.values().any(is_in_a_zone)
    }

    /// The events since the last call, oldest first.
    pub fn take_events(&mut self) -> Vec<ZoneEvent> {
        std::mem::take(&mut self.events)
    }

    /// How many tracks are in each zone, by its name.
    pub fn occupancy(&self) -> BTreeMap<Arc<str>, u32> {
        let mut occupancy = BTreeMap::new();
        for zone in &self.zones {
            let count = self.visitors.values().filter(|visitor| visitor.is_in(zone)).count();
            occupancy.insert(zone.name.clone(), count as u32);
        }
        occupancy
    }
}

/// Whether an object is to be ignored.
pub fn is_masked(masks: &[Mask], label: &str, bounds: &BoundingBox) -> bool {
    masks.iter().any(|mask| contains(&mask.polygon, bounds.centre()) && applies_to(&mask.classes, label))
}

/// The middle of a box's bottom edge. At the bottom of the frame it is one pixel higher, which keeps it inside a zone
/// that is drawn up to that edge.
fn feet(bounds: &BoundingBox, frame: &BoundingBox) -> Point {
    let [x, _] = bounds.centre();
    let y = if bounds.bottom == frame.bottom { bounds.bottom - 1.0 } else { bounds.bottom };
    [x, y]
}
