//! Zones, lines and masks, and the events that tracks cause at them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{Line, Mask, Zone};
use crate::domain::folded;
use crate::domain::{BoundingBox, Direction, EventKind, Timestamp, ZoneEvent, rounded};

/// An object is in or out of a zone once it has been so for this many seconds, so that a box that jitters on the
/// border gives no stream of events.
const SETTLE: f32 = 0.2;
/// For the same reason, it has crossed a line once it is this share of its height beyond.
const CLEARANCE: f32 = 0.05;

type Point = [f32; 2];

/// Positive where `point` is to the right of someone who looks from `from` to `to`; y points down.
fn side(from: Point, to: Point, point: Point) -> f32 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

fn contains(polygon: &[Point], point: Point) -> bool {
    let edges = polygon.iter().zip(polygon.iter().cycle().skip(1));
    edges
        .filter(|(a, b)| (a[1] > point[1]) != (b[1] > point[1]) && (side(**a, **b, point) > 0.0) == (b[1] > a[1]))
        .count()
        % 2
        == 1
}

fn applies(classes: &[String], label: &str) -> bool {
    classes.is_empty() || classes.iter().any(|class| class == label || folded(class) == folded(label))
}

pub fn is_masked(masks: &[Mask], label: &str, bounds: &BoundingBox) -> bool {
    masks.iter().any(|mask| contains(&mask.polygon, bounds.centre()) && applies(&mask.classes, label))
}

#[derive(Default)]
struct Stay {
    entered: Option<Timestamp>,
    /// Since when the object has been on the other side of the border than `entered` says.
    changing: Option<Timestamp>,
    dwelt: bool,
}

/// What is remembered of one track, by the name of each zone and line.
struct Visitor {
    label: Arc<str>,
    stays: BTreeMap<Arc<str>, Stay>,
    /// The last place that was clearly to one side of the line.
    sides: BTreeMap<Arc<str>, Point>,
    seen: Timestamp,
}

#[derive(Default)]
pub struct Regions {
    zones: Vec<Zone>,
    lines: Vec<Line>,
    visitors: BTreeMap<u64, Visitor>,
    /// The events since the caller last emptied this.
    pub events: Vec<ZoneEvent>,
}

fn event(
    kind: EventKind,
    track: u64,
    label: &Arc<str>,
    zone: &Arc<str>,
    stay: Option<(Timestamp, Timestamp)>,
) -> ZoneEvent {
    let seconds = stay.map(|(from, to)| rounded(to.since(from).as_secs_f32(), 2));
    ZoneEvent { kind, zone: Some(zone.clone()), line: None, track, label: label.clone(), direction: None, seconds }
}

impl Regions {
    /// Objects stay in the zones that keep their name, and leave those that are gone.
    pub fn configure(&mut self, zones: &[Zone], lines: &[Line]) {
        for (&track, visitor) in &mut self.visitors {
            let gone = visitor.stays.extract_if(.., |name, _| !zones.iter().any(|zone| zone.name == *name));
            self.events.extend(gone.filter_map(|(name, stay)| {
                Some(event(EventKind::Leave, track, &visitor.label, &name, Some((stay.entered?, visitor.seen))))
            }));
            if self.lines != lines {
                visitor.sides.clear();
            }
        }
        (self.zones, self.lines) = (zones.to_vec(), lines.to_vec());
    }

    /// Takes note of where a track is, and returns the zones that it is in. `frame` keeps the feet of an object at the
    /// picture's edge inside a zone that is drawn up to that edge.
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
        let feet =
            [bounds.centre()[0], if bounds.bottom == frame.bottom { bounds.bottom - 1.0 } else { bounds.bottom }];
        let visitor = self.visitors.entry(track).or_insert_with(|| Visitor {
            label: label.clone(),
            stays: BTreeMap::new(),
            sides: BTreeMap::new(),
            seen: now,
        });
        visitor.seen = now;
        for zone in &self.zones {
            let (inside, stay) = (
                contains(&zone.polygon, feet) && applies(&zone.classes, label),
                visitor.stays.entry(zone.name.clone()).or_default(),
            );
            stay.changing = (inside != stay.entered.is_some()).then(|| stay.changing.unwrap_or(now));
            if let Some(since) = stay.changing.filter(|&since| now.since(since).as_secs_f32() >= SETTLE) {
                let kind = if inside { EventKind::Enter } else { EventKind::Leave };
                self.events.push(event(kind, track, label, &zone.name, stay.entered.map(|entered| (entered, since))));
                *stay = Stay { entered: inside.then_some(since), ..Stay::default() };
            }
            if let (Some(entered), Some(limit)) = (stay.entered, zone.dwell_s)
                && now.since(entered).as_secs_f32() >= limit
                && !std::mem::replace(&mut stay.dwelt, true)
            {
                self.events.push(event(EventKind::Dwell, track, label, &zone.name, Some((entered, now))));
            }
        }
        for line in self.lines.iter().filter(|line| applies(&line.classes, label)) {
            let distance =
                side(line.from, line.to, feet) / (line.to[0] - line.from[0]).hypot(line.to[1] - line.from[1]);
            if distance.abs() >= CLEARANCE * bounds.height()
                && let Some(before) = visitor.sides.insert(line.name.clone(), feet)
                && side(line.from, line.to, before) * distance < 0.0
                && side(before, feet, line.from) * side(before, feet, line.to) <= 0.0
            {
                let direction = Some(if distance > 0.0 { Direction::LeftToRight } else { Direction::RightToLeft });
                self.events.push(ZoneEvent {
                    zone: None,
                    line: Some(line.name.clone()),
                    direction,
                    ..event(EventKind::Cross, track, label, &line.name, None)
                });
            }
        }
        visitor.stays.iter().filter(|(_, stay)| stay.entered.is_some()).map(|(name, _)| name.clone()).collect()
    }

    /// A track that ends leaves its zones.
    pub fn forget(&mut self, track: u64) {
        if let Some(Visitor { label, stays, seen, .. }) = self.visitors.remove(&track) {
            self.events.extend(stays.iter().filter_map(|(name, stay)| {
                Some(event(EventKind::Leave, track, &label, name, Some((stay.entered?, seen))))
            }));
        }
    }

    pub fn occupancy(&self) -> BTreeMap<Arc<str>, u32> {
        let count = |zone: &Zone| {
            self.visitors
                .values()
                .filter(|visitor| visitor.stays.get(&zone.name).is_some_and(|stay| stay.entered.is_some()))
                .count()
        };
        self.zones.iter().map(|zone| (zone.name.clone(), count(zone) as u32)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(y: f32, path: impl Fn(f32) -> f32) -> Vec<(EventKind, Option<Direction>)> {
        let polygon = vec![[200.0, 0.0], [400.0, 0.0], [400.0, 300.0], [200.0, 300.0]];
        let mut regions = Regions::default();
        regions.configure(
            &[Zone { name: "yard".into(), polygon, classes: vec!["Person".into()], dwell_s: Some(1.5) }],
            &[Line { name: "gate".into(), from: [300.0, 300.0], to: [300.0, 0.0], classes: Vec::new() }],
        );
        for time in (0..150).map(|frame| frame as f32 / 30.0) {
            let bounds = BoundingBox::around([path(time), y], 30.0, 80.0);
            regions.visit(
                1,
                &"person".into(),
                &bounds,
                &BoundingBox::new(0.0, 0.0, 640.0, 480.0),
                Timestamp::from_nanos(0).shifted(time.into()),
            );
        }
        regions.forget(1);
        regions.events.iter().map(|event| (event.kind, event.direction)).collect()
    }

    #[test]
    fn a_walk_through_gives_each_event_once() {
        use EventKind::*;
        assert_eq!(
            events(100.0, |time| 100.0 * time),
            [(Enter, None), (Cross, Some(Direction::LeftToRight)), (Dwell, None), (Leave, None)]
        );
        assert_eq!(events(100.0, |_| 250.0), [(Enter, None), (Dwell, None), (Leave, None)]);
    }

    #[test]
    fn jitter_on_a_border_and_a_walk_past_a_lines_end_give_none() {
        assert_eq!(events(100.0, |time| 200.0 + 2.0 * (time * 50.0).sin()), []);
        assert_eq!(events(400.0, |time| 100.0 * time), []);
    }

    #[test]
    fn a_concave_polygon_excludes_its_notch() {
        let polygon = [[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [5.0, 3.0], [0.0, 10.0]];
        assert_eq!(
            [[5.0, 1.0], [5.0, 8.0], [1.0, 5.0], [11.0, 1.0]].map(|point| contains(&polygon, point)),
            [true, false, true, false]
        );
    }
}
