//! The kinds of message that wait in a backlog.

/// A topic whose every message matters. The numbers are stored in the spool, and must not change.
#[derive(Clone, Copy)]
pub enum Topic {
    Detections = 0,
    Events = 1,
    /// Alarms have spools of their own.
    Alarms = 2,
}

impl Topic {
    /// The last level of the MQTT topic.
    pub fn name(self) -> &'static str {
        match self {
            Self::Detections => "detections",
            Self::Events => "events",
            Self::Alarms => "alarms",
        }
    }
}
