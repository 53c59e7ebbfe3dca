//! `pitviper doctor`: diagnoses the device, with one module for each part of it.

mod board;
mod cameras;
mod findings;
mod gpu;
mod gstreamer;
mod resources;

use std::path::Path;

use findings::{Findings, Level};

use super::arguments::{RigFile, RigReport};
use super::terminal;
use crate::config::{Backend, Config, DEFAULT_PATH};
use crate::error::{Result, failure};

pub fn run(arguments: &RigReport) -> Result<()> {
    let findings = diagnose(&arguments.rig);
    terminal::report(arguments.json, &findings.as_json(), || findings.as_text())?;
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
    let backend = config.map_or(Backend::Auto, |config| config.model.backend);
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
            findings.add("rig file", Level::Ok, rig.config.display());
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
