//! What the webhook needs of the rig file, with its secrets read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::config::{Config, SecretFile, WebhookConfig};
use crate::error::{Result, bad_input};
use crate::output::tls;
use crate::store::identifier;

/// For one request, from looking up the name to the answer's head.
pub const REQUEST_WITHIN: Duration = Duration::from_secs(15);

/// Where the requests go, and what they carry besides an alarm.
#[derive(Clone)]
pub struct Endpoint {
    pub agent: Agent,
    pub url: String,
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
}

/// The settings of the webhook.
pub struct WebhookSettings {
    pub endpoint: Endpoint,
    /// The part of the address that may be shown.
    pub server: String,
    pub picture: bool,
    pub spool_file: PathBuf,
    /// In bytes. Without one, nothing is written.
    pub spool_limit: Option<u64>,
}

impl WebhookSettings {
    pub fn read(config: &Config, webhook: &WebhookConfig) -> Result<Self> {
        let authorization = webhook.token_file.as_ref().map(read_authorization).transpose()?;
        Ok(Self {
            endpoint: Endpoint { agent: agent(webhook)?, url: webhook.url.clone(), authorization },
            server: webhook.server.clone(),
            picture: webhook.picture,
            spool_file: config.state_dir.join(format!("spool/{}.webhook.redb", identifier(&config.name))),
            spool_limit: webhook.spool.clone().settings().map(|spool| spool.max_bytes()),
        })
    }
}

fn read_authorization(file: &SecretFile) -> Result<String> {
    let line = file.read_line("webhook.token_file")?;
    let token = line.trim();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(bad_input!(
            "`outputs.webhook.token_file`: a token is one word of ASCII characters; write it alone, without `Bearer`"
        ));
    }
    Ok(format!("Bearer {token}"))
}

/// It follows no redirection, which would drop the alarm or take the token elsewhere.
fn agent(webhook: &WebhookConfig) -> Result<Agent> {
    let mut builder = Agent::config_builder()
        .timeout_global(Some(REQUEST_WITHIN))
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(0)
        .proxy(None)
        .user_agent(concat!("pitviper/", env!("CARGO_PKG_VERSION")));
    if webhook.url.starts_with("https:") {
        let authorities = tls::Authorities::read("webhook", webhook.ca_file.as_ref())?;
        let roots = authorities.certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots)))
            .unversioned_rustls_crypto_provider(tls::provider());
        builder = builder.tls_config(tls.build());
    }
    Ok(builder.build().new_agent())
}
