//! `pitviper alarms`: the stored alarms and near misses.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::arguments::RigReport;
use super::terminal::{self, row};
use crate::daemon;
use crate::domain::{NearMiss, TimedNearMiss};
use crate::error::{Error, Result, failure};
use crate::history::{CLIP, Entry, Record, SNAPSHOT, Selection, Shelf, parse_since};

/// The arguments of `pitviper alarms`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// Only from this time on: an age such as 2h or 7d, or a time such as "2027-01-31 02:00"
    #[arg(long, value_name = "TIME", value_parser = parse_since)]
    since: Option<SystemTime>,
    /// List what raised no alarm, and why
    #[arg(long)]
    near_misses: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load_as_the_service()?;
    let shelf = Shelf { folder: config.alarms_folder() };
    let selection = Selection { since: arguments.since, limit: usize::MAX };
    let unsaved = daemon::ask_near_misses(&config)?.unwrap_or_default();
    let unreadable = |error| cannot_read(&shelf, &error);
    if arguments.near_misses {
        let near_misses = shelf.near_misses(unsaved, selection).map_err(unreadable)?;
        let text = || listing(near_misses.iter().map(near_miss_text), "near misses", &shelf);
        return terminal::report(arguments.report.json, &near_misses, text);
    }
    let alarms = shelf.alarms(selection).map_err(unreadable)?;
    let records: Vec<&Record> = alarms.iter().map(|(_, record)| record).collect();
    let text = || listing(alarms.iter().map(|(entry, record)| alarm_text(entry, record)), "alarms", &shelf);
    terminal::report(arguments.report.json, &records, text)
}

fn cannot_read(shelf: &Shelf, error: &std::io::Error) -> Error {
    failure!("cannot read {}: {error}. For the service's alarms, use sudo", shelf.folder.display())
}

fn listing(items: impl Iterator<Item = String>, what: &str, shelf: &Shelf) -> String {
    let text: String = items.collect();
    if text.is_empty() { format!("There are no {what} of that time in {}.", shelf.folder.display()) } else { text }
}

fn alarm_text(entry: &Entry, record: &Record) -> String {
    let alarm = &record.alarm;
    let ending = match (alarm.reason, alarm.seconds) {
        (Some(reason), Some(seconds)) => format!("{seconds:.0} s, {reason}"),
        (Some(reason), None) => reason.to_string(),
        (None, _) => "not ended".into(),
    };
    let mut text = format!("{}  {}  {}: {} ({ending})\n", local_time(&record.time), alarm.id, alarm.name, alarm.cause);
    for (label, file, route) in [("  Picture", SNAPSHOT, &record.snapshot), ("  Clip", CLIP, &record.clip)] {
        if route.is_some() {
            text += &row(label, entry.folder.join(file).display());
        }
    }
    text
}

fn near_miss_text(TimedNearMiss { time, near_miss }: &TimedNearMiss) -> String {
    let NearMiss { name, failed, why, cause } = near_miss;
    format!("{}  {name}: {cause} failed `{failed}`: {why}\n", local_time(time))
}

/// `time` is in RFC 3339.
fn local_time(time: &str) -> String {
    let local = |instant: Timestamp| instant.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string();
    time.parse().map_or_else(|_| time.to_owned(), local)
}
