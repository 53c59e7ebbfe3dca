//! Reads the time from which alarms are wanted.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// An age such as `2h`, an instant in RFC 3339, or a date with perhaps a time, in the device's time zone.
pub fn parse_since(text: &str) -> Result<SystemTime, String> {
    let text = text.trim();
    let from_age = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let from_instant = || text.parse::<Timestamp>().ok();
    let from_local_time = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let since = from_age().or_else(|| from_instant().or_else(from_local_time)?.try_into().ok());
    since.ok_or_else(|| "write an age such as 2h or 7d, or a time such as 2027-01-31 or \"2027-01-31 02:00\"".into())
}
