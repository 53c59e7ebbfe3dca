//! The topics that hold a state and not a stream: the rig's status, and its zones for Home Assistant. Only the newest
//! value of each matters, so they are never spooled, and all are sent again on each connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Settings;
use crate::telemetry::Status;

/// The status is sent when it changes, and this often when it does not.
const HEARTBEAT: Duration = Duration::from_secs(30);
const MAX_TOPICS: usize = 1024;

/// A name in the characters that Home Assistant allows in a discovery topic. Different names stay different.
pub fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_', "_");
    if plain == name { plain } else { format!("{plain}-{}", &crate::store::key_of(&name)[..8]) }
}

/// `reason` is `stopped`, or `lost` in the last will.
pub fn offline(status: &Status, reason: &str) -> String {
    json!({ "state": "offline", "detecting": false, "reason": reason, "rig": status.rig, "run_id": status.run_id })
        .to_string()
}

fn node(settings: &Settings) -> String {
    format!("pitviper-{}", identifier(&settings.rig))
}

/// Matches every announcement that this rig has ever made.
pub fn announcements(settings: &Settings) -> Option<String> {
    Some(format!("{}/+/{}/+/config", settings.discovery_prefix.as_ref()?, node(settings)))
}

fn zone_topic(settings: &Settings, zone: &str) -> String {
    settings.connection.topic(&format!("zones/{}", identifier(zone)))
}

/// For each zone, whether it is occupied and by how many.
fn discovery(settings: &Settings, prefix: &str, zone: &str) -> [(String, String); 2] {
    let (node, object, version) = (node(settings), identifier(zone), env!("CARGO_PKG_VERSION"));
    let occupied = json!({ "name": zone, "device_class": "occupancy", "value_template": "{{ 'ON' if value | int > 0 else 'OFF' }}" });
    let count = json!({ "name": format!("{zone} count"), "state_class": "measurement" });
    [("binary_sensor", occupied), ("sensor", count)].map(|(component, mut entity)| {
        entity["unique_id"] = format!("{node}/{object}/{component}").into();
        entity["state_topic"] = zone_topic(settings, zone).into();
        // A rig that is connected but blind must not report an empty zone.
        entity["availability_topic"] = settings.connection.topic("status").into();
        entity["availability_template"] = "{{ 'online' if value_json.detecting else 'offline' }}".into();
        entity["device"] =
            json!({ "identifiers": [node], "name": settings.rig, "model": "pitviper", "sw_version": version });
        entity["origin"] = json!({ "name": "pitviper", "sw_version": version });
        (format!("{prefix}/{component}/{node}/{object}/config"), entity.to_string())
    })
}

#[derive(Default)]
pub struct Retained {
    wanted: BTreeMap<String, String>,
    /// What is yet to be sent. An empty payload clears its topic.
    due: BTreeMap<String, String>,
    /// The gist of the last status, and its time.
    last_status: Option<(Value, Instant)>,
    occupancy: BTreeMap<Arc<str>, u32>,
}

impl Retained {
    fn set(&mut self, topic: String, payload: String) {
        if self.wanted.get(&topic) != Some(&payload) {
            self.due.insert(topic.clone(), payload.clone());
            self.wanted.insert(topic, payload);
        }
    }

    /// Announces the zones, and withdraws those that have gone.
    pub fn configure(&mut self, settings: &Settings) {
        let zones = settings.discovery_prefix.iter().flat_map(|prefix| settings.zones.iter().map(move |z| (prefix, z)));
        let entities: BTreeMap<_, _> = zones.clone().flat_map(|(at, zone)| discovery(settings, at, zone)).collect();
        let others: Vec<_> =
            zones.map(|(_, zone)| zone_topic(settings, zone)).chain([settings.connection.topic("status")]).collect();
        let gone = self.wanted.extract_if(.., |topic, _| !entities.contains_key(topic) && !others.contains(topic));
        self.due.extend(gone.map(|(topic, _)| (topic, String::new())));
        entities.into_iter().for_each(|(topic, payload)| self.set(topic, payload));
        self.occupancy.clear();
    }

    /// Withdraws an announcement that an earlier run left on the broker.
    pub fn found(&mut self, topic: String) {
        if !self.wanted.contains_key(&topic) && self.due.len() < MAX_TOPICS && !topic.contains(['+', '#']) {
            self.due.insert(topic, String::new());
        }
    }

    pub fn occupancy(&mut self, settings: &Settings, occupancy: &BTreeMap<Arc<str>, u32>) {
        if settings.discovery_prefix.is_some() && self.occupancy != *occupancy {
            self.occupancy = occupancy.clone();
            for (zone, count) in occupancy.iter().filter(|(zone, _)| settings.zones.contains(zone)) {
                self.set(zone_topic(settings, zone), count.to_string());
            }
        }
    }

    pub fn status(&mut self, settings: &Settings, status: &Status) {
        let (detecting, check) =
            (status.is_detecting(settings.max_fps), status.model.as_ref().map(|model| model.check));
        let gist = json!([detecting, status.phase, status.ailments(settings.max_fps), status.alignment, check]);
        if self.last_status.as_ref().is_none_or(|(before, at)| *before != gist || at.elapsed() >= HEARTBEAT) {
            self.last_status = Some((gist, Instant::now()));
            let mut payload = json!({ "state": "online", "detecting": detecting });
            if let (Value::Object(all), Ok(Value::Object(rest))) = (&mut payload, serde_json::to_value(status)) {
                all.extend(rest);
            }
            self.set(settings.connection.topic("status"), payload.to_string());
        }
    }

    /// A broker that restarted may have forgotten everything.
    pub fn connected(&mut self) {
        self.due.extend(self.wanted.clone());
        self.last_status = None;
    }

    pub fn next(&mut self) -> Option<(String, String)> {
        self.due.pop_first()
    }
}
