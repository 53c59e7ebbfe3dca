//! `alarms`: one rule for each thing that should raise an alarm.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::regions::{Line, Zone};
use super::schedule::{Location, Schedule};
use super::validation::{Checked, InvalidValue, in_range};
use super::witnesses::Witnesses;
use crate::domain::{Camera, Direction, close_match, folded, quotable};

const MAX_ALARMS: usize = 64;
const MAX_NAME_CHARACTERS: usize = 128;
const MAX_PIXELS: f32 = 100_000.0;
const DAY_S: f32 = 86_400.0;

/// What raises one kind of alarm: an object, or with `above_c` or `rise_c_per_min`, heat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["name"]))]
pub struct AlarmRule {
    pub name: Arc<str>,
    /// The name of a zone. With neither a zone nor a line, the whole picture is watched.
    pub zone: Option<Arc<str>>,
    /// The name of a line, which the object must cross.
    pub line: Option<Arc<str>>,
    /// The default is both ways.
    pub direction: Option<Direction>,
    /// The default is all classes.
    pub classes: Vec<String>,
    /// The score that the object must keep for half a second. The default is 0.5, or any score for an object that has
    /// moved twice its height.
    pub min_score: Option<f32>,
    /// How long the object must have been in the zone. By default it must only have been seen for half a second.
    pub min_duration_s: Option<f32>,
    /// How far the object must have moved, in pixels of the scene. The default is a quarter of its height.
    pub min_travel: Option<f32>,
    /// How tall the object must have been, in pixels of the scene.
    pub min_height: Option<f32>,
    /// The cameras that must have seen the object. The default is either.
    pub seen_by: Option<Witnesses>,
    /// The temperature that the hottest spot must pass.
    #[serde(deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub above_c: Option<f32>,
    /// How quickly the hottest spot must warm up.
    #[serde(deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub rise_c_per_min: Option<f32>,
    /// How long the heat must last. The default is 2.
    pub for_s: Option<f32>,
    /// After an alarm starts, this rule starts no other for so long.
    pub cooldown_s: f32,
    /// When the alarm is armed. The default is always.
    pub schedule: Option<Schedule>,
    /// `disarm` leaves this alarm armed.
    pub always_armed: bool,
}

/// A blank limit would make a fire alarm one on objects.
fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f32>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value
        .map(Some)
        .ok_or_else(|| serde::de::Error::custom("a limit of heat is blank; write a number, or remove the key"))
}

/// The rest of the rig file, as far as the rules refer to it.
pub(super) struct Surroundings<'a> {
    pub zones: &'a [Zone],
    pub lines: &'a [Line],
    pub cameras: Vec<Camera>,
    pub location: Option<Location>,
    pub has_tracks: bool,
}

pub(super) fn check(rules: &[AlarmRule], rig: &Surroundings) -> Checked {
    if rules.len() > MAX_ALARMS {
        return Err(InvalidValue::at("alarms", format!("there are {}; keep at most {MAX_ALARMS}", rules.len())));
    }
    let mut used_names = HashSet::new();
    for (index, rule) in rules.iter().enumerate() {
        let key = format!("alarms.{index}");
        rule.check(rig).map_err(|problem| problem.under(&key))?;
        if !used_names.insert(&rule.name) {
            return Err(InvalidValue::at("name", format!("`{}` is used twice; rename one", rule.name)).under(&key));
        }
    }
    Ok(())
}

/// What it watches for, such as `person in yard`.
impl std::fmt::Display for AlarmRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut causes = self.classes.clone();
        causes.extend(self.above_c.map(|celsius| format!("heat above {celsius} °C")));
        causes.extend(self.rise_c_per_min.map(|rate| format!("a rise of {rate} °C a minute")));
        f.write_str(&if causes.is_empty() { "any object".into() } else { causes.join(" or ") })?;
        match (&self.zone, &self.line) {
            (Some(zone), _) => write!(f, " in {zone}"),
            (_, Some(line)) => write!(f, " crossing {line}"),
            _ => f.write_str(" anywhere"),
        }
    }
}

impl AlarmRule {
    pub fn is_on_heat(&self) -> bool {
        self.above_c.is_some() || self.rise_c_per_min.is_some()
    }

    fn check(&self, rig: &Surroundings) -> Checked {
        self.check_name()?;
        self.check_place(rig)?;
        if self.is_on_heat() {
            self.check_heat(rig)?;
        } else {
            self.check_objects(rig)?;
        }
        in_range("cooldown_s", self.cooldown_s, 0.0..=DAY_S)?;
        let Some(schedule) = &self.schedule else { return Ok(()) };
        if self.always_armed {
            return Err(InvalidValue::at("always_armed", "this contradicts `schedule`; remove one"));
        }
        schedule.check(rig.location).map_err(|problem| problem.under("schedule"))
    }

    /// The name is only ever text. Paths and topics are made from an alarm's id, or from a safe form of the name.
    fn check_name(&self) -> Checked {
        let is_too_long = self.name.chars().count() > MAX_NAME_CHARACTERS;
        if self.name.trim().is_empty() || is_too_long || self.name.contains(char::is_control) {
            let fix = format!("each alarm needs a `name` of 1 to {MAX_NAME_CHARACTERS} characters, on one line");
            return Err(InvalidValue::at("name", fix));
        }
        Ok(())
    }

    fn check_place(&self, rig: &Surroundings) -> Checked {
        if self.zone.is_some() && self.line.is_some() {
            return Err(InvalidValue::at("line", "an alarm has a `zone` or a `line`; write a second alarm for this"));
        }
        if self.direction.is_some() && self.line.is_none() {
            return Err(InvalidValue::at("direction", "this is for crossings; add `line`, or remove this"));
        }
        if let Some(name) = &self.zone {
            let zones = rig.zones.iter().map(|zone| (&*zone.name, zone.classes.as_slice()));
            self.check_region("zone", name, zones.collect())?;
        }
        if let Some(name) = &self.line {
            let lines = rig.lines.iter().map(|line| (&*line.name, line.classes.as_slice()));
            self.check_region("line", name, lines.collect())?;
        }
        Ok(())
    }

    /// `regions` has the name and the classes of each zone or each line, as `kind` says.
    fn check_region(&self, kind: &str, name: &str, regions: Vec<(&str, &[String])>) -> Checked {
        let Some((_, admitted)) = regions.iter().find(|(known, _)| *known == name) else {
            let fix = match close_match(name, regions.iter().map(|(known, _)| *known)) {
                Some(similar) => format!("write `{similar}`"),
                None => format!("add it under `{kind}s`"),
            };
            return Err(InvalidValue::at(kind, format!("`{}` is not among the {kind}s; {fix}", quotable(name))));
        };
        let is_admitted = |class: &&String| admitted.iter().any(|other| folded(other) == folded(class));
        match self.classes.iter().find(|class| !admitted.is_empty() && !is_admitted(class)) {
            Some(class) => {
                let message = format!("the {kind} `{name}` ignores `{class}`; add it to the {kind}'s `classes`");
                Err(InvalidValue::at("classes", message))
            }
            None => Ok(()),
        }
    }

    fn check_heat(&self, rig: &Surroundings) -> Checked {
        let keys_for_objects = [
            ("line", self.line.is_some()),
            ("classes", !self.classes.is_empty()),
            ("min_score", self.min_score.is_some()),
            ("min_duration_s", self.min_duration_s.is_some()),
            ("min_travel", self.min_travel.is_some()),
            ("min_height", self.min_height.is_some()),
            ("seen_by", self.seen_by.is_some()),
        ];
        if let Some((key, _)) = keys_for_objects.into_iter().find(|&(_, is_set)| is_set) {
            let message = "this is for objects, and the alarm is on heat; remove it, or write a second alarm";
            return Err(InvalidValue::at(key, message));
        }
        if !rig.cameras.contains(&Camera::Infrared) {
            let key = if self.above_c.is_some() { "above_c" } else { "rise_c_per_min" };
            return Err(InvalidValue::at(key, "temperatures need a radiometric camera; add `cameras.infrared`"));
        }
        in_range("above_c", self.above_c, -50.0..=2000.0)?;
        in_range("rise_c_per_min", self.rise_c_per_min, 1.0..=10_000.0)?;
        in_range("for_s", self.for_s, 0.0..=DAY_S)
    }

    fn check_objects(&self, rig: &Surroundings) -> Checked {
        if self.for_s.is_some() {
            let message = "this is for heat; add `above_c`, or for an object write `min_duration_s`";
            return Err(InvalidValue::at("for_s", message));
        }
        if !rig.has_tracks {
            return Err(InvalidValue::in_section("this needs tracks; remove `enabled: false` from `tracking`"));
        }
        let mut witnesses = self.seen_by.iter().flat_map(Witnesses::cameras);
        if let Some(missing) = witnesses.find(|camera| !rig.cameras.contains(camera)) {
            return Err(InvalidValue::at("seen_by", format!("the rig has no {missing} camera; remove this key")));
        }
        in_range("min_score", self.min_score, 0.0..=1.0)?;
        in_range("min_duration_s", self.min_duration_s, 0.0..=DAY_S)?;
        in_range("min_travel", self.min_travel, 0.0..=MAX_PIXELS)?;
        in_range("min_height", self.min_height, 0.0..=MAX_PIXELS)
    }
}
