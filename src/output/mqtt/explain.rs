//! Turns the error that ended a connection into its cause and its fix, for the operator.

use std::io;

use rumqttc::ConnectReturnCode::{BadClientId, BadUserNamePassword, NotAuthorized};
use rumqttc::{ConnectionError, StateError, TlsError};
use rustls::CertificateError::{ExpiredContext, NotValidYetContext};

use crate::output::vitals::Failure;

fn because(cause: impl Into<String>, fix: &str) -> Failure {
    Failure { cause: cause.into(), fix: fix.into() }
}

pub fn no_answer() -> Failure {
    because("it does not answer", "check the network and the broker")
}

pub fn explain(error: &ConnectionError) -> Failure {
    let cause = match io_error(error) {
        Some(inner) => inner.to_string(),
        None => error.to_string(),
    };
    if let Some(explanation) = explain_tls(error, &cause) {
        return explanation;
    }
    match error {
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            because("it refused the login", "check `username`, `password_file` and the broker's access list")
        }
        ConnectionError::ConnectionRefused(BadClientId) => because("it refused the client's name", "set `client_id`"),
        ConnectionError::NetworkTimeout
        | ConnectionError::FlushTimeout
        | ConnectionError::MqttState(StateError::AwaitPingResp) => no_answer(),
        ConnectionError::Io(_) => because(cause, "check `url`, and that the broker runs"),
        // MQTT 3.1.1 gives a broker no way to say why it hangs up.
        _ => because(
            format!("the connection ended ({cause})"),
            "if this goes on, check that the port suits mqtt:// or mqtts://, that the broker accepts `cert_file`, and \
             that no other rig has this name. If the broker allows no retained messages, set `retain: false`",
        ),
    }
}

/// `None` unless a certificate was refused, by either side.
fn explain_tls(error: &ConnectionError, cause: &str) -> Option<Failure> {
    let explanation = match tls_error(error)? {
        // The cause is left out: it holds the present time, which would make each attempt a new problem.
        rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            because("its certificate is not valid at this date", "check this machine's clock, or renew the certificate")
        }
        rustls::Error::InvalidCertificate(_) => because(
            format!("its certificate is refused ({cause})"),
            "check `ca_file`, and that the certificate has the host of `url` as a subjectAltName",
        ),
        rustls::Error::AlertReceived(_) => {
            because(format!("it refused the TLS connection ({cause})"), "check `cert_file` and `key_file`")
        }
        _ => return None,
    };
    Some(explanation)
}

/// The failure of the socket, which `rumqttc` wraps differently at each stage of a connection.
fn io_error(error: &ConnectionError) -> Option<&io::Error> {
    match error {
        ConnectionError::Io(inner)
        | ConnectionError::Tls(TlsError::Io(inner))
        | ConnectionError::MqttState(StateError::Deserialization(rumqttc::Error::Io(inner))) => Some(inner),
        _ => None,
    }
}

fn tls_error(error: &ConnectionError) -> Option<&rustls::Error> {
    if let ConnectionError::Tls(TlsError::TLS(inner)) = error {
        return Some(inner);
    }
    io_error(error)?.get_ref()?.downcast_ref()
}
