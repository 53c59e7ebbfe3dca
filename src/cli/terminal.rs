//! What the commands share in talking to a person: results on standard output, progress on standard error.

use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::config::Config;
use crate::engine::{JobControl, Progress};
use crate::error::{Result, failure};
use crate::models::{CacheUse, DetectorSpec, Device, Loaded, Loader};
use crate::rig::Playback;
use crate::sync::lock;
use crate::telemetry::{Event, Work};

/// Without a terminal, a line of progress is logged this often.
const LOG_EVERY: Duration = Duration::from_secs(15);

/// Writes a line of results. `false` means that the reader has gone, which is no error.
pub fn print(text: impl std::fmt::Display) -> Result<bool> {
    match std::io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(failure!("cannot write to standard output: {error}")),
    }
}

/// Prints `value` as JSON, or `text` for a person.
pub fn report(json: bool, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<()> {
    let text = if json {
        serde_json::to_string_pretty(value).map_err(|error| failure!("{error}"))?
    } else {
        text().replace(|c: char| c.is_control() && c != '\n', " ")
    };
    print(text.trim_end()).map(drop)
}

/// A labelled line of a report; further lines of `value` line up under its first.
pub fn row(label: &str, value: impl std::fmt::Display) -> String {
    format!("{label:<13}{}\n", value.to_string().replace('\n', "\n             "))
}

/// Shows long work: as a live line in a terminal, and as an occasional log line elsewhere.
pub struct Meter {
    bar: ProgressBar,
    started: Instant,
    logged: Mutex<Instant>,
}

impl Meter {
    pub fn new() -> Self {
        let bar = ProgressBar::new_spinner().with_style(
            ProgressStyle::with_template("{spinner} {msg} [{elapsed}]")
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, started: Instant::now(), logged: Mutex::new(Instant::now()) }
    }

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Step { doing, fraction } => {
                self.bar.set_message(
                    fraction.map_or_else(|| doing.clone(), |fraction| format!("{doing}: {:.0}%", fraction * 100.0)),
                );
                let mut logged = lock(&self.logged);
                if self.bar.is_hidden() && logged.elapsed() >= LOG_EVERY {
                    *logged = Instant::now();
                    Event::BuildProgress.entry().info(Work {
                        doing,
                        fraction,
                        seconds: self.started.elapsed().as_secs(),
                    });
                }
            }
            Progress::Building => self.bar.suspend(|| Event::BuildProgress.entry().info(Progress::BUILDING)),
            Progress::Note(note) => self.bar.suspend(|| Event::ModelNote.entry().info(note)),
            Progress::Warning(warning) => self.bar.suspend(|| Event::ModelNote.entry().warn(warning)),
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Does work that reports to a control, and shows its progress.
pub fn supervised<T>(work: impl FnOnce(JobControl) -> T) -> T {
    let meter = Meter::new();
    work(JobControl::reporting(&|progress| meter.show(progress)))
}

/// The rig's detector, with its engine built first if need be. On the CPU this leaves nothing in the state folder.
pub fn load(config: &Config) -> Result<Loaded> {
    load_plan(config, DetectorSpec::of(config))
}

pub fn load_plan(config: &Config, plan: DetectorSpec) -> Result<Loaded> {
    let loaded = supervised(|control| {
        let loader = Loader { config, control, sample: &|| Playback::sample(config), cache_use: CacheUse::EnginesOnly };
        let examined = loader.examine(plan)?;
        let loaded = loader.assemble(&examined);
        if examined.device == Device::Gpu {
            loader.trim_cache(&examined);
        }
        loaded
    })?;
    Event::ModelReady.entry().info(format_args!("using {}", loaded.status));
    Ok(loaded)
}
