//! `outputs`: which outputs are on, and the settings of those that have few.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::http::HttpConfig;
use super::mqtt::MqttConfig;
use super::rtsp::RtspConfig;
use super::switch::Switch;
use super::validation::{Checked, InvalidValue, in_range};
use super::webhook::WebhookConfig;

/// Where the messages go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputsConfig {
    /// JSON lines. The default is on unless the messages go to the journal, MQTT or HTTP, but never under systemd.
    pub stdout: Option<bool>,
    /// Log entries when what is seen changes. The default is on under systemd.
    pub journal: Option<Switch<JournalConfig>>,
    pub mqtt: Option<MqttConfig>,
    /// Metrics, the message stream, snapshots and the live page.
    pub http: Option<Switch<HttpConfig>>,
    pub webhook: Option<WebhookConfig>,
    /// Video with boxes, for the site's recorder.
    pub rtsp: Option<Switch<RtspConfig>>,
    /// The time between summaries of latency, rates and drops in the log.
    pub summary_s: f64,
}

impl Default for OutputsConfig {
    fn default() -> Self {
        Self { stdout: None, journal: None, mqtt: None, http: None, webhook: None, rtsp: None, summary_s: 60.0 }
    }
}

/// Log entries about what is seen.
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

/// Where the rig's name comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum RigName {
    /// The rig file sets `name`.
    Written,
    FromFileStem,
}

impl OutputsConfig {
    pub(super) fn complete(&mut self, folder: &Path, rig_name: RigName) -> Checked {
        if let Some(mqtt) = &mut self.mqtt {
            mqtt.complete(folder).map_err(|problem| problem.under("mqtt"))?;
            if rig_name == RigName::FromFileStem {
                let message = "rigs on one broker are told apart by name; add a line such as `name: gate-east` at the \
                               top of the file";
                return Err(InvalidValue::at("mqtt", message));
            }
        }
        if let Some(Switch::Set(http)) = &mut self.http {
            http.complete(folder).map_err(|problem| problem.under("http"))?;
        }
        if let Some(webhook) = &mut self.webhook {
            webhook.complete(folder).map_err(|problem| problem.under("webhook"))?;
        }
        if let Some(Switch::Set(rtsp)) = &mut self.rtsp {
            rtsp.complete(folder).map_err(|problem| problem.under("rtsp"))?;
        }
        in_range("summary_s", self.summary_s, 0.1..=86_400.0)?;
        if let Some(journal) = self.requested_journal() {
            in_range("journal.max_per_second", journal.max_per_second, 0.001..=100.0)?;
        }
        Ok(())
    }

    /// The journal output's settings, if it is on.
    pub fn journal(&self, under_systemd: bool) -> Option<JournalConfig> {
        if self.journal.is_none() && under_systemd {
            return Some(JournalConfig::default());
        }
        self.requested_journal()
    }

    /// The journal output's settings, if the rig file itself turns it on.
    fn requested_journal(&self) -> Option<JournalConfig> {
        self.journal.clone()?.settings()
    }

    /// The HTTP server's settings, if it is on.
    pub fn http(&self) -> Option<HttpConfig> {
        self.http.clone()?.settings()
    }

    /// The RTSP server's settings, if it is on.
    pub fn rtsp(&self) -> Option<RtspConfig> {
        self.rtsp.clone()?.settings()
    }

    /// Serves HTTP on loopback, on the usual port or else on any.
    pub fn serve_locally(&mut self) {
        self.http = Some(Switch::Set(HttpConfig { any_port: true, ..HttpConfig::default() }));
    }

    /// Whether messages are printed on standard output.
    pub fn stdout(&self, under_systemd: bool) -> bool {
        if let Some(requested) = self.stdout {
            return requested;
        }
        let has_other_output = self.requested_journal().is_some() || self.mqtt.is_some() || self.http().is_some();
        !under_systemd && !has_other_output
    }
}
