//! The certificates of a connection, read and checked before it is tried.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::config::MqttConfig;
use crate::error::{Result, bad_input, failure};
use crate::store;

const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(Clone)]
pub struct Tls {
    pub config: Arc<ClientConfig>,
    /// Of the files' content, so that a reload finds a renewed certificate.
    digest: String,
}

impl PartialEq for Tls {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

fn certificates(key: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| {
        bad_input!("`outputs.mqtt.{key}` holds no certificate; name a PEM file, which has a BEGIN CERTIFICATE line")
    })
}

impl Tls {
    pub fn read(mqtt: &MqttConfig) -> Result<Self> {
        let mut content = match &mqtt.ca_file {
            Some(file) => file.read("mqtt.ca_file")?,
            None => store::read(Path::new(SYSTEM_AUTHORITIES), 8 << 20).map_err(|error| {
                bad_input!(
                    "cannot read {SYSTEM_AUTHORITIES}: {error}; install ca-certificates, or set `outputs.mqtt.ca_file`"
                )
            })?,
        };
        let mut roots = RootCertStore::empty();
        if roots.add_parsable_certificates(certificates("ca_file", &content)?).0 == 0 {
            return Err(bad_input!("`outputs.mqtt.ca_file`: its certificates are damaged; copy the file again"));
        }
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is the provider that this crate builds"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| failure!("cannot set up TLS: {error}"))?
            .with_root_certificates(roots);
        let config = match mqtt.cert_file.as_ref().zip(mqtt.key_file.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => {
                let (chain, key) = (chain.read("mqtt.cert_file")?, key.read("mqtt.key_file")?);
                let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| {
                    bad_input!("`outputs.mqtt.key_file` holds no private key; name a PEM file without a passphrase")
                })?;
                content.extend(&chain);
                builder.with_client_auth_cert(certificates("cert_file", &chain)?, key).map_err(|error| {
                    bad_input!(
                        "`outputs.mqtt.cert_file` and `key_file` cannot be used together: {error}; name an X.509 \
                         version 3 certificate and its own key"
                    )
                })?
            }
        };
        Ok(Self { config: Arc::new(config), digest: store::sha256_hex(&content) })
    }
}
