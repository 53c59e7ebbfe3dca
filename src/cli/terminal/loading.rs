//! Loads a rig's detector for a command that runs without the daemon, and shows the progress.

use super::progress::supervised;
use crate::config::Config;
use crate::domain::FrameSizes;
use crate::engine::JobControl;
use crate::error::Result;
use crate::models::{CacheUse, DetectorSpec, Device, Loaded, Loader};
use crate::rig::Playback;
use crate::telemetry::Event;

/// The rig's detector, with its engine built first if need be. On the CPU this leaves nothing in the state folder.
/// `seen` is the size of the frames that it will be given, where the caller knows that.
pub fn load(config: &Config, seen: FrameSizes) -> Result<Loaded> {
    load_plan(config, DetectorSpec::for_frames(config, seen))
}

/// As `load`, for a detector that differs from the rig file's.
pub fn load_plan(config: &Config, spec: DetectorSpec) -> Result<Loaded> {
    config.require_model()?;
    let loaded = supervised(|control| load_detector(config, spec, control))?;
    Event::ModelReady.entry().info(format_args!("using {}", loaded.status));
    Ok(loaded)
}

/// The class names of all the rig's models, which are read and not built.
pub fn class_names(config: &Config) -> Result<Vec<String>> {
    let examined = supervised(|control| {
        let sample = || Playback::sample(config);
        let loader = Loader { config, control, sample: &sample, cache_use: CacheUse::EnginesOnly };
        loader.examine_models(DetectorSpec::of(config))
    })?;
    Ok(examined.models.into_iter().flat_map(|model| model.description.classes).collect())
}

fn load_detector(config: &Config, spec: DetectorSpec, control: JobControl) -> Result<Loaded> {
    let sample = || Playback::sample(config);
    let loader = Loader { config, control, sample: &sample, cache_use: CacheUse::EnginesOnly };
    let mut examined = loader.examine(spec)?;
    let result = loader.or_as_exported(&mut examined, |examined| loader.assemble(examined));
    // The cache is trimmed after a failure too, which may have left files in it.
    if examined.device == Device::Gpu {
        loader.trim_cache(&examined);
    }
    result
}
