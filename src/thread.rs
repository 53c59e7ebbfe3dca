//! Starting threads.

use std::thread::{Builder, JoinHandle};

use crate::error::{Result, failure};

/// `name` shows in `top -H` and in a panic's message.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| failure!("cannot start the {name} thread: {error}. Check the free memory and `TasksMax`"))
}
