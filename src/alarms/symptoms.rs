//! Notices the rules that cannot fire, or cannot keep their hours.

use super::heat::heat_map;
use super::hours::is_clock_set;
use super::observation::{Infrared, Observation};
use crate::config::AlarmRule;
use crate::domain::{Size, Symptom};

/// What keeps a rule from ever firing, as a cause and a fix.
pub struct Obstacle {
    cause: String,
    fix: &'static str,
}

/// `None` if this message tells nothing either way.
pub fn obstacle(rule: &AlarmRule, seen: &Observation) -> Option<Option<Obstacle>> {
    if !rule.is_on_heat() {
        return Some(asks_too_much(rule, seen.scene));
    }
    let temperatures = match seen.infrared {
        Infrared::NoNewFrame => return None,
        Infrared::Measured(temperatures) => temperatures,
        Infrared::WithoutTemperatures => {
            let fix = "take a radiometric sensor's 16-bit output and set its `kelvin_per_count`, or remove the alarm";
            return Some(Some(Obstacle { cause: "the infrared camera gives no temperatures".into(), fix }));
        }
    };
    if heat_map(rule, temperatures).is_none() {
        let cause = "the infrared camera sees less than two by two pixels of its zone".into();
        return Some(Some(Obstacle { cause, fix: "move or enlarge the zone" }));
    }
    let is_out_of_range = rule.above_c.is_some_and(|limit| limit >= temperatures.ceiling_c);
    let cause = || format!("the infrared camera reads no more than {:.0} °C", temperatures.ceiling_c);
    let fix = "lower `above_c`, or put the sensor in its low-gain mode";
    Some(is_out_of_range.then(|| Obstacle { cause: cause(), fix }))
}

fn asks_too_much(rule: &AlarmRule, scene: Size) -> Option<Obstacle> {
    let diagonal = (scene.width as f32).hypot(scene.height as f32);
    let beyond = |key: &str, fix| Obstacle { cause: format!("its `{key}` is more than the {scene} picture has"), fix };
    if rule.min_height.is_some_and(|height| height > scene.height as f32) {
        return Some(beyond("min_height", "lower `min_height`"));
    }
    if rule.min_travel.is_some_and(|pixels| pixels > diagonal) {
        return Some(beyond("min_travel", "lower `min_travel`"));
    }
    let needs_certainty = rule.min_score.is_some_and(|score| score >= 1.0);
    needs_certainty.then(|| Obstacle { cause: "no detection scores 1".into(), fix: "lower its `min_score`" })
}

/// A problem has one cause and one fix, so it is about the first rule that cannot fire, and counts the others.
pub fn cannot_fire<'a>(mut blocked: impl Iterator<Item = (&'a AlarmRule, &'a Obstacle)>) -> Option<Symptom> {
    let (rule, obstacle) = blocked.next()?;
    let mut cause = format!("the alarm `{}` cannot fire, because {}", rule.name, obstacle.cause);
    let others = blocked.count();
    if others > 0 {
        cause += &format!(". Nor can {others} more");
    }
    Some(Symptom::new("alarms", cause, obstacle.fix))
}

pub fn unset_clock(seen: &Observation) -> Option<Symptom> {
    let cause = "the clock is not set, so the alarms ignore their schedules and stay armed";
    let fix = "give the device a time server, or set the time with `timedatectl set-time`";
    (!is_clock_set(seen.wall)).then(|| Symptom::new("clock", cause, fix))
}
