//! A model's life cycle, as a pure state machine: events and the time go in, and actions come out.
//!
//! Two things vary apart. What the detector is doing:
//!
//! ```text
//! Nothing --a job loads a model--> Serving --a build needs its memory--> Paused
//!                                     ^-------------a job loads a model-----'
//! ```
//!
//! And which job is running, if any. There is never more than one:
//!
//! - `Load` loads what the rig file names, at the start and at each reload.
//! - `Restore` follows a failed `Load` when nothing is detecting, and loads the last good model again.
//! - `Retest` repeats an inconclusive acceptance test on newer frames, and rebuilds the engine if it fails.
//! - `Reread` reads the model again on newer frames, while they could settle a guess about it.
//! - `Improve` tries for a better engine in place of a provisional one. It never pauses detection.
//! - `Tailor` fits the model to the frames, after a stand-in was loaded or their size has changed. Nor does it pause.
//!
//! A failure ends the process only when no model is left to serve.

use std::time::Duration;

use super::shortage::Shortage;
use crate::domain::{Check, FrameSizes, Timestamp};
use crate::engine::Provisional;
use crate::error::{Blame, Error, failure};

/// The wait before a retest starts at the first of these, and doubles up to the second.
const FIRST_RETEST: Duration = Duration::from_secs(10);
const LONGEST_RETEST: Duration = Duration::from_secs(3600);
/// Only frames with objects in them can decide a test, so those divide the wait by this.
const OBJECTS_SPEED_UP: u32 = 8;
/// The wait before a better engine is tried for starts at the first of these, and grows fourfold up to the second.
const FIRST_IMPROVEMENT: Duration = Duration::from_secs(3600);
const LONGEST_IMPROVEMENT: Duration = Duration::from_secs(30 * 24 * 3600);
/// How long frames must keep a new size before the model is tailored to it.
const SIZES_SETTLE: Duration = Duration::from_secs(5);
const PROGRESS_EVERY: Duration = Duration::from_secs(15);

/// Slow work on a model, which runs on a thread of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Load,
    Restore,
    Retest,
    Reread,
    Improve,
    Tailor,
}

/// As much of a loaded model as the decisions need.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelSummary {
    pub id: String,
    pub check: Check,
    pub provisional: Option<Provisional>,
    /// Whether the rig's frames could settle a guess about how it is fed or read.
    pub awaits_frames: bool,
    pub fitting: Fitting,
}

/// How a loaded model stands to the size of the rig's frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fitting {
    /// It is tailored to frames of these sizes, as far as it can be.
    For(FrameSizes),
    /// It serves only until engines for the frames are built.
    StandIn,
    /// The job did not look into that.
    AsBefore,
}

/// What happens to the life cycle.
#[derive(Clone, Debug)]
pub enum Event {
    /// The daemon has started, or has taken a new rig file.
    Configured,
    /// Time has passed. `sees_objects` is whether the latest message had a detection.
    Tick {
        sees_objects: bool,
    },
    /// There is memory for a build beside the serving engine.
    MemoryToSpare,
    /// The job is about to build an engine. A `shortage` means that the builder needs the serving engine's memory.
    BuildStarts {
        shortage: Option<Shortage>,
    },
    /// The job has ended with a detector that is ready to serve.
    Loaded(ModelSummary),
    /// The job has ended, and found that the serving model is as it should be.
    Unchanged,
    Failed(Error),
}

/// What the life cycle asks its driver to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Start(JobKind),
    /// Put the detector that has just been loaded in the place of the serving one.
    Serve,
    /// Free the serving detector until the next `Serve`.
    Pause(Shortage),
    /// Say in every message that the serving engine has failed its test.
    MarkFailed,
    /// Raise or clear the problem that the rig file's model is not the one serving.
    ModelProblem(Option<String>),
    /// Raise or clear the problem that the engine could not be retested or repaired.
    EngineProblem(Option<String>),
    /// Raise or clear the problem that the rig's frames contradict how the model is read.
    ReadingProblem(Option<String>),
    /// Say why the provisional engine stays.
    NotImproved(Error),
    /// Say why the model is not tailored to the frames.
    NotTailored(Error),
    LogProgress,
    /// No model is left to serve.
    Exit(Error),
}

#[derive(Default)]
enum DetectorState {
    #[default]
    Nothing,
    Serving(ModelSummary),
    Paused,
}

enum RunningJob {
    Load,
    /// With the reason why the last good model is needed.
    Restore(Error),
    Retest,
    Reread,
    Improve,
    Tailor,
}

/// The wait for the next retest or rereading.
struct RetestWait {
    since: Timestamp,
    length: Duration,
}

impl RetestWait {
    fn first(now: Timestamp) -> Self {
        Self { since: now, length: FIRST_RETEST }
    }

    fn is_over(&self, sees_objects: bool, now: Timestamp) -> bool {
        let length = if sees_objects { self.length / OBJECTS_SPEED_UP } else { self.length };
        now.since(self.since) >= length.max(FIRST_RETEST)
    }

    fn doubled(self, now: Timestamp) -> Self {
        Self { since: now, length: (self.length * 2).min(LONGEST_RETEST) }
    }
}

/// The wait for the next try for a better engine. The count is stored with the engine, so restarts do not shorten it.
struct ImprovementWait {
    since: Timestamp,
    retries: u32,
}

impl ImprovementWait {
    fn is_over(&self, now: Timestamp) -> bool {
        now.since(self.since) >= pause_before_a_build(self.retries)
    }
}

fn pause_before_a_build(retries: u32) -> Duration {
    FIRST_IMPROVEMENT.saturating_mul(4u32.saturating_pow(retries)).min(LONGEST_IMPROVEMENT)
}

/// Decides which model serves, and which job runs next.
#[derive(Default)]
pub struct Lifecycle {
    detector: DetectorState,
    job: Option<RunningJob>,
    /// A reload came while a job ran. The job is left to finish, since the reload may not concern the model and a
    /// build takes minutes.
    reload_waits: bool,
    retest: Option<RetestWait>,
    reread: Option<RetestWait>,
    improvement: Option<ImprovementWait>,
    /// The size that each camera's frames last had, or were expected to have.
    frame_sizes: FrameSizes,
    /// When the model is next to be tailored.
    tailoring_due: Option<Timestamp>,
    tailoring_failures: u32,
    progress_logged: Timestamp,
}

impl Lifecycle {
    pub fn on(&mut self, event: Event, now: Timestamp) -> Vec<Action> {
        match event {
            Event::Configured if self.job.is_some() => {
                self.reload_waits = true;
                Vec::new()
            }
            Event::Configured => vec![self.start(RunningJob::Load, now)],
            Event::Tick { sees_objects } => self.tick(sees_objects, now).into_iter().collect(),
            Event::MemoryToSpare if self.is_improvement_due(now) => vec![self.start(RunningJob::Improve, now)],
            Event::MemoryToSpare => Vec::new(),
            Event::BuildStarts { .. } if matches!(self.job, Some(RunningJob::Improve | RunningJob::Tailor)) => {
                Vec::new()
            }
            Event::BuildStarts { shortage } => self.build_starts(shortage),
            Event::Loaded(model) => self.loaded(model, now),
            Event::Unchanged => self.not_loaded(None, now),
            Event::Failed(error) => self.not_loaded(Some(error), now),
        }
    }

    /// Whether [`Event::MemoryToSpare`] would start a job.
    pub fn is_improvement_due(&self, now: Timestamp) -> bool {
        self.job.is_none() && self.improvement.as_ref().is_some_and(|wait| wait.is_over(now))
    }

    /// `sizes` are those of each camera's latest frame.
    pub fn note_sizes(&mut self, sizes: FrameSizes, now: Timestamp) {
        for (camera, &size) in sizes.present() {
            if self.frame_sizes[camera].replace(size) != Some(size) {
                self.tailoring_due = Some(now + SIZES_SETTLE);
            }
        }
    }

    fn start(&mut self, job: RunningJob, now: Timestamp) -> Action {
        let kind = match job {
            RunningJob::Load => JobKind::Load,
            RunningJob::Restore(_) => JobKind::Restore,
            RunningJob::Retest => JobKind::Retest,
            RunningJob::Reread => JobKind::Reread,
            RunningJob::Improve => JobKind::Improve,
            RunningJob::Tailor => JobKind::Tailor,
        };
        self.job = Some(job);
        self.progress_logged = now;
        Action::Start(kind)
    }

    fn tick(&mut self, sees_objects: bool, now: Timestamp) -> Option<Action> {
        if self.job.is_some() {
            if now.since(self.progress_logged) < PROGRESS_EVERY {
                return None;
            }
            self.progress_logged = now;
            return Some(Action::LogProgress);
        }
        if self.tailoring_due.take_if(|due| *due <= now).is_some() {
            return Some(self.start(RunningJob::Tailor, now));
        }
        let is_over = |wait: &Option<RetestWait>| wait.as_ref().is_some_and(|wait| wait.is_over(sees_objects, now));
        if is_over(&self.retest) {
            return Some(self.start(RunningJob::Retest, now));
        }
        is_over(&self.reread).then(|| self.start(RunningJob::Reread, now))
    }

    fn build_starts(&mut self, shortage: Option<Shortage>) -> Vec<Action> {
        let mut actions = Vec::new();
        let DetectorState::Serving(model) = &mut self.detector else { return actions };
        // A retest builds only when the serving engine has failed it.
        if matches!(self.job, Some(RunningJob::Retest)) {
            model.check = Check::Failed;
            self.retest = None;
            actions.push(Action::MarkFailed);
        }
        if let Some(shortage) = shortage {
            self.detector = DetectorState::Paused;
            actions.push(Action::Pause(shortage));
        }
        actions
    }

    fn loaded(&mut self, model: ModelSummary, now: Timestamp) -> Vec<Action> {
        let mut actions = vec![Action::Serve, Action::EngineProblem(None)];
        match self.job.take() {
            Some(RunningJob::Load) => actions.push(Action::ModelProblem(None)),
            Some(RunningJob::Restore(cause)) => actions.push(Action::ModelProblem(Some(rejection(&model.id, &cause)))),
            Some(RunningJob::Retest | RunningJob::Reread | RunningJob::Improve | RunningJob::Tailor) | None => {}
        }
        match model.fitting {
            Fitting::For(frame_sizes) => {
                self.frame_sizes = frame_sizes;
                self.tailoring_due = None;
            }
            Fitting::StandIn => self.tailoring_due = Some(now),
            Fitting::AsBefore => {}
        }
        let inconclusive = model.check == Check::Inconclusive;
        self.retest = inconclusive.then(|| RetestWait::first(now));
        if self.reread.is_some() {
            actions.push(Action::ReadingProblem(None));
        }
        self.reread = model.awaits_frames.then(|| RetestWait::first(now));
        self.improvement = model.provisional.map(|Provisional { retries }| ImprovementWait { since: now, retries });
        self.detector = DetectorState::Serving(model);
        actions.extend(self.start_waiting_reload(now));
        actions
    }

    /// The job has ended with no new detector, for the reason that `error` gives or because none was needed.
    fn not_loaded(&mut self, error: Option<Error>, now: Timestamp) -> Vec<Action> {
        let Some(job) = self.job.take() else { return Vec::new() };
        let DetectorState::Serving(model) = &self.detector else {
            return vec![self.recover(job, error, now)];
        };
        let mut actions = Vec::new();
        if matches!(job, RunningJob::Retest) {
            let check = model.check;
            let describe =
                |error| format!("the engine's check is `{check}`, and testing or repairing it failed: {error}");
            actions.push(Action::EngineProblem(error.map(describe)));
            self.retest = self.retest.take().map(|wait| wait.doubled(now));
        } else if matches!(job, RunningJob::Reread) {
            // Only later frames that settle the guess, or a reload, withdraw a contradiction.
            let contradiction = error.filter(|error| error.blame == Blame::Input);
            let describe = |error| format!("the rig's frames contradict how the model is read: {error}");
            actions.extend(contradiction.map(|error| Action::ReadingProblem(Some(describe(error)))));
            self.reread = self.reread.take().map(|wait| wait.doubled(now));
        } else if matches!(job, RunningJob::Improve) {
            actions.extend(error.map(Action::NotImproved));
            if let Some(wait) = &mut self.improvement {
                wait.since = now;
                wait.retries = wait.retries.saturating_add(1);
            }
        } else if matches!(job, RunningJob::Tailor) {
            if let Some(error) = error {
                actions.push(Action::NotTailored(error));
                self.tailoring_due.get_or_insert(now + pause_before_a_build(self.tailoring_failures));
                self.tailoring_failures = self.tailoring_failures.saturating_add(1);
            }
        } else {
            actions.push(Action::ModelProblem(error.map(|error| rejection(&model.id, &error))));
        }
        actions.extend(self.start_waiting_reload(now));
        actions
    }

    /// Nothing is detecting, and the job has not changed that.
    fn recover(&mut self, job: RunningJob, error: Option<Error>, now: Timestamp) -> Action {
        let error = error.unwrap_or_else(|| failure!("the build for which detection was paused gave no engine"));
        match job {
            RunningJob::Load => self.start(RunningJob::Restore(error), now),
            // What the operator has to fix is the rig file's model, and not the one before it.
            RunningJob::Restore(cause) => Action::Exit(cause),
            // The last good model is the very one that has just failed its test.
            RunningJob::Retest | RunningJob::Reread | RunningJob::Improve | RunningJob::Tailor => Action::Exit(error),
        }
    }

    fn start_waiting_reload(&mut self, now: Timestamp) -> Option<Action> {
        if !self.reload_waits {
            return None;
        }
        self.reload_waits = false;
        Some(self.start(RunningJob::Load, now))
    }
}

/// What the operator is told when the model `serving` stays, in place of the rig file's.
pub fn rejection(serving: &str, cause: &Error) -> String {
    format!("the rig file's model was REJECTED, and the previous model {serving} is serving: {cause}")
}

#[cfg(test)]
mod tests;
