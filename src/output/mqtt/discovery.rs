//! The announcements by which Home Assistant discovers the rig's zones.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::settings::MqttSettings;
use super::topic::identifier;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn node_id(settings: &MqttSettings) -> String {
    format!("pitviper-{}", identifier(&settings.rig))
}

/// The topic filter that matches every announcement that this rig has ever made. `None` if discovery is off.
pub fn announcement_filter(settings: &MqttSettings) -> Option<String> {
    let prefix = settings.discovery_prefix.as_ref()?;
    Some(format!("{prefix}/+/{}/+/config", node_id(settings)))
}

/// Payloads by topic. Each zone has two entities: whether it is occupied, and by how many.
pub fn announcements(settings: &MqttSettings) -> BTreeMap<String, String> {
    let mut announcements = BTreeMap::new();
    let Some(prefix) = &settings.discovery_prefix else { return announcements };
    let node = node_id(settings);
    for zone in &settings.zones {
        let occupied = json!({
            "name": zone,
            "device_class": "occupancy",
            "value_template": "{{ 'ON' if value | int > 0 else 'OFF' }}",
        });
        let count = json!({ "name": format!("{zone} count"), "state_class": "measurement" });
        let object = identifier(zone);
        for (component, mut entity) in [("binary_sensor", occupied), ("sensor", count)] {
            entity["unique_id"] = format!("{node}/{object}/{component}").into();
            add_common_fields(&mut entity, settings, zone);
            announcements.insert(format!("{prefix}/{component}/{node}/{object}/config"), entity.to_string());
        }
    }
    announcements
}

fn add_common_fields(entity: &mut Value, settings: &MqttSettings, zone: &str) {
    entity["state_topic"] = settings.connection.zone_topic(zone).into();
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
