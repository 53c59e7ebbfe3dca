//! The simulated rig in a folder of its own, and the daemon that runs it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Process, Signal, run, wait_for, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_pitviper");

/// One camera at 9 Hz costs little, and people are in its zone from the first frame.
const LIGHT: &str = "name: demo
cameras: {infrared: {source: 'simulated://', loop: true}}
zones: [{name: yard, polygon: [[0, 0], [2000, 0], [2000, 2000], [0, 2000]]}]
model:
  path: simulated.onnx
";

pub struct Rig {
    folder: tempfile::TempDir,
    /// The rig file without its outputs. It ends inside `model`.
    pub text: String,
}

impl Rig {
    pub fn full() -> Self {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new(BINARY).args(["demo", "--loop", "--write"]).arg(folder.path()));
        Self { text: std::fs::read_to_string(folder.path().join("rig.yaml")).unwrap(), folder }
    }

    pub fn light() -> Self {
        Self { text: LIGHT.into(), ..Self::full() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn configure(&self, outputs: &str) {
        self.write("rig.yaml", &format!("{}  backend: cpu\nstate_dir: state\noutputs: {{{outputs}}}\n", self.text));
    }

    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args([verb, "--config"]).arg(self.path("rig.yaml")).env_remove("CREDENTIALS_DIRECTORY");
        command
    }

    pub fn start(&self, outputs: &str) -> Daemon {
        self.configure(outputs);
        self.launch(&mut self.command("run"))
    }

    pub fn launch(&self, command: &mut Command) -> Daemon {
        Daemon::launch(command, self.path("rig.yaml"))
    }
}

pub struct Daemon {
    pub process: Process,
    rig_file: PathBuf,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    pub fn launch(command: &mut Command, rig_file: PathBuf) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        command.env_remove("NOTIFY_SOCKET").env_remove("JOURNAL_STREAM");
        let child = command.stdout(File::create("/dev/null").unwrap()).stderr(log.reopen().unwrap()).spawn().unwrap();
        Self { process: Process(child), rig_file, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        wait_until(&format!("`{text}` in the log"), || self.log().contains(text));
    }

    /// The first status of which `holds` is true.
    #[track_caller]
    pub fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            let output = Command::new(BINARY).args(["status", "--json", "--config"]).arg(&self.rig_file).output();
            serde_json::from_slice(&output.unwrap().stdout).ok().filter(&holds)
        })
    }

    pub fn status(&self) -> Value {
        self.status_when("a status", |_| true)
    }

    /// Waits for `count` more messages, and returns how many there are in all.
    #[track_caller]
    pub fn makes(&self, count: u64) -> u64 {
        let made = |status: &Value| status["messages"].as_u64().unwrap();
        let goal = made(&self.status()) + count;
        made(&self.status_when("more messages", |status| made(status) >= goal))
    }

    /// The HTTP server's host and port.
    pub fn address(&self) -> String {
        wait_for("the page's address", || {
            Some(self.log().rsplit_once("the live page is at http://")?.1.split_once("/\n")?.0.to_owned())
        })
    }

    pub fn reload(&self) {
        let reloads = || self.log().matches("was reloaded").count() + self.log().matches("reload FAILED").count();
        let before = reloads();
        self.process.signal(Signal::HUP);
        wait_until("the reload", || reloads() > before);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
