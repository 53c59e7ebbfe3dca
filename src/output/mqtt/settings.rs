//! What the MQTT output needs of the rig file, with its secrets read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::{AlarmRule, Broker, Config, MqttConfig};
use crate::error::Result;
use crate::output::tls::Tls;
use crate::store::identifier;

/// A user name and its password, which may be empty.
#[derive(Clone, PartialEq)]
pub struct Login {
    pub username: String,
    pub password: String,
}

/// A change of any of these needs a new connection.
#[derive(Clone, PartialEq)]
pub struct ConnectionSettings {
    pub broker: Broker,
    pub client_id: String,
    pub login: Option<Login>,
    pub tls: Option<Tls>,
    pub keep_alive: Duration,
    /// Whether the broker may be asked to retain a publication.
    pub retain: bool,
    /// Whether the broker's clients may arm and disarm the rig.
    pub takes_commands: bool,
    /// The start of all the rig's topics.
    base_topic: String,
}

impl ConnectionSettings {
    fn read(rig: &str, mqtt: &MqttConfig) -> Result<Self> {
        let password = match &mqtt.password_file {
            Some(file) => file.read_line("mqtt.password_file")?,
            None => String::new(),
        };
        let tls = if mqtt.broker.tls { Some(Tls::read(mqtt)?) } else { None };
        Ok(Self {
            broker: mqtt.broker.clone(),
            client_id: mqtt.client_id.clone().unwrap_or_else(|| format!("pitviper-{rig}")),
            login: mqtt.username.clone().map(|username| Login { username, password }),
            tls,
            keep_alive: Duration::from_secs(mqtt.keep_alive_s.into()),
            retain: mqtt.retain,
            takes_commands: mqtt.arming,
            base_topic: format!("{}/{rig}", mqtt.topic_prefix),
        })
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}/{name}", self.base_topic)
    }

    pub fn status_topic(&self) -> String {
        self.topic("status")
    }

    /// Where the number of objects in a zone is published.
    pub fn zone_topic(&self, zone: &str) -> String {
        self.topic(&format!("zones/{}", identifier(zone)))
    }

    pub fn temperature_topic(&self, zone: &str) -> String {
        self.topic(&format!("temperatures/{}", identifier(zone)))
    }

    /// Where the number of a rule's alarms that are going on is published.
    pub fn rule_topic(&self, rule: &str) -> String {
        self.topic(&format!("active/{}", identifier(rule)))
    }

    pub fn picture_topic(&self) -> String {
        self.topic("picture")
    }

    pub fn arming_topic(&self) -> String {
        self.topic("arming")
    }

    pub fn command_topic(&self) -> String {
        self.topic("arming/set")
    }
}

/// The settings of the MQTT output.
pub struct MqttSettings {
    pub connection: ConnectionSettings,
    pub rig: String,
    pub only_non_empty: bool,
    /// The time between messages on the detections topic, from `max_per_second`. Zero without a limit.
    pub min_interval: Duration,
    pub spool_file: PathBuf,
    /// In bytes. Without one, nothing is written.
    pub spool_limit: Option<u64>,
    /// The start of Home Assistant's discovery topics. Without one, nothing is announced.
    pub discovery_prefix: Option<String>,
    pub zones: Vec<Arc<str>>,
    /// The zones that an alarm on heat watches.
    pub heat_zones: Vec<Arc<str>>,
    pub rules: Vec<AlarmRule>,
    /// Without a model, nothing is counted in the zones.
    pub has_model: bool,
}

impl MqttSettings {
    pub fn read(config: &Config, mqtt: &MqttConfig) -> Result<Self> {
        Ok(Self {
            connection: ConnectionSettings::read(&config.name, mqtt)?,
            rig: config.name.clone(),
            only_non_empty: mqtt.only_non_empty,
            min_interval: mqtt.max_per_second.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate)),
            spool_file: config.state_dir.join(format!("spool/{}.redb", identifier(&config.name))),
            spool_limit: mqtt.spool.clone().settings().map(|spool| spool.max_bytes()),
            discovery_prefix: mqtt.home_assistant.clone().settings().map(|settings| settings.discovery_prefix),
            zones: config.zones.iter().map(|zone| zone.name.clone()).collect(),
            heat_zones: config
                .alarms
                .iter()
                .filter(|rule| rule.is_on_heat())
                .filter_map(|rule| rule.zone.clone())
                .collect(),
            rules: config.alarms.clone(),
            has_model: config.has_model(),
        })
    }
}
