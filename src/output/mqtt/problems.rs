//! How the MQTT output tells the operator of its problems and losses.

use crate::domain::Symptom;
use crate::telemetry::{Event, Monitor};

/// The output's key in the rig file, and the subject of problems with the broker.
pub const NAME: &str = "mqtt";
/// The subject of problems with the spool.
pub const SPOOL: &str = "spool";

/// Shows a problem in the status, and logs it if it is new.
pub fn raise_problem(monitor: &Monitor, subject: &str, problem: String) {
    if monitor.symptoms.raise(Symptom::from_error_text(subject, &problem)) {
        Event::Output.entry().field("OUTPUT", subject).warn(problem);
    }
}

pub fn clear_problem(monitor: &Monitor, subject: &str) {
    monitor.symptoms.clear(subject);
}

/// Counts and logs messages that will never reach the broker.
pub fn count_lost(monitor: &Monitor, count: u64, why: &str) {
    if count > 0 {
        monitor.output_dropped(NAME, count);
        Event::Output.entry().field("OUTPUT", "mqtt_loss").warn(format_args!("MQTT messages lost: {count}, {why}"));
    }
}
