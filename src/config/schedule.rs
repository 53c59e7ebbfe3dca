//! An alarm's `schedule`, and the `location` that places sunset and sunrise.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::validation::{Checked, InvalidValue, in_range};
use crate::domain::{WordVisitor, folded, quotable, word_enum};

const MINUTES_IN_A_DAY: u16 = 24 * 60;

/// Where the rig stands, in degrees. North and east are positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub latitude: f64,
    pub longitude: f64,
}

impl Location {
    pub(super) fn check(self) -> Checked {
        in_range("latitude", self.latitude, -90.0..=90.0)?;
        in_range("longitude", self.longitude, -180.0..=180.0)
    }
}

word_enum! {
    /// A day of the week.
    Day {
        Monday = "mon" | "monday",
        Tuesday = "tue" | "tuesday" | "tues",
        Wednesday = "wed" | "wednesday",
        Thursday = "thu" | "thursday" | "thurs",
        Friday = "fri" | "friday",
        Saturday = "sat" | "saturday",
        Sunday = "sun" | "sunday",
    }
}

/// `sunset`, `sunrise`, or a local time such as `"06:30"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(into = "String")]
#[schemars(with = "String")]
pub enum TimeOfDay {
    Sunrise,
    Sunset,
    /// Minutes after midnight on the clock, up to a whole day.
    Clock(u16),
}

impl FromStr for TimeOfDay {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match folded(typed).as_str() {
            "sunrise" => Ok(Self::Sunrise),
            "sunset" => Ok(Self::Sunset),
            _ => minutes_on_the_clock(typed).map(Self::Clock).ok_or_else(|| {
                format!("`{}` is no time of day; write sunset, sunrise, or \"00:00\" to \"24:00\"", quotable(typed))
            }),
        }
    }
}

fn minutes_on_the_clock(typed: &str) -> Option<u16> {
    let (hour, minute) = typed.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let hour: u8 = hour.parse().ok()?;
    let minute: u8 = minute.parse().ok()?;
    let minutes = u16::from(hour) * 60 + u16::from(minute);
    (minute < 60 && minutes <= MINUTES_IN_A_DAY).then_some(minutes)
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sunrise => f.write_str("sunrise"),
            Self::Sunset => f.write_str("sunset"),
            Self::Clock(minutes) => write!(f, "{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }
}

impl From<TimeOfDay> for String {
    fn from(time: TimeOfDay) -> Self {
        time.to_string()
    }
}

impl<'de> Deserialize<'de> for TimeOfDay {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WordVisitor(PhantomData))
    }
}

/// The hours in which an alarm is armed, in the device's time zone. They may run across midnight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    pub from: TimeOfDay,
    pub to: TimeOfDay,
    /// The days on which the hours begin. The default is every day.
    pub days: Option<Vec<Day>>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { from: TimeOfDay::Clock(0), to: TimeOfDay::Clock(MINUTES_IN_A_DAY), days: None }
    }
}

impl Schedule {
    pub(super) fn check(&self, location: Option<Location>) -> Checked {
        for (key, time) in [("from", self.from), ("to", self.to)] {
            if !matches!(time, TimeOfDay::Clock(_)) && location.is_none() {
                let fix = "at the top of the file, write yours as in `location: {latitude: 48.2, longitude: 16.4}`";
                return Err(InvalidValue::at(key, format!("{time} depends on the place; {fix}")));
            }
        }
        if self.from == self.to {
            let message = "this is the same as `from`, which may mean always or never; for whole days leave both out";
            return Err(InvalidValue::at("to", message));
        }
        if self.days.as_ref().is_some_and(Vec::is_empty) {
            return Err(InvalidValue::at("days", "with no day the alarm is never armed; name some, or remove this"));
        }
        Ok(())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.from, self.to)?;
        let Some(days) = &self.days else { return Ok(()) };
        let days: Vec<String> = days.iter().map(Day::to_string).collect();
        write!(f, " on {}", days.join(", "))
    }
}
