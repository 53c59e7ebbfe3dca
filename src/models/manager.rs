//! Drives the life cycle: gives it the events, and carries out its actions.

use log::Level;

use super::job::{Job, JobNews, JobServices, Replacement};
use super::last_good::LastGoodModel;
use super::lifecycle::{self, Action, JobKind, Lifecycle, ModelSummary, Shortage};
use crate::config::Config;
use crate::detect::Detector;
use crate::domain::{Check, ModelState, Timestamp};
use crate::error::Result;
use crate::sync::Task;
use crate::telemetry::{Event, Phase, jetson};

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
    /// What the job has just loaded, until the life cycle says to serve it.
    replacement: Option<Box<Replacement>>,
}

impl ModelManager {
    pub fn new(services: JobServices) -> Self {
        Self { lifecycle: Lifecycle::default(), services, job: None, serving: None, replacement: None }
    }

    /// Called at the start, and after each reload.
    pub fn configure(&mut self, config: &Config) -> Result<Vec<DetectorChange>> {
        self.handle(lifecycle::Event::Configured, config)
    }

    pub fn tick(&mut self, config: &Config, sees_objects: bool) -> Result<Vec<DetectorChange>> {
        self.handle(lifecycle::Event::Tick { sees_objects }, config)
    }

    pub fn take_news(&mut self, config: &Config, news: JobNews) -> Result<Vec<DetectorChange>> {
        let JobNews::Ended(ended) = news else {
            return self.handle(lifecycle::Event::BuildStarts { shortage: shortage(config) }, config);
        };
        self.job = None;
        self.services.monitor.end_work();
        let event = match ended {
            Ok(Some(replacement)) => {
                let status = &replacement.loaded.status;
                let summary = ModelSummary { id: status.id.clone(), check: status.check };
                self.replacement = Some(replacement);
                lifecycle::Event::Loaded(summary)
            }
            Ok(None) => lifecycle::Event::Unchanged,
            Err(error) => lifecycle::Event::Failed(error),
        };
        self.handle(event, config)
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
                    changes.push(DetectorChange::MarkFailed);
                }
                Action::ModelProblem(problem) => self.set_problem("model", problem),
                Action::EngineProblem(problem) => self.set_problem("engine", problem),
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
        let Replacement { loaded, model } = *self.replacement.take()?;
        self.serving = Some(model);
        let status = loaded.status;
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

    fn set_problem(&self, subject: &str, problem: Option<String>) {
        if let Some(problem) = &problem {
            Event::ModelRejected.entry().error(problem);
        }
        self.services.monitor.set_problem(subject, problem);
    }
}

fn shortage(config: &Config) -> Option<Shortage> {
    let needed_mb = config.model.engine.build_memory_mb;
    let available_mb = jetson::available_mb()?;
    (available_mb < needed_mb as f32).then_some(Shortage { needed_mb, available_mb })
}
