//! Reads one source, from its opening to its end. A reader runs on a thread of its own, which may hang in a driver.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::clock::{ClockMap, IntervalEstimator};
use super::conditioner::Conditioned;
use super::epoch::Epoch;
use super::freeze::{FreezeWatch, Freshness};
use super::open::Opener;
use super::recording::Recording;
use super::sink::Sink;
use super::source::{Pull, VideoSource};
use super::stream::Stream;
use super::view::View;
use crate::domain::{Camera, CameraState, Frame, Image, Orientation, PerCamera, Timestamp};
use crate::error::{Error, Result, failure};
use crate::sync::{Shutdown, lock};

/// The first frame may take this much longer than `timeout_s`: sensors power up, and streams wait for a key frame.
const FIRST_FRAME_GRACE: Duration = Duration::from_secs(7);
/// However short `timeout_s` is, a camera may be silent for this many of the frame intervals that it announces.
const SILENT_INTERVALS: u32 = 3;
/// The visible camera leads at equal rates, so the other part of a shared picture is there before it.
const DELIVERY_ORDER: [Camera; 2] = [Camera::Infrared, Camera::Visible];

/// What the supervisor and all the readers of one stream share.
pub struct CameraContext {
    pub stream: Stream,
    opener: Opener,
    pub sink: Arc<dyn Sink>,
    epoch: Arc<Epoch>,
    /// The index of a live camera's next frame. It goes on counting after a reconnection.
    next_index: AtomicU64,
    /// A lock is held only to judge one picture, never during a call into the source or the sink.
    freezes: PerCamera<Mutex<FreezeWatch>>,
}

impl CameraContext {
    pub fn new(stream: Stream, opener: Opener, sink: Arc<dyn Sink>, epoch: Arc<Epoch>) -> Self {
        let freezes = PerCamera::from_fn(|camera| Mutex::new(FreezeWatch::new(frozen_s(&stream, camera))));
        Self { stream, opener, sink, epoch, next_index: AtomicU64::new(0), freezes }
    }

    /// Reports the state of every camera of the stream.
    pub fn report(&self, state: CameraState, detail: &str) {
        for (camera, _) in self.stream.cameras.present() {
            self.report_camera(camera, state, detail);
        }
    }

    /// A frozen camera stays frozen through an error, which is told beside it.
    fn report_camera(&self, camera: Camera, state: CameraState, detail: &str) {
        if !self.is_frozen(camera) || !matches!(state, CameraState::Frozen | CameraState::Lost) {
            return self.sink.state(camera, state, detail);
        }
        let mut text = format!("the picture has not changed for {} s", frozen_s(&self.stream, camera));
        if state == CameraState::Lost {
            text += &format!(", and then: {detail}");
        }
        self.sink.state(camera, CameraState::Frozen, &text);
    }

    fn is_frozen(&self, camera: Camera) -> bool {
        lock(&self.freezes[camera]).is_frozen()
    }

    /// How long the camera may send nothing.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.stream.config.timeout_s)
    }
}

fn frozen_s(stream: &Stream, camera: Camera) -> f64 {
    stream.cameras[camera].as_ref().map_or(0.0, |settings| settings.frozen_s)
}

/// Why a reader stopped reading.
pub enum Ending {
    Lost(Error),
    /// Every camera of the stream is frozen.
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

/// What one camera makes of a live image.
enum Sight {
    Frame(Frame),
    Shutter,
    /// The image is left out, and the camera's state stays as it is.
    Nothing,
    /// The camera is frozen, and this connection has brought nothing new.
    Stalled,
    Unusable(Error),
}

/// Takes frames from one opening of a source to the sink.
pub struct CameraReader<'a> {
    context: &'a CameraContext,
    activity: &'a ReaderActivity,
    /// Once this is requested the reader must not touch the sink, since another reader may have taken its place.
    shutdown: &'a Shutdown,
    /// The last state that this reader gave the sink.
    reported: PerCamera<Option<CameraState>>,
}

impl<'a> CameraReader<'a> {
    pub fn new(context: &'a CameraContext, activity: &'a ReaderActivity, shutdown: &'a Shutdown) -> Self {
        Self { context, activity, shutdown, reported: PerCamera::default() }
    }

    /// Reads to the end, and sends the reason to `endings`. Nobody listens there if the reader has been abandoned.
    pub fn run(mut self, endings: &SyncSender<Ending>) {
        if self.context.stream.config.is_recording() {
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
        let timeout = self.context.timeout();
        let mut views = self.connect_views();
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
            let interval = intervals.update(captured, input.interval);
            let mut sights = PerCamera::default();
            for view in &mut views {
                let sight = self.look(view, &input.image, source.orientation(), captured);
                let mut sight = sight.unwrap_or_else(Sight::Unusable);
                if let Sight::Frame(frame) = &mut sight {
                    frame.index = index;
                    frame.interval = interval;
                    frame.arrived = Timestamp::now();
                    frame.captured = captured.shifted(view.config.time_offset_ms / 1000.0);
                    frame.capture_latency = frame.arrived.since(captured);
                }
                sights[view.camera] = Some(sight);
            }
            if let Some(ending) = self.pass_on(sights) {
                return Ok(ending);
            }
        }
    }

    fn connect_views(&self) -> Vec<View> {
        let mut views = Vec::new();
        for (camera, settings) in self.context.stream.cameras.present() {
            lock(&self.context.freezes[camera]).reconnect();
            views.push(View::new(camera, settings));
        }
        views
    }

    fn look(&self, view: &mut View, image: &Image, header: Orientation, captured: Timestamp) -> Result<Sight> {
        let conditioned = view.condition(image.clone(), header, captured)?;
        let mut freeze = lock(&self.context.freezes[view.camera]);
        Ok(match conditioned {
            Conditioned::Frame(frame) => match freeze.observe(&frame.image, captured) {
                Freshness::Live => Sight::Frame(frame),
                Freshness::Frozen => Sight::Nothing,
                Freshness::Stalled => Sight::Stalled,
            },
            Conditioned::Shutter if !freeze.is_frozen() => Sight::Shutter,
            Conditioned::Shutter => {
                freeze.pause();
                Sight::Nothing
            }
            Conditioned::Skipped => Sight::Nothing,
            Conditioned::Frozen => {
                let picture = if freeze.is_frozen() { None } else { view.picture(image.clone(), captured)? };
                freeze.stall(picture.as_ref());
                Sight::Stalled
            }
        })
    }

    /// Tells the sink what each camera saw. The stream is given up only once it is of no use to any of them.
    fn pass_on(&mut self, mut sights: PerCamera<Option<Sight>>) -> Option<Ending> {
        let is_useless = sights.present().all(|(_, sight)| matches!(sight, Sight::Stalled | Sight::Unusable(_)));
        let mut ending = Ending::Frozen;
        for camera in DELIVERY_ORDER {
            match sights[camera].take() {
                Some(Sight::Frame(frame)) => self.deliver(camera, frame),
                Some(Sight::Shutter) => self.report_change(camera, CameraState::Shutter, ""),
                Some(Sight::Stalled) if !is_useless => self.report_change(camera, CameraState::Frozen, ""),
                Some(Sight::Unusable(error)) if is_useless => ending = Ending::Lost(error),
                Some(Sight::Unusable(error)) => self.report_change(camera, CameraState::Lost, &error.message),
                Some(Sight::Stalled | Sight::Nothing) | None => {}
            }
        }
        is_useless.then_some(ending)
    }

    /// Delivers a recording's frames at its own rate.
    fn play_recording(&mut self) -> Result<Ending> {
        let context = self.context;
        let mut recording = Recording::open(context.stream.clone())?;
        let mut start = None;
        while !self.shutdown.is_requested() {
            let Some(mut entry) = recording.read()? else {
                if !context.stream.config.repeat {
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
            for camera in DELIVERY_ORDER {
                match entry.conditioned[camera].take() {
                    Some(Conditioned::Frame(mut frame)) => {
                        frame.captured = Timestamp::from_nanos(start.nanos + frame.captured.nanos);
                        frame.arrived = Timestamp::now();
                        frame.capture_latency = due.elapsed();
                        self.deliver(camera, frame);
                    }
                    Some(Conditioned::Shutter) => self.report_change(camera, CameraState::Shutter, ""),
                    Some(Conditioned::Skipped | Conditioned::Frozen) | None => {}
                }
            }
        }
        Ok(Ending::Finished)
    }

    fn deliver(&mut self, camera: Camera, frame: Frame) {
        if self.reported[camera] != Some(CameraState::Streaming) {
            self.activity.delivered.store(true, Relaxed);
            self.report_change(camera, CameraState::Streaming, &format!("{:?}", frame.image));
        }
        self.context.sink.frame(camera, frame);
    }

    fn report_change(&mut self, camera: Camera, state: CameraState, detail: &str) {
        if self.reported[camera] != Some(state) {
            self.reported[camera] = Some(state);
            self.context.report_camera(camera, state, detail);
        }
    }
}
