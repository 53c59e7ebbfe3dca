//! When one subject is in its rule's place.

use super::desk::Shortfall;
use super::place::{Place, passes_through};
use crate::config::AlarmRule;
use crate::domain::polygon::{self, Point};
use crate::domain::{Condition, Direction, Timestamp};

/// After it has crossed a line or left a zone, a subject has this long to prove itself.
const GRACE_S: f32 = 2.0;

/// A subject's time in the place. For a line, that is the moment after a crossing.
#[derive(Clone, Copy)]
pub struct Stay {
    pub came: Timestamp,
    /// When it was last there.
    pub latest: Timestamp,
}

/// One subject's dealings with the place.
#[derive(Default)]
pub struct Whereabouts {
    pub stay: Option<Stay>,
    /// The way in which it last crossed the line.
    pub direction: Option<Direction>,
    /// When it last crossed the line the right way, or was in the zone.
    touched: Option<Timestamp>,
    /// Where its feet last were outside the zone, unless it has counted as inside since.
    outside: Option<Point>,
}

impl Whereabouts {
    /// Notes a crossing of the rule's line. Gives the reason if it does not count.
    pub fn cross(&mut self, direction: Direction, rule: &AlarmRule, now: Timestamp) -> Option<Shortfall> {
        let is_wanted = rule.direction.is_none_or(|wanted| wanted == direction);
        if is_wanted {
            self.touched = Some(now);
        } else if self.stay.is_some() {
            return None;
        }
        self.direction = Some(direction);
        (!is_wanted).then(|| Shortfall::new(Condition::Direction, "it crossed the line the other way"))
    }

    /// Notes where the subject's feet are. `is_inside` says whether the message has it in the zone, which takes a
    /// moment, so someone quick may be through a narrow one before that.
    pub fn step(&mut self, place: &Place, is_inside: bool, feet: Point, height: f32, now: Timestamp) {
        let zone = match place {
            Place::Zone(zone) if !is_inside => zone,
            Place::Line(_) => return,
            _ => {
                self.outside = None;
                self.touched = Some(now);
                return;
            }
        };
        if !polygon::contains(&zone.polygon, feet)
            && self.outside.replace(feet).is_some_and(|before| passes_through(zone, before, feet, height))
        {
            self.touched = Some(now);
        }
    }

    /// Notes that the subject went from one point to another while it was hidden, under no track.
    pub fn leap(&mut self, place: &Place, [from, to]: [Point; 2], height: f32, rule: &AlarmRule, now: Timestamp) {
        match place {
            Place::Line(line) => {
                if let Some(direction) = polygon::crossing([line.from, line.to], from, to) {
                    self.cross(direction, rule, now);
                }
            }
            Place::Zone(zone) if passes_through(zone, from, to, height) => self.touched = Some(now),
            _ => {}
        }
    }

    /// Extends the stay if the subject is in the place, or has been a moment ago and may yet get its alarm.
    pub fn settle(&mut self, rule: &AlarmRule, has_alarm: bool, now: Timestamp) {
        let must_linger = rule.line.is_none() && rule.min_duration_s.is_some_and(|seconds| seconds > 0.0);
        let grace_s = if has_alarm || must_linger { 0.0 } else { GRACE_S };
        if self.touched.is_some_and(|touched| now.since(touched).as_secs_f32() <= grace_s) {
            self.stay = Some(Stay { came: self.stay.map_or(now, |stay| stay.came), latest: now });
        }
    }

    /// Goes on from the same object's whereabouts under an earlier track.
    pub fn take_over(&mut self, earlier: Self) {
        if let Some(Stay { came, latest }) = earlier.stay {
            self.stay = Some(Stay { came, latest: self.stay.map_or(latest, |stay| stay.latest) });
        }
        self.direction = self.direction.or(earlier.direction);
    }
}
