//! A zone event or an alarm, with enough of its message to stand alone.

use serde::Serialize;

use crate::domain::Message;

#[derive(Serialize)]
struct Payload<'a, Part> {
    schema: u32,
    rig: &'a str,
    run_id: &'a str,
    seq: u64,
    time: &'a str,
    #[serde(flatten)]
    part: &'a Part,
}

/// As JSON.
pub fn payload(message: &Message, part: &impl Serialize) -> Vec<u8> {
    let Message { schema, rig, run_id, seq, time, .. } = message;
    serde_json::to_vec(&Payload { schema: *schema, rig, run_id, seq: *seq, time, part }).unwrap_or_default()
}
