//! The simulated rig in a folder of its own, and the daemon that runs it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Process, Signal, run, skip, wait_for, wait_until};

/// The binary under test, unless `PITVIPER_BINARY` names another.
pub fn binary() -> String {
    std::env::var("PITVIPER_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_pitviper").into())
}

/// The files by which the daemon knows a Jetson, and its sensors.
const JETSON: [(&str, &str); 10] = [
    ("etc/nv_tegra_release", "# R35 (release)"),
    ("sys/class/thermal/thermal_zone0/type", "CPU-therm"),
    ("sys/class/thermal/thermal_zone0/temp", "48500"),
    ("sys/devices/gpu.0/load", "500"),
    ("sys/class/hwmon/hwmon0/name", "ina3221"),
    ("sys/class/hwmon/hwmon0/in1_label", "VDD_IN"),
    ("sys/class/hwmon/hwmon0/in1_input", "5000"),
    ("sys/class/hwmon/hwmon0/curr1_input", "2200"),
    ("var/lib/nvpmodel/status", "pmode:0008"),
    ("etc/nvpmodel.conf", "< POWER_MODEL ID=8 NAME=MODE_20W_6CORE >"),
];

/// One camera at 9 Hz costs little, and people are in its zone from the first frame.
const LIGHT: &str = "name: demo
cameras: {infrared: {source: 'simulated://', loop: true}}
zones: [{name: yard, polygon: [[0, 0], [2000, 0], [2000, 2000], [0, 2000]]}]
model:
  path: simulated.onnx
";

/// A temporary folder with the simulated rig's files in it.
pub struct Rig {
    folder: tempfile::TempDir,
    /// The rig file without its outputs. It ends inside `model`.
    pub text: String,
}

impl Rig {
    pub fn full() -> Self {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new(binary()).args(["demo", "--loop", "--write"]).arg(folder.path()));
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

    /// Makes NAME.pem and NAME.key: of an authority, or with an `issuer`, for localhost.
    pub fn certify(&self, name: &str, issuer: Option<&str>) {
        let mut line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.pem"
        );
        if let Some(issuer) = issuer {
            line += &format!(
                " -CA {issuer}.pem -CAkey {issuer}.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=DNS:localhost"
            );
        }
        run(Command::new("openssl").args(line.split_whitespace()).current_dir(self.path("")));
    }

    pub fn configure(&self, outputs: &str) {
        self.write("rig.yaml", &format!("{}  backend: cpu\nstate_dir: state\noutputs: {{{outputs}}}\n", self.text));
    }

    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(binary());
        command.args([verb, "--config"]).arg(self.path("rig.yaml")).env_remove("CREDENTIALS_DIRECTORY");
        command
    }

    pub fn start(&self, outputs: &str) -> Daemon {
        self.configure(outputs);
        self.launch(&mut self.command("run"))
    }

    pub fn launch_on_jetson(&self) -> Daemon {
        for (file, content) in JETSON {
            self.write(&format!("root/{file}"), content);
        }
        self.launch(self.command("run").env("PITVIPER_SYSROOT", self.path("root")))
    }

    /// The state folder is a disk of this size, which only the daemon can see.
    pub fn launch_on_small_disk(&self, size: &str) -> Option<Daemon> {
        let on_small_disk = |then: &[&str]| {
            let mut command = Command::new("unshare");
            let script = format!("mkdir -p state && mount -t tmpfs -o size={size} tmpfs state && exec \"$@\"");
            command.args(["-rm", "sh", "-c", &script, "sh"]).args(then).current_dir(self.path(""));
            command
        };
        if !on_small_disk(&["true"]).status().unwrap().success() {
            return skip("a mount namespace");
        }
        Some(self.launch(&mut on_small_disk(&[&binary(), "run", "--config", "rig.yaml"])))
    }

    pub fn launch(&self, command: &mut Command) -> Daemon {
        Daemon::launch(command, self.path("rig.yaml"))
    }
}

/// A running daemon, with its log in a file.
pub struct Daemon {
    pub process: Process,
    rig_file: PathBuf,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    pub fn launch(command: &mut Command, rig_file: PathBuf) -> Self {
        Self::launch_with(command, rig_file, |command| command)
    }

    /// `adjust` has the last word on the streams and the environment.
    pub fn launch_with(
        command: &mut Command,
        rig_file: PathBuf,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        command.env_remove("NOTIFY_SOCKET").env_remove("JOURNAL_STREAM");
        let process = Process::spawn(adjust(command.stdout(Stdio::null()).stderr(log.reopen().unwrap())));
        Self { process, rig_file, log }
    }

    pub fn state_folder(&self) -> PathBuf {
        self.rig_file.with_file_name("state")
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
            let output = Command::new(binary()).args(["status", "--json", "--config"]).arg(&self.rig_file).output();
            serde_json::from_slice(&output.unwrap().stdout).ok().filter(&holds)
        })
    }

    pub fn status(&self) -> Value {
        self.status_when("a status", |_| true)
    }

    /// Waits for the problem of this name, with `words` in its cause.
    #[track_caller]
    pub fn has_problem(&self, name: &str, words: &str) -> Value {
        wait_for(&format!("the problem `{name}` with `{words}`"), || {
            self.problem(name).filter(|problem| problem["cause"].as_str().unwrap().contains(words))
        })
    }

    #[track_caller]
    pub fn loses_problem(&self, name: &str) {
        wait_until(&format!("the end of the problem `{name}`"), || self.problem(name).is_none());
    }

    pub fn problem(&self, name: &str) -> Option<Value> {
        self.status()["health"]["problems"].as_array()?.iter().find(|problem| problem["name"] == name).cloned()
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
            let log = self.log();
            let (_, rest) = log.rsplit_once("the live page is at http://")?;
            let (address, _) = rest.split_once("/\n")?;
            Some(address.to_owned())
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
