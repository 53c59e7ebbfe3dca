//! The rayon pool that spreads calibration's independent jobs over the cores.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Each thread holds tens of megabytes of spectra, so their number is capped.
const MAX_THREADS: usize = 4;

/// `None` with a single core, or when the threads cannot be started. The caller then does the work itself.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if cores == 1 {
        return None;
    }
    ThreadPoolBuilder::new().num_threads(cores.min(MAX_THREADS)).build().ok()
});

/// Results come in the order of `items`, so nothing computed from them depends on the number of cores.
pub fn map<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
    match &*POOL {
        // The jobs are few and of unequal length, so they are shared out one at a time.
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(job).collect()),
        None => items.iter().map(job).collect(),
    }
}
