//! Messages on standard output.

use std::io::ErrorKind;
use std::time::Duration;

use super::contract::{Delivery, Launcher, Output, OutputServices, Style};
use super::describe::{describe_event, describe_objects};
use super::queue::Waker;
use super::report::Report;
use super::vitals::Failure;
use crate::config::Config;
use crate::domain::{Camera, Message, Timestamp};
use crate::error::Result;
use crate::process;

const READABLE_EVERY: Duration = Duration::from_millis(500);

/// The output that writes to standard output.
pub struct Stdout {
    services: OutputServices,
    /// In the readable style, messages before this time are left out unless they have events.
    next_line_due: Timestamp,
}

impl Output for Stdout {
    type Settings = ();
    const NAME: &'static str = "stdout";

    fn read_settings(config: &Config, launcher: Launcher) -> Result<Option<()>> {
        let is_on = config.outputs.stdout(launcher == Launcher::Systemd);
        Ok(is_on.then_some(()))
    }

    fn open((): (), services: &OutputServices, _: Waker) -> Result<Self> {
        Ok(Self { services: services.clone(), next_line_due: Timestamp::default() })
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(text) = self.text_for(&report) else { return Delivery::Skipped };
        let Err(error) = process::stdout::write(text.as_bytes()) else { return Delivery::Done };
        if error.kind() == ErrorKind::BrokenPipe {
            (self.services.on_stdout_closed)();
            return Delivery::Ended;
        }
        Delivery::Failed(Failure {
            cause: format!("cannot write to standard output, so its messages are lost: {error}"),
            fix: "make room where it is sent, or set `outputs.stdout: false`".into(),
        })
    }

    fn reconfigure(&mut self, (): ()) -> Result<()> {
        Ok(())
    }
}

impl Stdout {
    /// `None` if the report is left out.
    fn text_for(&mut self, report: &Report) -> Option<String> {
        let message = report.message.as_ref()?;
        if self.services.style == Style::Json {
            return Some(format!("{}\n", report.json()));
        }
        if report.handed_over < self.next_line_due && message.events.is_empty() {
            return None;
        }
        self.next_line_due = report.handed_over + READABLE_EVERY;
        Some(readable(message))
    }
}

fn readable(message: &Message) -> String {
    let seen_by = |camera: Camera| message.detections.iter().filter(|object| object.seen_by.contains(&camera)).count();
    let objects = describe_objects(&message.detections);
    let mut text = format!(
        "{:>5}  {:<13}  {objects:<24}  visible sees {}, infrared sees {}   inference {:5.1} ms, total {:5.1} ms\n",
        message.seq,
        message.mode,
        seen_by(Camera::Visible),
        seen_by(Camera::Infrared),
        message.latency_ms.inference,
        message.latency_ms.total
    );
    for event in &message.events {
        text += &format!("       -> {}\n", describe_event(event));
    }
    text
}
