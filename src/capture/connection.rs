//! One connection to one source, from opening to its end. It runs on a thread of its own, which may hang.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::clock::{Cadence, ClockMap};
use super::source::{Opener, Pull};
use super::{Conditioned, Conditioner, Recording, Sink};
use crate::config::CameraConfig;
use crate::domain::{Camera, CameraState, Timestamp};
use crate::error::{Error, Result, failure};
use crate::sync::lock;

/// The first frame may take this much longer than `timeout_s`: sensors power up, and streams wait for a key frame.
const FIRST_FRAME_GRACE: Duration = Duration::from_secs(7);

/// The instant at which recordings start, together.
pub struct Epoch {
    state: Mutex<(usize, Option<Timestamp>)>,
    all_ready: Condvar,
}

impl Epoch {
    pub fn for_recordings(count: usize) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new((count, None)), all_ready: Condvar::new() })
    }

    fn join(&self) -> Timestamp {
        let mut state = lock(&self.state);
        state.0 = state.0.saturating_sub(1);
        self.all_ready.notify_all();
        let waited = self.all_ready.wait_timeout_while(state, Duration::from_secs(5), |state| state.0 > 0);
        *waited.unwrap_or_else(PoisonError::into_inner).0.1.get_or_insert_with(Timestamp::now)
    }
}

/// What all connections to one camera share.
pub struct Shared {
    pub camera: Camera,
    pub config: CameraConfig,
    pub opener: Opener,
    pub sink: Arc<dyn Sink>,
    pub epoch: Arc<Epoch>,
    pub frames: AtomicU64,
}

pub enum Ending {
    Lost(Error),
    Frozen,
    /// A recording's end, or a request to stop.
    Finished,
}

#[derive(Default)]
pub struct Connection {
    /// When the thread last came back from the source.
    pub pulse: AtomicI64,
    pub delivered: AtomicBool,
    /// Set by the supervisor. From then on the thread must not touch the sink.
    pub dismissed: AtomicBool,
}

impl Connection {
    pub fn beat(&self) -> bool {
        self.pulse.store(Timestamp::now().nanos, Relaxed);
        !self.dismissed.load(Relaxed)
    }

    fn deliver(&self, shared: &Shared, conditioned: Conditioned, shutter: &mut bool) {
        match conditioned {
            Conditioned::Frame(frame) => {
                if !self.delivered.swap(true, Relaxed) | std::mem::take(shutter) {
                    shared.sink.state(shared.camera, CameraState::Streaming, &format!("{:?}", frame.image));
                }
                shared.sink.frame(shared.camera, frame);
            }
            Conditioned::Shutter if !std::mem::replace(shutter, true) => {
                shared.sink.state(shared.camera, CameraState::Shutter, "")
            }
            _ => {}
        }
    }

    /// `ended` is called before the source is closed, since closing can take long or hang.
    pub fn run_camera(&self, shared: &Shared, ended: impl FnOnce(Ending)) {
        match (shared.opener)() {
            Ok(mut source) => ended(self.stream(shared, || source.pull()).unwrap_or_else(Ending::Lost)),
            Err(error) => ended(Ending::Lost(error)),
        }
    }

    fn stream(&self, shared: &Shared, mut pull: impl FnMut() -> Result<Pull>) -> Result<Ending> {
        let (config, timeout) = (&shared.config, Duration::from_secs_f64(shared.config.timeout_s));
        let (mut conditioner, mut clock, mut cadence) =
            (Conditioner::new(shared.camera, config), ClockMap::default(), Cadence::default());
        let (mut heard, mut patience, mut shutter) = (Timestamp::now(), timeout + FIRST_FRAME_GRACE, false);
        loop {
            let pulled = pull();
            if !self.beat() {
                return Ok(Ending::Finished);
            }
            let picture = match pulled? {
                Pull::Picture(picture) => picture,
                Pull::End => return Err(failure!("the stream ended")),
                Pull::Waiting if heard.elapsed() > patience => {
                    return Err(failure!("no frame came for {:.1} s", patience.as_secs_f32()));
                }
                Pull::Waiting => continue,
            };
            heard = Timestamp::now();
            patience = timeout.max(picture.interval.unwrap_or_default().saturating_mul(3));
            let captured = clock.map(picture.stamp, heard);
            let (index, mut conditioned) =
                (shared.frames.fetch_add(1, Relaxed), conditioner.condition(picture.image, captured)?);
            match &mut conditioned {
                Conditioned::Frozen => return Ok(Ending::Frozen),
                Conditioned::Frame(frame) => {
                    (frame.index, frame.interval, frame.arrived) =
                        (index, cadence.interval(captured, picture.interval), Timestamp::now());
                    (frame.captured, frame.capture_latency) =
                        (captured.shifted(config.time_offset_ms / 1000.0), frame.arrived.since(captured));
                }
                _ => {}
            }
            self.deliver(shared, conditioned, &mut shutter);
        }
    }

    /// Plays a recording at its own rate.
    pub fn play(&self, shared: &Shared) -> Result<()> {
        let (mut recording, mut start, mut shutter) = (Recording::single(shared.camera, &shared.config)?, None, false);
        while self.beat() {
            let Some((time, mut conditioned)) = recording.read()? else {
                if !shared.config.repeat {
                    break;
                }
                recording.rewind()?;
                continue;
            };
            let start = *start.get_or_insert_with(|| shared.epoch.join());
            let due = Timestamp::from_nanos(start.nanos + time.nanos);
            while self.beat() && Timestamp::now() < due {
                std::thread::sleep(due.since(Timestamp::now()).min(Duration::from_millis(100)));
            }
            if let Conditioned::Frame(frame) = &mut conditioned {
                (frame.captured, frame.arrived, frame.capture_latency) =
                    (Timestamp::from_nanos(start.nanos + frame.captured.nanos), Timestamp::now(), due.elapsed());
            }
            if self.beat() {
                self.deliver(shared, conditioned, &mut shutter);
            }
        }
        Ok(())
    }
}
