//! `outputs.webhook`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::mqtt::SpoolConfig;
use super::secret::SecretFile;
use super::switch::Switch;
use super::validation::{Checked, InvalidValue};

const MAX_URL_BYTES: usize = 2048;

/// A server to which the start and the end of each alarm are posted as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct WebhookConfig {
    /// `https://...`, or `http://...` without encryption.
    pub url: String,
    /// Its content is sent as `Authorization: Bearer`.
    pub token_file: Option<SecretFile>,
    /// The authorities to trust, in PEM. The default is the system's.
    pub ca_file: Option<SecretFile>,
    /// Sends the picture with the start of each alarm.
    pub picture: bool,
    /// Keeps alarms on disk while the server cannot take them.
    pub spool: Switch<SpoolConfig>,
    /// The scheme, host and port of `url`. The rest is never shown, because many services put a secret there.
    #[serde(skip)]
    pub server: String,
    /// Whether the requests cross a network unencrypted.
    #[serde(skip)]
    pub is_exposed: bool,
}

impl Default for WebhookConfig {
    fn default() -> Self {
        Self {
            url: String::new(),
            token_file: None,
            ca_file: None,
            picture: true,
            spool: Switch::Plain(true),
            server: String::new(),
            is_exposed: false,
        }
    }
}

impl WebhookConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        let url = self.parse_url()?;
        let is_encrypted = url.scheme() == "https";
        if self.ca_file.is_some() && !is_encrypted {
            return Err(InvalidValue::at("url", "`ca_file` is given, but http:// is not encrypted; write https://"));
        }
        self.server = url.origin().ascii_serialization();
        self.is_exposed = !is_encrypted && !is_loopback(&url);
        self.url = url.into();
        for file in [&mut self.token_file, &mut self.ca_file].into_iter().flatten() {
            file.complete(folder);
        }
        self.spool.clone().settings().map_or(Ok(()), |spool| spool.check())
    }

    fn parse_url(&self) -> Result<Url, InvalidValue> {
        let parsed = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = parsed.filter(|url| url.as_str().len() <= MAX_URL_BYTES) else {
            let fix = format!("write an address such as https://alarms.example/hook, of at most {MAX_URL_BYTES} bytes");
            return Err(InvalidValue::at("url", fix));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(InvalidValue::at("url", "a login does not belong in the rig file; name a `token_file`"));
        }
        Ok(url)
    }

    /// Whether any secret is a systemd credential.
    pub fn has_credentials(&self) -> bool {
        [&self.token_file, &self.ca_file].into_iter().flatten().any(|file| file.credential().is_some())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    }
}
