use serde_json::json;

use super::RigReport;
use super::inspect::{self, DEFAULT_RELEASE};
use super::terminal::{self, row};
use crate::config::{Backend, Source};
use crate::engine::{Preflight, Report};
use crate::error::{Blame, Result};
use crate::gpu::tensorrt::Library;
use crate::models::DetectorSpec;
use crate::telemetry::jetson;

pub fn run(arguments: &RigReport) -> Result<()> {
    let config = arguments.rig.load()?;
    let mut warnings = Vec::new();
    for (camera, settings) in config.cameras() {
        match &settings.resolved {
            Source::Pictures(folder) => drop(crate::capture::list_pictures(folder)?),
            Source::Pipeline(_) => match crate::capture::check_pipeline(camera, settings)
                .map_err(|error| error.about(format_args!("`cameras.{camera}.gstreamer`")))
            {
                Err(error) if error.blame == Blame::System => warnings.push(error.message),
                checked => checked?,
            },
            _ => {}
        }
    }
    crate::capture::Recording::of_rig(&config)?;
    warnings.extend(crate::output::check_secrets(&config)?);
    if config.calibration.is_none() && config.cameras().count() == 2 {
        warnings.push("there is no calibration, so both cameras are taken to show the same view".into());
    }
    let (plan, installed) = (DetectorSpec::of(&config), Library::get().ok().map(|library| library.version.release()));
    let (release, backend) = (installed.unwrap_or(DEFAULT_RELEASE), config.model.backend);
    // Where `auto` would run on the CPU, a blocker is only a warning about the Jetson to come.
    let for_gpu =
        backend == Backend::Tensorrt || (backend == Backend::Auto && (installed.is_some() || jetson::is_jetson()));
    let (mut reports, mut descriptions) = (Vec::new(), Vec::new());
    for (index, model) in plan.models.iter().enumerate() {
        let about = |error: crate::error::Error| error.about(model.path.display());
        if let Some(cache) = model.engine.timing_cache.as_ref().filter(|cache| !cache.is_file()) {
            warnings
                .push(format!("`engine.timing_cache` names {}, which is no file; builds go without", cache.display()));
        }
        let preflight =
            Preflight { parse: for_gpu && installed.is_some(), ..plan.preflight(index, Some(release), None) };
        let report = terminal::supervised(|control| preflight.run(control)).map_err(about)?;
        let description =
            if for_gpu { report.accepted() } else { Report { blockers: Vec::new(), ..report.clone() }.accepted() }
                .map_err(about)?;
        if backend == Backend::Cpu {
            description.runs_on_cpu().map_err(about)?;
        }
        descriptions.push(description);
        reports.push(report);
    }
    let settings = plan.settings(&descriptions.iter().collect::<Vec<_>>(), config.region_classes())?;
    let cameras: serde_json::Map<_, _> =
        config.cameras().map(|(camera, settings)| (camera.to_string(), json!(settings.resolved.to_string()))).collect();
    let models: Vec<_> = reports.iter().map(|report| inspect::as_json(report, release)).collect();
    let all = json!({ "ok": true, "rig": config.name, "cameras": cameras, "fusion": settings.mode, "thermal": settings.polarity, "models": models, "warnings": warnings });
    terminal::report(arguments.json, &all, || {
        let mut text = row("Rig", &config.name);
        text.extend(
            config.cameras().map(|(camera, settings)| row("Camera", format!("{camera}: {}", settings.resolved))),
        );
        text += &row("Fusion", format!("mode: {}, thermal: {}", settings.mode, settings.polarity));
        text.extend(reports.iter().map(|report| inspect::as_text(report, release)));
        text.extend(warnings.iter().map(|warning| row("Warning", warning)));
        text + "The rig file and its model are valid."
    })
}
