//! The steps of a report that use the cameras or the GPU. Each runs in a child process, and prints what it found.

use std::path::Path;
use std::time::Duration;

use crate::capture;
use crate::cli::{bench, build, terminal};
use crate::config::Config;
use crate::domain::{Camera, GpuMemory};
use crate::error::{Result, bad_input};
use crate::models::{DetectorSpec, Device};
use crate::rig::Playback;

/// How long a camera has to give its first frames.
const CAPTURE_PATIENCE: Duration = Duration::from_secs(15);
const BENCH_SECONDS: u32 = 3;

/// What the child process is to do.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DeviceStep {
    Visible,
    Infrared,
    Engine,
    Bench,
}

impl DeviceStep {
    pub fn run(self, rig_file: &Path) -> Result<()> {
        let config = Config::load_uncalibrated(rig_file)?;
        match self {
            Self::Visible => capture(&config, Camera::Visible),
            Self::Infrared => capture(&config, Camera::Infrared),
            Self::Engine => test_engine(config),
            Self::Bench => time_stages(config),
        }
    }
}

fn capture(config: &Config, camera: Camera) -> Result<()> {
    let settings = config.camera(camera).ok_or_else(|| bad_input!("the rig has no {camera} camera"))?;
    terminal::print(&settings.resolved)?;
    let probed = capture::probe(camera, settings, CAPTURE_PATIENCE)?;
    terminal::print(probed)?;
    Ok(())
}

fn runs_on_gpu(config: &Config) -> Result<bool> {
    Ok(DetectorSpec::of(config).device()? == Device::Gpu)
}

fn test_engine(config: Config) -> Result<()> {
    if runs_on_gpu(&config)? {
        let as_json = false;
        return build::build_and_report(config, as_json);
    }
    let loaded = terminal::load(&config, Playback::measure(&config))?;
    terminal::print(format_args!("There is no engine on the CPU back end. The model runs: {}", loaded.status))?;
    Ok(())
}

fn time_stages(mut config: Config) -> Result<()> {
    if !runs_on_gpu(&config)? {
        terminal::print(bench::as_text(&config, BENCH_SECONDS)?)?;
        return Ok(());
    }
    // Which of the two is faster on a Jetson can be known only there.
    for memory in [GpuMemory::Mapped, GpuMemory::Copied] {
        config.model.engine.memory = memory;
        if let Some(model) = &mut config.fusion.infrared_model {
            model.engine.memory = memory;
        }
        terminal::print(format_args!("With `model.engine.memory: {memory}`"))?;
        terminal::print(bench::as_text(&config, BENCH_SECONDS)?)?;
    }
    Ok(())
}
