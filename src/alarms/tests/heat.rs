//! Alarms on heat.

use super::*;
use crate::domain::{BoundingBox, HeatMap, Hotspot};

/// The sensor has noise, and a shutter that closes for 1.5 s in every 50 and shifts the readings by 2 °C. `celsius`
/// gives the truth at two places that are far apart.
fn heat_at_two_places(keys: &str, seconds: f32, celsius: impl Fn(f32) -> [f32; 2]) -> Trial {
    let mut noise = fastrand::Rng::with_seed(3);
    Trial::new(keys).play(seconds, |time_s| {
        let offset = 2.0 * ((time_s / 50.0) as u32 % 2) as f32;
        let mut spot = |place: usize| Hotspot {
            celsius: celsius(time_s)[place] + offset + 0.6 * (noise.f32() - 0.5),
            bounds: BoundingBox::around([400.0 * place as f32, 0.0], 40.0, 40.0),
        };
        let spots = [spot(0), spot(1)];
        let hottest = spots[usize::from(spots[1].celsius > spots[0].celsius)];
        let whole_picture = Some(HeatMap { hottest, cells: spots.map(Some).into() });
        let temperatures = Temperatures { whole_picture, ceiling_c: 382.0, ..Temperatures::default() };
        Moment { temperatures: (time_s % 50.0 < 48.5).then_some(temperatures), ..Moment::default() }
    })
}

fn heat(keys: &str, seconds: f32, celsius: impl Fn(f32) -> f32) -> Trial {
    heat_at_two_places(keys, seconds, |time_s| [celsius(time_s), 10.0])
}

fn hot_during(seconds: std::ops::Range<f32>) -> impl Fn(f32) -> f32 {
    move |time_s| if seconds.contains(&time_s) { 200.0 } else { 25.0 }
}

#[test]
fn a_spot_above_the_limit_alarms_once_after_for_s_and_ends_when_it_has_cooled() {
    let trial = heat("above_c: 80", 120.0, hot_during(10.0..100.0));
    trial.starts_once_within(12.0..12.2);
    assert_eq!(trial.ends(), [EndReason::Cooled]);
    heat("above_c: 80, for_s: 5", 70.0, hot_during(46.0..60.0)).starts_once_within(51.0..51.2);
}

#[test]
fn a_temperature_that_hovers_at_the_limit_or_flickers_is_one_alarm() {
    assert_eq!(heat("above_c: 80", 45.0, |time_s| 80.0 + (time_s / 3.0).sin()).starts().len(), 1);
    heat("above_c: 80", 45.0, |time_s| if time_s % 0.8 < 0.4 { 300.0 } else { 60.0 }).starts_once_within(2.0..3.0);
}

#[test]
fn brief_heat_is_a_near_miss_and_one_frame_is_never_an_alarm() {
    for (keys, seconds) in [("above_c: 80", 10.0..11.5), ("above_c: 80, for_s: 0", 10.0..10.05)] {
        let trial = heat(keys, 20.0, hot_during(seconds));
        assert_eq!((trial.starts(), trial.failures()), (vec![], vec![Condition::For]));
    }
}

#[test]
fn a_rise_alarms_at_its_rate_and_not_below() {
    let ramp = |c_per_min: f32| move |time_s: f32| 20.0 + c_per_min * (time_s - 5.0).clamp(0.0, 90.0) / 60.0;
    heat("rise_c_per_min: 10", 95.0, ramp(15.0)).starts_once_within(30.0..38.0);
    heat("rise_c_per_min: 60", 95.0, ramp(300.0)).starts_once_within(9.0..12.0);
    heat("rise_c_per_min: 15", 95.0, |time_s| 22.0 + 5.0 * (time_s / 10.0).floor()).starts_once_within(60.0..63.0);
    assert_eq!(heat("rise_c_per_min: 10", 300.0, ramp(2.0)).alarms, []);
}

#[test]
fn someone_who_walks_in_is_no_rise_and_a_sudden_flame_is_until_it_goes_out() {
    let visitor = |time_s: f32| if time_s % 70.0 > 30.0 { 34.0 } else { 12.0 };
    assert_eq!(heat("rise_c_per_min: 8", 600.0, visitor).alarms, []);
    let fire = heat("rise_c_per_min: 8", 320.0, hot_during(10.0..300.0));
    fire.starts_once_within(12.0..12.5);
    assert!(fire.alarms[1].0 > 300.0);
}

#[test]
fn someone_who_walks_up_and_something_warm_that_was_hidden_are_no_rise() {
    assert_eq!(heat("rise_c_per_min: 15", 90.0, |time_s| 22.0 + 0.7 * (time_s - 30.0).clamp(0.0, 19.0)).alarms, []);
    assert_eq!(heat("rise_c_per_min: 15", 200.0, |time_s| if time_s % 70.0 > 40.0 { 34.0 } else { 60.0 }).alarms, []);
}

#[test]
fn something_warm_hides_neither_a_rise_nor_a_fire_elsewhere() {
    let beside_a_boiler = heat_at_two_places("rise_c_per_min: 15", 60.0, |time_s| [70.0, 25.0 + time_s * 40.0 / 60.0]);
    beside_a_boiler.starts_once_within(20.0..28.0);
    let kettle_and_fire = |time_s| [if time_s > 5.0 { 62.0 } else { 25.0 }, if time_s > 90.0 { 300.0 } else { 25.0 }];
    let trial = heat_at_two_places("above_c: 80, rise_c_per_min: 15", 780.0, kettle_and_fire);
    assert!(matches!(trial.starts()[..], [..8.0, 92.0..93.0]), "{:?}", trial.starts());
    assert_eq!(trial.ends(), [EndReason::Still]);
}

#[test]
fn a_fire_that_first_rises_and_then_passes_the_limit_is_one_alarm_and_the_next_fire_another() {
    let fire = |time_s: f32| if time_s % 100.0 < 70.0 { 25.0 + 2.0 * (time_s % 100.0 - 10.0).max(0.0) } else { 25.0 };
    let trial = heat("above_c: 80, rise_c_per_min: 15", 200.0, fire);
    assert_eq!((trial.starts().len(), trial.ends()), (2, vec![EndReason::Cooled; 2]));
    assert!(trial.starts()[1] < 125.0);
}

#[test]
fn a_fire_outlasts_the_loss_of_its_camera() {
    let mut trial = heat("above_c: 80", 10.0, hot_during(0.0..10.0)).play(60.0, |_| Moment::default());
    assert_eq!(trial.judge.close(EndReason::Blind).alarms, []);
    assert_eq!(trial.judge.close(EndReason::Stopped).alarms.len(), 1);
}

#[test]
fn a_rule_that_cannot_fire_is_a_symptom() {
    let cause = |keys| heat(keys, 1.0, |_| 20.0).judge.symptoms().map(|symptom| symptom.cause).collect::<String>();
    assert_eq!(cause("above_c: 380"), "");
    assert!(cause("above_c: 400").contains("no more than 382"));
    assert!(cause("above_c: 80, zone: elsewhere").contains("of its zone"));
    for keys in ["min_height: 481", "min_travel: 801", "min_score: 1"] {
        assert!(cause(keys).contains("cannot fire"), "{keys}");
    }
}
