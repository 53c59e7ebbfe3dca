//! Runs an output's network code on a thread and a tokio runtime of its own.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::error::Result;
use crate::sync::{Shutdown, Task};

/// One waits for the request to stop. The rest are for name look-ups, encoding images and reading files.
const MAX_BLOCKING_THREADS: usize = 8;

pub fn new_runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build()
}

/// Runs `work` until the task is asked to stop. That drops `work` and all that it has spawned, with their sockets.
pub fn spawn(name: &str, runtime: Runtime, work: impl Future<Output = ()> + Send + 'static) -> Result<Task> {
    Task::spawn(name, move |shutdown| {
        let shutdown = shutdown.clone();
        let stop_requested = runtime.spawn_blocking(move || wait_for_request(&shutdown));
        runtime.block_on(async {
            tokio::select! {
                _ = stop_requested => {}
                () = work => {}
            }
        });
        // Blocking work, such as a name look-up, may still hang.
        runtime.shutdown_background();
    })
}

fn wait_for_request(shutdown: &Shutdown) {
    while !shutdown.is_requested() {
        shutdown.sleep(Duration::from_hours(1));
    }
}
