//! Lets Ctrl-C end a recording as its time would, with its report and its export.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Result, failure};

/// While this lives, the first SIGINT or SIGTERM is only noted. Any other ends the process as usual.
pub struct Interrupt {
    is_spent: Arc<AtomicBool>,
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let is_spent = Arc::new(AtomicBool::new(false));
        let failed = |error| failure!("cannot catch signals: {error}");
        for signal in [SIGINT, SIGTERM] {
            // The handlers run in this order, so the first sees only what an earlier signal has set.
            flag::register_conditional_default(signal, is_spent.clone()).map_err(failed)?;
            flag::register(signal, is_spent.clone()).map_err(failed)?;
        }
        Ok(Self { is_spent })
    }

    pub fn has_come(&self) -> bool {
        self.is_spent.load(Ordering::Relaxed)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.is_spent.store(true, Ordering::Relaxed);
    }
}
