//! `outputs.mqtt`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::broker::Broker;
use super::secret::SecretFile;
use super::switch::Switch;
use super::validation::{Checked, InvalidValue, in_range};

const MAX_TEXT_BYTES: usize = 256;
const BYTES_PER_MB: f64 = 1_048_576.0;

/// The MQTT broker, and what is published to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct MqttConfig {
    /// `mqtt://host:1883`, or `mqtts://host:8883` for TLS.
    pub url: String,
    pub username: Option<String>,
    pub password_file: Option<SecretFile>,
    /// The authorities to trust, in PEM. The default is the system's.
    pub ca_file: Option<SecretFile>,
    /// The client's certificate chain, in PEM.
    pub cert_file: Option<SecretFile>,
    pub key_file: Option<SecretFile>,
    /// The default is `pitviper-` and the rig's name.
    pub client_id: Option<String>,
    pub topic_prefix: String,
    /// A silent broker is given up after one to two of these.
    pub keep_alive_s: u16,
    /// Whether the broker is asked to retain the status and the zones. Turn it off for one that refuses to.
    pub retain: bool,
    /// Leave out messages without detections, except the first after some.
    pub only_non_empty: bool,
    /// The most messages a second on the `detections` topic. Events are never left out.
    pub max_per_second: Option<f64>,
    /// Keeps messages on disk while the broker cannot take them.
    pub spool: Switch<SpoolConfig>,
    /// Whether the alarms can be armed and disarmed through the broker.
    pub arming: bool,
    /// Announces each zone and each alarm to Home Assistant.
    pub home_assistant: Switch<HomeAssistantConfig>,
    /// What `url` says.
    #[serde(skip)]
    pub broker: Broker,
}

impl Default for MqttConfig {
    fn default() -> Self {
        Self {
            url: String::new(),
            username: None,
            password_file: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            client_id: None,
            topic_prefix: "pitviper".into(),
            keep_alive_s: 5,
            retain: true,
            only_non_empty: false,
            max_per_second: None,
            spool: Switch::Plain(true),
            arming: true,
            home_assistant: Switch::Plain(false),
            broker: Broker::default(),
        }
    }
}

/// The store on disk for messages that have not been delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SpoolConfig {
    /// The disk space that the spool may take. Beyond it the oldest messages go.
    pub max_mb: f64,
}

impl Default for SpoolConfig {
    fn default() -> Self {
        Self { max_mb: 512.0 }
    }
}

impl SpoolConfig {
    pub fn max_bytes(&self) -> u64 {
        (self.max_mb * BYTES_PER_MB) as u64
    }

    pub(super) fn check(&self) -> Checked {
        in_range("spool.max_mb", self.max_mb, 0.1..=16_384.0)
    }
}

/// Home Assistant's MQTT discovery.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HomeAssistantConfig {
    pub discovery_prefix: String,
}

impl Default for HomeAssistantConfig {
    fn default() -> Self {
        Self { discovery_prefix: "homeassistant".into() }
    }
}

fn check_text(key: &str, text: &str) -> Checked {
    if !(1..=MAX_TEXT_BYTES).contains(&text.len()) || text.contains(char::is_control) {
        return Err(InvalidValue::at(key, format!("write 1 to {MAX_TEXT_BYTES} bytes of text on one line")));
    }
    Ok(())
}

fn check_prefix(key: &str, prefix: &str) -> Checked {
    check_text(key, prefix)?;
    let has_wildcard = prefix.contains(['+', '#']);
    let is_reserved = prefix.starts_with('$');
    let has_empty_level = prefix.split('/').any(str::is_empty);
    if has_wildcard || is_reserved || has_empty_level {
        let fix = "write topic levels such as site/cameras, without + or #, or a $ or / at an end";
        return Err(InvalidValue::at(key, fix));
    }
    Ok(())
}

impl MqttConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.broker = Broker::parse(&self.url).map_err(|fix| InvalidValue::at("url", fix))?;
        self.check_names()?;
        self.check_ranges()?;
        self.check_secret_files()?;
        let files = [&mut self.password_file, &mut self.ca_file, &mut self.cert_file, &mut self.key_file];
        for file in files.into_iter().flatten() {
            file.complete(folder);
        }
        Ok(())
    }

    fn check_names(&self) -> Checked {
        if let Some(username) = &self.username {
            check_text("username", username)?;
        }
        if let Some(client_id) = &self.client_id {
            check_text("client_id", client_id)?;
        }
        check_prefix("topic_prefix", &self.topic_prefix)?;
        if let Some(settings) = self.home_assistant.clone().settings() {
            check_prefix("home_assistant.discovery_prefix", &settings.discovery_prefix)?;
        }
        Ok(())
    }

    fn check_ranges(&self) -> Checked {
        in_range("keep_alive_s", self.keep_alive_s, 2..=600)?;
        in_range("max_per_second", self.max_per_second, 0.001..=1000.0)?;
        self.spool.clone().settings().map_or(Ok(()), |spool| spool.check())
    }

    fn check_secret_files(&self) -> Checked {
        if self.password_file.is_some() && self.username.is_none() {
            return Err(InvalidValue::at("password_file", "a password needs a user; add `username`"));
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(InvalidValue::in_section(
                "a client certificate needs both `cert_file` and `key_file`; add the other",
            ));
        }
        if !self.broker.tls && (self.ca_file.is_some() || self.cert_file.is_some()) {
            return Err(InvalidValue::at(
                "url",
                "certificates are given, but mqtt:// is not encrypted; write mqtts://",
            ));
        }
        Ok(())
    }

    /// Whether any secret is a systemd credential.
    pub fn has_credentials(&self) -> bool {
        let files = [&self.password_file, &self.ca_file, &self.cert_file, &self.key_file];
        files.into_iter().flatten().any(|file| file.credential().is_some())
    }
}
