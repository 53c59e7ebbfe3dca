//! What the tests share: rigs in temporary folders, running the binary, and comparing detections.

#[path = "../../common/mod.rs"]
mod common;
pub mod daemon;
pub mod forms;
pub mod onnx;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub use common::{data, skip};

/// A path that scripts/test.sh provides in the variable `name`.
pub fn tool(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.exists())
        .or_else(|| skip(&format!("{name}, which scripts/test.sh sets")))
}

pub fn repository(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    #[track_caller]
    pub fn lines(self) -> Vec<Value> {
        self.ok().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// It exited with `status`, and said all of `words`.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) {
        assert!(
            self.status == status && words.iter().all(|word| self.stderr.contains(word)),
            "wanted {status} with {words:?}, got {}: {}",
            self.status,
            self.stderr
        );
    }
}

/// A temporary folder with a rig file and a state folder in it.
pub struct Rig {
    folder: tempfile::TempDir,
    pub env: Vec<(&'static str, PathBuf)>,
}

impl Rig {
    pub fn new(yaml: &str) -> Self {
        let rig = Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() };
        rig.write("rig.yaml", yaml);
        rig
    }

    pub fn simulated(repeat: bool) -> Self {
        let rig = Self::new("");
        Outcome::of(rig.program().args(["demo", "--write", "."]).args(repeat.then_some("--loop"))).ok();
        rig
    }

    /// The first `count` MSRS pairs, detected by `model`, which is the rest of the rig file.
    pub fn msrs(data: &Path, count: usize, model: &str) -> Self {
        let rig = Self::new(&format!(
            "cameras:\n  visible: {{source: visible}}\n  infrared: {{source: infrared}}\n{model}\n"
        ));
        for camera in ["visible", "infrared"] {
            let mut files: Vec<PathBuf> =
                std::fs::read_dir(data.join("msrs").join(camera)).unwrap().map(|entry| entry.unwrap().path()).collect();
            files.sort();
            for file in files.iter().step_by((files.len() / count).max(1)).take(count) {
                rig.write(&format!("{camera}/{}", file.file_name().unwrap().display()), std::fs::read(file).unwrap());
            }
        }
        rig
    }

    pub fn clip(data: &Path, clip: &str, model: &str) -> Self {
        let video = data.join("video").join(clip).display().to_string();
        Self::new(&format!(
            "cameras:\n  visible: {{source: {video}-visible.mp4}}\n  infrared: {{source: {video}-infrared.mp4}}\n{model}\n"
        ))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), content).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, from: &str, to: &str) {
        assert!(self.read("rig.yaml").contains(from), "no {from:?} in the rig file");
        self.write("rig.yaml", self.read("rig.yaml").replacen(from, to, 1));
    }

    pub fn append(&self, yaml: &str) {
        self.write("rig.yaml", self.read("rig.yaml") + yaml + "\n");
    }

    /// The files of one kind in the engine cache.
    pub fn cached(&self, kind: &str) -> Vec<PathBuf> {
        let files = std::fs::read_dir(self.path("state/pitviper/engines"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|other| other == kind)).collect()
    }

    /// `PITVIPER_BINARY` names the binary where the tests were built on another machine.
    pub fn program(&self) -> Command {
        let mut command =
            Command::new(std::env::var_os("PITVIPER_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_pitviper").into()));
        command.current_dir(self.folder.path()).env("XDG_STATE_HOME", self.path("state")).envs(self.env.clone());
        ["STATE_DIRECTORY", "JOURNAL_STREAM"].iter().for_each(|name| _ = command.env_remove(name));
        command
    }

    /// A command with its arguments, given this rig's file.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program();
        command.args(arguments.split(' ')).args(["--config", "rig.yaml"]);
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn replay(&self) -> Vec<Value> {
        self.run("replay").lines()
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn numbers<const N: usize>(value: &Value) -> [f64; N] {
    std::array::from_fn(|index| number(&value[index]))
}

pub fn iou(a: [f64; 4], b: [f64; 4]) -> f64 {
    let area = |[left, top, right, bottom]: [f64; 4]| (right - left).max(0.0) * (bottom - top).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}

/// The share of the detections in `these` that `those` have too, with the same label and an IoU of at least `least`.
pub fn found_in(these: &[Value], those: &[Value], least: f64) -> f64 {
    assert_eq!(these.len(), those.len());
    let same = |a: &Value, b: &Value| a["label"] == b["label"] && iou(numbers(&a["box"]), numbers(&b["box"])) >= least;
    let each = these.iter().zip(those).flat_map(|(this, that)| {
        list(&this["detections"]).iter().map(move |a| list(&that["detections"]).iter().any(|b| same(a, b)))
    });
    let found: Vec<bool> = each.collect();
    assert!(!found.is_empty(), "nothing was detected");
    found.iter().filter(|&&found| found).count() as f64 / found.len() as f64
}

/// The lower of the two shares.
pub fn agreement(a: &[Value], b: &[Value], least: f64) -> f64 {
    found_in(a, b, least).min(found_in(b, a, least))
}

/// Prints a measurement past the test harness.
pub fn figure(text: impl std::fmt::Display) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("FIGURE {text}\n").as_bytes()).unwrap();
}
