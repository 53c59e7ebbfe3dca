//! Decides which requests are answered, before any route sees them.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::config::{HttpConfig, SecretFile};
use crate::error::{Result, bad_input};
use crate::store::sha256_hex;

const MIN_TOKEN_LENGTH: usize = 16;
const SECURITY_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// The hosts and the token that a request must have.
#[derive(Clone, PartialEq)]
pub struct Guard {
    /// Digests are compared, so the time that takes tells nothing about the token.
    token_digest: Option<String>,
    /// The names by which clients may ask, besides IP addresses.
    hosts: Vec<String>,
}

impl Guard {
    pub fn read(http: &HttpConfig) -> Result<Self> {
        let token_digest = http.token_file.as_ref().map(read_token_digest).transpose()?;
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let mut hosts = vec!["localhost".to_owned(), format!("{own_name}.local"), own_name];
        hosts.extend_from_slice(&http.hosts);
        Ok(Self { token_digest, hosts })
    }

    /// A web page can point a name of its own at this address, and so read from it. It cannot do that with an IP
    /// address, or with a name that is ours.
    fn knows_host(&self, headers: &HeaderMap) -> bool {
        let Some(host) = header_text(headers, header::HOST) else { return false };
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address || self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name.trim_end_matches('.')))
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        let Some(expected) = &self.token_digest else { return true };
        let token = header_text(headers, header::AUTHORIZATION).and_then(presented_token);
        token.is_some_and(|token| sha256_hex(&token) == *expected)
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        if !self.knows_host(headers) {
            let why =
                "This host name is not known here. Use the IP address, or add the name to `outputs.http.hosts`.\n";
            return Some((StatusCode::MISDIRECTED_REQUEST, why).into_response());
        }
        if !self.is_authorized(headers) {
            let why = "Send the token as `Authorization: Bearer`, or in a browser as the password, with any name.\n";
            let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"pitviper\"")];
            return Some((StatusCode::UNAUTHORIZED, challenge, why).into_response());
        }
        if has_body(headers) {
            return Some((StatusCode::PAYLOAD_TOO_LARGE, "No request here has a body.\n").into_response());
        }
        None
    }
}

fn read_token_digest(file: &SecretFile) -> Result<String> {
    let token = file.read_line("http.token_file")?;
    if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(bad_input!(
            "`outputs.http.token_file`: the token needs {MIN_TOKEN_LENGTH} or more ASCII characters and no spaces; \
             make one with `openssl rand -hex 16`"
        ));
    }
    Ok(sha256_hex(token.as_bytes()))
}

fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn has_body(headers: &HeaderMap) -> bool {
    let has_length = header_text(headers, header::CONTENT_LENGTH).is_some_and(|length| length != "0");
    has_length || headers.contains_key(header::TRANSFER_ENCODING)
}

/// A bearer token, or the password of a basic login.
fn presented_token(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let login = STANDARD_PAD_INDIFFERENT.decode(value.trim()).ok()?;
            let colon = login.iter().position(|&byte| byte == b':')?;
            Some(login[colon + 1..].to_vec())
        }
        _ => None,
    }
}

/// The middleware: refuses the request or passes it on, and adds the security headers to either answer.
pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.headers()) {
        Some(refusal) => ([(header::CONNECTION, "close")], refusal).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
