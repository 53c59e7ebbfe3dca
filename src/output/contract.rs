//! The trait that every output implements, and what an output is given to work with.

use std::sync::Arc;
use std::time::Duration;

use super::evidence::Footage;
use super::queue::Waker;
use super::report::Report;
use super::vitals::Failure;
use crate::config::Config;
use crate::domain::{Arming, Timestamp};
use crate::error::Result;
use crate::telemetry::Monitor;

/// The queue of an output that must lose no alarm. It holds minutes of messages, because a disk that stalls, or the
/// check of a large spool after a power cut, holds the output's thread up.
pub const CAPACITY_FOR_ALARMS: usize = 8192;

/// A destination for reports.
///
/// [`Self::read_settings`] and [`Self::uses_credentials`] run on the caller's thread. Everything else runs on the
/// output's own thread, where it may block: that holds up only this output's queue. An output that blocks
/// for long, drops reports or fails is the symptom `output_NAME`, with no code of its own for that.
pub trait Output: Sized + 'static {
    /// What the output needs of the rig file, with its secrets read.
    type Settings: Send + 'static;

    /// Its key under `outputs` in the rig file. It also names the thread, and labels metrics and log entries.
    const NAME: &'static str;

    /// The key that turns it off, if that is not its name under `outputs`.
    const SWITCH: Option<&'static str> = None;

    /// The most reports that wait in its queue; further ones are dropped and counted. The default is about half a
    /// minute of them.
    const CAPACITY: usize = 1024;

    /// How long a stop waits for the queue to empty and for [`Self::close`], which a stalled reader may hold up.
    const STOP_WITHIN: Duration = Duration::from_secs(3);

    /// Whether it holds something that only one may hold, such as a port or a file. A reload that turns it off then
    /// waits for it to stop.
    const EXCLUSIVE: bool = false;

    /// How long a start or a reload waits for [`Self::open`], so as to fail with its error. With `None` nobody waits:
    /// an error is then a symptom, and the next reload tries again.
    const OPEN_WITHIN: Option<Duration> = Some(Duration::from_secs(10));

    /// The same for [`Self::reconfigure`]. Nobody waits by default, so that a stalled reader cannot hold up a reload.
    const RECONFIGURE_WITHIN: Option<Duration> = None;

    /// Reads the settings, or gives `None` if the output is off. It must change nothing, and should find every
    /// mistake that it can: all outputs' settings are read before any is applied, and `pitviper check` calls it too.
    fn read_settings(config: &Config, launcher: Launcher) -> Result<Option<Self::Settings>>;

    /// Whether the settings name a `credential:`, which can be read only under systemd.
    fn uses_credentials(_config: &Config) -> bool {
        false
    }

    /// Starts the output. Reports wait in the queue meanwhile.
    fn open(settings: Self::Settings, services: &OutputServices, waker: Waker) -> Result<Self>;

    /// Takes one report. Reports come in order.
    fn deliver(&mut self, report: Report) -> Delivery;

    /// Does the work that no report brings. It is called after each batch of reports, at once when the [`Waker`] is
    /// used, and otherwise ten times a second.
    fn tick(&mut self, _now: Timestamp) {}

    /// Takes the settings of a reload, which may be the same as before. It must disturb only what has changed. After
    /// an error it is called again, with the previous settings.
    fn reconfigure(&mut self, settings: Self::Settings) -> Result<()>;

    /// Whether reports should bring their frames. It is asked after each tick, so an output that starts to want them
    /// on another thread uses its [`Waker`].
    fn wants_frames(&self) -> bool {
        false
    }

    /// Must drop every frame that the output holds. It is called when a camera goes down, and whenever
    /// [`Self::wants_frames`] is false.
    fn release_frames(&mut self) {}

    /// Finishes what it can within [`Self::STOP_WITHIN`]. Every report of the queue has been delivered.
    fn close(self) {}
}

/// What became of a report.
pub enum Delivery {
    /// The output is done with it. The driver records the delivery latency.
    Done,
    /// It is on its way. The output records the delivery latency when it arrives.
    Pending,
    /// The output had no use for it, and did not try its destination.
    Skipped,
    /// It is lost, and counts as dropped. The failure is a symptom until a report is done or pending.
    Failed(Failure),
    /// The destination has gone for good. The output is closed, and later reports do not count as dropped.
    Ended,
}

/// What started the process, which decides the outputs that are on by default.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launcher {
    Systemd,
    Shell,
}

/// How messages are written to standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Json,
    /// Two lines a second, and every zone event, for a person.
    Readable,
}

/// What the process offers to every output.
#[derive(Clone)]
pub struct OutputServices {
    pub monitor: Arc<Monitor>,
    /// The name of every kind of output, whether it is on or off.
    pub output_names: Vec<&'static str>,
    pub style: Style,
    /// To be called when the reader of standard output has gone.
    pub on_stdout_closed: Arc<dyn Fn() + Send + Sync>,
    /// To be called with a command to arm or disarm. It never waits.
    pub on_arming: Arc<dyn Fn(Arming) + Send + Sync>,
    pub footage: Arc<Footage>,
}
