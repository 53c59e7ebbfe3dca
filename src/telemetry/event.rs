//! The kinds of journal entry. Each has a `MESSAGE_ID` that never changes, because it is a hash of its name.

use log::Level;

use crate::domain::Camera;

macro_rules! events {
    ($($variant:ident = $name:literal in $stage:literal,)*) => {
        /// A kind of journal entry.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event { $($variant,)* }

        impl Event {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn stage(self) -> &'static str {
                match self { $(Self::$variant => $stage,)* }
            }
        }
    };
}

events! {
    Started = "started" in "daemon",
    Stopped = "stopped" in "daemon",
    Fatal = "fatal" in "daemon",
    Reloaded = "reloaded" in "daemon",
    ReloadFailed = "reload_failed" in "daemon",
    Summary = "summary" in "daemon",
    Problem = "problem" in "daemon",
    ProblemOver = "problem_over" in "daemon",
    Throttled = "throttled" in "daemon",
    CameraUp = "camera_up" in "capture",
    CameraLost = "camera_lost" in "capture",
    CameraFrozen = "camera_frozen" in "capture",
    CameraHung = "camera_hung" in "capture",
    CameraShutter = "camera_shutter" in "capture",
    Unpaired = "unpaired" in "pairing",
    ModelNote = "model_note" in "engine",
    BuildProgress = "build_progress" in "engine",
    ModelReady = "model_ready" in "engine",
    ModelRejected = "model_rejected" in "engine",
    Paused = "paused" in "engine",
    NotFinite = "not_finite" in "inference",
    Alignment = "alignment" in "fusion",
    Alarm = "alarm" in "alarms",
    NearMiss = "near_miss" in "alarms",
    Arming = "arming" in "alarms",
    Detections = "detections" in "output",
    Zone = "zone" in "output",
    Output = "output" in "output",
}

/// An entry that is being put together.
#[must_use]
pub struct Entry {
    fields: Vec<(String, String)>,
}

impl Event {
    pub fn message_id(self) -> String {
        crate::store::sha256_hex(format!("pitviper.{}", self.name()).as_bytes())[..32].to_owned()
    }

    pub fn entry(self) -> Entry {
        let entry = Entry { fields: Vec::new() };
        entry.field("MESSAGE_ID", self.message_id()).field("EVENT", self.name()).field("STAGE", self.stage())
    }

    pub fn about(self, camera: Camera) -> Entry {
        self.entry().field("CAMERA", camera)
    }
}

impl Entry {
    pub fn field(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.fields.push((name.into(), value.to_string()));
        self
    }

    pub fn log(self, level: Level, text: impl std::fmt::Display) {
        let fields: Vec<(&str, &str)> = self.fields.iter().map(|(name, value)| (&**name, &**value)).collect();
        log::logger().log(
            &log::Record::builder()
                .level(level)
                .target("pitviper")
                .key_values(&fields)
                .args(format_args!("{text}"))
                .build(),
        );
    }

    pub fn info(self, text: impl std::fmt::Display) {
        self.log(Level::Info, text);
    }

    pub fn warn(self, text: impl std::fmt::Display) {
        self.log(Level::Warn, text);
    }

    pub fn error(self, text: impl std::fmt::Display) {
        self.log(Level::Error, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_event_with_its_id() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/journal.md")).unwrap();
        for event in Event::ALL {
            let row = format!("| `{}` | `{}` | `{}` |", event.name(), event.stage(), event.message_id());
            assert!(manual.contains(&row), "docs/journal.md lacks {row}");
        }
    }
}
