//! Starts the program again in this process's place, with nothing of what its libraries and threads held.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};

use super::stdout;

/// The first descriptor after standard input, output and error.
const FIRST_OWN_DESCRIPTOR: RawFd = 3;

/// The arguments, the process's number and its standard output stay. This returns only if it fails.
pub fn replace_with_fresh_copy() -> io::Error {
    let mut arguments = std::env::args_os();
    let mut command = Command::new(arguments.next().unwrap_or_default());
    if let Some(output) = stdout::duplicate() {
        command.stdout(output);
    }
    close_descriptors_on_exec();
    command.args(arguments).exec()
}

/// Libraries open devices without this flag, and a stuck thread's camera would stay busy in the new program.
fn close_descriptors_on_exec() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|&number| number >= FIRST_OWN_DESCRIPTOR) {
        // SAFETY: the descriptor is only given a flag. If it has been closed meanwhile, the call fails.
        let _ = fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC);
    }
}
