use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::yaml::{Checked, Problem, in_range};
use super::{HttpConfig, MqttConfig};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputsConfig {
    /// JSON lines. The default is on when there is no other output, but never under systemd.
    pub stdout: Option<bool>,
    /// Log entries when what is seen changes. The default is on under systemd.
    pub journal: Option<Switch<JournalConfig>>,
    pub mqtt: Option<MqttConfig>,
    /// Metrics, the message stream, snapshots and the live page.
    pub http: Option<Switch<HttpConfig>>,
    /// The time between summaries of latency, rates and drops in the log.
    pub summary_s: f64,
}

impl Default for OutputsConfig {
    fn default() -> Self {
        Self { stdout: None, journal: None, mqtt: None, http: None, summary_s: 60.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalConfig {
    pub max_per_second: f64,
}

impl Default for JournalConfig {
    fn default() -> Self {
        Self { max_per_second: 1.0 }
    }
}

impl OutputsConfig {
    /// `named` says whether the rig file sets `name`.
    pub(super) fn complete(&mut self, folder: &Path, named: bool) -> Checked {
        if let Some(mqtt) = &mut self.mqtt {
            mqtt.complete(folder).map_err(|problem| problem.under("mqtt"))?;
            if !named {
                return Err(Problem::at(
                    "mqtt",
                    "rigs on one broker are told apart by name; add a line such as `name: gate-east` at the top of the file",
                ));
            }
        }
        if let Some(Switch::Set(http)) = &mut self.http {
            http.complete(folder).map_err(|problem| problem.under("http"))?;
        }
        in_range("summary_s", self.summary_s, 0.1..=86_400.0)?;
        in_range("journal.max_per_second", self.journal(false).map(|journal| journal.max_per_second), 0.001..=100.0)
    }

    pub fn journal(&self, under_systemd: bool) -> Option<JournalConfig> {
        self.journal.clone().unwrap_or(Switch::Plain(under_systemd)).settings()
    }

    pub fn http(&self) -> Option<HttpConfig> {
        self.http.clone()?.settings()
    }

    /// Serves HTTP on loopback, on the usual port or else on any.
    pub fn serve_locally(&mut self) {
        self.http = Some(Switch::Set(HttpConfig { any_port: true, ..HttpConfig::default() }));
    }

    pub fn stdout(&self, under_systemd: bool) -> bool {
        self.stdout
            .unwrap_or(!under_systemd && self.journal(false).is_none() && self.mqtt.is_none() && self.http().is_none())
    }
}

/// `false`, `true` for the defaults, or the settings.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Switch<T> {
    Plain(bool),
    Set(T),
}

impl<T: Default> Switch<T> {
    pub fn settings(self) -> Option<T> {
        match self {
            Self::Plain(on) => on.then(T::default),
            Self::Set(settings) => Some(settings),
        }
    }
}

/// By hand, because a derived untagged enum would hide which key is wrong.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> serde::de::Visitor<'de> for Either<T> {
            type Value = Switch<T>;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("true, false or settings")
            }
            fn visit_bool<E>(self, on: bool) -> Result<Switch<T>, E> {
                Ok(Switch::Plain(on))
            }
            fn visit_map<A: serde::de::MapAccess<'de>>(self, settings: A) -> Result<Switch<T>, A::Error> {
                T::deserialize(serde::de::value::MapAccessDeserializer::new(settings)).map(Switch::Set)
            }
        }
        from.deserialize_any(Either(std::marker::PhantomData))
    }
}
