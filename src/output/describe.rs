//! Detections, zone events and alarms in words, for a person.

use std::collections::BTreeMap;

use crate::domain::{Alarm, EventKind, NearMiss, Object, ZoneEvent};

/// Such as `1 car, 2 person`.
pub fn describe_objects(objects: &[Object]) -> String {
    if objects.is_empty() {
        return "nothing".into();
    }
    let mut counts = BTreeMap::<&str, u32>::new();
    for object in objects {
        *counts.entry(&object.label).or_default() += 1;
    }
    let parts: Vec<String> = counts.iter().map(|(label, count)| format!("{count} {label}")).collect();
    parts.join(", ")
}

/// Such as `person 17 entered yard`.
pub fn describe_event(event: &ZoneEvent) -> String {
    let place = event.place();
    let seconds = event.seconds.unwrap_or_default();
    let what = match event.kind {
        EventKind::Enter => format!("entered {place}"),
        EventKind::Leave => format!("left {place} after {seconds:.1} s"),
        EventKind::Dwell => format!("has been in {place} for {seconds:.1} s"),
        EventKind::Cross => {
            let direction = event.direction.map(|direction| direction.to_string()).unwrap_or_default();
            format!("crossed {place} {}", direction.replace('_', " "))
        }
    };
    format!("{} {} {what}", event.label, event.track)
}

/// Such as `ALARM intruder: person 17 in yard (5523bd1a-3)`.
pub fn describe_alarm(Alarm { id, name, cause, seconds, reason, .. }: &Alarm) -> String {
    let Some(reason) = reason else { return format!("ALARM {name}: {cause} ({id})") };
    let lasted = seconds.map(|seconds| format!(" after {seconds:.1} s")).unwrap_or_default();
    format!("the alarm {name} has ended{lasted}: {reason} ({id})")
}

/// Such as `no alarm intruder for person 17 in yard: it moved 3 px, and 20 px are needed (min_travel)`.
pub fn describe_near_miss(NearMiss { name, failed, why, cause }: &NearMiss) -> String {
    format!("no alarm {name} for {cause}: {why} ({failed})")
}
