//! `pitviper build`: builds and tests the rig's engines ahead of its first start, or tests the stored ones again.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::RigReport;
use super::terminal::{self, row};
use crate::config::{Backend, Config};
use crate::domain::Size;
use crate::engine::{self, EngineRecord, JobControl};
use crate::error::{Result, bad_input};
use crate::models::{CacheUse, DetectorSpec, Examined, Loader};
use crate::rig::Playback;

pub fn run(arguments: &RigReport) -> Result<()> {
    let config = match arguments.rig.load() {
        Ok(config) => config,
        // An engine does not depend on the calibration, and is often built first.
        Err(_) => Config::load_uncalibrated(&arguments.rig.config)?,
    };
    build_and_report(config, arguments.json)
}

pub fn build_and_report(mut config: Config, json: bool) -> Result<()> {
    config.require_model()?;
    if config.model.backend == Backend::Cpu {
        return Err(bad_input!(
            "`model.backend` is `cpu`, which has no engine to build; set it to `auto`, or use `pitviper check`"
        ));
    }
    config.model.backend = Backend::Tensorrt;
    super::arguments::share_the_services_engines(&mut config);
    warn_if_the_service_reads_another_folder(&config);

    let engines = terminal::supervised(|control| build_and_trim_cache(&config, control))?;
    let as_json: Vec<Value> = engines.iter().map(EngineFile::to_json).collect();
    let as_text = || engines.iter().map(EngineFile::to_text).collect();
    terminal::report(json, &json!({ "engines": as_json }), as_text)
}

fn warn_if_the_service_reads_another_folder(config: &Config) {
    let Some(unit) = super::init::service_name(&config.path) else { return };
    if config.state_dir.ends_with(".local/state/pitviper") {
        log::warn!(
            "this builds into your own state folder, which the service does not read; run it with sudo, which builds \
             into /var/lib/{unit}"
        );
    }
}

/// The cache is trimmed even if a build fails.
fn build_and_trim_cache(config: &Config, control: JobControl) -> Result<Vec<EngineFile>> {
    let sample = || Playback::sample(config);
    let loader = Loader { config, control, sample: &sample, cache_use: CacheUse::Afresh };
    let mut examined = loader.examine(DetectorSpec::for_frames(config, Playback::measure(config)))?;
    let engines = loader.or_as_exported(&mut examined, |examined| build_all(&loader, examined));
    loader.trim_cache(&examined);
    engines
}

fn build_all(loader: &Loader, examined: &Examined) -> Result<Vec<EngineFile>> {
    let mut engines = Vec::new();
    for network in &examined.networks {
        let (record, _) = loader.engine(examined, network)?;
        let path = engine::locate(&loader.engine_request(examined, network))?;
        let description = &network.description;
        let is_tailored = description.tailored_from.is_some();
        engines.push(EngineFile { record, path, input: description.size, is_tailored });
    }
    Ok(engines)
}

/// An engine in the cache, as this command reports it.
struct EngineFile {
    record: EngineRecord,
    path: PathBuf,
    input: Size,
    is_tailored: bool,
}

impl EngineFile {
    fn to_json(&self) -> Value {
        let mut object = json!(self.record);
        object["file"] = json!(self.path.to_string_lossy());
        object["built"] = json!(self.record.just_built);
        object["input"] = json!(self.input);
        object["tailored"] = json!(self.is_tailored);
        object
    }

    fn to_text(&self) -> String {
        let record = &self.record;
        let origin = if record.just_built {
            format!("built in {:.0} s", record.build_seconds)
        } else {
            "found in the cache, and tested again".into()
        };
        let precision = if record.fp32_layers > 0 {
            format!("{}, with {} layers in FP32", record.precision, record.fp32_layers)
        } else {
            record.precision.to_string()
        };
        let mut rows = vec![
            row("Engine", format!("{} ({origin})", self.path.display())),
            row("For", format!("{}, {}", record.tensorrt, record.gpu)),
            row("Input", format!("{}, {}", self.input, if self.is_tailored { "tailored" } else { "as exported" })),
            row("Precision", precision),
            row("Check", &record.verdict),
        ];
        if record.provisional.is_some() {
            rows.push(row("Provisional", "the machine was at fault; stop other programs, and run this again"));
        }
        rows.concat()
    }
}
