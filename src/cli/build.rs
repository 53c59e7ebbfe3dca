use serde_json::json;

use super::RigReport;
use super::terminal::{self, row};
use crate::config::Backend;
use crate::engine::{self, EngineRecord};
use crate::error::{Result, bad_input};
use crate::models::{CacheUse, DetectorSpec, Loader};
use crate::rig::Playback;

pub fn run(arguments: &RigReport) -> Result<()> {
    // The engine is built before the rig is calibrated as often as after.
    let mut config =
        arguments.rig.load().or_else(|_| crate::config::Config::load_uncalibrated(&arguments.rig.config))?;
    if config.model.backend == Backend::Cpu {
        return Err(bad_input!(
            "`model.backend` is `cpu`, which has no engine to build; set it to `auto`, or use `pitviper check`"
        ));
    }
    config.model.backend = Backend::Tensorrt;
    if let Some(unit) =
        super::init::service_name(&config.path).filter(|_| config.state_dir.ends_with(".local/state/pitviper"))
    {
        log::warn!(
            "this builds into your own state folder, which the service does not read; add `state_dir: /var/lib/{unit}` to the rig file"
        );
    }
    let engines = terminal::supervised(|control| {
        let loader =
            Loader { config: &config, control, sample: &|| Playback::sample(&config), cache_use: CacheUse::Retest };
        let examined = loader.examine(DetectorSpec::of(&config))?;
        let build =
            |index| Ok((loader.engine(&examined, index)?.0, engine::locate(&loader.engine_request(&examined, index))?));
        let engines: Result<Vec<(EngineRecord, std::path::PathBuf)>> = (0..examined.models.len()).map(build).collect();
        loader.trim_cache(&examined);
        engines
    })?;
    let as_json = |(record, path): &(EngineRecord, std::path::PathBuf)| {
        let mut all = json!(record);
        (all["file"], all["built"]) = (json!(path.to_string_lossy()), json!(record.just_built));
        all
    };
    terminal::report(arguments.json, &json!({ "engines": engines.iter().map(as_json).collect::<Vec<_>>() }), || {
        let describe = |(record, path): &(EngineRecord, std::path::PathBuf)| {
            let how = if record.just_built {
                format!("built in {:.0} s", record.build_seconds)
            } else {
                "found in the cache, and tested again".into()
            };
            let layers = if record.fp32_layers > 0 {
                format!(", with {} layers in FP32", record.fp32_layers)
            } else {
                String::new()
            };
            let rows = [
                row("Engine", format!("{} ({how})", path.display())),
                row("For", format!("{}, {}", record.tensorrt, record.gpu)),
                row("Precision", format!("{}{layers}", record.precision)),
                row("Check", &record.verdict),
            ];
            rows.concat()
        };
        engines.iter().map(describe).collect()
    })
}
