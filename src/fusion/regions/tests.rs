//! Zones and lines on chosen walks, and what must hold on any walk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::array::uniform2;
use proptest::collection::vec;
use proptest::prelude::*;

use super::Regions;
use crate::config::{Line, Zone};
use crate::domain::EventKind::{Cross, Dwell, Enter, Leave};
use crate::domain::polygon::Point;
use crate::domain::{BoundingBox, Direction, EventKind, ZoneEvent};
use crate::fusion::testing::{at, repeatable};

const FRAME: BoundingBox = BoundingBox::new(0.0, 0.0, 640.0, 480.0);
const DWELL_S: f32 = 1.5;

/// Shows a person who is 80 pixels tall, and returns the zones that they are in.
fn visit(regions: &mut Regions, track: u64, [x, y]: Point, time_s: f32) -> Vec<Arc<str>> {
    let bounds = BoundingBox::new(x - 15.0, y - 80.0, x + 15.0, y);
    regions.visit(track, &"person".into(), &bounds, &FRAME, at(time_s))
}

fn zone(name: &str, polygon: Vec<Point>) -> Zone {
    Zone { name: name.into(), polygon, classes: vec!["Person".into()], dwell_s: Some(DWELL_S) }
}

fn gate(from: Point, to: Point) -> Line {
    Line { name: "gate".into(), from, to, classes: Vec::new() }
}

/// The events of five seconds' walk by a yard with a gate across it. `path` gives the feet at each time in seconds.
fn walk(path: impl Fn(f32) -> Point) -> Vec<ZoneEvent> {
    let yard = zone("yard", vec![[200.0, 0.0], [400.0, 0.0], [400.0, 300.0], [200.0, 300.0]]);
    let mut regions = Regions::default();
    regions.configure(&[yard], &[gate([300.0, 300.0], [300.0, 0.0])]);
    for frame in 0..150 {
        let time_s = frame as f32 / 30.0;
        visit(&mut regions, 1, path(time_s), time_s);
    }
    regions.forget(1);
    regions.take_events()
}

fn kinds(events: &[ZoneEvent]) -> Vec<EventKind> {
    events.iter().map(|event| event.kind).collect()
}

#[test]
fn a_walk_through_gives_each_event_once() {
    let through = walk(|time_s| [100.0 * time_s, 140.0]);
    assert_eq!(kinds(&through), [Enter, Cross, Dwell, Leave]);
    let directions: Vec<_> = through.iter().map(|event| event.direction).collect();
    assert_eq!(directions, [None, Some(Direction::LeftToRight), None, None]);

    let standing = walk(|_| [250.0, 140.0]);
    assert_eq!(kinds(&standing), [Enter, Dwell, Leave]);
}

#[test]
fn jitter_on_a_border_and_a_walk_past_a_lines_end_give_none() {
    assert_eq!(walk(|time_s| [200.0 + 2.0 * (time_s * 50.0).sin(), 140.0]), []);
    assert_eq!(walk(|time_s| [100.0 * time_s, 440.0]), []);
}

/// Something that can happen to the zones.
#[derive(Clone, Debug)]
enum Action {
    /// A track is seen at one place in a few frames, which may be too few to count.
    Stand {
        track: u64,
        feet: Point,
        frames: u32,
    },
    End {
        track: u64,
    },
    /// The rig file is read again, and its zones may have moved, come or gone.
    Reload {
        zones: Vec<Zone>,
    },
}

fn point() -> impl Strategy<Value = Point> {
    uniform2(0.0..400.0f32)
}

/// One to three zones of any shape, named by their place in the list.
fn zones() -> impl Strategy<Value = Vec<Zone>> {
    vec(vec(point(), 3..8), 1..4).prop_map(|polygons| {
        let names = ["yard", "porch", "drive"];
        names.into_iter().zip(polygons).map(|(name, polygon)| zone(name, polygon)).collect()
    })
}

fn action() -> impl Strategy<Value = Action> {
    let stand = (0..3u64, point(), 1..8u32).prop_map(|(track, feet, frames)| Action::Stand { track, feet, frames });
    let end = (0..3u64).prop_map(|track| Action::End { track });
    let reload = zones().prop_map(|zones| Action::Reload { zones });
    prop_oneof![12 => stand, 1 => end, 1 => reload]
}

/// Who is in which zone, as a subscriber would work it out from the events alone.
#[derive(Default)]
struct Subscriber {
    /// Each track with each zone that it has entered and not left.
    inside: BTreeSet<(u64, Arc<str>)>,
    /// Those of `inside` that have had their `dwell`.
    dwelling: BTreeSet<(u64, Arc<str>)>,
}

impl Subscriber {
    /// Takes the new events, and checks that they are in a possible order and add up to the occupancy.
    fn follow(&mut self, regions: &mut Regions) {
        for event in regions.take_events() {
            let stay = (event.track, event.place());
            match event.kind {
                Enter => assert!(self.inside.insert(stay), "entered twice: {event:?}"),
                Leave => {
                    assert!(self.inside.remove(&stay), "left without entering: {event:?}");
                    self.dwelling.remove(&stay);
                }
                Dwell => {
                    assert!(self.inside.contains(&stay), "dwelt outside: {event:?}");
                    assert!(self.dwelling.insert(stay), "dwelt twice: {event:?}");
                    assert!(event.seconds >= Some(DWELL_S), "dwelt too soon: {event:?}");
                }
                Cross => panic!("there is no line: {event:?}"),
            }
        }
        let mut enters_less_leaves = BTreeMap::new();
        for (_, zone) in &self.inside {
            *enters_less_leaves.entry(zone.clone()).or_insert(0) += 1;
        }
        let mut occupancy = regions.occupancy();
        occupancy.retain(|_, count| *count > 0);
        assert_eq!(occupancy, enters_less_leaves);
    }

    fn zones_of(&self, track: u64) -> Vec<Arc<str>> {
        self.inside.iter().filter(|(each, _)| *each == track).map(|(_, zone)| zone.clone()).collect()
    }
}

/// The directions in which a walk through these places crosses a line.
fn crossings(line: Line, path: &[Point]) -> Vec<Direction> {
    let mut regions = Regions::default();
    regions.configure(&[], &[line]);
    for (frame, &feet) in path.iter().enumerate() {
        visit(&mut regions, 1, feet, frame as f32 / 10.0);
    }
    regions.take_events().iter().filter_map(|event| event.direction).collect()
}

fn opposite(direction: Direction) -> Direction {
    match direction {
        Direction::LeftToRight => Direction::RightToLeft,
        Direction::RightToLeft => Direction::LeftToRight,
    }
}

proptest! {
    #![proptest_config(repeatable(64))]

    #[test]
    fn enter_and_leave_alternate_and_add_up_to_the_occupancy(zones in zones(), actions in vec(action(), 1..60)) {
        let mut regions = Regions::default();
        regions.configure(&zones, &[]);
        let mut subscriber = Subscriber::default();
        let mut time_s = 0.0;
        for action in actions {
            match action {
                Action::Stand { track, feet, frames } => {
                    for _ in 0..frames {
                        time_s += 0.1;
                        let reported = visit(&mut regions, track, feet, time_s);
                        subscriber.follow(&mut regions);
                        prop_assert_eq!(reported, subscriber.zones_of(track));
                    }
                }
                Action::End { track } => {
                    regions.forget(track);
                    subscriber.follow(&mut regions);
                    prop_assert!(subscriber.zones_of(track).is_empty());
                }
                Action::Reload { zones } => {
                    regions.configure(&zones, &[]);
                    subscriber.follow(&mut regions);
                }
            }
        }
    }

    #[test]
    fn crossings_of_a_line_that_cannot_be_walked_round_alternate_in_direction(
        top_x in 100.0..300.0f32,
        bottom_x in 100.0..300.0f32,
        wandering in vec(point(), 0..40),
    ) {
        // The line points up the image, and the walk starts on its left and ends on its right.
        let line = gate([bottom_x, 500.0], [top_x, -100.0]);
        let path = [vec![[0.0, 200.0]], wandering, vec![[400.0, 200.0]]].concat();
        let directions = crossings(line, &path);
        prop_assert_eq!(directions.first(), Some(&Direction::LeftToRight));
        prop_assert_eq!(directions.last(), Some(&Direction::LeftToRight));
        for pair in directions.windows(2) {
            prop_assert_eq!(pair[1], opposite(pair[0]));
        }
    }

    #[test]
    fn swapping_a_lines_ends_swaps_only_the_directions(from in point(), to in point(), path in vec(point(), 0..40)) {
        let expected: Vec<_> = crossings(gate(from, to), &path).into_iter().map(opposite).collect();
        prop_assert_eq!(crossings(gate(to, from), &path), expected);
    }
}
