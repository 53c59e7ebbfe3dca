//! What the unit tests and the system tests both need: the public test data, and a way to skip without it.

mod skip;

use std::path::PathBuf;

pub use skip::skip;

pub fn data() -> Option<PathBuf> {
    let folder = match std::env::var_os("PITVIPER_TEST_DATA") {
        Some(folder) => PathBuf::from(folder),
        None => PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data")),
    };
    let found = folder.canonicalize().ok().filter(|folder| folder.join("models").is_dir());
    found.or_else(|| skip("the test data in PITVIPER_TEST_DATA"))
}
