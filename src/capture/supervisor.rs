//! Keeps one stream connected: reopens it after silence, an end, an error or a frozen image, and abandons a reader
//! that hangs.
//!
//! Each stream has two threads. The reader makes every call into the source, and so may hang. The supervisor only
//! watches the reader, and starts another when it has to.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::argus::argus_has_restarted;
use super::epoch::Epoch;
use super::gst::gstreamer_version;
use super::open::opener;
use super::reader::{CameraContext, CameraReader, Ending, ReaderActivity};
use super::sink::Sink;
use super::stream::Stream;
use crate::config::Source;
use crate::domain::{CameraState, Timestamp};
use crate::error::{Error, Result, failure};
use crate::sync::{Shutdown, Task};

/// With this many readers stuck in a driver at once, only a new process helps.
const MAX_STUCK: usize = 3;
/// So it does after this many attempts have failed beside a stuck reader, which keeps a device busy.
const MAX_BLOCKED_ATTEMPTS: u32 = 3;
/// How often the supervisor looks for a request to stop and for a hung reader.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long [`SupervisedCamera::stop`] waits for all its cameras together.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(4);
const READER_CRASHED: &str = "its reader crashed";

/// The supervisor's waits, which tests shorten.
#[derive(Clone, Copy)]
struct RetryPolicy {
    /// The wait before reopening a camera that gave frames. It doubles after each attempt that gives none.
    first_retry: Duration,
    /// Short enough that a camera that returns is in use again within 5 s.
    longest_retry: Duration,
    /// How long a call into the source may take beyond the camera's timeout.
    hang_margin: Duration,
}

const RETRY_POLICY: RetryPolicy = RetryPolicy {
    first_retry: Duration::from_millis(50),
    longest_retry: Duration::from_secs(2),
    hang_margin: Duration::from_secs(12),
};

/// A supervised camera, or two that share a stream. Dropping it asks it to close; [`Self::stop`] also waits a little.
pub struct SupervisedCamera {
    supervisor: Task,
}

impl SupervisedCamera {
    pub fn start(stream: Stream, sink: Arc<dyn Sink>, epoch: Arc<Epoch>) -> Result<Self> {
        let opener = opener(stream.camera, stream.config.clone());
        Self::start_with(CameraContext::new(stream, opener, sink, epoch), RETRY_POLICY)
    }

    fn start_with(context: CameraContext, policy: RetryPolicy) -> Result<Self> {
        let camera = context.stream.camera;
        let context = Arc::new(context);
        let supervisor = Task::spawn(&format!("{camera}-watch"), move |shutdown| {
            let supervisor = CameraSupervisor { context: &context, policy, shutdown };
            if let Err(error) = supervisor.run() {
                context.sink.fatal(error.about(format_args!("the {camera} camera")));
            }
        })?;
        Ok(Self { supervisor })
    }

    /// Closes the cameras together. Argus needs a clean close, but a hung driver must not hold up the exit.
    pub fn stop(cameras: impl IntoIterator<Item = Self>) {
        let supervisors: Vec<Task> = cameras.into_iter().map(|camera| camera.supervisor).collect();
        Task::stop_all(&supervisors, CLOSE_TIMEOUT);
    }
}

/// One reader's thread, as its supervisor sees it.
struct ReaderHandle {
    task: Task,
    activity: Arc<ReaderActivity>,
    /// Carries at most one ending. It closes when the thread ends, which is after the source has closed.
    endings: Receiver<Ending>,
}

impl ReaderHandle {
    fn spawn(context: Arc<CameraContext>) -> Result<Self> {
        let activity = Arc::new(ReaderActivity::starting_at(Timestamp::now()));
        let thread_activity = activity.clone();
        let (sender, endings) = sync_channel(1);
        let task = Task::spawn(context.stream.camera.name(), move |shutdown| {
            CameraReader::new(&context, &thread_activity, shutdown).run(&sender);
        })?;
        Ok(Self { task, activity, endings })
    }

    fn is_running(&self) -> bool {
        !self.task.wait_until(Timestamp::now())
    }
}

/// The readers that have been left behind in a driver.
#[derive(Default)]
struct StuckReaders {
    readers: Vec<ReaderHandle>,
    /// The attempts in a row that have given no frame beside them.
    blocked_attempts: u32,
}

impl StuckReaders {
    fn count_attempt(&mut self, has_delivered: bool) {
        let is_blocked = !has_delivered && !self.readers.is_empty();
        self.blocked_attempts = if is_blocked { self.blocked_attempts.saturating_add(1) } else { 0 };
    }
}

/// What became of a reader.
enum ReaderOutcome {
    /// The supervisor itself was asked to stop.
    Stopped,
    /// The reader said why it ended, and closed its source.
    Ended,
    /// The reader's thread ended without saying why, which takes a panic.
    Crashed,
    /// The reader is stuck in a call that opens, reads or closes its source.
    Hung,
}

/// The work of one camera's supervisor thread.
struct CameraSupervisor<'a> {
    context: &'a Arc<CameraContext>,
    policy: RetryPolicy,
    shutdown: &'a Shutdown,
}

impl CameraSupervisor<'_> {
    /// Runs until it is asked to stop or a recording ends. An error is fatal to the process.
    fn run(&self) -> Result<()> {
        if self.is_live() { self.keep_connected() } else { self.play_once() }
    }

    fn is_live(&self) -> bool {
        !self.context.stream.config.is_recording()
    }

    /// A recording gets one reader, since it would only fail again in the same place.
    fn play_once(&self) -> Result<()> {
        self.context.report(CameraState::Opening, "");
        let reader = ReaderHandle::spawn(self.context.clone())?;
        match self.watch(&reader)? {
            ReaderOutcome::Stopped | ReaderOutcome::Ended => Ok(()),
            ReaderOutcome::Crashed | ReaderOutcome::Hung => Err(failure!("{READER_CRASHED}")),
        }
    }

    fn keep_connected(&self) -> Result<()> {
        // GStreamer's first start scans every plugin, which must not be taken for a hung camera. If it fails, the
        // error comes again on opening.
        let _ = gstreamer_version();
        self.context.report(CameraState::Opening, "");
        let mut retry = self.policy.first_retry;
        let mut stuck = StuckReaders::default();
        loop {
            let reader = ReaderHandle::spawn(self.context.clone())?;
            let outcome = self.watch(&reader)?;
            reader.task.request_stop();
            retry = if reader.activity.has_delivered() {
                self.policy.first_retry
            } else {
                (retry * 2).min(self.policy.longest_retry)
            };
            stuck.count_attempt(reader.activity.has_delivered());
            match outcome {
                ReaderOutcome::Stopped => return Ok(()),
                ReaderOutcome::Ended => {}
                ReaderOutcome::Crashed => self.context.report(CameraState::Lost, READER_CRASHED),
                ReaderOutcome::Hung => self.abandon(reader, &mut stuck),
            }
            self.rest(retry, &mut stuck);
            if self.shutdown.is_requested() {
                return Ok(());
            }
        }
    }

    /// Waits for `retry`, and beyond it for as long as no further reader may be risked.
    fn rest(&self, mut retry: Duration, stuck: &mut StuckReaders) {
        loop {
            stuck.readers.retain(ReaderHandle::is_running);
            if let Some(cause) = self.need_for_restart(stuck) {
                let camera = self.context.stream.camera;
                self.context.sink.ask_for_restart(cause.about(format_args!("the {camera} camera")));
            }
            self.shutdown.sleep(retry);
            if stuck.readers.len() < MAX_STUCK || self.shutdown.is_requested() {
                return;
            }
            retry = self.policy.longest_retry;
        }
    }

    /// Why this process cannot bring the camera back, if it cannot.
    fn need_for_restart(&self, stuck: &StuckReaders) -> Option<Error> {
        let source = &self.context.stream.config.resolved;
        if stuck.readers.len() >= MAX_STUCK {
            return Some(failure!("{MAX_STUCK} attempts are stuck in its driver"));
        }
        let holds_device = !stuck.readers.is_empty() && !matches!(source, Source::Rtsp(_));
        if holds_device && stuck.blocked_attempts >= MAX_BLOCKED_ATTEMPTS {
            return Some(failure!("an attempt is stuck in its driver, and keeps it from being opened again"));
        }
        (source.uses_argus() && argus_has_restarted()).then(|| failure!("nvargus-daemon has started anew"))
    }

    /// Waits until the reader's thread ends or hangs. Its ending goes to the sink as soon as it is known.
    fn watch(&self, reader: &ReaderHandle) -> Result<ReaderOutcome> {
        let mut outcome = ReaderOutcome::Crashed;
        loop {
            let stopping = self.shutdown.is_requested();
            if stopping {
                reader.task.request_stop();
                outcome = ReaderOutcome::Stopped;
            }
            match reader.endings.recv_timeout(POLL_INTERVAL) {
                Ok(_) if stopping => {}
                Ok(ending) => {
                    self.report_ending(ending)?;
                    outcome = ReaderOutcome::Ended;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) if self.is_hung(reader) => {
                    return Ok(if stopping { ReaderOutcome::Stopped } else { ReaderOutcome::Hung });
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    /// Tells the sink why a reader ended. A recording's error is returned instead, because it is fatal.
    fn report_ending(&self, ending: Ending) -> Result<()> {
        match ending {
            Ending::Lost(error) if self.is_live() => self.context.report(CameraState::Lost, &error.message),
            Ending::Lost(error) => return Err(error),
            Ending::Frozen => self.context.report(CameraState::Frozen, ""),
            Ending::Finished => self.context.report(CameraState::Ended, ""),
        }
        Ok(())
    }

    fn hang_limit(&self) -> Duration {
        self.policy.hang_margin + self.context.timeout()
    }

    fn is_hung(&self, reader: &ReaderHandle) -> bool {
        self.is_live() && reader.activity.last_heartbeat().elapsed() > self.hang_limit()
    }

    /// Leaves a hung reader behind, since a thread cannot be killed.
    fn abandon(&self, reader: ReaderHandle, stuck: &mut StuckReaders) {
        let detail = format!("its driver has not answered for {} s", self.hang_limit().as_secs());
        self.context.report(CameraState::Hung, &detail);
        stuck.readers.push(reader);
    }
}

#[cfg(test)]
mod tests;
