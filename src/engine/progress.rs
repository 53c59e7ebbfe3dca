//! What a long job reports while it runs.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// What is being done now, and how much of it is behind, where that is known.
    Step {
        doing: String,
        fraction: Option<f32>,
    },
    Note(String),
    Warning(String),
    /// A build is about to start, and needs memory.
    Building,
}

impl Progress {
    pub fn step(doing: impl Into<String>) -> Self {
        Self::Step { doing: doing.into(), fraction: None }
    }
}
