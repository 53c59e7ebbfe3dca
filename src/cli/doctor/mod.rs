//! `pitviper doctor`: diagnoses the device, with one module for each part of it.

mod board;
mod cameras;
mod findings;
mod gpu;
mod gstreamer;
mod report;
mod resources;

use std::path::{Path, PathBuf};
use std::time::Duration;

use findings::{Findings, Level};

use super::arguments::{RigFile, RigReport};
use super::terminal;
use crate::config::{Backend, Config, DEFAULT_PATH};
use crate::error::{Result, failure};
use crate::health::unreachable_score;

/// The arguments of `pitviper doctor`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: RigReport,
    /// Also try the cameras, the engine and the bench, and write it all, without secrets, to a file for a bug report
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    report: Option<PathBuf>,
    /// Stop each step of the report after this long [default: 180, and 3600 for the engine and the bench]
    #[arg(long, value_name = "SECONDS", requires = "report", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
    /// How the report runs one of its steps in a child process
    #[arg(long, hide = true)]
    step: Option<report::DeviceStep>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let rig = &arguments.common.rig;
    if let Some(step) = arguments.step {
        return step.run(&rig.config);
    }
    if let Some(file) = &arguments.report {
        return report::write(file, &rig.config, arguments.timeout.map(Duration::from_secs));
    }
    let findings = diagnose(rig);
    terminal::report(arguments.common.json, &findings.as_json(), || findings.as_text())?;
    let failures = findings.failure_count();
    if failures > 0 {
        return Err(failure!("{failures} of the findings must be fixed before the rig can run"));
    }
    Ok(())
}

/// Without a usable rig file, this still runs the checks that need none.
fn diagnose(rig: &RigFile) -> Findings {
    let mut findings = Findings::default();
    let config = load_rig_file(&mut findings, rig);
    let config = config.as_ref();
    let backend = match config {
        Some(config) if !config.has_model() => Backend::Cpu,
        Some(config) => config.model.backend,
        None => Backend::Auto,
    };
    board::check(&mut findings);
    gpu::check(&mut findings, backend);
    gstreamer::check(&mut findings, config);
    cameras::check(&mut findings, config);
    resources::check(&mut findings, config);
    findings
}

fn load_rig_file(findings: &mut Findings, rig: &RigFile) -> Option<Config> {
    match rig.load() {
        Ok(config) => {
            match unreachable_score(config.model.min_score) {
                Some(symptom) => findings.add("rig file", Level::Warning, symptom),
                None => findings.add("rig file", Level::Ok, rig.config.display()),
            }
            Some(config)
        }
        Err(error) => {
            // A device that has not been set up yet has no rig file, and that is no fault.
            let is_not_set_up = rig.config == Path::new(DEFAULT_PATH) && !rig.config.exists();
            let level = if is_not_set_up { Level::Warning } else { Level::Failure };
            findings.add("rig file", level, error);
            None
        }
    }
}
