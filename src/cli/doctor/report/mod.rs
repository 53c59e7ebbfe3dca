//! `pitviper doctor --report`: goes through the checklist for a first run, and writes one file for a bug report.
//!
//! Whatever may crash or hang runs in a child process with a time limit. The file is written again before each step,
//! so it is of use however the command ends.

mod child;
mod device_step;
mod scrubber;
mod settings;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

pub use device_step::DeviceStep;

use crate::cli::init::service_name;
use crate::cli::terminal::{self, row};
use crate::config::{Config, Source};
use crate::domain::Timestamp;
use crate::error::{Blame, Error, Result, failure};
use crate::telemetry::jetson;
use crate::{daemon, engine, store};
use child::{Ending, Outcome};
use scrubber::Scrubber;

const TITLE: &str = "pitviper device report";
const PRIVACY: &str = "Passwords and tokens are left out. Names of files and hosts, and the journal's events, are not.";
const STEP_LIMIT: Duration = Duration::from_secs(180);
/// For a step that may have to build an engine.
const BUILD_LIMIT: Duration = Duration::from_secs(3600);
const JOURNAL_LINES: &str = "--lines=80";
const PACKAGES: [&str; 9] = [
    "pitviper",
    "nvidia-l4t-core",
    "nvidia-l4t-camera",
    "nvidia-l4t-gstreamer",
    "nvidia-l4t-dla-compiler",
    "libnvinfer*",
    "libnvonnxparsers*",
    "libcudla*",
    "libgstreamer1.0-0",
];

/// One part of the report.
struct Section {
    title: String,
    outcome: Outcome,
    /// Whether it tests the rig. The others only gather facts, which a machine need not have.
    is_check: bool,
}

impl Section {
    fn has_failed(&self) -> bool {
        self.is_check && matches!(self.outcome.ending, Ending::Failed(_))
    }

    fn summary(&self) -> String {
        match &self.outcome.ending {
            Ending::Failed(how) if !self.is_check => format!("{}: incomplete ({how})", self.title),
            ending => format!("{}: {ending}", self.title),
        }
    }
}

/// The report so far, and where it goes.
struct Report<'a> {
    file: &'a Path,
    rig_file: &'a Path,
    /// Takes the place of each step's own limit.
    limit: Option<Duration>,
    scrubber: Scrubber,
    sections: Vec<Section>,
}

/// Fails if a check did, after the file is written.
pub fn write(file: &Path, rig_file: &Path, limit: Option<Duration>) -> Result<()> {
    refuse_other_content(file)?;
    let config = Config::load_uncalibrated(rig_file).ok();
    let scrubber = Scrubber::for_rig(config.as_ref());
    let mut report = Report { file, rig_file, limit, scrubber, sections: Vec::new() };

    report.note("Board", Ending::Passed, board_facts());
    report.gather("Packages", Command::new("dpkg-query").arg("--show").args(PACKAGES))?;
    report.check("Diagnosis", &["doctor"], STEP_LIMIT)?;
    match &config {
        Some(config) => report.try_rig(config)?,
        None => report.skip("Cameras, engine and bench", "there is no usable rig file; the diagnosis says why"),
    }
    report.gather_logs()?;
    report.save(None)?;

    let summary = report.summary() + &row("Report", file.display());
    terminal::print(summary.trim_end())?;
    match report.sections.iter().filter(|section| section.has_failed()).count() {
        0 => Ok(()),
        failures => Err(failure!("{failures} of the steps failed; {} says how", file.display())),
    }
}

impl Report<'_> {
    fn try_rig(&mut self, config: &Config) -> Result<()> {
        self.note("Settings", Ending::Passed, settings::describe(config));
        let is_running = daemon::ask_status(self.rig_file).is_ok();
        if is_running {
            self.check("Status of the running daemon", &["status"], STEP_LIMIT)?;
        }
        for (camera, settings) in config.cameras() {
            let title = format!("Capture from the {camera} camera");
            if is_running {
                self.skip(&title, "the running daemon has it, and its status shows the frames. Stop it to test this");
            } else if matches!(settings.resolved, Source::Rtsp(_)) {
                self.skip(&title, "the diagnosis has done it, and each wrong login brings the camera's lock nearer");
            } else {
                self.check(&title, &["doctor", "--step", camera.name()], STEP_LIMIT)?;
            }
        }
        if self.check("Engine and acceptance test", &["doctor", "--step", "engine"], BUILD_LIMIT)? {
            let title = if is_running { "Bench, beside the running daemon" } else { "Bench" };
            self.check(title, &["doctor", "--step", "bench"], BUILD_LIMIT)?;
        } else {
            self.skip("Bench", "it needs the engine");
        }
        Ok(())
    }

    fn gather_logs(&mut self) -> Result<()> {
        let rig_file = std::path::absolute(self.rig_file).unwrap_or_default();
        let unit = service_name(&rig_file).unwrap_or_else(|| "pitviper".into());
        let journal = |unit: &str| {
            let mut command = Command::new("journalctl");
            command.args(["--no-pager", "--no-hostname", JOURNAL_LINES, &format!("--unit={unit}")]);
            command
        };
        let properties = "--property=ActiveState,SubState,Result,NRestarts,UnitFileState,StatusText";
        self.gather("Unit", Command::new("systemctl").args(["show", properties, &unit]))?;
        self.gather("Journal: warnings", journal(&unit).arg("--priority=warning"))?;
        self.gather("Journal: latest", &mut journal(&unit))?;
        self.gather("Journal: Argus", &mut journal("nvargus-daemon"))
    }

    /// Runs one of this program's commands on the rig, and says whether it passed.
    fn check(&mut self, title: &str, arguments: &[&str], limit: Duration) -> Result<bool> {
        let mut command = engine::own_program();
        command.args(arguments).arg("--config").arg(self.rig_file);
        let outcome = self.run(title, &mut command, limit)?;
        let has_passed = matches!(outcome.ending, Ending::Passed);
        self.sections.push(Section { title: title.into(), outcome, is_check: true });
        Ok(has_passed)
    }

    fn gather(&mut self, title: &str, command: &mut Command) -> Result<()> {
        let outcome = self.run(title, command, STEP_LIMIT)?;
        self.sections.push(Section { title: title.into(), outcome, is_check: false });
        Ok(())
    }

    fn run(&self, title: &str, command: &mut Command, limit: Duration) -> Result<Outcome> {
        self.save(Some(title))?;
        let meter = terminal::Meter::new();
        let show_progress = || meter.show(engine::Progress::step(title));
        let started = Timestamp::now();
        let mut outcome = child::run(command, self.limit.unwrap_or(limit), show_progress);
        outcome.output += &format!("\n(took {:.1} s)", started.elapsed().as_secs_f32());
        Ok(outcome)
    }

    fn skip(&mut self, title: &str, why: &'static str) {
        self.note(title, Ending::Skipped(why), String::new());
    }

    fn note(&mut self, title: &str, ending: Ending, output: String) {
        self.sections.push(Section { title: title.into(), outcome: Outcome { ending, output }, is_check: false });
    }

    fn summary(&self) -> String {
        self.sections.iter().map(|section| section.summary() + "\n").collect()
    }

    fn save(&self, next_step: Option<&str>) -> Result<()> {
        let mut text = format!("{TITLE}\n{PRIVACY}\n\n{}", self.summary());
        if let Some(title) = next_step {
            text += &format!("{title}: UNFINISHED, since the report was stopped here\n");
        }
        for section in &self.sections {
            let output = self.scrubber.scrub(section.outcome.output.trim());
            text += &format!("\n== {}\n{output}", section.summary());
        }
        let file = self.file.display();
        store::write(self.file, &[text.as_bytes()]).map_err(|error| failure!("cannot write {file}: {error}"))
    }
}

/// Only an earlier report, or an empty file, is replaced.
fn refuse_other_content(file: &Path) -> Result<()> {
    let Ok(metadata) = file.symlink_metadata() else { return Ok(()) };
    let mut start = Vec::new();
    let is_read = metadata.is_file()
        && File::open(file).and_then(|file| file.take(TITLE.len() as u64).read_to_end(&mut start)).is_ok();
    if is_read && (start.is_empty() || start == TITLE.as_bytes()) {
        return Ok(());
    }
    let message = format!("{} exists and is not a report; give --report the name of a new file", file.display());
    Err(Error { blame: Blame::Usage, message })
}

fn board_facts() -> String {
    let system = rustix::system::uname();
    let (board, _) = jetson::board();
    let rows = [
        row("Time", humantime::format_rfc3339_seconds(SystemTime::now())),
        row("pitviper", env!("CARGO_PKG_VERSION")),
        row("Board", board.as_deref().unwrap_or("unknown")),
        row("Release", jetson::release_line().as_deref().unwrap_or("not Jetson Linux")),
        row("Kernel", format!("{} {}", system.release().to_string_lossy(), system.machine().to_string_lossy())),
        row("User id", rustix::process::geteuid().as_raw()),
    ];
    rows.concat()
}
