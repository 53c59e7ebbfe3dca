//! Standard output, kept for the program's own results.
//!
//! NVIDIA's camera and decoder libraries print on descriptor 1. So the results go to a copy of it that only this file
//! knows, and descriptor 1 becomes a second standard error.
//!
//! Locks: `WRITING` is held for one write, and no other lock is taken under it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, OnceLock};

use crate::sync::lock;

static RESERVED: OnceLock<File> = OnceLock::new();
static WRITING: Mutex<()> = Mutex::new(());

/// From now on, only [`write`] reaches standard output. Child processes do not inherit it.
pub fn reserve() -> io::Result<()> {
    let copy = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    RESERVED.get_or_init(|| copy.into());
    Ok(())
}

/// The reserved output, for a program that takes this one's place. A write that hangs is not waited for.
pub(super) fn duplicate() -> Option<File> {
    RESERVED.get()?.try_clone().ok()
}

/// Writes all of `bytes`, with no buffer and with no other thread's in between.
pub fn write(bytes: &[u8]) -> io::Result<()> {
    let _turn = lock(&WRITING);
    match RESERVED.get() {
        Some(mut output) => output.write_all(bytes),
        None => io::stdout().write_all(bytes),
    }
}
