//! Keeps the C allocator from hoarding the memory that a Jetson's GPU shares.
//!
//! By default glibc deals threads out among eight heaps for each core, and a heap keeps what was freed in it. Every
//! reopened pipeline has new threads, so in time each heap holds a pipeline's worth of dead frames.
#![allow(unsafe_code)]

/// Memory is handed back after this much growth.
const SLACK_MB: f32 = 16.0;

#[cfg(target_env = "gnu")]
mod glibc {
    use std::ffi::c_int;

    pub const M_ARENA_MAX: c_int = -8;

    // SAFETY: these are glibc's signatures. Both take any value, on any thread, and leave allocated memory alone.
    unsafe extern "C" {
        pub safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(pad: usize) -> c_int;
    }
}

/// The C allocator's heaps, which glibc calls arenas.
pub struct Heap {
    /// The least that the process was seen to hold, from just before memory was last handed back.
    least_mb: f32,
}

impl Heap {
    /// Must be called before threads are started.
    pub fn limit() -> Self {
        #[cfg(target_env = "gnu")]
        glibc::mallopt(glibc::M_ARENA_MAX, 2);
        Self { least_mb: 0.0 }
    }

    /// Hands free pages back if the process has grown. That holds up allocations for a moment, so a steady one is left
    /// alone.
    pub fn trim_if_grown(&mut self, resident_mb: f32) {
        if resident_mb > self.least_mb + SLACK_MB {
            #[cfg(target_env = "gnu")]
            glibc::malloc_trim(0);
            self.least_mb = resident_mb;
        }
        self.least_mb = self.least_mb.min(resident_mb);
    }
}
