//! How an output tells the operator of a problem of its own.

use crate::domain::Symptom;
use crate::telemetry::{Event, Monitor};

/// Posts a symptom for the verdict, and logs it if it is new.
pub fn raise_problem(monitor: &Monitor, symptom: Symptom) {
    if monitor.symptoms.raise(symptom.clone()) {
        Event::Output.entry().field("OUTPUT", &symptom.name).warn(symptom);
    }
}

/// Raises the symptom of that name, or clears it if there is none.
pub fn set_problem(monitor: &Monitor, name: &str, symptom: Option<Symptom>) {
    match symptom {
        Some(symptom) => raise_problem(monitor, symptom),
        None => clear_problem(monitor, name),
    }
}

pub fn clear_problem(monitor: &Monitor, name: &str) {
    monitor.symptoms.clear(name);
}
