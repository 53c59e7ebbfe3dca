//! Keeps a model serving. Loading, replacing and testing again all happen on a thread of their own, while the model
//! before goes on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::inbox::Command;
use super::service::{Notice, Shared};
use super::serving::Serving;
use super::{Loaded, Loader, Plan, Playback};
use crate::config::Config;
use crate::domain::{Check, FrameSet};
use crate::engine::{Progress, Supervisor};
use crate::error::{Error, Result, failure, lock};
use crate::telemetry::{Event, Phase, jetson};

/// The waits between attempts to settle an inconclusive verdict double from the first to the second.
const SETTLE: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(3600));
const PROGRESS_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Load what the rig file names, unless that is serving already.
    Load,
    /// Test the serving engine again, on new frames.
    Settle,
}

pub struct Outcome {
    loaded: Result<Option<(Box<Loaded>, Serving)>>,
    /// Why the rig file's model is not the one that was loaded.
    rejected: Option<Error>,
}

pub struct Models {
    shared: Arc<Shared>,
    serving: Option<Serving>,
    /// The running job's purpose and its cancel flag, and whether a reload waits for it to end.
    job: Option<(Purpose, Arc<AtomicBool>)>,
    reload_waits: bool,
    settle: Option<(Instant, Duration)>,
    last_logged: Instant,
}

impl Models {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, serving: None, job: None, reload_waits: false, settle: None, last_logged: Instant::now() }
    }

    /// A job that is under way is left to finish, since a reload may not concern the model, and a build takes minutes.
    pub fn start(&mut self, config: &Config, purpose: Purpose) -> Result<()> {
        if self.job.is_some() {
            self.reload_waits = true;
            return Ok(());
        }
        let cancelled = Arc::new(AtomicBool::new(false));
        (self.job, self.last_logged) = (Some((purpose, cancelled.clone())), Instant::now());
        let job = Job { shared: self.shared.clone(), config: config.clone(), purpose, serving: self.serving.clone() };
        let work = move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(&cancelled)));
            job.shared.tell(Notice::Model(
                outcome
                    .unwrap_or_else(|_| Outcome { loaded: Err(failure!("loading the model crashed")), rejected: None }),
            ));
        };
        crate::thread::spawn("model", work).map(drop)
    }

    /// Asks the job to stop, and says whether there is one to wait for.
    pub fn cancel(&self) -> bool {
        self.job.as_ref().inspect(|(_, cancelled)| cancelled.store(true, Relaxed)).is_some()
    }

    pub fn tick(&mut self, config: &Config) -> Result<()> {
        if self.job.is_some() && self.last_logged.elapsed() >= PROGRESS_EVERY {
            self.last_logged = Instant::now();
            self.shared.monitor.status().work.into_iter().for_each(|work| Event::BuildProgress.entry().info(work));
        }
        // Frames with something in them are what settles a verdict, so those cut a long wait short.
        let due = |(since, wait): (Instant, Duration)| {
            since.elapsed() >= if self.shared.inbox.saw_objects() { wait / 8 } else { wait }.max(SETTLE.0)
        };
        if self.job.is_none() && self.settle.is_some_and(due) { self.start(config, Purpose::Settle) } else { Ok(()) }
    }

    /// Takes a job's outcome. It is an error only if no model is left to serve.
    pub fn finish(&mut self, config: &Config, outcome: Outcome) -> Result<()> {
        let (monitor, purpose) = (&self.shared.monitor, self.job.take().map(|(purpose, _)| purpose));
        monitor.work(None);
        let paused = monitor.with(|status| status.phase == Phase::Paused);
        let rejected = match outcome.loaded {
            Err(error) if self.serving.is_none() || paused => return Err(error),
            Err(error) => Some(error),
            Ok(None) => outcome.rejected,
            Ok(Some((loaded, serving))) => {
                let status = loaded.status.clone();
                let entry = Event::ModelReady
                    .entry()
                    .field("MODEL_ID", &status.id)
                    .field("PRECISION", status.precision)
                    .field("CHECK", status.check);
                entry.log(
                    if status.check <= Check::Reference { log::Level::Info } else { log::Level::Warn },
                    format_args!("serving {status}"),
                );
                self.shared.inbox.command(Command::Serve(loaded));
                self.settle = (status.check == Check::Inconclusive).then(|| (Instant::now(), SETTLE.0));
                monitor.with(|all| (all.model, all.phase) = (Some(status), Phase::Running));
                monitor.problem("engine", None);
                self.serving = Some(serving);
                outcome.rejected
            }
        };
        let serving = monitor
            .with(|status| status.model.as_ref().map(|model| (model.id.clone(), model.check)))
            .unwrap_or((String::new(), Check::Unverified));
        let (subject, problem) = match (purpose, rejected) {
            (Some(Purpose::Settle), error) => {
                self.settle = self
                    .settle
                    .filter(|_| serving.1 == Check::Inconclusive)
                    .map(|(_, wait)| (Instant::now(), (wait * 2).min(SETTLE.1)));
                (
                    "engine",
                    error.map(|error| {
                        format!("the engine's check is `{}`, and testing or repairing it failed: {error}", serving.1)
                    }),
                )
            }
            (_, error) => (
                "model",
                error.map(|error| {
                    format!(
                        "the rig file's model was REJECTED, and the previous model {} is serving: {error}",
                        serving.0
                    )
                }),
            ),
        };
        problem.iter().for_each(|problem| Event::ModelRejected.entry().error(problem));
        monitor.problem(subject, problem);
        if std::mem::take(&mut self.reload_waits) { self.start(config, Purpose::Load) } else { Ok(()) }
    }
}

struct Job {
    shared: Arc<Shared>,
    config: Config,
    purpose: Purpose,
    serving: Option<Serving>,
}

impl Job {
    fn run(&self, cancelled: &AtomicBool) -> Outcome {
        let (built, said) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let report = |progress: Progress| match progress {
            Progress::Step { doing, fraction } => self.shared.monitor.work(Some((doing, fraction))),
            Progress::Building if built.swap(true, Relaxed) => {}
            Progress::Building => self.make_room(),
            _ if self.purpose == Purpose::Settle && !built.load(Relaxed) => {}
            _ if lock(&said).contains(&progress) => {}
            Progress::Note(ref text) | Progress::Warning(ref text) => {
                Event::ModelNote
                    .entry()
                    .log(if matches!(progress, Progress::Note(_)) { log::Level::Info } else { log::Level::Warn }, text);
                lock(&said).push(progress);
            }
        };
        let supervisor = Supervisor { cancelled, report: &report };
        let loader = Loader {
            config: &self.config,
            supervisor,
            sample: &|| self.sample(),
            afresh: self.purpose == Purpose::Settle,
        };
        if let (Purpose::Settle, Some(serving)) = (self.purpose, &self.serving) {
            return Outcome { loaded: settle(&loader, serving), rejected: None };
        }
        let wanted = Plan::of(&self.config);
        let error = match self.load(&loader, wanted.clone()) {
            Err(error) if !supervisor.is_cancelled() => error,
            loaded => return Outcome { loaded, rejected: None },
        };
        let before = match (&self.serving, self.shared.monitor.with(|status| status.phase)) {
            (Some(serving), Phase::Paused) => Some(serving.clone()),
            (Some(_), _) => None,
            (None, _) => Serving::recall(&loader).filter(|before| before.is_superseded_by(&wanted, &loader)),
        };
        match before
            .map(|before| Ok::<_, Error>((loader.assemble(&loader.examine(before.plan(&loader), true)?)?, before)))
        {
            Some(Ok((loaded, before))) => {
                Outcome { loaded: Ok(Some((Box::new(loaded), before))), rejected: Some(error) }
            }
            _ => Outcome { loaded: Err(error), rejected: None },
        }
    }

    fn load(&self, loader: &Loader, plan: Plan) -> Result<Option<(Box<Loaded>, Serving)>> {
        let examined = loader.examine(plan, true)?;
        let serving = Serving::of(&examined);
        if self.serving.as_ref() == Some(&serving) {
            return Ok(None);
        }
        let loaded = loader.assemble(&examined)?;
        serving.remember(loader, &examined);
        Ok(Some((Box::new(loaded), serving)))
    }

    /// Called before a build. The serving engine stays unless the builder needs its memory.
    fn make_room(&self) {
        let (monitor, needed) = (&self.shared.monitor, self.config.model.engine.build_memory_mb);
        Event::BuildProgress.entry().info(Progress::BUILDING);
        if self.purpose == Purpose::Settle {
            self.shared.inbox.command(Command::Mark(Check::Failed));
            monitor.with(|status| status.model.iter_mut().for_each(|model| model.check = Check::Failed));
        }
        if let Some(available) =
            jetson::available_mb().filter(|&available| self.serving.is_some() && available < needed as f32)
        {
            Event::Paused.entry().warn(format_args!(
                "detection PAUSES for the build: it needs {needed} MB, and only {available:.0} MB are available"
            ));
            monitor.with(|status| status.phase = Phase::Paused);
            self.shared.inbox.command(Command::Pause);
        }
    }

    fn sample(&self) -> Vec<FrameSet> {
        if self.serving.is_none() && self.config.is_recorded() {
            return Playback::sample(&self.config);
        }
        let look = |_| {
            std::thread::sleep(Duration::from_millis(400));
            self.shared.hub.tap.latest().map(|glimpse| glimpse.set)
        };
        (0..12).filter_map(look).take(2).collect()
    }
}

/// Loads the engine anew only if its verdict is no longer inconclusive.
fn settle(loader: &Loader, serving: &Serving) -> Result<Option<(Box<Loaded>, Serving)>> {
    let examined = loader.examine(serving.plan(loader), true)?;
    let records =
        (0..examined.models.len()).map(|index| Ok(loader.engine(&examined, index)?.0)).collect::<Result<Vec<_>>>()?;
    if records.iter().any(|record| record.verdict.check == Check::Inconclusive)
        && records.iter().all(|record| !record.just_built)
    {
        return Ok(None);
    }
    Ok(Some((Box::new(Loader { afresh: false, ..*loader }.assemble(&examined)?), serving.clone())))
}
