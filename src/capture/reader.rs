//! Reads one source, from its opening to its end. A reader runs on a thread of its own, which may hang in a driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::clock::{ClockMap, IntervalEstimator};
use super::conditioner::{Conditioned, Conditioner};
use super::epoch::Epoch;
use super::open::Opener;
use super::recording::Recording;
use super::sink::Sink;
use super::source::{Pull, VideoSource};
use crate::config::CameraConfig;
use crate::domain::{Camera, CameraState, Frame, Timestamp};
use crate::error::{Error, Result, failure};
use crate::sync::Shutdown;

/// The first frame may take this much longer than `timeout_s`: sensors power up, and streams wait for a key frame.
const FIRST_FRAME_GRACE: Duration = Duration::from_secs(7);
/// However short `timeout_s` is, a camera may be silent for this many of the frame intervals that it announces.
const SILENT_INTERVALS: u32 = 3;

/// What the supervisor and all the readers of one camera share.
pub struct CameraContext {
    pub camera: Camera,
    pub config: CameraConfig,
    pub opener: Opener,
    pub sink: Arc<dyn Sink>,
    pub epoch: Arc<Epoch>,
    /// The index of a live camera's next frame. It goes on counting after a reconnection.
    pub next_index: AtomicU64,
}

impl CameraContext {
    pub fn report(&self, state: CameraState, detail: &str) {
        self.sink.state(self.camera, state, detail);
    }

    /// How long the camera may send nothing.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.config.timeout_s)
    }
}

/// Why a reader stopped reading.
pub enum Ending {
    Lost(Error),
    Frozen,
    /// A recording's end, or a request to stop.
    Finished,
}

/// The signs of life that a reader leaves for its supervisor.
pub struct ReaderActivity {
    /// When the reader last returned from a call into a live source, in nanoseconds of [`Timestamp`].
    last_heartbeat: AtomicI64,
    delivered: AtomicBool,
}

impl ReaderActivity {
    pub fn starting_at(now: Timestamp) -> Self {
        Self { last_heartbeat: AtomicI64::new(now.nanos), delivered: AtomicBool::new(false) }
    }

    pub fn last_heartbeat(&self) -> Timestamp {
        Timestamp::from_nanos(self.last_heartbeat.load(Relaxed))
    }

    /// Whether the reader has given the sink a frame.
    pub fn has_delivered(&self) -> bool {
        self.delivered.load(Relaxed)
    }

    fn heartbeat(&self, now: Timestamp) {
        self.last_heartbeat.store(now.nanos, Relaxed);
    }
}

/// Takes frames from one opening of a source to the sink.
pub struct CameraReader<'a> {
    context: &'a CameraContext,
    activity: &'a ReaderActivity,
    /// Once this is requested the reader must not touch the sink, since another reader may have taken its place.
    shutdown: &'a Shutdown,
    /// Whether the last state given to the sink is the shutter.
    in_shutter: bool,
}

impl<'a> CameraReader<'a> {
    pub fn new(context: &'a CameraContext, activity: &'a ReaderActivity, shutdown: &'a Shutdown) -> Self {
        Self { context, activity, shutdown, in_shutter: false }
    }

    /// Reads to the end, and sends the reason to `endings`. Nobody listens there if the reader has been abandoned.
    pub fn run(mut self, endings: &SyncSender<Ending>) {
        if self.context.config.is_recording() {
            let ending = self.play_recording().unwrap_or_else(Ending::Lost);
            let _ = endings.send(ending);
            return;
        }
        match (self.context.opener)() {
            Ok(mut source) => {
                let ending = self.stream(source.as_mut()).unwrap_or_else(Ending::Lost);
                // The reason is sent first, since closing the source can take long or hang.
                let _ = endings.send(ending);
                drop(source);
            }
            Err(error) => {
                let _ = endings.send(Ending::Lost(error));
            }
        }
    }

    /// Delivers a live camera's frames as they come.
    fn stream(&mut self, source: &mut dyn VideoSource) -> Result<Ending> {
        let config = &self.context.config;
        let timeout = self.context.timeout();
        let mut conditioner = Conditioner::new(self.context.camera, config);
        let mut clock = ClockMap::default();
        let mut intervals = IntervalEstimator::default();
        let mut last_arrival = Timestamp::now();
        let mut max_silence = timeout + FIRST_FRAME_GRACE;
        loop {
            let pulled = source.pull();
            self.activity.heartbeat(Timestamp::now());
            if self.shutdown.is_requested() {
                return Ok(Ending::Finished);
            }
            let input = match pulled? {
                Pull::Image(input) => input,
                Pull::End => return Err(failure!("the stream ended")),
                Pull::Waiting if last_arrival.elapsed() > max_silence => {
                    return Err(failure!("no frame came for {:.1} s", max_silence.as_secs_f32()));
                }
                Pull::Waiting => continue,
            };
            last_arrival = Timestamp::now();
            let announced = input.interval.unwrap_or_default();
            max_silence = timeout.max(announced.saturating_mul(SILENT_INTERVALS));

            let captured = clock.capture_time(input.stamp, last_arrival);
            let index = self.context.next_index.fetch_add(1, Relaxed);
            match conditioner.condition(input.image, captured)? {
                Conditioned::Frame(mut frame) => {
                    frame.index = index;
                    frame.interval = intervals.update(captured, input.interval);
                    frame.arrived = Timestamp::now();
                    frame.captured = captured.shifted(config.time_offset_ms / 1000.0);
                    frame.capture_latency = frame.arrived.since(captured);
                    self.deliver(frame);
                }
                Conditioned::Shutter => self.report_shutter(),
                Conditioned::Skipped => {}
                Conditioned::Frozen => return Ok(Ending::Frozen),
            }
        }
    }

    /// Delivers a recording's frames at its own rate.
    fn play_recording(&mut self) -> Result<Ending> {
        let context = self.context;
        let mut recording = Recording::single(context.camera, &context.config)?;
        let mut start = None;
        while !self.shutdown.is_requested() {
            let Some(entry) = recording.read()? else {
                if !context.config.repeat {
                    break;
                }
                recording.rewind()?;
                continue;
            };
            let start = *start.get_or_insert_with(|| context.epoch.join());
            let due = Timestamp::from_nanos(start.nanos + entry.time.nanos);
            self.shutdown.sleep(due.since(Timestamp::now()));
            if self.shutdown.is_requested() {
                break;
            }
            match entry.conditioned {
                Conditioned::Frame(mut frame) => {
                    frame.captured = Timestamp::from_nanos(start.nanos + frame.captured.nanos);
                    frame.arrived = Timestamp::now();
                    frame.capture_latency = due.elapsed();
                    self.deliver(frame);
                }
                Conditioned::Shutter => self.report_shutter(),
                Conditioned::Skipped | Conditioned::Frozen => {}
            }
        }
        Ok(Ending::Finished)
    }

    fn deliver(&mut self, frame: Frame) {
        let is_first = !self.activity.has_delivered();
        if is_first || self.in_shutter {
            self.activity.delivered.store(true, Relaxed);
            self.in_shutter = false;
            self.context.report(CameraState::Streaming, &format!("{:?}", frame.image));
        }
        self.context.sink.frame(self.context.camera, frame);
    }

    fn report_shutter(&mut self) {
        if !self.in_shutter {
            self.in_shutter = true;
            self.context.report(CameraState::Shutter, "");
        }
    }
}
