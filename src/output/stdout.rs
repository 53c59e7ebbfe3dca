//! Messages on standard output.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::describe_objects;
use super::queue::Parcel;
use crate::domain::{Camera, Message};
use crate::telemetry::Event;

const READABLE_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Json,
    /// Two lines a second, and every zone event, for a person.
    Readable,
}

pub fn write(parcels: impl Iterator<Item = Arc<Parcel>>, style: Style, on_closed: &dyn Fn()) {
    let mut due = Instant::now();
    for parcel in parcels {
        let text = match style {
            Style::Json => format!("{}\n", parcel.json()),
            Style::Readable if parcel.handed_over >= due || !parcel.message.events.is_empty() => {
                due = parcel.handed_over + READABLE_EVERY;
                readable(&parcel.message)
            }
            Style::Readable => continue,
        };
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return on_closed(),
            Err(error) => Event::Output
                .entry()
                .field("OUTPUT", "stdout")
                .warn(format_args!("cannot write to standard output: {error}")),
            Ok(()) => {}
        }
    }
}

fn readable(message: &Message) -> String {
    let seen = |camera: Camera| message.detections.iter().filter(|object| object.seen_by.contains(&camera)).count();
    let (latency, objects) = (message.latency_ms, describe_objects(&message.detections));
    let mut text = format!(
        "{:>5}  {:<13}  {objects:<24}  visible sees {}, infrared sees {}   inference {:5.1} ms, total {:5.1} ms\n",
        message.seq,
        message.mode,
        seen(Camera::Visible),
        seen(Camera::Infrared),
        latency.inference,
        latency.total
    );
    text.extend(message.events.iter().map(|event| format!("       -> {}\n", super::journal::describe_event(event))));
    text
}
