//! Small ONNX graphs and the public test data, for unit tests.

use std::path::PathBuf;

/// The folder of test data. Without it the test is skipped and says so; in CI that is a failure.
pub fn data() -> Option<PathBuf> {
    let folder = std::env::var_os("PITVIPER_TEST_DATA")
        .map_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data").into(), PathBuf::from);
    if folder.join("models").is_dir() {
        return Some(folder);
    }
    assert!(std::env::var_os("CI").is_none(), "CI needs the test data in {}", folder.display());
    // Written past the test harness, which would swallow `eprintln!`.
    let line = format!(
        "SKIPPED {}: no test data in {}\n",
        std::thread::current().name().unwrap_or_default(),
        folder.display()
    );
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
    None
}
