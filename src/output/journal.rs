//! Detections in the log: an entry when what is seen changes, at a limited rate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::queue::Parcel;
use crate::config::JournalConfig;
use crate::domain::{EventKind, Object, ZoneEvent};
use crate::telemetry::Event;

/// An entry lists at most this many objects in its `DETECTIONS` field.
const MAX_LISTED: usize = 32;

/// Such as `1 car, 2 person`.
pub fn describe_objects(objects: &[Object]) -> String {
    let mut counts = BTreeMap::<&str, u32>::new();
    objects.iter().for_each(|object| *counts.entry(&object.label).or_default() += 1);
    let counts: Vec<String> = counts.iter().map(|(label, count)| format!("{count} {label}")).collect();
    if counts.is_empty() { "nothing".into() } else { counts.join(", ") }
}

pub fn describe_event(event: &ZoneEvent) -> String {
    let (place, seconds) = (event.place(), event.seconds.unwrap_or_default());
    let what = match event.kind {
        EventKind::Enter => format!("entered {place}"),
        EventKind::Leave => format!("left {place} after {seconds:.1} s"),
        EventKind::Dwell => format!("has been in {place} for {seconds:.1} s"),
        EventKind::Cross => format!(
            "crossed {place} {}",
            event.direction.map(|direction| direction.to_string()).unwrap_or_default().replace('_', " ")
        ),
    };
    format!("{} {} {what}", event.label, event.track)
}

pub fn write(parcels: impl Iterator<Item = Arc<Parcel>>, settings: &JournalConfig) {
    let (gap, mut last) = (Duration::from_secs_f64(1.0 / settings.max_per_second), None);
    for parcel in parcels {
        let message = &parcel.message;
        for event in &message.events {
            let entry = Event::Zone
                .entry()
                .field("SEQ", message.seq)
                .field("ZONE_EVENT", event.kind)
                .field("TRACK", event.track)
                .field("LABEL", &event.label);
            entry.field("ZONE", event.place()).info(describe_event(event));
        }
        if last.as_ref().is_some_and(|(at, _)| parcel.handed_over < *at + gap) {
            continue;
        }
        // A faulty run did not see "nothing"; the fault has an entry of its own.
        let blind = message.detections.is_empty()
            && message.faults.iter().any(|fault| fault.kind == crate::domain::FaultKind::NotFinite);
        let seen = describe_objects(&message.detections);
        if !blind && last.as_ref().is_none_or(|(_, before)| *before != seen) {
            let listed = serde_json::to_string(&message.detections[..message.detections.len().min(MAX_LISTED)])
                .unwrap_or_default();
            let entry = Event::Detections
                .entry()
                .field("SEQ", message.seq)
                .field("MODE", message.mode)
                .field("COUNT", message.detections.len());
            entry.field("DETECTIONS", listed).info(format_args!("seeing {seen} ({})", message.mode));
            last = Some((parcel.handed_over, seen));
        }
    }
}
