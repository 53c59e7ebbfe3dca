//! Keeps one camera connected: reopens it after silence, an end, an error or a frozen picture, and abandons a
//! connection that hangs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use super::connection::{Connection, Ending, Epoch, Shared};
use super::source::{self, Opener};
use crate::config::{CameraConfig, Source};
use crate::domain::{Camera, CameraState, Frame, Timestamp};
use crate::error::{Error, Result, failure};
use crate::sync::spawn;

/// With this many threads stuck in a driver at once, only a new process helps.
const MAX_STUCK: usize = 3;

pub trait Sink: Send + Sync {
    fn frame(&self, camera: Camera, frame: Frame);
    /// On any state but streaming and shutter, the camera's frames must be let go: they hold the device's buffers.
    fn state(&self, camera: Camera, state: CameraState, detail: &str);
    fn fatal(&self, error: Error);
}

#[derive(Clone, Copy)]
struct Timing {
    first_retry: Duration,
    /// Short enough that a camera that returns is in use again within 5 s.
    longest_retry: Duration,
    /// How long a call into the source may take beyond the camera's timeout.
    hang: Duration,
}

const TIMING: Timing = Timing {
    first_retry: Duration::from_millis(50),
    longest_retry: Duration::from_secs(2),
    hang: Duration::from_secs(12),
};

/// A supervised camera. Dropping it asks it to close; [`Self::stop`] also waits a little for that.
pub struct SupervisedCamera {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl SupervisedCamera {
    pub fn start(camera: Camera, config: &CameraConfig, sink: Arc<dyn Sink>, epoch: Arc<Epoch>) -> Result<Self> {
        let (own, pinned) = (config.clone(), OnceLock::new());
        let opener: Opener = Arc::new(move || {
            let mut config = own.clone();
            if let Source::V4l2(device) = &mut config.resolved
                && let Some(name) = pinned.get().cloned().or_else(|| super::discovery::pinned_name(device))
            {
                device.clone_from(pinned.get_or_init(|| name));
            }
            source::open(camera, &config)
        });
        Self::with(Shared { camera, config: config.clone(), opener, sink, epoch, frames: AtomicU64::new(0) }, TIMING)
    }

    fn with(shared: Shared, timing: Timing) -> Result<Self> {
        let ((stop, stop_requests), (done, stopped)) = (channel(), channel::<()>());
        spawn(&format!("{}-watch", shared.camera), move || {
            let shared = Arc::new(shared);
            if let Err(error) = supervise(&shared, timing, &stop_requests) {
                shared.sink.fatal(error.about(format_args!("the {} camera", shared.camera)));
            }
            drop(done);
        })?;
        Ok(Self { stop, stopped })
    }

    /// Closes the cameras together. Argus needs a clean close, but a hung driver must not hold up the exit.
    pub fn stop(cameras: impl IntoIterator<Item = Self>) {
        let waits: Vec<Receiver<()>> =
            cameras.into_iter().map(|Self { stop, stopped }| (drop(stop), stopped).1).collect();
        let deadline = Timestamp::now() + Duration::from_secs(4);
        waits.iter().for_each(|stopped| _ = stopped.recv_timeout(deadline.since(Timestamp::now())));
    }
}

fn supervise(shared: &Arc<Shared>, timing: Timing, stop: &Receiver<()>) -> Result<()> {
    let (camera, recording) = (shared.camera, shared.config.is_recording());
    if !recording {
        // Its first start scans every plugin, which must not pass for a hung camera. An error comes again on opening.
        let _ = super::gstreamer_version();
    }
    let is_stopped = |wait: Duration| stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
    let (mut retry, mut stuck) = (timing.first_retry, Vec::<JoinHandle<()>>::new());
    shared.sink.state(camera, CameraState::Opening, "");
    loop {
        let (connection, (report, reports)) = (Arc::new(Connection::default()), sync_channel(1));
        let (own, theirs) = (connection.clone(), shared.clone());
        connection.beat();
        let thread = spawn(camera.name(), move || match recording {
            true => _ = report.send(own.play(&theirs).map_or_else(Ending::Lost, |()| Ending::Finished)),
            false => own.run_camera(&theirs, |ending| _ = report.send(ending)),
        })?;
        let (mut explained, limit) = (false, timing.hang + Duration::from_secs_f64(shared.config.timeout_s));
        // The channel closes when the thread ends, which is after the source has closed.
        let hung = loop {
            if is_stopped(Duration::ZERO) {
                connection.dismissed.store(true, Relaxed);
            }
            match reports.recv_timeout(Duration::from_millis(100)) {
                Ok(_) if connection.dismissed.load(Relaxed) => {}
                Ok(Ending::Lost(error)) if recording => return Err(error),
                Ok(ending) => {
                    explained = true;
                    match ending {
                        Ending::Lost(error) => shared.sink.state(camera, CameraState::Lost, &error.message),
                        Ending::Frozen => shared.sink.state(
                            camera,
                            CameraState::Frozen,
                            &format!("the picture has not changed for {} s", shared.config.frozen_s),
                        ),
                        Ending::Finished => shared.sink.state(camera, CameraState::Ended, ""),
                    }
                }
                Err(RecvTimeoutError::Disconnected) => break false,
                Err(RecvTimeoutError::Timeout)
                    if !recording && Timestamp::from_nanos(connection.pulse.load(Relaxed)).elapsed() > limit =>
                {
                    break true;
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        match (connection.dismissed.swap(true, Relaxed), recording, explained) {
            (true, ..) | (_, true, true) => return Ok(()),
            (_, true, false) => return Err(failure!("its reader crashed")),
            _ if hung => {
                shared.sink.state(
                    camera,
                    CameraState::Hung,
                    &format!("its driver has not answered for {} s", limit.as_secs()),
                );
                stuck.retain(|thread| !thread.is_finished());
                stuck.push(thread);
            }
            (.., false) => shared.sink.state(camera, CameraState::Lost, "its reader crashed"),
            _ => {}
        }
        if stuck.len() >= MAX_STUCK {
            return Err(failure!(
                "{MAX_STUCK} attempts are stuck in its driver; exiting, so that systemd starts a clean process"
            ));
        }
        retry =
            if connection.delivered.load(Relaxed) { timing.first_retry } else { (retry * 2).min(timing.longest_retry) };
        if is_stopped(retry) {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::capture::source::{Picture, Pull};
    use crate::domain::{Image, PixelFormat, Size};

    /// Gives one frame, then fails in its own way.
    struct Fake(&'static str, u8);

    impl source::Source for Fake {
        fn pull(&mut self) -> Result<Pull> {
            std::thread::sleep(Duration::from_millis(2));
            self.1 = self.1.saturating_add(1);
            match (self.0, self.1) {
                ("frozen", _) | (_, 1) => {
                    let image = Image::packed(PixelFormat::Gray8, Size::new(2, 2), [0; 4])?;
                    Ok(Pull::Picture(Picture { image, stamp: None, interval: None, file: None }))
                }
                ("silent", _) => Ok(Pull::Waiting),
                ("error", _) => Err(failure!("unplugged")),
                _ => Ok(Pull::End),
            }
        }
    }

    impl Drop for Fake {
        fn drop(&mut self) {
            if self.0 == "hangs on close" {
                std::thread::sleep(Duration::MAX);
            }
        }
    }

    impl Sink for Mutex<Sender<String>> {
        fn frame(&self, _: Camera, _: Frame) {}
        fn state(&self, _: Camera, state: CameraState, _: &str) {
            _ = self.lock().unwrap().send(state.to_string());
        }
        fn fatal(&self, error: Error) {
            _ = self.lock().unwrap().send(error.message);
        }
    }

    fn story(faults: &[&'static str], length: usize) -> Vec<String> {
        let (faults, (sender, events)) = (Mutex::new(std::collections::VecDeque::from(faults.to_vec())), channel());
        let opener: Opener = Arc::new(move || {
            let fault = faults.lock().unwrap().pop_front().unwrap_or("absent");
            if fault == "hangs on open" {
                std::thread::sleep(Duration::MAX);
            }
            if fault == "absent" { Err(failure!("absent")) } else { Ok(Box::new(Fake(fault, 0))) }
        });
        let config =
            CameraConfig { resolved: Source::Csi(0), timeout_s: 0.05, frozen_s: 0.05, ..CameraConfig::default() };
        let (sink, epoch) = (Arc::new(Mutex::new(sender)), Epoch::for_recordings(0));
        let timing = Timing {
            first_retry: Duration::from_millis(1),
            longest_retry: Duration::from_millis(4),
            hang: Duration::from_secs(1),
        };
        let _camera = SupervisedCamera::with(
            Shared { camera: Camera::Visible, config, opener, sink, epoch, frames: AtomicU64::new(0) },
            timing,
        )
        .unwrap();
        events.iter().skip(1).take(length).collect()
    }

    #[test]
    fn every_kind_of_failure_leads_to_a_new_connection() {
        let story = story(&["absent", "silent", "error", "ends", "frozen", "hangs on open", "ends"], 11).join(" ");
        assert_eq!(story, "lost streaming lost streaming lost streaming lost streaming frozen hung streaming");
    }

    #[test]
    fn three_stuck_attempts_end_the_process() {
        let story = story(&["hangs on open", "hangs on close", "hangs on open"], 6);
        assert_eq!(story[..5].join(" "), "hung streaming lost hung hung");
        assert!(story[5].contains("3 attempts are stuck"), "{story:?}");
    }
}
