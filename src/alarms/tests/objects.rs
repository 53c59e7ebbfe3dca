//! Alarms on objects.

use std::collections::BTreeMap;

use super::*;
use crate::domain::{Arming, BoundingBox, Camera, Direction, EventKind};

/// 100 px tall, seen by both cameras, and in the zone `yard` from x = 300 on.
fn person(track: u64, x: f32) -> Object {
    Object {
        label: "person".into(),
        score: 0.8,
        bounds: BoundingBox::around([x, 240.0], 40.0, 100.0),
        seen_by: Camera::BOTH.as_slice().into(),
        track: Some(track),
        max_temperature_c: None,
        zones: if x >= 300.0 { vec!["yard".into()] } else { Vec::new() },
        held: false,
    }
}

fn showing(objects: impl IntoIterator<Item = Object>) -> Moment {
    Moment { objects: objects.into_iter().collect(), ..Moment::default() }
}

/// From x = 50 at 50 px a second, for 10 s.
fn walker(time_s: f32) -> Option<Object> {
    (time_s < 10.0).then(|| person(1, 50.0 + 50.0 * time_s))
}

fn walk(keys: &str, change: impl Fn(Object) -> Object) -> Trial {
    Trial::new(keys).play(25.0, |time_s| showing(walker(time_s).map(&change)))
}

#[test]
fn a_walker_has_one_id_one_start_and_one_end_at_any_rate() {
    for fps in [2.0, 9.0, 30.0] {
        let trial = Trial { fps, ..Trial::new("") }.play(25.0, |time_s| showing(walker(time_s)));
        trial.starts_once_within(0.5..2.0);
        assert_eq!(trial.ends(), [EndReason::Gone]);
        assert!(trial.alarms.iter().all(|(_, alarm)| &*alarm.id == "5523bd1a-1"));
        assert_eq!(trial.failures(), []);
    }
}

#[test]
fn each_key_can_withhold_the_alarm_and_is_named_in_the_near_miss() {
    let in_infrared = |object| Object { seen_by: vec![Camera::Infrared].into(), ..object };
    for (too_strict, met, failed) in [
        ("min_score: 0.81", "min_score: 0.8", Condition::MinScore),
        ("zone: yard, min_duration_s: 6", "zone: yard, min_duration_s: 4", Condition::MinDuration),
        ("min_travel: 510", "min_travel: 480", Condition::MinTravel),
        ("min_height: 101", "min_height: 100", Condition::MinHeight),
        ("seen_by: both", "seen_by: [infrared]", Condition::SeenBy),
        ("seen_by: visible", "seen_by: any", Condition::SeenBy),
        ("schedule: {from: '13:00', to: '11:00'}", "schedule: {from: '11:00', to: '13:00'}", Condition::Schedule),
        ("schedule: {days: [sat, sun]}", "schedule: {days: [fri]}", Condition::Schedule),
    ] {
        let withheld = walk(too_strict, in_infrared);
        assert_eq!((withheld.starts(), withheld.failures()), (vec![], vec![failed]), "{too_strict}");
        assert_eq!(walk(met, in_infrared).starts().len(), 1, "{met}");
    }
    assert_eq!(walk("classes: [car]", in_infrared).alarms, []);
    walk("zone: yard", in_infrared).starts_once_within(5.0..5.2);
}

#[test]
fn a_lost_camera_is_not_waited_for_as_a_witness() {
    let in_visible = |object| Object { seen_by: vec![Camera::Visible].into(), ..object };
    let scene = |time_s| Moment { is_infrared_lost: time_s > 1.0, ..showing(walker(time_s).map(in_visible)) };
    Trial::new("seen_by: both").play(10.0, scene).starts_once_within(4.0..4.5);
}

#[test]
fn a_faint_walker_alarms_after_a_longer_way() {
    walk("", |object| Object { score: 0.3, ..object }).starts_once_within(4.0..4.5);
}

#[test]
fn what_stands_there_never_alarms_however_its_box_behaves() {
    let mut noise = fastrand::Rng::with_seed(7);
    let mut jitter = move || 8.0 * (noise.f32() - 0.5);
    let scene = |time_s: f32| {
        let phase = time_s % 40.0;
        let mut parked = person(1 + (time_s / 40.0) as u64, 100.0);
        parked.bounds = parked.bounds.edges().map(|edge| edge + jitter()).into();
        match phase as u32 {
            // Something drives past in front of it.
            5..8 => parked.bounds.left += 11.0 * (phase - 5.0),
            // Its track hops to its neighbour, and back.
            10..12 => parked.bounds = parked.bounds.moved([45.0, 0.0]),
            // Only the other camera sees it, a little elsewhere.
            15..20 => {
                parked = Object { seen_by: vec![Camera::Infrared].into(), ..person(parked.track.unwrap(), 130.0) }
            }
            28.. => return Moment::default(),
            _ => {}
        }
        showing([parked])
    };
    let trial = Trial::new("").play(580.0, scene);
    assert_eq!(trial.alarms, []);
    assert_eq!(trial.failures(), [Condition::MinTravel]);
    Trial::new("min_travel: 0").play(5.0, |_| showing([person(1, 100.0)])).starts_once_within(0.4..0.7);
}

#[test]
fn someone_who_walks_in_and_stands_still_has_one_alarm_until_part_of_the_scene() {
    // The detector loses them now and then, and each time they get a new track.
    let scene = |time_s: f32| {
        let object = person(1 + (time_s / 20.0) as u64, 50.0 + 50.0 * time_s.min(3.0));
        showing((time_s % 20.0 < 15.0).then_some(object))
    };
    let trial = Trial::new("").play(595.0, scene);
    assert_eq!((trial.starts().len(), trial.ends()), (1, vec![]));
    let trial = trial.play(800.0, scene);
    assert_eq!((trial.starts().len(), trial.ends()), (1, vec![EndReason::Still]));
}

#[test]
fn what_came_to_rest_beside_the_zone_long_ago_does_not_alarm_when_its_box_strays_in() {
    let scene = |time_s: f32| showing([person(1, if time_s < 700.0 { (50.0 * time_s).min(297.0) } else { 301.0 })]);
    assert_eq!(Trial::new("zone: yard").play(720.0, scene).alarms, []);
}

#[test]
fn someone_who_appears_alarms_only_on_the_infrared_cameras_word() {
    let appearing = |change: fn(Object) -> Object| {
        Trial::new("").play(20.0, |time_s| showing((time_s >= 5.0).then(|| change(person(1, 200.0)))))
    };
    appearing(|object| object).starts_once_within(6.0..7.0);
    assert_eq!(appearing(|object| Object { seen_by: vec![Camera::Visible].into(), ..object }).alarms, []);
    assert_eq!(appearing(|object| Object { label: "car".into(), ..object }).alarms, []);
}

#[test]
fn someone_who_comes_straight_at_the_camera_alarms_and_gets_better_pictures() {
    let scene = |time_s: f32| {
        let height = 500.0 / (10.0 - time_s);
        showing([Object { bounds: BoundingBox::around([320.0, 240.0], 0.4 * height, height), ..person(1, 0.0) }])
    };
    let trial = Trial::new("").play(8.0, scene);
    trial.starts_once_within(1.0..2.0);
    assert!((3..7).contains(&trial.best_views), "{}", trial.best_views);
}

#[test]
fn someone_who_was_hidden_is_no_new_intruder_but_one_who_walks_in_meanwhile_is() {
    let hidden_for_5_s = |time_s: f32| match time_s {
        ..2.0 => walker(time_s),
        ..7.0 => None,
        _ => walker(time_s).map(|object| Object { track: Some(2), ..object }),
    };
    let trial = Trial::new("").play(25.0, |time_s| showing(hidden_for_5_s(time_s)));
    assert_eq!((trial.starts().len(), trial.ends().len()), (1, 1));
    assert_eq!(trial.alarms[1].1.cause.track, Some(2));

    let follower = |time_s: f32| (3.0..9.0).contains(&time_s).then(|| person(3, 15.0 + 30.0 * (time_s - 3.0)));
    let trial = Trial::new("").play(25.0, |time_s| showing(hidden_for_5_s(time_s).into_iter().chain(follower(time_s))));
    assert_eq!((trial.starts().len(), trial.ends().len()), (2, 2));
}

#[test]
fn a_box_on_a_part_of_someone_is_no_second_intruder() {
    let legs =
        |object: Object| Object { track: Some(2), bounds: BoundingBox { top: 250.0, ..object.bounds }, ..object };
    let scene =
        |time_s: f32| showing(walker(time_s).into_iter().chain(walker(time_s).filter(|_| time_s > 2.0).map(legs)));
    let trial = Trial::new("").play(25.0, scene);
    assert_eq!((trial.starts().len(), trial.failures()), (1, vec![]));
}

#[test]
fn a_van_that_is_called_a_car_and_a_truck_is_one_alarm_and_someone_in_front_of_it_another() {
    let van = |track, label: &str, time_s: f32| Object {
        label: label.into(),
        bounds: BoundingBox::around([150.0 + 40.0 * time_s, 240.0], 200.0, 120.0),
        ..person(track, 0.0)
    };
    let scene = |time_s: f32| {
        let car = (time_s < 4.0).then(|| van(1, "car", time_s));
        let truck = (!(2.0..=5.0).contains(&time_s)).then(|| van(2 + (time_s / 5.0) as u64, "truck", time_s));
        showing(car.into_iter().chain(truck).chain([person(9, 150.0 + 40.0 * time_s)]))
    };
    assert_eq!(Trial::new("").play(9.0, scene).starts().len(), 2);
}

#[test]
fn what_passes_in_front_of_a_parked_thing_does_not_leave_it_its_travel() {
    // The parked one is in the zone, and is not seen while the other, who is not in it, is in the way.
    let scene = |time_s: f32| {
        let passing = (time_s < 5.1).then(|| Object { zones: Vec::new(), ..person(1, 50.0 + 50.0 * time_s) });
        showing(passing.into_iter().chain((!(4.0..5.5).contains(&time_s)).then(|| person(2, 305.0))))
    };
    assert_eq!(Trial::new("zone: yard").play(20.0, scene).alarms, []);
}

#[test]
fn a_line_alarms_only_in_its_direction() {
    let crossing = |keys: &str| {
        let event = ZoneEvent {
            kind: EventKind::Cross,
            zone: None,
            line: Some("gate".into()),
            track: 1,
            label: "person".into(),
            direction: Some(Direction::LeftToRight),
            seconds: None,
        };
        let events = |time_s| if time_s == 4.0 { vec![event.clone()] } else { Vec::new() };
        Trial::new(keys).play(25.0, |time_s| Moment { events: events(time_s), ..showing(walker(time_s)) })
    };
    for keys in ["line: gate", "line: gate, direction: left_to_right"] {
        let trial = crossing(keys);
        assert_eq!((trial.starts(), trial.ends()), (vec![4.0], vec![EndReason::Gone]));
        assert_eq!(trial.alarms[0].1.cause.direction, Some(Direction::LeftToRight));
    }
    let wrong_way = crossing("line: gate, direction: right_to_left");
    assert_eq!((wrong_way.starts(), wrong_way.failures()), (vec![], vec![Condition::Direction]));
}

#[test]
fn someone_too_quick_for_the_zones_events_or_hidden_on_the_way_still_alarms() {
    let runner = |time_s: f32| (time_s < 1.2).then(|| person(1, 80.0 + 450.0 * time_s));
    assert_eq!(Trial::new("zone: strip").play(9.0, |time_s| showing(runner(time_s))).starts().len(), 1);
    let loitering = Trial::new("zone: strip, min_duration_s: 1").play(12.0, |time_s| showing(runner(time_s)));
    assert_eq!((loitering.starts(), loitering.failures()), (vec![], vec![Condition::MinDuration]));

    let hidden = |time_s: f32| walker(time_s).filter(|_| !(3.0..7.0).contains(&time_s));
    let scene =
        |time_s| showing(hidden(time_s).map(|object| Object { track: Some(1 + (time_s / 5.0) as u64), ..object }));
    for keys in ["zone: strip", "line: gate, direction: left_to_right"] {
        Trial::new(keys).play(12.0, scene).starts_once_within(7.0..8.5);
    }
    assert_eq!(Trial::new("line: gate, direction: right_to_left").play(12.0, scene).alarms, []);

    let along_the_border = |time_s: f32| {
        let x = if ((time_s * 10.0) as u32).is_multiple_of(4) { 302.0 } else { 297.0 };
        showing([Object { bounds: BoundingBox::around([x, 60.0 + 60.0 * time_s], 40.0, 100.0), ..person(1, 0.0) }])
    };
    assert_eq!(Trial::new("zone: strip").play(6.0, along_the_border).alarms, []);
}

#[test]
fn a_parked_car_that_someone_walks_past_does_not_move_but_one_that_drives_up_does() {
    let car = |edges: [f32; 4]| Object { label: "car".into(), bounds: edges.into(), ..person(1, 0.0) };
    let between = |from: [f32; 4], to: [f32; 4], share: f32| {
        std::array::from_fn(|edge| from[edge] + (to[edge] - from[edge]) * share.min(1.0))
    };
    // Boxes that a detector gave: a car being covered, one being uncovered, and a hop to a neighbour that is.
    let whole = [364.0, 206.0, 466.0, 286.0];
    let half = [396.0, 206.0, 460.0, 262.0];
    for (first, from, to) in [(whole, whole, half), (half, half, whole), ([466.0, 210.0, 558.0, 299.0], half, whole)] {
        let scene = |time_s: f32| showing([car(if time_s < 1.0 { first } else { between(from, to, time_s - 1.0) })]);
        assert_eq!(Trial::new("").play(4.0, scene).alarms, [], "{first:?}");
    }
    let hopping = |time_s: f32| match (10.0 * time_s).round() as u32 {
        0..10 => Some([466.0, 210.0, 558.0, 299.0]),
        10 => Some([459.0, 214.0, 504.0, 271.0]),
        20 => Some([412.0, 204.0, 459.0, 244.0]),
        21.. => Some([395.0, 206.0, 450.0, 264.0]),
        _ => None,
    };
    assert_eq!(Trial::new("").play(4.0, |time_s| showing(hopping(time_s).map(car))).alarms, []);
    let driving_up = |time_s: f32| {
        let height = 2000.0 / (50.0 - 5.0 * time_s);
        showing([car(BoundingBox::around([320.0, 240.0], 1.2 * height, height).edges())])
    };
    Trial::new("").play(8.0, driving_up).starts_once_within(2.0..4.0);
}

#[test]
fn a_cooldown_delays_the_second_of_two() {
    let scene = |time_s: f32| showing([person(1, 50.0 + 20.0 * time_s), person(2, 600.0 - 10.0 * time_s)]);
    let trial = Trial::new("cooldown_s: 8").play(12.0, scene);
    assert!(matches!(trial.starts()[..], [first, second] if (7.9..8.3).contains(&(second - first))));
    assert_eq!(trial.failures(), [Condition::Cooldown]);
}

#[test]
fn disarming_ends_an_alarm_and_arming_overrides_the_schedule() {
    let scene = |time_s| showing(walker(time_s));
    for (keys, ends) in [("", vec![EndReason::Disarmed]), ("always_armed: true", vec![])] {
        let mut trial = Trial::new(keys).play(3.0, scene);
        trial.judge.set_arming(Arming::Disarmed);
        let trial = trial.play(6.0, scene);
        assert_eq!((trial.starts().len(), trial.ends()), (1, ends));
    }
    let mut trial = Trial::new("schedule: {days: [sun]}").play(3.0, scene);
    trial.judge.set_arming(Arming::Armed);
    trial.play(6.0, scene).starts_once_within(3.0..3.2);
}

#[test]
fn a_reload_ends_only_the_alarms_whose_rule_has_changed() {
    let scene = |time_s| showing(walker(time_s));
    for (keys, ends) in [("", vec![]), ("min_height: 5", vec![EndReason::Reloaded])] {
        let mut trial = Trial::new("").play(3.0, scene);
        configure(&mut trial.judge, keys);
        assert_eq!(trial.play(6.0, scene).ends(), ends);
    }
}

#[test]
fn in_any_crowd_each_alarm_has_one_start_and_then_one_end() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut last_track = 8;
        let mut crowd: Vec<(u64, f32, f32)> = (1..=8).map(|track| (track, 640.0 * random.f32(), 0.0)).collect();
        let scene = |_| {
            let mut objects = Vec::new();
            for (track, x, speed) in &mut crowd {
                if random.u32(..30) == 0 {
                    last_track += 1;
                    *track = last_track;
                    *speed = 20.0 * (random.f32() - 0.5);
                }
                *x = (*x + *speed).rem_euclid(640.0);
                objects.extend((random.u32(..5) > 0).then(|| Object { score: random.f32(), ..person(*track, *x) }));
            }
            showing(objects)
        };
        let mut trial = Trial::new("zone: yard").play(60.0, scene);
        let mut states: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let at_the_stop = trial.judge.close(EndReason::Stopped).alarms;
        for alarm in trial.alarms.into_iter().map(|(_, alarm)| alarm).chain(at_the_stop) {
            states.entry(alarm.id).or_default().push(alarm.state);
        }
        assert!(!states.is_empty());
        assert!(states.values().all(|states| *states == [AlarmState::Start, AlarmState::End]), "{seed}");
        assert_eq!(trial.judge.rules()[0].active, 0);
    }
}
