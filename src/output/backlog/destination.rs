//! How a backlog's problems are named and worded.

/// Whom a backlog waits for.
pub struct Destination {
    /// The output's key in the rig file, and the name of its problem.
    pub output: &'static str,
    /// The name of problems with this backlog's spool.
    pub spool_problem: &'static str,
    /// In "the MQTT spool" and "MQTT messages".
    pub title: &'static str,
    /// Such as "the broker".
    pub receiver: &'static str,
}
