//! Decides whether the rig is healthy, from what it achieves and not from the absence of errors. Pure.
//!
//! The rig's counters become symptoms by the `rules`. Together with those that other parts report, they go to the
//! `judge`, which keeps them from flapping and gives the one verdict.

mod evidence;
mod judge;
mod rate;
mod rules;
mod tamper;

#[cfg(test)]
mod tests;

pub use evidence::{CameraEvidence, DetectorPhase, Evidence, Expectations};
pub use judge::{Change, Judge};
pub use rules::{STARTING, unreachable_score};
pub use tamper::{Incident, TamperWatch};
