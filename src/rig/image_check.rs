//! Feeds thumbnails to the check of the alignment, every few seconds.
//!
//! The daemon's are made and checked on a thread of its own, which has one pair at most. A replay's are checked inline
//! and chosen by their frames' times, so that every replay gives the same messages.

use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::time::Duration;

use image::GrayImage;

use crate::calibrate::{Grey, Recheck, Register};
use crate::domain::{Frame, Homography, PerCamera, Size, Timestamp};
use crate::error::Result;
use crate::imaging::render_grey;
use crate::sync::{Shutdown, Task};

/// The longest side of a thumbnail, in pixels.
const THUMBNAIL_SIDE: u32 = 320;
const INTERVAL: Duration = Duration::from_secs(3);
/// The interval while a finding waits to be confirmed.
const SHORT_INTERVAL: Duration = Duration::from_secs(1);
/// The thread rests this many times as long as it has worked, which holds it to 3% of a core.
const REST_FACTOR: u32 = 32;
/// On a busy machine, most of the time that a check takes is spent waiting.
const MAX_REST: Duration = Duration::from_secs(8);

/// What matters more to a pipeline's user, where slow checks are concerned.
#[derive(Clone, Copy)]
pub enum Pace {
    /// No frame may wait for them.
    RealTime,
    /// Every run must give the same messages.
    Replay,
}

/// What both cameras saw at one moment.
struct Moment {
    frames: PerCamera<Frame>,
    /// The alignment in use, in the frames' pixels.
    to_visible: Homography,
}

/// A moment, reduced.
struct Thumbnails {
    images: PerCamera<GrayImage>,
    /// The alignment in use, in the thumbnails' pixels.
    to_visible: Homography,
}

impl Thumbnails {
    /// Lets go of the frames, which hold their cameras' buffers.
    fn of(moment: Moment) -> Self {
        let Moment { frames, to_visible } = moment;
        let images = PerCamera::from_fn(|camera| render_grey(&frames[camera], THUMBNAIL_SIDE));
        let sizes = PerCamera::from_fn(|camera| Size::new(images[camera].width(), images[camera].height()));
        let enlarge_infrared = Homography::stretch(sizes.infrared, frames.infrared.size());
        let reduce_visible = Homography::stretch(frames.visible.size(), sizes.visible);
        Self { images, to_visible: enlarge_infrared.then(&to_visible).then(&reduce_visible) }
    }
}

/// What came of one pair of thumbnails.
struct CheckResult {
    register: Option<Register>,
    /// From these thumbnails to the next that are wanted.
    interval: Duration,
}

/// Keeps the evidence from one pair to the next.
#[derive(Default)]
struct Examiner {
    recheck: Option<Recheck>,
}

impl Examiner {
    fn examine(&mut self, moment: Moment) -> CheckResult {
        let thumbnails = Thumbnails::of(moment);
        let recheck = self.recheck.get_or_insert_with(|| Recheck::new(&thumbnails.to_visible.rows));
        let register = recheck.look(&PerCamera::from_fn(|camera| Grey::from(&thumbnails.images[camera])));
        CheckResult { register, interval: if recheck.is_unsettled() { SHORT_INTERVAL } else { INTERVAL } }
    }
}

/// An examiner on its own thread, which ends when this is dropped.
struct ExaminerThread {
    moments: SyncSender<Moment>,
    findings: Receiver<CheckResult>,
    _task: Task,
}

impl ExaminerThread {
    fn start() -> Result<Self> {
        let (moments, to_examine) = sync_channel(1);
        let (found, findings) = sync_channel(1);
        let task = Task::spawn("alignment", move |shutdown| examine_all(&to_examine, &found, shutdown))?;
        Ok(Self { moments, findings, _task: task })
    }
}

fn examine_all(to_examine: &Receiver<Moment>, found: &SyncSender<CheckResult>, shutdown: &Shutdown) {
    let mut examiner = Examiner::default();
    for moment in to_examine {
        let started = Timestamp::now();
        let mut finding = examiner.examine(moment);
        let rest = (started.elapsed() * REST_FACTOR).min(MAX_REST);
        finding.interval = finding.interval.max(rest);
        if shutdown.is_requested() || found.send(finding).is_err() {
            return;
        }
    }
}

/// Where the thumbnails are examined.
enum Place {
    Inline(Examiner),
    /// The thread starts with the first pair.
    Thread(Option<ExaminerThread>),
}

/// Checks one alignment, for frames of one size.
pub struct ImageCheck {
    place: Place,
    /// When the frames of the last thumbnails were captured.
    last_taken: Option<Timestamp>,
    /// `None` while the thread has a pair.
    interval: Option<Duration>,
}

impl ImageCheck {
    pub fn new(pace: Pace) -> Self {
        let place = match pace {
            Pace::RealTime => Place::Thread(None),
            Pace::Replay => Place::Inline(Examiner::default()),
        };
        Self { place, last_taken: None, interval: Some(Duration::ZERO) }
    }

    /// Takes thumbnails of these frames if they are due, and returns a verdict if a new one is ready.
    pub fn offer(&mut self, frames: PerCamera<&Frame>, to_visible: &Homography) -> Option<Register> {
        let finding = match self.interval {
            Some(interval) => self.begin_if_due(frames, to_visible, interval)?,
            None => self.collect()?,
        };
        self.interval = Some(finding.interval);
        finding.register
    }

    fn begin_if_due(
        &mut self,
        frames: PerCamera<&Frame>,
        to_visible: &Homography,
        interval: Duration,
    ) -> Option<CheckResult> {
        let now = frames.visible.captured;
        if self.last_taken.is_some_and(|taken| now.distance(taken) < interval) {
            return None;
        }
        self.last_taken = Some(now);
        let moment = Moment { frames: PerCamera::from_fn(|camera| frames[camera].clone()), to_visible: *to_visible };
        match &mut self.place {
            Place::Inline(examiner) => Some(examiner.examine(moment)),
            Place::Thread(thread) => {
                if thread.is_none() {
                    *thread = ExaminerThread::start().inspect_err(|error| log::warn!("{error}")).ok();
                }
                let is_sent = thread.as_ref().is_some_and(|thread| thread.moments.try_send(moment).is_ok());
                self.interval = if is_sent { None } else { Some(INTERVAL) };
                None
            }
        }
    }

    fn collect(&mut self) -> Option<CheckResult> {
        let Place::Thread(Some(thread)) = &self.place else { return None };
        match thread.findings.try_recv() {
            Ok(finding) => Some(finding),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => {
                self.place = Place::Thread(None);
                Some(CheckResult { register: None, interval: INTERVAL })
            }
        }
    }
}
