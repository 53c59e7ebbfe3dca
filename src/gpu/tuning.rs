//! The choices that change how quickly and at what cost a run is done, and never its result.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::Gpu;
use super::crew::Crew;
use crate::choice::choice;
use crate::error::lock;

/// Waking a thread and packing a frame take a good part of a run shorter than this, and a few per cent of a longer one.
const BRIEF: Duration = Duration::from_micros(2500);

choice! {
    /// How pixels reach the GPU.
    #[schemars(rename = "GpuMemory")]
    Memory {
        /// Mapped on an integrated GPU, copied on a discrete one.
        Auto = "auto",
        /// Read where they lie, which saves a copy where the CPU and the GPU share their memory.
        Mapped = "mapped",
        /// Copied from pinned to device memory.
        Copied = "copied",
    }
}

choice! {
    /// What to spare where latency and CPU time conflict.
    Favour {
        /// `latency` on a discrete GPU that runs the model in under 2.5 ms, else `cpu`.
        Auto = "auto",
        /// Several threads pack each frame, and the wait for the GPU is busy.
        Latency = "latency",
        /// One thread packs each frame, and sleeps while the GPU works.
        Cpu = "cpu",
    }
}

/// Shared by the lanes of an engine.
pub struct Tuning {
    memory: Memory,
    favour: Favour,
    /// Started when it is first wanted.
    crew: OnceLock<Mutex<Crew>>,
}

impl Tuning {
    pub fn new(memory: Memory, favour: Favour) -> Self {
        Self { memory, favour, crew: OnceLock::new() }
    }

    pub(super) fn maps(&self, gpu: &Gpu) -> bool {
        self.memory == Memory::Mapped || (self.memory == Memory::Auto && gpu.integrated)
    }

    /// Whether to spend CPU time on the next run, given how long the last one took.
    pub(super) fn hurries(&self, gpu: &Gpu, last: Duration) -> bool {
        self.favour == Favour::Latency || (self.favour == Favour::Auto && !gpu.integrated && last < BRIEF)
    }

    /// See [`Crew::run`].
    pub(super) fn with_crew(&self, job: &(dyn Fn() + Sync)) {
        lock(self.crew.get_or_init(|| Mutex::new(Crew::for_this_machine()))).run(job);
    }
}
