//! A running daemon, with its messages and its log collected.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Rig;

/// Long enough for an engine to build on a busy machine; no test asserts how long anything takes.
const PATIENCE: Duration = Duration::from_secs(400);

#[track_caller]
pub fn wait_for<T>(what: impl Fn() -> String, mut done: impl FnMut() -> Option<T>) -> T {
    let (started, patience) =
        (Instant::now(), if std::env::var_os("PITVIPER_BINARY").is_some() { PATIENCE } else { PATIENCE / 3 });
    loop {
        match done() {
            Some(value) => return value,
            None => assert!(started.elapsed() < patience, "gave up waiting for {}", what()),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    // It may have ended already.
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// The processes that `pid` has started.
pub fn children(pid: u32) -> Vec<u32> {
    let child = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        (stat.rsplit(") ").next()?.split(' ').nth(1)? == pid.to_string())
            .then(|| entry.file_name().to_str()?.parse().ok())?
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(child).collect()
}

type Lines = Arc<Mutex<Vec<String>>>;

fn collect(from: impl Read + Send + 'static) -> (Lines, std::thread::JoinHandle<()>) {
    let lines = Lines::default();
    let own = lines.clone();
    (
        lines,
        std::thread::spawn(move || {
            BufReader::new(from).lines().map_while(Result::ok).for_each(|line| own.lock().unwrap().push(line))
        }),
    )
}

pub struct Daemon {
    child: Child,
    messages: Lines,
    log: Lines,
    readers: Vec<std::thread::JoinHandle<()>>,
}

impl Daemon {
    pub fn start(rig: &Rig) -> Self {
        Self::spawn(&mut rig.command("run"))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let ((messages, a), (log, b)) = (collect(child.stdout.take().unwrap()), collect(child.stderr.take().unwrap()));
        Self { child, messages, log, readers: vec![a, b] }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().join("\n")
    }

    pub fn messages(&self) -> Vec<Value> {
        self.messages.lock().unwrap().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    fn assert_running(&self) {
        assert!(!self.readers.iter().all(|reader| reader.is_finished()), "the daemon has ended:\n{}", self.log());
    }

    /// The first message from now on that is `wanted`.
    #[track_caller]
    pub fn next(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut seen = self.messages.lock().unwrap().len();
        let find = || {
            self.assert_running();
            let messages = self.messages.lock().unwrap();
            messages[std::mem::replace(&mut seen, messages.len())..]
                .iter()
                .map(|line| serde_json::from_str(line).unwrap())
                .find(&wanted)
        };
        wait_for(|| format!("a message. The last: {:?}\n{}", self.messages.lock().unwrap().last(), self.log()), find)
    }

    #[track_caller]
    pub fn in_mode(&self, mode: &str) -> Value {
        self.next(|message| message["mode"] == mode)
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        wait_for(
            || format!("{text:?} in:\n{}", self.log()),
            || self.log().contains(text).then_some(()).or_else(|| (self.assert_running(), None).1),
        );
    }

    #[track_caller]
    pub fn exit(&mut self) -> Option<i32> {
        let log = self.log.clone();
        let status =
            wait_for(|| format!("the exit:\n{}", log.lock().unwrap().join("\n")), || self.child.try_wait().unwrap());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        status.code()
    }

    /// Stops it cleanly, and checks that `seq` had no gap.
    #[track_caller]
    pub fn stop(&mut self) -> Vec<Value> {
        self.signal(Signal::TERM);
        assert_eq!(self.exit(), Some(0), "{}", self.log());
        let messages = self.messages();
        assert!(messages.iter().zip(0..).all(|(message, seq)| message["seq"] == seq), "`seq` has a gap");
        messages
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
