//! What the demo does when its footage ends.

/// The choice that `--loop` makes.
#[derive(Clone, Copy)]
pub enum AtEnd {
    Stop,
    Repeat,
}

impl AtEnd {
    /// The value of a camera's `loop` in the rig file.
    pub fn loop_value(self) -> &'static str {
        match self {
            Self::Stop => "false",
            Self::Repeat => "true",
        }
    }
}
