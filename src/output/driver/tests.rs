//! The driver, the queue and the dispatcher together, in front of an output that stalls until it is let go.

use serde_json::json;

use super::*;
use crate::config::Config;
use crate::domain::Message;
use crate::output::contract::{Launcher, Style};
use crate::output::queue::Offer;
use crate::output::report::{Report, ReportFrames};
use crate::output::vitals::STALLED_AFTER;
use crate::telemetry::Monitor;

/// Longer than any step takes on a busy machine.
const LONG: Duration = Duration::from_secs(60);

/// What the output tells the test.
#[derive(Debug, PartialEq)]
enum Call {
    Deliver { seq: Option<u64>, has_frames: bool },
    Reconfigure,
    Release,
    Close,
}

#[derive(Clone, Copy, PartialEq)]
enum Wants {
    Messages,
    Frames,
}

/// Stalls in `deliver` until the gate is opened.
#[derive(Clone)]
struct Stalling {
    calls: Sender<Call>,
    gate: Shutdown,
    wants: Wants,
}

impl Output for Stalling {
    type Settings = Self;
    const NAME: &'static str = "stalling";
    const CAPACITY: usize = 4;
    const STOP_WITHIN: Duration = Duration::from_millis(50);

    fn read_settings(_: &Config, _: Launcher) -> Result<Option<Self>> {
        Ok(None)
    }

    fn open(settings: Self, _: &OutputServices, _: Waker) -> Result<Self> {
        Ok(settings)
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let seq = report.message.map(|message| message.seq);
        let _ = self.calls.send(Call::Deliver { seq, has_frames: report.frames.is_some() });
        self.gate.sleep(LONG);
        Delivery::Done
    }

    fn reconfigure(&mut self, _: Self) -> Result<()> {
        let _ = self.calls.send(Call::Reconfigure);
        Ok(())
    }

    fn wants_frames(&self) -> bool {
        self.wants == Wants::Frames
    }

    fn release_frames(&mut self) {
        if self.wants_frames() {
            let _ = self.calls.send(Call::Release);
        }
    }

    fn close(self) {
        let _ = self.calls.send(Call::Close);
    }
}

struct Fixture {
    output: Stalling,
    calls: Receiver<Call>,
    monitor: Arc<Monitor>,
    dispatcher: Dispatcher,
    driver: Driver<Stalling>,
}

impl Fixture {
    /// An output that is stuck in the delivery of message 0, with an empty queue.
    fn stalled(wants: Wants) -> Self {
        let (sender, calls) = channel();
        let output = Stalling { calls: sender, gate: Shutdown::default(), wants };
        let monitor = Arc::new(Monitor::new("test", "run"));
        let services = services(&monitor);
        let dispatcher = Dispatcher::new(monitor.clone());
        let driver = Driver::start(output.clone(), &services, &dispatcher).unwrap();
        let fixture = Self { output, calls, monitor, dispatcher, driver };
        fixture.publish(0..1);
        assert!(matches!(fixture.next_call(), Call::Deliver { seq: Some(0), .. }));
        if wants == Wants::Frames {
            // The first report may have come before the thread first asked.
            fixture.driver.queue.ask_for_frames(Timestamp::now() + LONG);
        }
        fixture
    }

    fn publish(&self, seqs: std::ops::Range<u64>) {
        for seq in seqs {
            self.dispatcher.publish(Some(message(seq)), frames(), Vec::new());
        }
    }

    #[track_caller]
    fn next_call(&self) -> Call {
        self.calls.recv_timeout(LONG).unwrap()
    }

    /// Lets the output go on, and expects these calls next.
    #[track_caller]
    fn resumes_with(&self, expected: &[Call]) {
        self.output.gate.request();
        for call in expected {
            assert_eq!(self.next_call(), *call);
        }
    }

    fn drops(&self) -> u64 {
        self.monitor.status().output_drops.values().sum()
    }
}

fn services(monitor: &Arc<Monitor>) -> OutputServices {
    let on_stdout_closed = Arc::new(|| {});
    OutputServices {
        monitor: monitor.clone(),
        output_names: Vec::new(),
        style: Style::Json,
        on_stdout_closed,
        on_arming: Arc::new(|_| {}),
        footage: Arc::default(),
    }
}

fn message(seq: u64) -> Message {
    let latency =
        json!({"capture": 0, "pairing": 0, "preprocess": 0, "inference": 0, "postprocess": 0, "fusion": 0, "total": 0});
    let message = json!({
        "schema": 1, "rig": "test", "run_id": "run", "seq": seq, "time": "",
        "model": {"id": "", "precision": "fp32", "check": "reference"},
        "mode": "fused", "alignment": "assumed", "space": "visible", "width": 1, "height": 1, "skew_ms": 0,
        "frames": {}, "detections": [], "latency_ms": latency,
    });
    serde_json::from_value(message).unwrap()
}

fn frames() -> ReportFrames {
    ReportFrames::empty()
}

fn plain(seq: u64) -> Call {
    Call::Deliver { seq: Some(seq), has_frames: false }
}

fn with_frames(seq: u64) -> Call {
    Call::Deliver { seq: Some(seq), has_frames: true }
}

#[test]
fn a_full_queue_drops_the_newest_and_counts_them() {
    let fixture = Fixture::stalled(Wants::Messages);
    fixture.publish(1..8);
    assert_eq!(fixture.drops(), 3);
    fixture.resumes_with(&[plain(1), plain(2), plain(3), plain(4)]);
}

#[test]
fn a_stop_does_not_wait_for_a_stalled_output_which_still_gets_its_queue() {
    let fixture = Fixture::stalled(Wants::Messages);
    fixture.publish(1..3);
    fixture.driver.request_stop(&fixture.dispatcher);
    fixture.publish(3..4);
    fixture.driver.wait_for_stop();
    assert!(fixture.calls.try_recv().is_err());
    fixture.resumes_with(&[plain(1), plain(2), Call::Close]);
}

#[test]
fn a_reload_does_not_wait_for_a_stalled_output_and_only_the_newest_counts() {
    let fixture = Fixture::stalled(Wants::Messages);
    fixture.driver.reconfigure(fixture.output.clone()).unwrap();
    fixture.driver.reconfigure(fixture.output.clone()).unwrap();
    fixture.resumes_with(&[Call::Reconfigure]);
    fixture.driver.request_stop(&fixture.dispatcher);
    assert_eq!(fixture.next_call(), Call::Close);
}

#[test]
fn at_most_two_waiting_reports_have_frames() {
    let fixture = Fixture::stalled(Wants::Frames);
    fixture.dispatcher.publish(None, frames(), Vec::new());
    fixture.publish(1..3);
    fixture.dispatcher.publish(None, frames(), Vec::new());
    fixture.publish(3..4);
    assert_eq!(fixture.drops(), 0);
    fixture.resumes_with(&[Call::Deliver { seq: None, has_frames: true }, with_frames(1), plain(2), plain(3)]);
}

#[test]
fn a_report_without_a_message_goes_only_to_an_output_that_wants_frames() {
    let fixture = Fixture::stalled(Wants::Messages);
    fixture.dispatcher.publish(None, frames(), Vec::new());
    fixture.publish(1..2);
    fixture.resumes_with(&[plain(1)]);
}

#[test]
fn a_release_takes_the_frames_from_the_queue_and_from_the_output() {
    let fixture = Fixture::stalled(Wants::Frames);
    fixture.dispatcher.publish(None, frames(), Vec::new());
    fixture.publish(1..2);
    fixture.dispatcher.release_frames();
    fixture.resumes_with(&[plain(1), Call::Release]);
}

#[test]
fn an_output_that_has_not_asked_for_two_seconds_keeps_no_frames_in_its_queue() {
    let fixture = Fixture::stalled(Wants::Frames);
    let queue = &fixture.driver.queue;
    let asked = Timestamp::now();
    queue.ask_for_frames(asked);
    for seq in [1, 2] {
        let report = Report::new(Some(message(seq)), frames(), asked + Duration::from_secs(seq));
        assert_eq!(queue.offer(&report), Offer::Queued);
    }
    fixture.resumes_with(&[plain(1), plain(2)]);
}

#[test]
fn a_stalled_output_is_a_symptom_until_it_is_turned_off() {
    let fixture = Fixture::stalled(Wants::Messages);
    fixture.dispatcher.review(Timestamp::now() + STALLED_AFTER);
    assert_eq!(fixture.monitor.symptoms.all()[0].name, "output_stalling");
    fixture.driver.request_stop(&fixture.dispatcher);
    fixture.dispatcher.review(Timestamp::now() + STALLED_AFTER);
    assert_eq!(fixture.monitor.symptoms.all(), []);
}

/// An output that cannot be opened. `AWAITED` is whether it keeps the default, by which a start waits for it.
struct Broken<const AWAITED: bool>;

impl<const AWAITED: bool> Output for Broken<AWAITED> {
    type Settings = ();
    const NAME: &'static str = "broken";
    const OPEN_WITHIN: Option<Duration> = if AWAITED { Stalling::OPEN_WITHIN } else { None };

    fn read_settings(_: &Config, _: Launcher) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn open((): (), _: &OutputServices, _: Waker) -> Result<Self> {
        Err(failure!("its folder is missing"))
    }

    fn deliver(&mut self, _: Report) -> Delivery {
        Delivery::Done
    }

    fn reconfigure(&mut self, (): ()) -> Result<()> {
        Ok(())
    }
}

#[test]
fn an_output_that_cannot_open_fails_the_start_or_else_is_a_symptom() {
    let monitor = Arc::new(Monitor::new("test", "run"));
    let dispatcher = Dispatcher::new(monitor.clone());
    let error = Driver::<Broken<true>>::start((), &services(&monitor), &dispatcher).err().unwrap();
    assert!(error.to_string().contains("its folder is missing"));

    let driver = Driver::<Broken<false>>::start((), &services(&monitor), &dispatcher).unwrap();
    assert!(driver.task.wait_until(Timestamp::now() + LONG));
    assert!(driver.has_ended());
    dispatcher.review(Timestamp::now());
    assert!(monitor.symptoms.all()[0].cause.contains("its folder is missing"));
}
