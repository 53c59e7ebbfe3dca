//! Drives the life cycle: gives it the events, and carries out its actions.

use log::Level;

use super::job::{Job, JobNews, JobServices, Replacement};
use super::last_good::LastGoodModel;
use super::lifecycle::{self, Action, JobKind, Lifecycle, ModelSummary};
use super::shortage::Shortage;
use crate::config::Config;
use crate::detect::Detector;
use crate::domain::{Check, ModelState, Symptom, Timestamp};
use crate::error::{Error, Result};
use crate::sync::Task;
use crate::telemetry::{Event, Phase};

const MODEL_FIX: &str = "correct that, or name the previous model again, and reload";
const READING_FIX: &str = "correct `model.output.head` or `model.input`, and reload";
const ENGINE_FIX: &str = "correct that and restart, or set `model.engine.precision: fp32` and reload";

/// What the rig has to do about its detector.
pub enum DetectorChange {
    Serve { detector: Box<Detector>, model: ModelState },
    Pause,
    MarkFailed,
}

/// Owned by the daemon's main loop, and never blocks it.
///
/// Each method returns the changes to make to the rig. An error means that no model is left to serve.
pub struct ModelManager {
    lifecycle: Lifecycle,
    services: JobServices,
    job: Option<Task>,
    /// How to load the serving model again.
    serving: Option<LastGoodModel>,
    serving_id: Option<String>,
    /// What the job has just loaded, until the life cycle says to serve it.
    replacement: Option<Box<Replacement>>,
}

impl ModelManager {
    pub fn new(services: JobServices) -> Self {
        Self {
            lifecycle: Lifecycle::default(),
            services,
            job: None,
            serving: None,
            serving_id: None,
            replacement: None,
        }
    }

    /// Called at the start, and after each reload.
    pub fn configure(&mut self, config: &Config) -> Result<Vec<DetectorChange>> {
        self.handle(lifecycle::Event::Configured, config)
    }

    pub fn tick(&mut self, config: &Config, sees_objects: bool) -> Result<Vec<DetectorChange>> {
        if !config.is_recorded() {
            self.lifecycle.note_sizes(self.services.frames.live_sizes(), Timestamp::now());
        }
        if self.lifecycle.is_improvement_due(Timestamp::now()) && Shortage::now(config).is_none() {
            return self.handle(lifecycle::Event::MemoryToSpare, config);
        }
        self.handle(lifecycle::Event::Tick { sees_objects }, config)
    }

    pub fn take_news(&mut self, config: &Config, news: JobNews) -> Result<Vec<DetectorChange>> {
        let JobNews::Ended(ended) = news else {
            return self.handle(lifecycle::Event::BuildStarts { shortage: Shortage::now(config) }, config);
        };
        self.job = None;
        self.services.monitor.end_work();
        let event = match ended {
            Ok(Some(replacement)) => {
                let status = &replacement.loaded.status;
                let provisional = replacement.loaded.provisional;
                let awaits_frames = replacement.loaded.awaits_frames;
                let id = status.id.clone();
                let fitting = replacement.fitting;
                let summary = ModelSummary { id, check: status.check, provisional, awaits_frames, fitting };
                self.replacement = Some(replacement);
                lifecycle::Event::Loaded(summary)
            }
            Ok(None) => lifecycle::Event::Unchanged,
            Err(error) => lifecycle::Event::Failed(error),
        };
        self.handle(event, config)
    }

    /// Says that the rig file's model was refused before any job began. Nothing is said until a model has served.
    pub fn report_refusal(&self, error: &Error) {
        if let Some(serving) = &self.serving_id {
            Event::ModelRejected.entry().error(lifecycle::rejection(serving, error));
        }
    }

    /// The running job, for the daemon to stop.
    pub fn job(&self) -> Option<&Task> {
        self.job.as_ref()
    }

    fn handle(&mut self, event: lifecycle::Event, config: &Config) -> Result<Vec<DetectorChange>> {
        let mut changes = Vec::new();
        for action in self.lifecycle.on(event, Timestamp::now()) {
            match action {
                Action::Start(kind) => self.start(kind, config)?,
                Action::Serve => changes.extend(self.serve()),
                Action::Pause(Shortage { needed_mb, available_mb }) => {
                    Event::Paused.entry().warn(format_args!(
                        "detection PAUSES for the build: it needs {needed_mb} MB, and only {available_mb:.0} MB are \
                         available"
                    ));
                    self.services.monitor.set_phase(Phase::Paused);
                    changes.push(DetectorChange::Pause);
                }
                Action::MarkFailed => {
                    self.services.monitor.set_check(Check::Failed);
                    let cause = "the engine failed its acceptance test";
                    self.services.monitor.symptoms.raise(Symptom::new("engine", cause, "wait while it is repaired"));
                    changes.push(DetectorChange::MarkFailed);
                }
                Action::ModelProblem(problem) => self.post("model", problem, MODEL_FIX),
                Action::EngineProblem(problem) => self.post("engine", problem, ENGINE_FIX),
                Action::ReadingProblem(problem) => self.post("reading", problem, READING_FIX),
                Action::NotImproved(error) => {
                    Event::ModelNote.entry().warn(format_args!("the provisional engine serves on: {error}"));
                }
                Action::NotTailored(error) => Event::ModelNote
                    .entry()
                    .warn(format_args!("the model serves on without being tailored to the rig's frames: {error}")),
                Action::LogProgress => self.services.monitor.log_work(),
                Action::Exit(error) => return Err(error),
            }
        }
        Ok(changes)
    }

    fn start(&mut self, kind: JobKind, config: &Config) -> Result<()> {
        let job = Job { kind, config: config.clone(), serving: self.serving.clone(), services: self.services.clone() };
        self.job = Some(Task::spawn("model", move |shutdown| job.run(shutdown))?);
        Ok(())
    }

    fn serve(&mut self) -> Option<DetectorChange> {
        let Replacement { loaded, model, .. } = *self.replacement.take()?;
        self.serving = Some(model);
        let status = loaded.status;
        self.serving_id = Some(status.id.clone());
        let proven = matches!(status.check, Check::Passed | Check::Reference);
        Event::ModelReady
            .entry()
            .field("MODEL_ID", &status.id)
            .field("PRECISION", status.precision)
            .field("CHECK", status.check)
            .log(if proven { Level::Info } else { Level::Warn }, format_args!("serving {status}"));
        let change = DetectorChange::Serve { detector: Box::new(loaded.detector), model: status.state() };
        self.services.monitor.set_model(status);
        self.services.monitor.set_phase(Phase::Running);
        Some(change)
    }

    fn post(&self, name: &str, cause: Option<String>, fix: &str) {
        let symptoms = &self.services.monitor.symptoms;
        let Some(cause) = cause else { return symptoms.clear(name) };
        Event::ModelRejected.entry().error(&cause);
        symptoms.raise(Symptom::new(name, cause, fix));
    }
}
