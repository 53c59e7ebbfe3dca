//! `pitviper check`: validates the rig file and its models, without opening a camera or needing a GPU.

use serde_json::{Value, json};

use super::arguments::RigReport;
use super::inspect::{self, DEFAULT_RELEASE};
use super::terminal::{self, row};
use crate::config::{AlarmRule, Backend, CameraConfig, Config, Sensor};
use crate::detect::DetectorSettings;
use crate::domain::{Camera, FusionMode};
use crate::engine::{PreflightReport, Tailoring};
use crate::error::{Result, bad_input};
use crate::gpu::tensorrt::Library;
use crate::model::Description;
use crate::models::{DetectorSpec, ExaminedModel};
use crate::rig::{Playback, validate_sources};
use crate::telemetry::jetson;
use crate::{health, output, video};

/// What the models are checked against.
struct Target {
    backend: Backend,
    /// TensorRT's major and minor version: the installed one, else the strictest.
    release: (i32, i32),
    has_tensorrt: bool,
}

/// What was learnt about a rig that has passed.
struct Outcome<'a> {
    config: &'a Config,
    target: Target,
    /// Absent if the rig has no model.
    settings: Option<DetectorSettings>,
    /// One for each model.
    reports: Vec<PreflightReport>,
    /// One for each model.
    tailorings: Vec<Tailoring>,
    warnings: Vec<String>,
}

pub fn run(arguments: &RigReport) -> Result<()> {
    let config = arguments.rig.load()?;
    let outcome = check_rig(&config)?;
    terminal::report(arguments.json, &outcome.as_json(), || outcome.as_text())
}

fn check_rig(config: &Config) -> Result<Outcome<'_>> {
    let mut warnings: Vec<String> = validate_sources(config)?.into_iter().map(|lack| lack.message).collect();
    warnings.extend(output::check_secrets(config)?);
    if config.calibration.is_none() && config.cameras().count() == 2 {
        warnings.push("there is no calibration, so both cameras are taken to show the same view".into());
    }
    warnings.extend(alarm_warnings(config)?);
    warnings.extend(health::unreachable_score(config.model.min_score).map(|symptom| symptom.to_string()));

    let target = Target::on_this_machine(config.model.backend);
    if !config.has_model() {
        return Ok(Outcome { config, target, settings: None, reports: Vec::new(), tailorings: Vec::new(), warnings });
    }
    let spec = DetectorSpec::for_frames(config, Playback::measure(config));
    let mut reports = Vec::new();
    let mut descriptions = Vec::new();
    for (index, model) in spec.models.iter().enumerate() {
        if let Some(cache) = &model.engine.timing_cache
            && !cache.is_file()
        {
            let cache = cache.display();
            warnings.push(format!("`engine.timing_cache` names {cache}, which is no file; builds go without"));
        }
        let report = target.examine(config, &spec, index).map_err(|error| error.about(model.path.display()))?;
        let description = target.accept(&report).map_err(|error| error.about(model.path.display()))?;
        reports.push(report);
        descriptions.push(description);
    }

    let descriptions: Vec<&Description> = descriptions.iter().collect();
    let settings = spec.settings(&descriptions, config.region_classes())?;
    warnings.extend(spec.missing_camera(descriptions[0]));
    warnings.extend(idle_zoom(config, settings.mode));
    let mut tailorings = Vec::new();
    for (index, report) in reports.iter().enumerate() {
        let model = ExaminedModel { description: descriptions[index].clone(), file: report.file.clone() };
        tailorings.push(terminal::supervised(|control| model.tailoring(&spec, index, settings.mode, None, control))?);
    }
    Ok(Outcome { config, target, settings: Some(settings), reports, tailorings, warnings })
}

/// A recording shows at once whether it has temperatures. A live camera may bring them unasked.
fn alarm_warnings(config: &Config) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Some(rule) = config.alarms.iter().find(|rule| rule.is_on_heat()) {
        let fix = "take a radiometric sensor's 16-bit output and set its `kelvin_per_count`";
        let recorded = if config.is_recorded() { Playback::sample(config) } else { Vec::new() };
        if recorded.iter().filter_map(|set| set.infrared.as_ref()).any(|slot| slot.frame.radiometry.is_none()) {
            return Err(bad_input!(
                "the alarm `{}` needs temperatures, and the infrared frames have none; {fix}",
                rule.name
            ));
        }
        let states_its_units =
            |camera: &CameraConfig| camera.kelvin_per_count.is_some() || camera.sensor == Some(Sensor::Tc001);
        if recorded.is_empty() && !config.camera(Camera::Infrared).is_some_and(states_its_units) {
            warnings.push(format!(
                "the alarm `{}` needs temperatures. Unless the camera is a TC001 or a Lepton with telemetry, {fix}",
                rule.name
            ));
        }
    }
    if config.evidence().is_some() || config.outputs.rtsp().is_some() {
        warnings.extend(video::encoder_names().err().map(|error| error.message));
    }
    if let Some(webhook) = &config.outputs.webhook {
        if config.alarms.is_empty() {
            warnings.push("the webhook is sent nothing but alarms, and the rig has none".into());
        }
        if webhook.is_exposed {
            warnings
                .push("the webhook's alarms, pictures and token cross the network unencrypted; use https://".into());
        }
    }
    Ok(warnings)
}

/// A device that was never given a time zone keeps its schedules in UTC, so the zone is named.
fn alarm_text(rule: &AlarmRule) -> String {
    let Some(schedule) = &rule.schedule else { return format!("{}: {rule}, at all hours", rule.name) };
    let now = jiff::ZonedDateTime::now();
    format!("{}: {rule}, {schedule}. The device's clock says {}", rule.name, now.strftime("%a %H:%M %Z"))
}

fn idle_zoom(config: &Config, mode: FusionMode) -> Option<String> {
    config.camera(Camera::Infrared)?.zoom()?;
    let is_led_by_visible = mode != FusionMode::Late && config.camera(Camera::Visible).is_some();
    is_led_by_visible.then(|| {
        format!(
            "in `{mode}` mode `cameras.infrared.zoom` applies only while the visible camera is lost. For looks at \
             both cameras together, put `zoom` in `cameras.visible`"
        )
    })
}

impl Target {
    fn on_this_machine(backend: Backend) -> Self {
        let installed = Library::get().ok().map(|library| library.version.release());
        Self { backend, release: installed.unwrap_or(DEFAULT_RELEASE), has_tensorrt: installed.is_some() }
    }

    fn uses_gpu(&self) -> bool {
        match self.backend {
            Backend::Tensorrt => true,
            Backend::Auto => self.has_tensorrt || jetson::is_jetson(),
            Backend::Cpu => false,
        }
    }

    /// Reads the model at `index`, and lets TensorRT parse it too where TensorRT would run it.
    fn examine(&self, config: &Config, spec: &DetectorSpec, index: usize) -> Result<PreflightReport> {
        let mut preflight = spec.preflight(index, Some(self.release), None);
        preflight.parse = self.uses_gpu() && self.has_tensorrt;
        if !config.is_recorded() {
            preflight.pictures.samples = Some(config.samples_folder());
        }
        terminal::supervised(|control| preflight.run_with_frames(control, &|| Playback::sample(config)))
    }

    /// The model's description, if the model can run here.
    fn accept(&self, report: &PreflightReport) -> Result<Description> {
        let mut report = report.clone();
        if !self.uses_gpu() {
            // On the CPU, what would stop TensorRT is only a warning about a later move to a Jetson.
            report.blockers.clear();
        }
        let description = report.accepted()?;
        if self.backend == Backend::Cpu {
            description.runs_on_cpu()?;
        }
        Ok(description)
    }
}

impl Outcome<'_> {
    fn as_json(&self) -> Value {
        let mut cameras = serde_json::Map::new();
        for (camera, settings) in self.config.cameras() {
            cameras.insert(camera.to_string(), json!(settings.resolved.to_string()));
        }
        let mut models = Vec::new();
        for (report, tailoring) in self.reports.iter().zip(&self.tailorings) {
            let mut model = inspect::as_json(report, self.target.release);
            model["tailoring"] = inspect::tailoring_as_json(tailoring);
            models.push(model);
        }
        json!({
            "ok": true,
            "rig": self.config.name,
            "cameras": cameras,
            "fusion": self.settings.as_ref().map(|settings| settings.mode),
            "thermal": self.settings.as_ref().map(|settings| settings.polarity),
            "models": models,
            "warnings": self.warnings,
        })
    }

    fn as_text(&self) -> String {
        let mut text = row("Rig", &self.config.name);
        for (camera, settings) in self.config.cameras() {
            text += &row("Camera", format!("{camera}: {}", settings.resolved));
        }
        if let Some(settings) = &self.settings {
            text += &row("Fusion", format!("mode: {}, thermal: {}", settings.mode, settings.polarity));
        }
        for (report, tailoring) in self.reports.iter().zip(&self.tailorings) {
            text += &inspect::as_text(report, self.target.release);
            text += &inspect::tailoring_as_text(tailoring);
        }
        if let Some(settings) = self.settings.as_ref().filter(|settings| !settings.merge.is_empty()) {
            text += &row("Merged", &settings.merge);
        }
        for rule in &self.config.alarms {
            text += &row("Alarm", alarm_text(rule));
        }
        for warning in &self.warnings {
            text += &row("Warning", warning);
        }
        text +=
            if self.config.has_model() { "The rig file and its model are valid." } else { "The rig file is valid." };
        text
    }
}
