//! The certificates of a connection, read and checked before it is tried.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

use crate::config::{MqttConfig, SecretFile};
use crate::error::{Error, Result, bad_input, failure};
use crate::store;

const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
const MAX_AUTHORITIES_BYTES: u64 = 8 << 20;

/// The TLS settings of a connection to a broker. Two are equal if they were read from the same certificates.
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

impl Tls {
    pub fn read(mqtt: &MqttConfig) -> Result<Self> {
        let Authorities { pem: authorities, roots, .. } = Authorities::read("mqtt", mqtt.ca_file.as_ref())?;
        let builder = builder_trusting(roots)?;
        let (Some(cert_file), Some(key_file)) = (&mqtt.cert_file, &mqtt.key_file) else {
            let config = builder.with_no_client_auth();
            return Ok(Self { config: Arc::new(config), digest: store::sha256_hex(&authorities) });
        };
        let chain = cert_file.read("mqtt.cert_file")?;
        let key = private_key(&key_file.read("mqtt.key_file")?)?;
        let config = builder.with_client_auth_cert(certificates("mqtt.cert_file", &chain)?, key).map_err(|error| {
            bad_input!(
                "`outputs.mqtt.cert_file` and `key_file` cannot be used together: {error}; name an X.509 version 3 \
                 certificate and its own key"
            )
        })?;
        Ok(Self { config: Arc::new(config), digest: store::sha256_hex(&[authorities, chain].concat()) })
    }
}

/// The authorities that an output trusts: those of its `ca_file`, or else the system's.
pub struct Authorities {
    pem: Vec<u8>,
    pub certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Authorities {
    /// `output` is its key in the rig file.
    pub fn read(output: &str, ca_file: Option<&SecretFile>) -> Result<Self> {
        let key = format!("{output}.ca_file");
        let pem = match ca_file {
            Some(file) => file.read(&key)?,
            None => store::read(Path::new(SYSTEM_AUTHORITIES), MAX_AUTHORITIES_BYTES).map_err(|error| {
                Error::unreadable(
                    SYSTEM_AUTHORITIES,
                    &error,
                    &format!("Install ca-certificates, or set `outputs.{key}`"),
                )
            })?,
        };
        let certificates = certificates(&key, &pem)?;
        let mut roots = RootCertStore::empty();
        let (added, _ignored) = roots.add_parsable_certificates(certificates.clone());
        if added == 0 {
            return Err(bad_input!("`outputs.{key}`: its certificates are damaged; copy the file again"));
        }
        Ok(Self { pem, certificates, roots })
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that this crate builds")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn builder_trusting(roots: RootCertStore) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| failure!("cannot set up TLS: {error}"))?;
    Ok(builder.with_root_certificates(roots))
}

/// `setting` is the key under `outputs` that names the PEM file.
fn certificates(setting: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    match parsed {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(bad_input!(
            "`outputs.{setting}` holds no certificate; name a PEM file, which has a BEGIN CERTIFICATE line"
        )),
    }
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem)
        .map_err(|_| bad_input!("`outputs.mqtt.key_file` holds no private key; name a PEM file without a passphrase"))
}
