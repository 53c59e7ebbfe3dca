//! Whether a schedule covers an instant.

use std::time::{Duration, SystemTime};

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sunrise::{Coordinates, SolarDay, SolarEvent};

use crate::config::{Day, Location, Schedule, TimeOfDay};

/// The start of 2026. A clock that shows an earlier time has not been set.
const EARLIEST_TRUE_TIME: Duration = Duration::from_secs(1_767_225_600);
const HALF_A_DAY: SignedDuration = SignedDuration::from_hours(12);
/// The sun takes this long to pass over one degree of longitude.
const SECONDS_PER_DEGREE: f64 = 240.0;

pub fn is_clock_set(wall: SystemTime) -> bool {
    wall >= SystemTime::UNIX_EPOCH + EARLIEST_TRUE_TIME
}

/// The device's time zone and place, which give the times in a schedule their meaning.
#[derive(Clone)]
pub struct Almanac {
    pub time_zone: TimeZone,
    pub location: Option<Location>,
}

impl Almanac {
    /// Whatever is in doubt, such as an unset clock, counts as covered.
    pub fn covers(&self, schedule: &Schedule, wall: SystemTime) -> bool {
        !is_clock_set(wall) || self.covers_if_known(schedule, wall).unwrap_or(true)
    }

    fn covers_if_known(&self, schedule: &Schedule, wall: SystemTime) -> Option<bool> {
        let now = Timestamp::try_from(wall).ok()?;
        let today = self.time_zone.to_datetime(now).date();
        // Hours that cover this instant may have begun yesterday.
        for date in [today, today.yesterday().ok()?] {
            let is_chosen = schedule.days.as_ref().is_none_or(|days| days.contains(&day_of(date)));
            if is_chosen && self.hours_from(date, schedule)?.contains(&now) {
                return Some(true);
            }
        }
        Some(false)
    }

    /// The hours that begin on `date`.
    fn hours_from(&self, date: Date, schedule: &Schedule) -> Option<std::ops::Range<Timestamp>> {
        let end_date = if runs_past_midnight(schedule) { date.tomorrow().ok()? } else { date };
        let start = self.instants(date, schedule.from)?[0];
        let end = self.instants(end_date, schedule.to)?[1];
        Some(start..end)
    }

    /// The earliest and the latest instant that a time can mean. They differ when the clocks change at that time, and
    /// the hours then take the longer reading.
    fn instants(&self, date: Date, time: TimeOfDay) -> Option<[Timestamp; 2]> {
        let event = match time {
            TimeOfDay::Sunrise => SolarEvent::Sunrise,
            TimeOfDay::Sunset => SolarEvent::Sunset,
            TimeOfDay::Clock(minutes) => {
                let on_the_clock = date.at(0, 0, 0, 0).checked_add(SignedDuration::from_mins(minutes.into())).ok()?;
                let readings = self.time_zone.to_ambiguous_timestamp(on_the_clock);
                return Some([readings.earlier().ok()?, readings.later().ok()?]);
            }
        };
        Some([self.sun(date, event)?; 2])
    }

    fn sun(&self, date: Date, event: SolarEvent) -> Option<Timestamp> {
        let Location { latitude, longitude } = self.location?;
        // Near the date line, the sun's date is not the calendar's.
        let sun_ahead = SignedDuration::from_secs_f64(longitude * SECONDS_PER_DEGREE);
        let clock_noon = self.time_zone.to_timestamp(date.at(12, 0, 0, 0)).ok()?;
        let sun_date = TimeZone::UTC.to_datetime(clock_noon.checked_add(sun_ahead).ok()?).date();
        let day = chrono::NaiveDate::from_yo_opt(sun_date.year().into(), sun_date.day_of_year() as u32)?;
        if let Some(time) = SolarDay::new(Coordinates::new(latitude, longitude)?, day).event_time(event) {
            return Timestamp::from_second(time.timestamp()).ok();
        }
        // In a polar night the sun rises and sets at noon, and in a polar day at the midnights before and after.
        let noon = TimeZone::UTC.to_timestamp(sun_date.at(12, 0, 0, 0)).ok()?.checked_sub(sun_ahead).ok()?;
        let is_summer = (4..=9).contains(&date.month()) == (latitude > 0.0);
        match event {
            _ if !is_summer => Some(noon),
            SolarEvent::Sunrise => noon.checked_sub(HALF_A_DAY).ok(),
            _ => noon.checked_add(HALF_A_DAY).ok(),
        }
    }
}

/// The sun's times count as 06:00 and 18:00 against the other half of the day, and never reverse the order within
/// their own half. So `sunset` to `22:00` is empty on a day when the sun sets later, and not nearly a whole day.
fn runs_past_midnight(schedule: &Schedule) -> bool {
    const NOON: u16 = 12 * 60;
    let is_morning = |time| matches!(time, TimeOfDay::Sunrise | TimeOfDay::Clock(..NOON));
    match (schedule.from, schedule.to) {
        (TimeOfDay::Clock(from), TimeOfDay::Clock(to)) => to < from,
        (_, TimeOfDay::Clock(0)) => true,
        (from, to) => !is_morning(from) && is_morning(to),
    }
}

fn day_of(date: Date) -> Day {
    match date.weekday() {
        Weekday::Monday => Day::Monday,
        Weekday::Tuesday => Day::Tuesday,
        Weekday::Wednesday => Day::Wednesday,
        Weekday::Thursday => Day::Thursday,
        Weekday::Friday => Day::Friday,
        Weekday::Saturday => Day::Saturday,
        Weekday::Sunday => Day::Sunday,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VIENNA: (&str, [f64; 2]) = ("CET-1CEST,M3.5.0,M10.5.0/3", [48.2, 16.4]);
    const TROMSO: (&str, [f64; 2]) = (VIENNA.0, [69.6, 18.9]);
    const KIRITIMATI: (&str, [f64; 2]) = ("<+14>-14", [1.9, -157.4]);
    const NIGHT: &str = "{from: sunset, to: sunrise}";

    /// For each instant, `#` if the schedule covers it and else `.`.
    fn covered((zone, [latitude, longitude]): (&str, [f64; 2]), schedule: &str, instants: &[&str]) -> String {
        let location = Some(Location { latitude, longitude });
        let almanac = Almanac { time_zone: TimeZone::posix(zone).unwrap(), location };
        let schedule = serde_saphyr::from_str(schedule).unwrap();
        let covers =
            |instant: &&str| almanac.covers(&schedule, instant.parse::<Timestamp>().unwrap().try_into().unwrap());
        instants.iter().map(|instant| if covers(instant) { '#' } else { '.' }).collect()
    }

    #[test]
    fn hours_run_across_midnight_and_belong_to_the_day_on_which_they_begin() {
        let from_friday = ["2027-01-01T23:00+01", "2027-01-02T05:00+01", "2027-01-02T21:59+01", "2027-01-02T22:00+01"];
        let from_sunday = ["2027-01-03T06:29+01", "2027-01-03T06:30+01", "2027-01-03T23:00+01"];
        let saturday_night = "{from: '22:00', to: '6:30', days: [sat]}";
        assert_eq!(covered(VIENNA, saturday_night, &from_friday), "...#");
        assert_eq!(covered(VIENNA, saturday_night, &from_sunday), "#..");
        assert_eq!(covered(VIENNA, "{days: [Saturday]}", &from_friday), ".###");
    }

    #[test]
    fn a_change_of_clocks_never_shortens_the_hours() {
        let autumn = ["2026-10-25T02:45+02", "2026-10-25T02:15+01", "2026-10-25T02:31+01"];
        assert_eq!(covered(VIENNA, "{from: '22:00', to: '02:30'}", &autumn), "##.");
        let spring = ["2027-03-28T01:15+01", "2027-03-28T03:00+02", "2027-03-28T05:59+02", "2027-03-28T06:01+02"];
        assert_eq!(covered(VIENNA, "{from: '02:30', to: '06:00'}", &spring), ".##.");
    }

    #[test]
    fn the_sun_sets_and_rises_when_the_almanacs_say() {
        // In Vienna at midsummer: 20:59 and 04:54.
        let june = ["2027-06-21T20:54+02", "2027-06-21T21:04+02", "2027-06-22T04:49+02", "2027-06-22T04:59+02"];
        assert_eq!(covered(VIENNA, NIGHT, &june), ".##.");
        assert_eq!(covered(VIENNA, "{from: sunrise, to: sunset}", &june), "#..#");
        assert_eq!(covered(VIENNA, "{from: sunset, to: '06:30'}", &june), ".###");
        assert_eq!(covered(VIENNA, "{from: sunset, to: '00:00'}", &june), ".#..");
        assert_eq!(covered(VIENNA, "{from: sunset, to: '20:00'}", &june), "....");
        let saturday = ["2027-01-02T12:00+14", "2027-01-02T20:00+14", "2027-01-03T05:00+14", "2027-01-03T20:00+14"];
        assert_eq!(covered(KIRITIMATI, "{from: sunset, to: sunrise, days: [sat]}", &saturday), ".##.");
    }

    #[test]
    fn a_polar_night_is_night_all_day_and_a_polar_day_never() {
        assert_eq!(
            covered(TROMSO, NIGHT, &["2026-12-21T00:30+01", "2026-12-21T11:44+01", "2026-12-21T13:00+01"]),
            "###"
        );
        assert_eq!(
            covered(TROMSO, NIGHT, &["2027-06-21T00:45+02", "2027-06-21T12:00+02", "2027-06-21T23:30+02"]),
            "..."
        );
    }

    #[test]
    fn with_an_unset_clock_every_hour_is_covered() {
        let noons = ["1970-01-01T12:00+01", "2023-11-21T12:00+01", "2027-01-01T12:00+01"];
        assert_eq!(covered(VIENNA, NIGHT, &noons), "##.");
    }
}
