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
    let started = Instant::now();
    let patience = if std::env::var_os("PITVIPER_BINARY").is_some() { PATIENCE } else { PATIENCE / 3 };
    loop {
        if let Some(value) = done() {
            return value;
        }
        assert!(started.elapsed() < patience, "gave up waiting for {}", what());
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: impl Fn() -> String, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn signal(pid: u32, signal: Signal) {
    // It may have ended already.
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// `None` if the process has ended.
fn parent(pid: u32) -> Option<u32> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name is in brackets and may hold spaces. The state and the parent follow it.
    let (_, fields) = stat.rsplit_once(") ")?;
    fields.split(' ').nth(1)?.parse().ok()
}

/// The processes that `pid` has started.
pub fn children(pid: u32) -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    processes.filter(|&process| parent(process) == Some(pid)).collect()
}

type Lines = Arc<Mutex<Vec<String>>>;

fn collect(from: impl Read + Send + 'static, lines: Lines) -> std::thread::JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(from).lines().map_while(Result::ok) {
            lines.lock().unwrap().push(line);
        }
    })
}

/// A child process that ends with the test. A thread reads each of its two outputs.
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
        let messages = Lines::default();
        let log = Lines::default();
        let readers = vec![
            collect(child.stdout.take().unwrap(), messages.clone()),
            collect(child.stderr.take().unwrap(), log.clone()),
        ];
        Self { child, messages, log, readers }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    pub fn kill_workers(&self) {
        for worker in children(self.pid()) {
            signal(worker, Signal::KILL);
        }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().join("\n")
    }

    pub fn stdout(&self) -> String {
        self.messages.lock().unwrap().join("\n")
    }

    pub fn messages(&self) -> Vec<Value> {
        self.messages_from(0)
    }

    pub fn messages_from(&self, first: usize) -> Vec<Value> {
        self.messages.lock().unwrap()[first..].iter().map(|line| serde_json::from_str(line).unwrap()).collect()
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
            let unseen = &messages[seen..];
            seen = messages.len();
            unseen.iter().map(|line| serde_json::from_str(line).unwrap()).find(&wanted)
        };
        wait_for(|| format!("a message. The last: {:?}\n{}", self.messages.lock().unwrap().last(), self.log()), find)
    }

    #[track_caller]
    pub fn in_mode(&self, mode: &str) -> Value {
        self.next(|message| message["mode"] == mode)
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        let is_logged = || {
            if self.log().contains(text) {
                return true;
            }
            self.assert_running();
            false
        };
        wait_until(|| format!("{text:?} in:\n{}", self.log()), is_logged);
    }

    #[track_caller]
    pub fn exit(&mut self) -> Option<i32> {
        let log = self.log.clone();
        let status =
            wait_for(|| format!("the exit:\n{}", log.lock().unwrap().join("\n")), || self.child.try_wait().unwrap());
        for reader in self.readers.drain(..) {
            reader.join().unwrap();
        }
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
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
