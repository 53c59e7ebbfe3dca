//! The announcements by which Home Assistant discovers the rig's zones and alarms.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::settings::MqttSettings;
use crate::domain::Arming;
use crate::store::identifier;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ON_ABOVE_ZERO: &str = "{{ 'ON' if value | int > 0 else 'OFF' }}";
const TEMPERATURE_EXPIRES_S: u32 = 60;

fn node_id(settings: &MqttSettings) -> String {
    format!("pitviper-{}", identifier(&settings.rig))
}

/// The topic filter that matches every announcement that this rig has ever made. `None` if discovery is off.
pub fn announcement_filter(settings: &MqttSettings) -> Option<String> {
    let prefix = settings.discovery_prefix.as_ref()?;
    Some(format!("{prefix}/+/{}/+/config", node_id(settings)))
}

/// One thing that Home Assistant shows.
struct Entity {
    component: &'static str,
    /// Its level in the discovery topic. Those of zones are their names, and all others have a prefix.
    object: String,
    settings: Value,
}

/// Payloads by topic.
pub fn announcements(settings: &MqttSettings) -> BTreeMap<String, String> {
    let mut announcements = BTreeMap::new();
    let Some(prefix) = &settings.discovery_prefix else { return announcements };
    let node = node_id(settings);
    for Entity { component, object, settings: mut entity } in
        zone_entities(settings).into_iter().chain(alarm_entities(settings))
    {
        entity["unique_id"] = format!("{node}/{object}/{component}").into();
        add_common_fields(&mut entity, settings);
        announcements.insert(format!("{prefix}/{component}/{node}/{object}/config"), entity.to_string());
    }
    announcements
}

/// Whether each zone is occupied and by how many, and the temperature of those that are watched for heat.
fn zone_entities(settings: &MqttSettings) -> Vec<Entity> {
    let connection = &settings.connection;
    let mut entities = Vec::new();
    for zone in settings.zones.iter().filter(|_| settings.has_model) {
        let topic = connection.zone_topic(zone);
        let occupied =
            json!({ "name": zone, "device_class": "occupancy", "value_template": ON_ABOVE_ZERO, "state_topic": topic });
        let count = json!({ "name": format!("{zone} count"), "state_class": "measurement", "state_topic": topic });
        entities.push(Entity { component: "binary_sensor", object: identifier(zone), settings: occupied });
        entities.push(Entity { component: "sensor", object: identifier(zone), settings: count });
    }
    for zone in &settings.heat_zones {
        let temperature = json!({
            "name": format!("{zone} temperature"),
            "device_class": "temperature",
            "state_class": "measurement",
            "unit_of_measurement": "°C",
            "state_topic": connection.temperature_topic(zone),
            // A reading must not outlast its camera.
            "expire_after": TEMPERATURE_EXPIRES_S,
        });
        entities.push(Entity { component: "sensor", object: prefixed("temperature", zone), settings: temperature });
    }
    entities
}

/// Whether each rule has an alarm, the latest alarm's picture, and the arming.
fn alarm_entities(settings: &MqttSettings) -> Vec<Entity> {
    let connection = &settings.connection;
    let mut entities = Vec::new();
    for rule in &settings.rules {
        let alarm = json!({
            "name": rule.name,
            "device_class": if rule.is_on_heat() { "heat" } else { "safety" },
            "value_template": ON_ABOVE_ZERO,
            "state_topic": connection.rule_topic(&rule.name),
        });
        entities.push(Entity { component: "binary_sensor", object: prefixed("alarm", &rule.name), settings: alarm });
    }
    if settings.rules.is_empty() {
        return entities;
    }
    let picture = json!({ "name": "Last alarm", "topic": connection.picture_topic(), "image_encoding": "b64" });
    entities.push(Entity { component: "camera", object: "picture".into(), settings: picture });
    if connection.takes_commands {
        let arming = json!({
            "name": "Arming",
            "options": Arming::ALL,
            "state_topic": connection.arming_topic(),
            "command_topic": connection.command_topic(),
        });
        entities.push(Entity { component: "select", object: "arming".into(), settings: arming });
    }
    entities
}

/// The colon, which [`identifier`] replaces and accounts for, keeps it apart from every zone's name.
fn prefixed(kind: &str, name: &str) -> String {
    identifier(&format!("{kind}:{name}"))
}

fn add_common_fields(entity: &mut Value, settings: &MqttSettings) {
    // A rig that is connected but blind must not report an empty zone.
    entity["availability_topic"] = settings.connection.status_topic().into();
    entity["availability_template"] = "{{ 'online' if value_json.detecting else 'offline' }}".into();
    entity["device"] = json!({
        "identifiers": [node_id(settings)],
        "name": settings.rig,
        "model": "pitviper",
        "sw_version": VERSION,
    });
    entity["origin"] = json!({ "name": "pitviper", "sw_version": VERSION });
}
