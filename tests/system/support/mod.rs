//! What the tests share: rigs in temporary folders, running the binary, and comparing detections.

#[path = "../../common/mod.rs"]
mod common;
pub mod daemon;
pub mod families;
pub mod forms;
pub mod onnx;
pub mod recorded;
pub mod stand_in;
pub mod turn;

use std::path::{Path, PathBuf};
use std::process::Command;

use image::imageops::FilterType;
use serde_json::Value;

pub use common::{data, skip};

/// A path that scripts/test.sh provides in the variable `name`.
pub fn tool(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.exists())
        .or_else(|| skip(&format!("{name}, which scripts/test.sh sets")))
}

/// The pictures of MSRS for which the right boxes of other people's models are known.
pub const PICTURES: [&str; 5] = ["00055D", "00191D", "00237D", "00537D", "01559D"];

pub fn picture(data: &Path, name: &str) -> PathBuf {
    data.join(format!("msrs/visible/{name}.jpg"))
}

/// The bytes of one of other people's models.
pub fn third_party(data: &Path, name: &str) -> Vec<u8> {
    std::fs::read(data.join(format!("third-party/{name}.onnx"))).unwrap()
}

pub fn repository(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

/// How a command ended. `status` is -1 if a signal ended it.
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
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

    /// The simulated rig, whose scene plays once.
    pub fn simulated_once() -> Self {
        Self::simulated(&[])
    }

    /// The simulated rig, whose scene starts again at its end.
    pub fn simulated_looping() -> Self {
        Self::simulated(&["--loop"])
    }

    fn simulated(flags: &[&str]) -> Self {
        let rig = Self::new("");
        Outcome::of(rig.program().args(["demo", "--write", "."]).args(flags)).ok();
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
            let step = (files.len() / count).max(1);
            for file in files.iter().step_by(step).take(count) {
                let name = file.file_name().unwrap().display();
                rig.write(&format!("{camera}/{name}"), std::fs::read(file).unwrap());
            }
        }
        rig
    }

    /// One camera that shows [`PICTURES`], and `model` with these further settings, on the CPU.
    pub fn of_pictures(data: &Path, model: &[u8], settings: &str) -> Self {
        let rig = Self::new(&format!(
            "cameras: {{visible: {{source: visible}}}}\nmodel: {{path: model.onnx, backend: cpu, {settings}}}\n"
        ));
        for name in PICTURES {
            rig.write(&format!("visible/{name}.jpg"), std::fs::read(picture(data, name)).unwrap());
        }
        rig.write("model.onnx", model);
        rig
    }

    /// One grey picture of 96x96, and `model` with these further settings, on the CPU.
    pub fn of_grey(model: &[u8], settings: &str) -> Self {
        let rig = Self::new(&format!(
            "cameras: {{visible: {{source: a.png}}}}\nmodel: {{path: model.onnx, backend: cpu, {settings}}}"
        ));
        image::GrayImage::from_pixel(96, 96, image::Luma([100])).save(rig.path("a.png")).unwrap();
        rig.write("model.onnx", model);
        rig
    }

    pub fn clip(data: &Path, clip: &str, model: &str) -> Self {
        let video = data.join("video").join(clip).display().to_string();
        Self::new(&format!(
            "cameras:\n  visible: {{source: {video}-visible.mp4}}\n  \
             infrared: {{source: {video}-infrared.mp4}}\n{model}\n"
        ))
    }

    /// Gives every picture in `folder` that size.
    pub fn resize_pictures(&self, folder: &str, [width, height]: [u32; 2]) {
        for entry in std::fs::read_dir(self.path(folder)).unwrap() {
            let path = entry.unwrap().path();
            let picture = image::open(&path).unwrap().resize_exact(width, height, FilterType::Triangle);
            picture.save(path).unwrap();
        }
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
        let binary = std::env::var_os("PITVIPER_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_pitviper").into());
        let mut command = Command::new(binary);
        command.current_dir(self.folder.path()).env("XDG_STATE_HOME", self.path("state")).envs(self.env.clone());
        command.env_remove("STATE_DIRECTORY").env_remove("JOURNAL_STREAM");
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

    /// `pitviper inspect` on `model.onnx`.
    pub fn inspect(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.program().args(["inspect", "model.onnx"]).args(arguments))
    }

    #[track_caller]
    pub fn replay(&self) -> Vec<Value> {
        self.run("replay").lines()
    }
}

/// A list that must be there.
#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    let Some(items) = value.as_array() else { panic!("{value} is not a list") };
    items
}

/// A list that a message leaves out when it is empty.
#[track_caller]
pub fn optional_list(value: &Value) -> &[Value] {
    if value.is_null() { &[] } else { list(value) }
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
    let mut total = 0;
    let mut found = 0;
    for (this, that) in these.iter().zip(those) {
        for detection in list(&this["detections"]) {
            total += 1;
            if list(&that["detections"]).iter().any(|other| same(detection, other)) {
                found += 1;
            }
        }
    }
    assert!(total > 0, "nothing was detected");
    f64::from(found) / f64::from(total)
}

/// The lower of the two shares.
pub fn agreement(a: &[Value], b: &[Value], least: f64) -> f64 {
    found_in(a, b, least).min(found_in(b, a, least))
}

/// Prints a measurement past the test harness.
pub fn figure(text: impl std::fmt::Display) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("FIGURE {text}\n").as_bytes()).unwrap();
}

/// The frames that have so far reached no model because none was loaded, from the running daemon's status.
pub fn frames_without_a_model(rig: &Rig) -> u64 {
    let status = rig.run("status --json").json();
    let mut total = 0;
    for camera in ["visible", "infrared"] {
        let drops = status["cameras"][camera]["drops"].as_object().unwrap();
        total += drops.get("no_model").map_or(0, |count| count.as_u64().unwrap());
    }
    total
}

/// The most visible frames that lie between one message and the next: 1 if every frame is in a message.
pub fn longest_step(messages: &[Value]) -> f64 {
    let indices: Vec<f64> =
        messages.iter().filter_map(|message| message["frames"]["visible"]["index"].as_f64()).collect();
    indices.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::max).expect("fewer than two visible frames")
}
