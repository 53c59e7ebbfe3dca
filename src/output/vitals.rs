//! Whether an output delivers, from what its driver and its queue have seen. It takes the time as an argument.

use std::time::Duration;

use crate::domain::{Symptom, Timestamp};

/// An output has stalled when one of its calls takes this long, or a report waits this long for it.
pub const STALLED_AFTER: Duration = Duration::from_secs(5);
/// An output counts as dropping for this long after its last drop.
const DROP_LASTS: Duration = Duration::from_secs(2);

/// Why an output could not deliver a report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub cause: String,
    pub fix: String,
}

/// How far an output's thread has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Opening,
    Serving,
    Ended,
}

/// The evidence on one output.
#[derive(Clone, Default)]
pub struct Vitals {
    pub stage: Stage,
    /// The key that turns it off, if that is not its name under `outputs`.
    pub switch: Option<&'static str>,
    /// When its thread started, or last came back from the output.
    pub last_progress: Timestamp,
    /// When the oldest report in its queue was handed over.
    pub oldest_waiting: Option<Timestamp>,
    /// When its queue was last too full for a report.
    pub last_drop: Option<Timestamp>,
    /// Why it did not open, or did not take its last settings.
    pub settings_error: Option<String>,
    /// Of the last report that it tried to deliver.
    pub failure: Option<Failure>,
}

pub fn symptom_name(output: &str) -> String {
    format!("output_{output}")
}

impl Vitals {
    /// `output` is its key in the rig file.
    pub fn symptom(&self, output: &str, now: Timestamp) -> Option<Symptom> {
        let name = symptom_name(output);
        if let Some(error) = &self.settings_error {
            let cause = format!("the {output} output did not take its settings: {error}");
            return Some(Symptom::new(name, cause, "reload when that is corrected"));
        }
        if let Some(Failure { cause, fix }) = &self.failure {
            return Some(Symptom::new(name, cause, fix));
        }
        let state = self.trouble(now)?;
        let fix = match self.stage {
            Stage::Opening => "wait if it is checking a large file, or else check its destination".into(),
            Stage::Serving => match self.switch {
                Some(key) => format!("check the disk and the processor's load, or set `{key}: false`"),
                None => format!("see that its destination is read and has room, or turn `outputs.{output}` off"),
            },
            Stage::Ended => "bring its destination back, and reload".into(),
        };
        Some(Symptom::new(name, format!("the {output} output {state}"), fix))
    }

    fn trouble(&self, now: Timestamp) -> Option<&'static str> {
        let is_stuck = now.since(self.last_progress) >= STALLED_AFTER;
        let is_behind = self.oldest_waiting.is_some_and(|since| now.since(since) >= STALLED_AFTER);
        let is_dropping = self.last_drop.is_some_and(|dropped| now.since(dropped) < DROP_LASTS);
        match self.stage {
            _ if is_dropping => Some("does not keep up, and its messages are being dropped"),
            Stage::Opening if is_stuck => Some("has not opened yet, and its messages wait"),
            Stage::Ended if is_stuck => Some("has lost its destination"),
            Stage::Serving if is_stuck => Some("is stalled, and its messages wait"),
            Stage::Serving if is_behind => Some("does not keep up, and its messages are late"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trouble_is_named_once_it_has_lasted_and_until_it_ends() {
        let start = Timestamp::default();
        let later = start + STALLED_AFTER;
        let cause = |vitals: &Vitals, now| vitals.symptom("file", now).map(|symptom| symptom.cause).unwrap_or_default();
        for (stage, words) in [(Stage::Opening, "not opened"), (Stage::Serving, "stalled"), (Stage::Ended, "lost")] {
            let vitals = Vitals { stage, ..Vitals::default() };
            assert_eq!(cause(&vitals, start + STALLED_AFTER / 2), "");
            assert!(cause(&vitals, later).contains(words));
        }
        let serving = Vitals { stage: Stage::Serving, last_progress: later, ..Vitals::default() };
        assert!(cause(&Vitals { oldest_waiting: Some(start), ..serving.clone() }, later).contains("late"));
        let dropping = Vitals { last_drop: Some(later), ..serving };
        assert!(cause(&dropping, later).contains("dropped"));
        assert_eq!(cause(&dropping, later + DROP_LASTS), "");
    }
}
