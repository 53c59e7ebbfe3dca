//! Decides which requests are answered, before any route sees them.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::config::HttpConfig;
use crate::error::{Result, bad_input};
use crate::store::sha256_hex;

const MIN_TOKEN: usize = 16;
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

#[derive(Clone, PartialEq)]
pub struct Guard {
    /// Digests are compared, so the time that takes tells nothing about the token.
    token_digest: Option<String>,
    hosts: Vec<String>,
}

impl Guard {
    pub fn read(http: &HttpConfig) -> Result<Self> {
        let token = http.token_file.as_ref().map(|file| file.read_line("http.token_file")).transpose()?;
        if token.as_ref().is_some_and(|token| token.len() < MIN_TOKEN || !token.chars().all(|c| c.is_ascii_graphic())) {
            return Err(bad_input!(
                "`outputs.http.token_file`: the token needs {MIN_TOKEN} or more ASCII characters and no spaces; make \
                 one with `openssl rand -hex 16`"
            ));
        }
        let own = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let hosts = ["localhost".into(), format!("{own}.local"), own].into_iter().chain(http.hosts.clone()).collect();
        Ok(Self { token_digest: token.map(|token| sha256_hex(token.as_bytes())), hosts })
    }

    /// A web page can point a name of its own at this address, and so read from it. It cannot do that with an IP
    /// address, or with a name that is ours.
    fn knows(&self, host: &str) -> bool {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name.trim_end_matches('.')))
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if !text(header::HOST).is_some_and(|host| self.knows(host)) {
            let why =
                "This host name is not known here. Use the IP address, or add the name to `outputs.http.hosts`.\n";
            return Some((StatusCode::MISDIRECTED_REQUEST, why).into_response());
        }
        if self.token_digest.is_some()
            && self.token_digest != text(header::AUTHORIZATION).and_then(token).map(|token| sha256_hex(&token))
        {
            let why = "Send the token as `Authorization: Bearer`, or in a browser as the password, with any name.\n";
            let ask = [(header::WWW_AUTHENTICATE, "Basic realm=\"pitviper\"")];
            return Some((StatusCode::UNAUTHORIZED, ask, why).into_response());
        }
        let has_body = headers.contains_key(header::TRANSFER_ENCODING)
            || text(header::CONTENT_LENGTH).is_some_and(|length| length != "0");
        has_body.then(|| (StatusCode::PAYLOAD_TOO_LARGE, "No request here has a body.\n").into_response())
    }
}

/// A bearer token, or the password of a basic login.
fn token(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => Some(from_base64(value.trim())?.splitn(2, |&byte| byte == b':').nth(1)?.to_vec()),
        _ => None,
    }
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits: Vec<usize> = text.trim_end_matches('=').chars().map(|c| DIGITS.find(c)).collect::<Option<_>>()?;
    let bytes = |group: &[usize]| {
        let bits = group.iter().fold(0, |bits, &digit| bits << 6 | digit as u32) << (6 * (4 - group.len()));
        bits.to_be_bytes()[1..group.len()].to_vec()
    };
    Some(digits.chunks(4).flat_map(bytes).collect())
}

pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.headers()) {
        Some(refusal) => ([(header::CONNECTION, "close")], refusal).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
