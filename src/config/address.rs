//! A camera's network address, taken apart so that it can be shown without its secrets.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::validation::is_host_name;
use crate::domain::{HIDDEN, names_a_secret, quotable};

/// The query keys by which cameras choose a stream. Any other may hold a secret.
const STREAM_KEYS: [&str; 8] = ["channel", "subtype", "stream", "profile", "camera", "resolution", "fps", "videocodec"];
/// A longer run of letters and digits in a path is likely to be an access token.
const MAX_PATH_WORD_BYTES: usize = 15;
/// So is a longer part of a path, or one that more often goes from one kind of character to another.
const MAX_PATH_PART_BYTES: usize = 30;
const MAX_CHANGES_OF_KIND: usize = 3;

/// `scheme://user:password@host:port/path?query`, each part as it was written. `Display` shows only the safe parts.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    scheme: &'a str,
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    /// With the port, if there is one.
    host: &'a str,
    /// The path and the query.
    resource: &'a str,
}

impl<'a> Address<'a> {
    /// `None` if no host can be made out.
    ///
    /// By the standard, the host ends at the first `/` or `?`. People also write those in passwords. So the login runs
    /// to the last `@` where the standard gives no host, or where only that reading gives an IP address.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        if scheme.is_empty() || !scheme.chars().all(|character| character.is_ascii_alphanumeric()) {
            return None;
        }
        let authority = rest.split(['/', '?']).next()?;
        let standard = Self::with_login_up_to(authority.rfind('@'), scheme, rest);
        let is_in_query = |at: usize| rest[..at].split_once('?').is_some_and(|(_, query)| query.contains('='));
        let last_at = rest.rfind('@').filter(|&at| !is_in_query(at));
        let lenient = last_at.and_then(|at| Self::with_login_up_to(Some(at), scheme, rest));
        match (standard, lenient) {
            (Some(standard), Some(lenient)) if lenient.has_ip_address() && !standard.has_ip_address() => Some(lenient),
            _ => standard.or(lenient),
        }
    }

    fn with_login_up_to(at: Option<usize>, scheme: &'a str, rest: &'a str) -> Option<Self> {
        let login = at.map(|at| &rest[..at]);
        let after_login = at.map_or(rest, |at| &rest[at + 1..]);
        let (host, resource) = after_login.split_at(after_login.find(['/', '?']).unwrap_or(after_login.len()));
        let user = login.and_then(|login| login.split(':').next());
        let password = login.and_then(|login| login.split_once(':')).map(|(_, password)| password);
        let address = Self { scheme, user, password, host, resource };
        (is_host_name(address.host_name()) || address.has_ip_address()).then_some(address)
    }

    fn host_name(&self) -> &'a str {
        match self.host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => self.host,
        }
    }

    fn has_ip_address(&self) -> bool {
        let name = self.host_name();
        match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(with_zone) => with_zone.split('%').next().is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok()),
            None => name.parse::<Ipv4Addr>().is_ok(),
        }
    }

    /// Whether the host may as well be a part of the password, because a likely one follows a later `@`.
    pub fn may_hide_another_host(&self) -> bool {
        let Some((before, after)) = self.resource.rsplit_once('@') else { return false };
        let Some(other) = Self::with_login_up_to(None, self.scheme, after) else { return false };
        let has_password = self.password.is_some() || self.host != self.host_name();
        let is_query_value = before.contains('?') && before.contains('=') && other.resource.is_empty();
        let has_letter = other.host.contains(|character: char| character.is_ascii_alphabetic());
        let is_likely_name = has_letter && !is_query_value && !self.has_ip_address();
        let is_likely_number = other.has_ip_address() && !(is_query_value && self.has_ip_address());
        has_password && (is_likely_name || is_likely_number)
    }

    /// The login and the host, escaped for GStreamer. `file_password` is taken letter for letter.
    ///
    /// A user without a password gets an empty one, because GStreamer refuses the address otherwise.
    pub fn account(&self, file_password: Option<&str>) -> String {
        let Some(user) = self.user else { return self.host.to_owned() };
        let password = file_password.map(escaped).or(self.password.map(escaped_once)).unwrap_or_default();
        format!("{}:{password}@{}", escaped_once(user), self.host)
    }

    /// The address to connect to.
    pub fn location(&self, file_password: Option<&str>) -> String {
        format!("{}://{}{}", self.scheme, self.account(file_password), self.resource)
    }

    /// As `Display`, and without any of the path, where no rule can tell every token from a name.
    pub fn shown_to_strangers(&self) -> String {
        let shown = self.to_string();
        match shown.strip_suffix(&self.shown_resource()) {
            Some(up_to_host) if self.resource.len() > 1 && up_to_host.ends_with(self.host) => {
                format!("{up_to_host}/{HIDDEN}")
            }
            _ => shown,
        }
    }

    /// The path and the query, up to the first part that may be a secret.
    fn shown_resource(&self) -> String {
        let mut shown = String::new();
        let mut is_in_query = false;
        for piece in self.resource.split_inclusive(['/', '?', '&']) {
            let part = piece.trim_end_matches(['/', '?', '&']);
            let is_safe = if is_in_query { chooses_stream(part) } else { is_plain_path_part(part) };
            if !is_safe {
                return shown + HIDDEN;
            }
            shown += piece;
            is_in_query |= piece.ends_with(['?', '&']);
        }
        shown
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Keeps escapes such as `%40`, unless another `%` shows that the text was written without any.
fn escaped_once(text: &str) -> String {
    let starts_with_code = |rest: &str| {
        let digits = rest.get(..2).filter(|digits| *digits != "00");
        digits.is_some_and(|digits| digits.chars().all(|digit| digit.is_ascii_hexdigit()))
    };
    if !text.split('%').skip(1).all(starts_with_code) {
        return escaped(text);
    }
    text.split('%').map(escaped).collect::<Vec<_>>().join("%")
}

fn is_plain_path_part(part: &str) -> bool {
    let has_long_word = part.split(['_', '-', '.']).any(|word| word.len() > MAX_PATH_WORD_BYTES);
    let looks_random = has_long_word || part.len() > MAX_PATH_PART_BYTES || changes_of_kind(part) > MAX_CHANGES_OF_KIND;
    quotable(part) != HIDDEN && !looks_random && !names_a_secret(part)
}

/// How often a digit meets a letter, or a capital follows a small letter.
fn changes_of_kind(part: &str) -> usize {
    let is_change = |pair: &&[u8]| {
        let are_in_one_word = pair.iter().all(u8::is_ascii_alphanumeric);
        let meets_digit = pair[0].is_ascii_digit() != pair[1].is_ascii_digit();
        are_in_one_word && (meets_digit || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    part.as_bytes().windows(2).filter(is_change).count()
}

fn chooses_stream(parameter: &str) -> bool {
    let Some((key, value)) = parameter.split_once('=') else { return false };
    STREAM_KEYS.contains(&key) && is_plain_path_part(value)
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://", self.scheme)?;
        // With another `@` further on, what was taken for the host may be the middle of a password.
        let has_later_at = self.resource.contains('@');
        if has_later_at && !self.has_ip_address() {
            return formatter.write_str(HIDDEN);
        }
        match (self.user, self.password) {
            (Some(user), Some(_)) => write!(formatter, "{}:{HIDDEN}@", quotable(user))?,
            // The colon before a password may have been left out.
            (Some(_), None) => write!(formatter, "{HIDDEN}@")?,
            (None, _) => {}
        }
        write!(formatter, "{}{}", self.host, self.shown_resource())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_safe_parts_are_shown() {
        for (text, shown) in [
            ("rtsp://cam:554/cam/real?channel=1&subtype=0", "rtsp://cam:554/cam/real?channel=1&subtype=0"),
            ("rtsp://me:a@b/c #d@[::1]:554/live", "rtsp://me:***@[::1]:554/live"),
            ("rtsp://cam/live?channel=1&p=a&b", "rtsp://cam/live?channel=1&***"),
            ("rtsp://cam/user=me_pw=a", "rtsp://cam/***"),
            ("rtsps://cam:7441/aB3dE6gH9jK2mN5p?enableSrtp", "rtsps://cam:7441/***"),
            ("rtsp://me:a@b/c@cam/live", "rtsp://***"),
            ("rtsp://cam/a81f3c9d-0e7b-4425-a6c1-f09e12345678", "rtsp://cam/***"),
            ("rtsp://cam/live/Ab3_dE-9xQ2_kL-7mN4z", "rtsp://cam/live/***"),
            ("rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"),
            ("rtsp://cam/Streaming/Channels/101", "rtsp://cam/Streaming/Channels/101"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn the_login_is_escaped_and_a_valid_address_is_left_alone() {
        for (text, location) in [
            ("rtsp://me:a@b@cam/live", "rtsp://me:a%40b@cam/live"),
            ("rtsp://me:a/b@cam/live", "rtsp://me:a%2Fb@cam/live"),
            ("rtsp://me:12/3@192.0.2.1/live", "rtsp://me:12%2F3@192.0.2.1/live"),
            ("rtsp://me:a%40b@cam:554/live@2?u=a@b", "rtsp://me:a%40b@cam:554/live@2?u=a@b"),
            ("rtsp://me@cam/live", "rtsp://me:@cam/live"),
            ("rtsp://me:5%+%41@cam/live", "rtsp://me:5%25%2B%2541@cam/live"),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!(address.location(None), location);
            assert!(!address.may_hide_another_host(), "{text}");
        }
    }

    #[test]
    fn no_password_leads_to_another_host() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20_000 {
            let length = random.usize(1..8);
            let password: String =
                (0..length).filter_map(|_| random.choice(b"ab12@@//??::=.#")).map(|&byte| char::from(byte)).collect();
            for host in ["cam", "cam.example:554", "192.0.2.1"] {
                let text = format!("rtsp://me:{password}@{host}/live?channel=1");
                let Some(address) = Address::parse(&text) else { continue };
                let is_right = address.host == host && address.password == Some(&password);
                assert!(is_right || address.may_hide_another_host(), "{text}");
            }
        }
    }
}
