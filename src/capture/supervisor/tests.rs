//! Drives the supervisor with a fake source that fails in each way that a camera can.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use super::*;
use crate::capture::open::Opener;
use crate::capture::source::{CapturedImage, Pull, VideoSource};
use crate::config::{CameraConfig, Source};
use crate::domain::{Camera, Frame, Image, PixelFormat, Size};
use crate::error::Error;
use Failure::*;

const FAST_POLICY: RetryPolicy = RetryPolicy {
    first_retry: Duration::from_millis(1),
    longest_retry: Duration::from_millis(4),
    hang_margin: Duration::from_secs(1),
};

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Absent,
    HangsOnOpen,
    FallsSilent,
    Unplugged,
    Ends,
    Freezes,
    HangsOnClose,
}

/// Gives one image, then fails in its own way.
struct FakeSource {
    failure: Failure,
    level: u8,
    has_given_image: bool,
}

impl VideoSource for FakeSource {
    fn pull(&mut self) -> Result<Pull> {
        std::thread::sleep(Duration::from_millis(2));
        if !self.has_given_image || self.failure == Freezes {
            self.has_given_image = true;
            let image = Image::packed(PixelFormat::Gray8, Size::new(2, 2), [self.level; 4])?;
            return Ok(Pull::Image(CapturedImage { image, stamp: None, interval: None, file: None }));
        }
        match self.failure {
            FallsSilent => Ok(Pull::Waiting),
            Unplugged => Err(failure!("unplugged")),
            _ => Ok(Pull::End),
        }
    }
}

impl Drop for FakeSource {
    fn drop(&mut self) {
        if self.failure == HangsOnClose {
            std::thread::sleep(Duration::MAX);
        }
    }
}

/// Sends on each state's name, and the message of a fatal error or of a request for a restart.
struct EventSink {
    events: Sender<String>,
}

impl Sink for EventSink {
    fn frame(&self, _: Camera, _: Frame) {}

    fn state(&self, _: Camera, state: CameraState, _: &str) {
        let _ = self.events.send(state.to_string());
    }

    fn fatal(&self, error: Error) {
        let _ = self.events.send(error.message);
    }

    fn ask_for_restart(&self, cause: Error) {
        let _ = self.events.send(cause.message);
    }
}

/// Each opening fails in the next of these ways. After the last, the camera is absent.
fn fake_opener(failures: &[Failure]) -> Opener {
    let failures = Mutex::new(VecDeque::from(failures.to_vec()));
    Box::new(move || {
        let failure = failures.lock().unwrap().pop_front().unwrap_or(Absent);
        // Each opening shows another picture, unless it is the frozen one.
        let level = if failure == Freezes { 0 } else { 20 + 20 * failures.lock().unwrap().len() as u8 };
        if failure == Absent {
            return Err(failure!("absent"));
        }
        if failure == HangsOnOpen {
            std::thread::sleep(Duration::MAX);
        }
        Ok(Box::new(FakeSource { failure, level, has_given_image: false }))
    })
}

/// The first `count` events that follow the state `opening`.
fn events_after(failures: &[Failure], count: usize) -> Vec<String> {
    let (sender, events) = channel();
    let config = CameraConfig { resolved: Source::Csi(0), timeout_s: 0.05, frozen_s: 0.05, ..CameraConfig::default() };
    let stream = Stream::single(Camera::Visible, &config);
    let sink = Arc::new(EventSink { events: sender });
    let context = CameraContext::new(stream, fake_opener(failures), sink, Epoch::for_recordings(0));
    let _camera = SupervisedCamera::start_with(context, FAST_POLICY).unwrap();
    events.iter().skip(1).take(count).collect()
}

#[test]
fn every_kind_of_failure_leads_to_a_new_connection() {
    let events = events_after(&[Absent, FallsSilent, Unplugged, Ends, HangsOnOpen, Freezes], 10);
    assert_eq!(events.join(" "), "lost streaming lost streaming lost streaming lost hung streaming frozen");
}

#[test]
fn a_frozen_camera_stays_frozen_through_errors_and_reopenings() {
    let events = events_after(&[Freezes, Absent, Freezes, Absent, Freezes], 6);
    assert_eq!(events.join(" "), "streaming frozen frozen frozen frozen frozen");
}

#[test]
fn three_stuck_attempts_end_the_process() {
    let events = events_after(&[HangsOnOpen, HangsOnClose, HangsOnOpen], 6);
    assert_eq!(events[..5].join(" "), "hung streaming lost hung hung");
    assert!(events[5].contains("3 attempts are stuck"), "{events:?}");
}

#[test]
fn a_stuck_attempt_that_keeps_the_device_busy_ends_the_process() {
    let events = events_after(&[HangsOnOpen], 5);
    assert_eq!(events[..4].join(" "), "hung lost lost lost");
    assert!(events[4].contains("keeps it from being opened again"), "{events:?}");
}

#[test]
fn an_absent_camera_never_ends_the_process() {
    assert!(events_after(&[], 50).iter().all(|event| event == "lost"));
}
