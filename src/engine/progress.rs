//! What a long job reports while it runs.

use serde::{Deserialize, Serialize};

/// One piece of news from a job, for the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// What is being done, and the share of it that is finished, from 0 to 1, where that is known.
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
    /// What the operator is told at [`Self::Building`].
    pub const BUILDING: &str =
        "building a TensorRT engine. This takes minutes, and the engine is kept for later starts";

    /// A step of unknown length.
    pub fn step(doing: impl Into<String>) -> Self {
        Self::Step { doing: doing.into(), fraction: None }
    }
}
