//! `pitviper bench`: times the production path beside the bare engine, and reports both.

mod figures;
mod frames;
mod timing;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::RigReport;
use super::terminal;
use crate::config::Config;
use crate::domain::{Camera, PerCamera};
use crate::error::Result;
use crate::models::DetectorSpec;
use figures::Figures;
use timing::Bench;

/// The arguments of `pitviper bench`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// About how long to time the production path for
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=600))]
    seconds: u32,
    /// A picture to make the visible frame from [default: the rig's recordings or kept frames, else a rendered scene]
    #[arg(long, value_name = "PICTURE", requires = "infrared")]
    visible: Option<PathBuf>,
    /// A picture to make the infrared frame from
    #[arg(long, value_name = "PICTURE", requires = "visible")]
    infrared: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    config.require_model()?;
    if config.cameras().count() == 1 {
        log::warn!("this rig has one camera, but a pair is timed: the rig itself runs the engine on one frame only");
    }
    let given = PerCamera { visible: arguments.visible.as_deref(), infrared: arguments.infrared.as_deref() };
    let figures = measure(&config, given, arguments.seconds)?;
    terminal::report(arguments.report.json, &figures, || figures.as_text())
}

/// What the command prints, on the rig's own pictures.
pub fn as_text(config: &Config, seconds: u32) -> Result<String> {
    Ok(measure(config, PerCamera::default(), seconds)?.as_text())
}

fn measure(config: &Config, given: PerCamera<Option<&Path>>, seconds: u32) -> Result<Figures> {
    let frames = frames::make(config, given)?;
    let spec = DetectorSpec { cameras: Camera::BOTH.into(), frame_sizes: frames::SIZES, ..DetectorSpec::of(config) };
    let loaded = terminal::load_plan(config, spec)?;
    let mut bench = Bench::new(config, loaded, frames.pairs);
    let timings = bench.measure(Duration::from_secs(seconds.into()))?;
    Ok(Figures::of(&timings, &bench, frames.origin))
}
