//! Where a rule applies.

use crate::config::{AlarmRule, Line, Zone};
use crate::domain::polygon::{self, Point};

/// A step is looked for in a zone at this many points.
const STEP_POINTS: u32 = 32;
/// It has passed through if this share of the object's height lies inside, which a graze of the border does not.
const MIN_PASSAGE_HEIGHTS: f32 = 0.1;

/// A rule's zone or line, in pixels of the scene.
#[derive(Clone, PartialEq)]
pub enum Place {
    Everywhere,
    Zone(Zone),
    Line(Line),
}

impl Place {
    pub fn of(rule: &AlarmRule, zones: &[Zone], lines: &[Line]) -> Self {
        let zone = zones.iter().find(|zone| Some(&zone.name) == rule.zone.as_ref());
        let line = lines.iter().find(|line| Some(&line.name) == rule.line.as_ref());
        zone.cloned().map(Self::Zone).or(line.cloned().map(Self::Line)).unwrap_or(Self::Everywhere)
    }
}

/// Whether a straight step, of an object that is this tall, leads through the zone.
pub fn passes_through(zone: &Zone, from: Point, to: Point, height: f32) -> bool {
    let along = |index: u32| {
        let share = (index as f32 + 0.5) / STEP_POINTS as f32;
        [from[0] + share * (to[0] - from[0]), from[1] + share * (to[1] - from[1])]
    };
    let length = (to[0] - from[0]).hypot(to[1] - from[1]);
    let needed = MIN_PASSAGE_HEIGHTS * height;
    let inside = || (0..STEP_POINTS).filter(|&index| polygon::contains(&zone.polygon, along(index))).count();
    length >= needed && length * inside() as f32 / STEP_POINTS as f32 >= needed
}
