//! The names of recorded pictures. They carry the time, because a name is all that a labelling tool keeps.

use std::time::SystemTime;

use crate::dataset::labels::stem;
use crate::domain::Frame;

/// A still keeps its name. Any other frame is named after its capture in UTC, as in `2026-01-05_21-14-03_120`.
pub fn stem_for(frame: &Frame) -> String {
    match &frame.file {
        Some(file) if frame.still => stem(file),
        _ => stem_at(frame.captured.wall()),
    }
}

fn stem_at(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_millis(time).to_string();
    text.trim_end_matches('Z').replace(':', "-").replace(['T', '.'], "_")
}

/// The time in such a name, in seconds since 1970.
pub fn time_in(stem: &str) -> Option<f64> {
    let (date, rest) = stem.split_once('_')?;
    let time_of_day = rest.replace('-', ":").replace('_', ".");
    let time = humantime::parse_rfc3339(&format!("{date}T{time_of_day}Z")).ok()?;
    Some(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_name_gives_back_its_time_and_other_names_give_none() {
        let stem = stem_at(SystemTime::UNIX_EPOCH + Duration::from_millis(1_767_647_643_125));
        assert_eq!(stem, "2026-01-05_21-14-03_125");
        assert_eq!(time_in(&stem), Some(1_767_647_643.125));
        for other in ["00004N", "frame_000012", "é_é", "2026-01-05_21-14-03_125_copy"] {
            assert_eq!(time_in(other), None, "{other}");
        }
    }
}
