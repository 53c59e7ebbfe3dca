//! What the tests share: finding tools, waiting, and child processes.

mod broker;
mod browser;
mod camera;
mod client;
mod furnace;
mod hook;
mod limited_broker;
mod rig;
#[path = "../../common/skip.rs"]
mod skip;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};

pub use broker::{Broker, Cable, Subscriber, parse_publications};
pub use browser::Browser;
pub use camera::{Feed, NetworkCamera};
pub use client::{Answer, get, open, send};
pub use furnace::Furnace;
pub use hook::Hook;
pub use limited_broker::LimitedBroker;
pub use rig::{Daemon, Rig, binary};
pub use rustix::process::Signal;
pub use skip::skip;

/// Long enough for a machine that is busy with other things.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|folder| folder.join(name)).find(|file| file.is_file())
}

macro_rules! require {
    ($($name:literal),*) => {
        if let Some(name) = [$($name),*].into_iter().find(|name| $crate::support::tool(name).is_none()) {
            return $crate::support::skip(name).unwrap_or_default();
        }
    };
}
pub(crate) use require;

#[track_caller]
pub fn wait_for<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Below the range of outgoing connections, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    loop {
        // Test processes that run side by side start at different ports.
        let offset = (std::process::id() * 61 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000;
        let port = 12_000 + offset as u16;
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// The output of a command that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {stdout}{stderr}");
    stdout
}

/// The length of a clip of H.264, every picture of which ffprobe decodes without complaint.
#[track_caller]
pub fn clip_seconds(clip: &[u8]) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, clip).unwrap();
    let arguments = "-v warning -count_frames -show_entries stream=codec_name,duration -of csv=p=0";
    let output = Command::new("ffprobe").args(arguments.split(' ')).arg(file.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    String::from_utf8_lossy(&output.stdout).trim().strip_prefix("h264,").unwrap().parse().unwrap()
}

/// A child that ends with the test.
pub struct Process {
    pub child: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap() }
    }

    /// A file or folder that the kernel has about it, such as `fd`.
    pub fn proc_path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.child.id()).into()
    }

    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(self.proc_path("fd")).unwrap().count()
    }

    pub fn threads(&self) -> usize {
        std::fs::read_dir(self.proc_path("task")).unwrap().count()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        wait_for("a process to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A pipe that has no room for another byte until it is read.
pub fn full_pipe() -> (std::io::PipeReader, std::io::PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(b"\n").is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (reader, writer)
}
