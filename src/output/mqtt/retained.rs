//! The topics that hold a state and not a stream: the rig's status, its arming, and what Home Assistant shows. Only
//! the newest value of each matters, so they are never spooled, and all are sent again on each connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::discovery;
use super::link::MAX_PAYLOAD;
use super::settings::MqttSettings;
use crate::domain::Timestamp;
use crate::telemetry::Status;

/// The status is sent when it changes, and this often when it does not.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// A zone's temperature is sent this often.
const TEMPERATURES_EVERY: Duration = Duration::from_secs(5);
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
    temperatures_due: Timestamp,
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
        let connection = &settings.connection;
        let mut state_topics = vec![connection.status_topic()];
        if !settings.rules.is_empty() {
            state_topics.push(connection.arming_topic());
        }
        if settings.discovery_prefix.is_some() {
            state_topics.extend(settings.zones.iter().map(|zone| connection.zone_topic(zone)));
            state_topics.extend(settings.heat_zones.iter().map(|zone| connection.temperature_topic(zone)));
            state_topics.extend(settings.rules.iter().map(|rule| connection.rule_topic(&rule.name)));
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

    /// An unchanged temperature is sent too, which shows that it is still measured.
    pub fn update_temperatures(&mut self, settings: &MqttSettings, celsius: &BTreeMap<Arc<str>, f32>, now: Timestamp) {
        if settings.discovery_prefix.is_none() || celsius.is_empty() || now < self.temperatures_due {
            return;
        }
        self.temperatures_due = now + TEMPERATURES_EVERY;
        for (zone, celsius) in celsius.iter().filter(|(zone, _)| settings.heat_zones.contains(zone)) {
            let topic = settings.connection.temperature_topic(zone);
            self.wanted.remove(&topic);
            self.set(topic, celsius.to_string());
        }
    }

    /// It is sent once, so that a broker that hangs up at its size is not offered it on every connection.
    pub fn update_picture(&mut self, settings: &MqttSettings, jpeg: &[u8]) {
        let payload = STANDARD.encode(jpeg);
        if payload.len() <= MAX_PAYLOAD {
            self.unsent.insert(settings.connection.picture_topic(), payload);
        }
    }

    fn update_alarms(&mut self, settings: &MqttSettings, status: &Status) {
        let Some(alarms) = status.alarms.as_ref().filter(|_| !settings.rules.is_empty()) else { return };
        self.set(settings.connection.arming_topic(), alarms.arming.to_string());
        let is_announced =
            |name: &str| settings.discovery_prefix.is_some() && settings.rules.iter().any(|rule| &*rule.name == name);
        for rule in alarms.rules.iter().filter(|rule| is_announced(&rule.name)) {
            self.set(settings.connection.rule_topic(&rule.name), rule.active.to_string());
        }
    }

    pub fn update_status(&mut self, settings: &MqttSettings, status: &Status, now: Timestamp) {
        self.update_alarms(settings, status);
        let detecting = status.health.detecting;
        let check = status.model.as_ref().map(|model| model.check);
        let problems: Vec<&String> = status.health.problems.iter().map(|problem| &problem.name).collect();
        let arming = status.alarms.as_ref().map(|alarms| alarms.arming);
        let key_fields = json!([detecting, status.phase, problems, status.alignment, check, arming]);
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
