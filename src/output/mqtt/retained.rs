//! The topics that hold a state and not a stream: the rig's status, and its zones for Home Assistant. Only the newest
//! value of each matters, so they are never spooled, and all are sent again on each connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::discovery;
use super::settings::MqttSettings;
use crate::domain::Timestamp;
use crate::telemetry::Status;

/// The status is sent when it changes, and this often when it does not.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// Bounds the withdrawals that the broker's answers can add to what is unsent.
const MAX_UNSENT: usize = 1024;

/// The status of a rig that has gone. `reason` is `stopped`, or `lost` in the last will.
pub fn offline_status(status: &Status, reason: &str) -> String {
    json!({ "state": "offline", "detecting": false, "reason": reason, "rig": status.rig, "run_id": status.run_id })
        .to_string()
}

/// What the broker should retain, and which of it is yet to be sent.
#[derive(Default)]
pub struct Retained {
    /// Payloads by topic.
    wanted: BTreeMap<String, String>,
    /// Payloads by topic. An empty one clears its topic.
    unsent: BTreeMap<String, String>,
    last_status: Option<LastStatus>,
    /// The last count of objects in each zone.
    occupancy: BTreeMap<Arc<str>, u32>,
}

struct LastStatus {
    /// The fields whose change is worth a new status at once.
    key_fields: Value,
    time: Timestamp,
}

impl Retained {
    fn set(&mut self, topic: String, payload: String) {
        if self.wanted.get(&topic) != Some(&payload) {
            self.unsent.insert(topic.clone(), payload.clone());
            self.wanted.insert(topic, payload);
        }
    }

    /// Announces the zones, and withdraws those that have gone.
    pub fn configure(&mut self, settings: &MqttSettings) {
        let announcements = discovery::announcements(settings);
        let mut state_topics = vec![settings.connection.status_topic()];
        if settings.discovery_prefix.is_some() {
            state_topics.extend(settings.zones.iter().map(|zone| settings.connection.zone_topic(zone)));
        }
        let is_gone = |topic: &String| !announcements.contains_key(topic) && !state_topics.contains(topic);
        for (topic, _) in self.wanted.extract_if(.., |topic, _| is_gone(topic)) {
            self.unsent.insert(topic, String::new());
        }
        for (topic, payload) in announcements {
            self.set(topic, payload);
        }
        self.occupancy.clear();
    }

    /// Withdraws an announcement that an earlier run left on the broker.
    pub fn withdraw_if_stale(&mut self, topic: String) {
        let has_wildcard = topic.contains(['+', '#']);
        if !self.wanted.contains_key(&topic) && self.unsent.len() < MAX_UNSENT && !has_wildcard {
            self.unsent.insert(topic, String::new());
        }
    }

    pub fn update_occupancy(&mut self, settings: &MqttSettings, occupancy: &BTreeMap<Arc<str>, u32>) {
        if settings.discovery_prefix.is_none() || self.occupancy == *occupancy {
            return;
        }
        self.occupancy = occupancy.clone();
        for (zone, count) in occupancy {
            if settings.zones.contains(zone) {
                self.set(settings.connection.zone_topic(zone), count.to_string());
            }
        }
    }

    pub fn update_status(&mut self, settings: &MqttSettings, status: &Status, now: Timestamp) {
        let detecting = status.health.detecting;
        let check = status.model.as_ref().map(|model| model.check);
        let problems: Vec<&String> = status.health.problems.iter().map(|problem| &problem.name).collect();
        let key_fields = json!([detecting, status.phase, problems, status.alignment, check]);
        if let Some(last) = &self.last_status
            && last.key_fields == key_fields
            && now.since(last.time) < HEARTBEAT
        {
            return;
        }
        self.last_status = Some(LastStatus { key_fields, time: now });
        let mut payload = Map::new();
        payload.insert("state".into(), "online".into());
        payload.insert("detecting".into(), detecting.into());
        if let Ok(Value::Object(fields)) = serde_json::to_value(status) {
            payload.extend(fields);
        }
        self.set(settings.connection.status_topic(), Value::Object(payload).to_string());
    }

    /// For a new connection: a broker that restarted may have forgotten everything.
    pub fn resend_all(&mut self) {
        self.unsent.extend(self.wanted.clone());
        self.last_status = None;
    }

    /// The next topic to send, and its payload.
    pub fn next_to_send(&mut self) -> Option<(String, String)> {
        self.unsent.pop_first()
    }
}
