//! Skipping a test whose data or tool is not on this machine.

/// Says that the test is skipped for want of `what`. In CI that is a failure.
pub fn skip<T>(what: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "CI needs {what}");
    // Written past the test harness, which would swallow `eprintln!`.
    let line = format!("SKIPPED {}: needs {what}\n", std::thread::current().name().unwrap_or_default());
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
    None
}
