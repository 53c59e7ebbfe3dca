//! Lets a long command end in good order on Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Result, failure};

/// Once signals are caught, a first SIGINT or SIGTERM is only noted. A second ends the process as usual.
#[derive(Default)]
pub struct Interrupt {
    has_come: Arc<AtomicBool>,
}

impl Interrupt {
    /// A process calls this once. Until then no interrupt comes, and a signal ends the process.
    pub fn catch(&self) -> Result<()> {
        let failed = |error| failure!("cannot catch signals: {error}");
        for signal in [SIGINT, SIGTERM] {
            // The handlers run in this order, so the first sees only what an earlier signal has set.
            flag::register_conditional_default(signal, self.has_come.clone()).map_err(failed)?;
            flag::register(signal, self.has_come.clone()).map_err(failed)?;
        }
        Ok(())
    }

    pub fn has_come(&self) -> bool {
        self.has_come.load(Ordering::Relaxed)
    }

    /// Makes the next signal a first one, for the command's next step.
    pub fn forget(&self) {
        self.has_come.store(false, Ordering::Relaxed);
    }
}
