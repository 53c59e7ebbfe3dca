//! What the MQTT output needs of the rig file, with its secrets read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::tls::Tls;
use crate::config::{Broker, Config, MqttConfig};
use crate::error::Result;

/// A change of any of these needs a new connection.
#[derive(Clone, PartialEq)]
pub struct Connection {
    pub broker: Broker,
    pub client_id: String,
    pub login: Option<(String, String)>,
    pub tls: Option<Tls>,
    pub keep_alive: Duration,
    /// The start of all the rig's topics.
    base: String,
}

impl Connection {
    pub fn topic(&self, name: &str) -> String {
        format!("{}/{name}", self.base)
    }
}

pub struct Settings {
    pub connection: Connection,
    pub rig: String,
    pub only_non_empty: bool,
    pub gap: Duration,
    pub spool_file: PathBuf,
    /// In bytes. Without one, nothing is written.
    pub spool_limit: Option<u64>,
    pub discovery_prefix: Option<String>,
    pub zones: Vec<Arc<str>>,
    pub max_fps: Option<f64>,
}

impl Settings {
    pub fn read(config: &Config, mqtt: &MqttConfig) -> Result<Self> {
        let password = mqtt.password_file.as_ref().map(|file| file.read_line("mqtt.password_file")).transpose()?;
        let connection = Connection {
            broker: mqtt.broker.clone(),
            client_id: mqtt.client_id.clone().unwrap_or_else(|| format!("pitviper-{}", config.name)),
            login: mqtt.username.clone().map(|user| (user, password.unwrap_or_default())),
            tls: mqtt.broker.tls.then(|| Tls::read(mqtt)).transpose()?,
            keep_alive: Duration::from_secs(mqtt.keep_alive_s.into()),
            base: format!("{}/{}", mqtt.topic_prefix, config.name),
        };
        Ok(Self {
            connection,
            rig: config.name.clone(),
            only_non_empty: mqtt.only_non_empty,
            gap: mqtt.max_per_second.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate)),
            spool_file: config.state_dir.join(format!("spool/{}.redb", super::retained::identifier(&config.name))),
            spool_limit: mqtt.spool.clone().settings().map(|spool| (spool.max_mb * 1_048_576.0) as u64),
            discovery_prefix: mqtt.home_assistant.clone().settings().map(|settings| settings.discovery_prefix),
            zones: config.zones.iter().map(|zone| zone.name.clone()).collect(),
            max_fps: config.max_fps,
        })
    }
}
