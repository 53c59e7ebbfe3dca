//! Named threads.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use super::Shutdown;
use crate::domain::Timestamp;
use crate::error::{Result, failure};

/// Starts a thread that ends by itself. `name` shows in `top -H` and in a panic's message.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| failure!("cannot start the {name} thread: {error}. Check the free memory and `TasksMax`"))
}

/// A thread that runs until it is asked to stop. Dropping the task asks, and does not wait.
///
/// Every wait has a deadline, because a thread may be stuck in a driver or behind a stalled reader.
pub struct Task {
    shutdown: Shutdown,
    /// Nothing is ever sent. The channel closes when the work ends, even by a panic.
    ended: Receiver<()>,
}

impl Task {
    pub fn spawn(name: &str, work: impl FnOnce(&Shutdown) + Send + 'static) -> Result<Self> {
        let shutdown = Shutdown::default();
        let thread_shutdown = shutdown.clone();
        let (running, ended) = channel();
        spawn(name, move || {
            work(&thread_shutdown);
            drop(running);
        })?;
        Ok(Self { shutdown, ended })
    }

    pub fn request_stop(&self) {
        self.shutdown.request();
    }

    /// Waits for the work to end, and says whether it did by `deadline`.
    pub fn wait_until(&self, deadline: Timestamp) -> bool {
        let left = deadline.since(Timestamp::now());
        self.ended.recv_timeout(left) == Err(RecvTimeoutError::Disconnected)
    }

    /// Asks all the tasks to stop, and waits at most `patience` for them together.
    pub fn stop_all<'a>(tasks: impl IntoIterator<Item = &'a Self> + Clone, patience: Duration) {
        for task in tasks.clone() {
            task.request_stop();
        }
        let deadline = Timestamp::now() + patience;
        for task in tasks {
            task.wait_until(deadline);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.request_stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn a_request_to_stop_cuts_a_sleep_short() {
        let task = Task::spawn("sleeper", |shutdown| shutdown.sleep(LONG)).unwrap();
        assert!(!task.wait_until(Timestamp::now() + Duration::from_millis(20)));
        task.request_stop();
        assert!(task.wait_until(Timestamp::now() + LONG / 10));
    }

    #[test]
    fn dropping_a_task_asks_it_to_stop() {
        let (sender, woken) = channel();
        let task = Task::spawn("sleeper", move |shutdown| {
            shutdown.sleep(LONG);
            sender.send(shutdown.is_requested()).unwrap();
        });
        drop(task);
        assert_eq!(woken.recv_timeout(LONG / 10), Ok(true));
    }
}
