//! A real Mosquitto, `mosquitto_sub` to read from it, and a cable to it that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;

use super::{Daemon, Process, Signal, free_port, run, tool, wait_for, wait_until};

/// A Mosquitto on a port of its own.
pub struct Broker {
    folder: tempfile::TempDir,
    /// Open to all, without TLS.
    pub port: u16,
    pub process: Option<Process>,
}

impl Broker {
    /// `more` is added to its configuration. Sessions survive a restart.
    pub fn new(more: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        // `user` only counts for root, who would otherwise become a user that cannot read the folder.
        let settings = format!(
            "per_listener_settings true\nuser root\npersistence true\npersistence_location {}/\n\
             max_queued_messages 100000\nlistener {port} 127.0.0.1\nallow_anonymous true\n{more}\n",
            folder.path().display()
        );
        std::fs::write(folder.path().join("conf"), settings).unwrap();
        let mut broker = Self { folder, port, process: None };
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        let mut command = Command::new(tool("mosquitto").unwrap());
        command.arg("-c").arg(self.folder.path().join("conf")).stderr(Stdio::null());
        self.process = Some(Process::spawn(&mut command));
        wait_until("the broker", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn stop(&mut self) {
        self.process.take().unwrap().end(Signal::TERM);
    }

    /// The `outputs` of a rig that publishes here, with `more` settings.
    pub fn outputs(&self, more: &str) -> String {
        format!("mqtt: {{url: 'mqtt://127.0.0.1:{}', {more}}}", self.port)
    }

    fn client(&self) -> Command {
        let mut command = Command::new("mosquitto_sub");
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-q", "1", "-t", "#", "-F", "%t\t%p"]);
        command
    }

    /// From now on it misses nothing, even while the broker restarts.
    pub fn subscribe(&self) -> Subscriber {
        let file = tempfile::NamedTempFile::new().unwrap();
        run(self.client().args(["-c", "-i", "test", "-E"]));
        let process = Process::spawn(self.client().args(["-c", "-i", "test"]).stdout(file.reopen().unwrap()));
        Subscriber { _process: process, file }
    }

    /// What a client that connects now is told, by topic.
    pub fn retained(&self) -> std::collections::BTreeMap<String, Value> {
        let output = self.client().args(["--retained-only", "-W", "2"]).output().unwrap();
        parse_publications(&String::from_utf8_lossy(&output.stdout)).into_iter().collect()
    }
}

/// Reads lines of a topic, a tab and a payload. A line that is still being written is left out.
pub fn parse_publications(text: &str) -> Vec<(String, Value)> {
    let whole = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once('\t'));
    let value = |payload: &str| match payload {
        "" => Value::Null,
        _ => serde_json::from_str(payload).unwrap_or_else(|_| payload.into()),
    };
    whole.map(|(topic, payload)| (topic.to_owned(), value(payload))).collect()
}

/// A `mosquitto_sub` for every topic, and the file that it writes to.
pub struct Subscriber {
    _process: Process,
    file: tempfile::NamedTempFile,
}

impl Subscriber {
    /// Each topic and payload so far, in the order of arrival.
    pub fn all(&self) -> Vec<(String, Value)> {
        parse_publications(&String::from_utf8_lossy(&std::fs::read(self.file.path()).unwrap()))
    }

    pub fn on(&self, topic: &str) -> Vec<Value> {
        self.all().into_iter().filter(|(other, _)| other == topic).map(|(_, payload)| payload).collect()
    }

    /// One run's `seq`s in the order of their first arrival. QoS 1 may repeat a message.
    pub fn seqs(&self, run_id: &Value) -> Vec<u64> {
        let messages = self.on("pitviper/demo/detections");
        let mut seen = std::collections::HashSet::new();
        let of_run = messages.iter().filter(|message| message["run_id"] == *run_id);
        of_run.map(|message| message["seq"].as_u64().unwrap()).filter(|&seq| seen.insert(seq)).collect()
    }

    /// Waits for all that the daemon has made so far, and a few more.
    #[track_caller]
    pub fn catches_up(&self, daemon: &Daemon) -> Vec<u64> {
        let made = daemon.makes(5);
        let run_id = &daemon.status()["run_id"];
        wait_for("the messages", || Some(self.seqs(run_id)).filter(|seqs| seqs.iter().any(|&seq| seq >= made)))
    }

    #[track_caller]
    pub fn has_every_seq(&self, daemon: &Daemon) {
        let seqs = self.catches_up(daemon);
        assert_eq!(seqs, (0..seqs.len() as u64).collect::<Vec<_>>());
        assert_eq!(daemon.status()["output_drops"], serde_json::json!({}));
    }
}

/// Passes connections on to a port. Once cut, it swallows bytes and tells neither end, as a dead network does.
pub struct Cable {
    pub port: u16,
    cut: Arc<AtomicBool>,
}

impl Cable {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cut = Arc::new(AtomicBool::new(false));
        let cable = Self { port: listener.local_addr().unwrap().port(), cut: cut.clone() };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let cut = cut.clone();
                    std::thread::spawn(move || carry(from, to, &cut));
                }
            }
        });
        cable
    }

    pub fn cut(&self) {
        self.cut.store(true, Relaxed);
    }

    /// New connections work again. Those that lost bytes stay dead.
    pub fn reconnect(&self) {
        self.cut.store(false, Relaxed);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, cut: &AtomicBool) {
    let mut bytes = [0; 4096];
    let mut dead = false;
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        dead |= cut.load(Relaxed);
        if !dead && to.write_all(&bytes[..count]).is_err() {
            break;
        }
    }
    if !dead {
        let _ = to.shutdown(Shutdown::Write);
    }
}
