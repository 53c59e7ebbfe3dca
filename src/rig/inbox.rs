//! Where frames and commands wait for the inference thread.
//!
//! One mutex guards all of it. It is held only to move frames, never while they are processed. The only lock taken
//! under it is the monitor's, to count a dropped frame.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::config::Config;
use crate::detect::Detector;
use crate::domain::{
    Arming, Camera, CameraState, DropCause, Frame, FrameSet, FrameSizes, Lateness, ModelState, PerCamera, Timestamp,
};
use crate::health::CameraEvidence;
use crate::pairing::{Pairer, PairingSettings, Poll};
use crate::sync::{Shutdown, lock, wait_timeout};

/// With nothing to do, the inference thread still wakes this often, to show that it is alive.
const IDLE: Duration = Duration::from_millis(200);
/// A model job and `pitviper record` may wait for frames at once. Any more have given up while no frames came.
const MAX_BORROWERS: usize = 8;

/// Carried out by the inference thread, between two sets of frames.
pub enum Command {
    Serve {
        detector: Box<Detector>,
        model: ModelState,
    },
    /// Make messages without a detector, because the rig has no model.
    ServeWithoutModel,
    Arm(Arming),
    /// Free the detector until the next `Serve`.
    Pause,
    /// Say in every message that the engine has failed its acceptance test.
    MarkFailed,
    Configure(Box<Config>),
}

/// What the inference thread is to do next.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and a box would be an allocation for each frame")]
pub enum Next {
    Command(Command),
    Frames(FrameSet),
    Idle,
    /// Every recording has ended, and its frames have been used.
    Finished,
}

#[derive(Default)]
struct Waiting {
    pairer: Pairer,
    /// `None` for a camera that has not been started.
    cameras: PerCamera<Option<CameraEvidence>>,
    /// Of each camera's latest frame.
    sizes: FrameSizes,
    /// Only the main loop sends commands, a few for each reload or model job.
    commands: VecDeque<Command>,
    /// A set of stills, which needs no pairing.
    stills: Option<FrameSet>,
    finished: bool,
    /// Those who want a copy of the next set, the earliest first.
    borrowers: VecDeque<SyncSender<FrameSet>>,
}

impl Waiting {
    fn count_frame(&mut self, camera: Camera, frame: &Frame) {
        self.sizes[camera] = Some(frame.size());
        if let Some(facts) = &mut self.cameras[camera] {
            facts.frames += 1;
        }
    }

    fn set_state(&mut self, camera: Camera, state: CameraState, detail: &str) {
        let now = Timestamp::now();
        let new = CameraEvidence { state, since: now, detail: String::new(), frames: 0 };
        let facts = self.cameras[camera].get_or_insert(new);
        if facts.state != state {
            facts.state = state;
            facts.since = now;
        }
        facts.detail = if state.is_up() { String::new() } else { detail.to_owned() };
    }
}

/// The cameras' threads push, and the inference thread takes.
pub struct Inbox {
    waiting: Mutex<Waiting>,
    changed: Condvar,
    on_drop: Box<dyn Fn(Camera, DropCause) + Send + Sync>,
}

impl Inbox {
    /// `on_drop` hears of each frame that will be in no set.
    pub fn new(on_drop: impl Fn(Camera, DropCause) + Send + Sync + 'static) -> Self {
        Self { waiting: Mutex::default(), changed: Condvar::new(), on_drop: Box::new(on_drop) }
    }

    fn change(&self, change: impl FnOnce(&mut Waiting)) {
        let mut waiting = lock(&self.waiting);
        change(&mut waiting);
        self.report_drops(&mut waiting.pairer);
        drop(waiting);
        self.changed.notify_all();
    }

    fn report_drops(&self, pairer: &mut Pairer) {
        for dropped in pairer.take_dropped() {
            (self.on_drop)(dropped.camera, dropped.cause);
        }
    }

    pub fn configure(&self, settings: PairingSettings) {
        self.change(|waiting| waiting.pairer.configure(settings));
    }

    pub fn push_frame(&self, camera: Camera, mut frame: Frame) {
        let wants_a_copy = lock(&self.waiting).pairer.wants_a_copy(camera);
        if wants_a_copy {
            frame.image = frame.image.copied();
        }
        self.change(|waiting| {
            waiting.count_frame(camera, &frame);
            waiting.pairer.push(camera, frame);
        });
    }

    pub fn push_command(&self, command: Command) {
        self.change(|waiting| waiting.commands.push_back(command));
    }

    /// The frames of a camera that is down are let go, because they hold its buffers.
    pub fn set_camera_state(&self, camera: Camera, state: CameraState, detail: &str) {
        self.change(|waiting| {
            waiting.set_state(camera, state, detail);
            match state {
                CameraState::Streaming | CameraState::Shutter => {}
                CameraState::Opening => waiting.pairer.expect(camera),
                CameraState::Frozen | CameraState::Lost | CameraState::Hung => waiting.pairer.forget(camera),
                CameraState::Ended => {
                    waiting.pairer.end(camera);
                    waiting.finished |= waiting.cameras.present().all(|(_, facts)| facts.state == CameraState::Ended);
                }
            }
        });
    }

    pub fn remove_camera(&self, camera: Camera) {
        self.change(|waiting| {
            waiting.cameras[camera] = None;
            waiting.sizes[camera] = None;
            waiting.pairer.forget(camera);
        });
    }

    pub fn camera_state(&self, camera: Camera) -> Option<CameraState> {
        Some(lock(&self.waiting).cameras[camera].as_ref()?.state)
    }

    pub fn cameras(&self) -> PerCamera<Option<CameraEvidence>> {
        lock(&self.waiting).cameras.clone()
    }

    pub fn frame_sizes(&self) -> FrameSizes {
        lock(&self.waiting).sizes
    }

    pub fn too_late(&self) -> Option<Lateness> {
        lock(&self.waiting).pairer.too_late()
    }

    /// Hands over a set of stills once the one before has been taken, unless `shutdown` is requested meanwhile.
    pub fn push_stills(&self, set: FrameSet, shutdown: &Shutdown) {
        let mut waiting = lock(&self.waiting);
        while waiting.stills.is_some() {
            if shutdown.is_requested() {
                return;
            }
            waiting = wait_timeout(&self.changed, waiting, IDLE);
        }
        for (camera, slot) in set.present() {
            waiting.count_frame(camera, &slot.frame);
        }
        waiting.stills = Some(set);
        self.changed.notify_all();
    }

    /// The last set of stills has been pushed.
    pub fn end_stills(&self) {
        self.change(|waiting| waiting.finished = true);
    }

    /// A copy of the next set that the inference thread takes, if that is within `patience`.
    pub fn copy_next_set(&self, patience: Duration) -> Option<FrameSet> {
        let (borrower, copies) = sync_channel(1);
        let mut waiting = lock(&self.waiting);
        if waiting.borrowers.len() == MAX_BORROWERS {
            waiting.borrowers.pop_front();
        }
        waiting.borrowers.push_back(borrower);
        drop(waiting);
        copies.recv_timeout(patience).ok()
    }

    /// Waits for something to do, but no longer than a moment. Commands come before frames.
    pub fn next(&self) -> Next {
        let idle_at = Timestamp::now() + IDLE;
        let mut waiting = lock(&self.waiting);
        let set = loop {
            if let Some(command) = waiting.commands.pop_front() {
                return Next::Command(command);
            }
            if let Some(set) = waiting.stills.take() {
                self.changed.notify_all();
                break set;
            }
            let now = Timestamp::now();
            let poll = waiting.pairer.poll(now);
            self.report_drops(&mut waiting.pairer);
            let wake_at = match poll {
                Poll::Ready(set) => break set,
                Poll::Empty if waiting.finished => return Next::Finished,
                Poll::Empty => idle_at,
                Poll::Later(time) => time.min(idle_at),
            };
            if now >= idle_at {
                return Next::Idle;
            }
            waiting = wait_timeout(&self.changed, waiting, wake_at.since(now));
        };
        for borrower in waiting.borrowers.drain(..) {
            // The borrower may have given up.
            let _ = borrower.try_send(set.clone());
        }
        Next::Frames(set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Image, PixelFormat, Size};

    fn frame() -> Frame {
        Frame::new(Image::packed(PixelFormat::Gray8, Size::new(1, 1), [0]).unwrap())
    }

    #[test]
    fn commands_come_before_frames() {
        let inbox = Inbox::new(|_, _| {});
        inbox.push_frame(Camera::Visible, frame());
        inbox.push_command(Command::Pause);
        assert!(matches!(inbox.next(), Next::Command(Command::Pause)));
        assert!(matches!(inbox.next(), Next::Frames(_)));
    }

    #[test]
    fn recordings_finish_when_all_have_ended_and_their_frames_are_used() {
        let inbox = Inbox::new(|_, _| {});
        inbox.set_camera_state(Camera::Infrared, CameraState::Streaming, "");
        inbox.set_camera_state(Camera::Visible, CameraState::Ended, "");
        assert!(matches!(inbox.next(), Next::Idle));
        inbox.push_frame(Camera::Infrared, frame());
        inbox.set_camera_state(Camera::Infrared, CameraState::Ended, "");
        assert!(matches!(inbox.next(), Next::Frames(_)));
        assert!(matches!(inbox.next(), Next::Finished));
    }

    #[test]
    fn a_lost_cameras_frames_are_let_go() {
        let inbox = Inbox::new(|_, _| {});
        inbox.push_frame(Camera::Visible, frame());
        inbox.set_camera_state(Camera::Visible, CameraState::Lost, "");
        assert!(matches!(inbox.next(), Next::Idle));
    }
}
