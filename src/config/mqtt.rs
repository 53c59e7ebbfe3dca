//! `outputs.mqtt`.

use std::net::Ipv6Addr;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretFile;
use super::outputs::Switch;
use super::yaml::{Checked, Problem, in_range, is_host_name};

const MAX_TEXT: usize = 256;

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
    /// Leave out messages without detections, except the first after some.
    pub only_non_empty: bool,
    /// The most messages a second on the `detections` topic. Events are never left out.
    pub max_per_second: Option<f64>,
    /// Keeps messages on disk while the broker cannot take them.
    pub spool: Switch<SpoolConfig>,
    /// Announces each zone to Home Assistant.
    pub home_assistant: Switch<HomeAssistantConfig>,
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
            only_non_empty: false,
            max_per_second: None,
            spool: Switch::Plain(true),
            home_assistant: Switch::Plain(false),
            broker: Broker::default(),
        }
    }
}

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

/// What `url` says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Broker {
    pub tls: bool,
    /// An IPv6 address is without its brackets.
    pub host: String,
    pub port: u16,
}

impl Broker {
    fn parse(url: &str) -> Result<Self, &'static str> {
        let (tls, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("mqtt") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("mqtts") => (true, rest),
            _ => return Err("write mqtt://host:1883, or mqtts://host:8883 for TLS"),
        };
        if rest.contains('@') {
            return Err("a login does not belong in the address; use `username` and `password_file`");
        }
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        if rest.contains('/') {
            return Err("the address has a path; remove it, and set topics with `topic_prefix`");
        }
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|&port| port > 0)),
            None => (rest, Some(if tls { 8883 } else { 1883 })),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let host =
            bracketed.filter(|host| host.parse::<Ipv6Addr>().is_ok()).or(Some(host).filter(|host| is_host_name(host)));
        Ok(Self {
            tls,
            host: host.ok_or("the host is not valid; write a name, an IPv4 address, or an IPv6 address in [ ]")?.into(),
            port: port.ok_or("the port is not valid; write a number from 1 to 65535")?,
        })
    }
}

impl std::fmt::Display for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{}://{open}{}{close}:{}", if self.tls { "mqtts" } else { "mqtt" }, self.host, self.port)
    }
}

fn check_text(key: &str, text: &str) -> Checked {
    if !(1..=MAX_TEXT).contains(&text.len()) || text.contains(char::is_control) {
        return Err(Problem::at(key, format!("write 1 to {MAX_TEXT} bytes of text on one line")));
    }
    Ok(())
}

fn check_prefix(key: &str, prefix: &str) -> Checked {
    check_text(key, prefix)?;
    if prefix.contains(['+', '#']) || prefix.starts_with('$') || prefix.split('/').any(str::is_empty) {
        return Err(Problem::at(key, "write topic levels such as site/cameras, without + or #, or a $ or / at an end"));
    }
    Ok(())
}

impl MqttConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.broker = Broker::parse(&self.url).map_err(|fix| Problem::at("url", fix))?;
        for (key, text) in [("username", &self.username), ("client_id", &self.client_id)] {
            text.iter().try_for_each(|text| check_text(key, text))?;
        }
        check_prefix("topic_prefix", &self.topic_prefix)?;
        if let Some(settings) = self.home_assistant.clone().settings() {
            check_prefix("home_assistant.discovery_prefix", &settings.discovery_prefix)?;
        }
        in_range("keep_alive_s", self.keep_alive_s, 2..=600)?;
        in_range("max_per_second", self.max_per_second, 0.001..=1000.0)?;
        in_range("spool.max_mb", self.spool.clone().settings().map(|spool| spool.max_mb), 0.1..=16_384.0)?;
        if self.password_file.is_some() && self.username.is_none() {
            return Err(Problem::at("password_file", "a password needs a user; add `username`"));
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(Problem::at("", "a client certificate needs both `cert_file` and `key_file`; add the other"));
        }
        if !self.broker.tls && (self.ca_file.is_some() || self.cert_file.is_some()) {
            return Err(Problem::at("url", "certificates are given, but mqtt:// is not encrypted; write mqtts://"));
        }
        let files = [&mut self.password_file, &mut self.ca_file, &mut self.cert_file, &mut self.key_file];
        files.into_iter().flatten().for_each(|file| file.complete(folder));
        Ok(())
    }

    pub fn has_credentials(&self) -> bool {
        let files = [&self.password_file, &self.ca_file, &self.cert_file, &self.key_file];
        files.into_iter().flatten().any(|file| file.credential().is_some())
    }
}
