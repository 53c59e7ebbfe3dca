//! Keeps secrets out of text that is shown or logged.
//!
//! Messages are built from safe parts only, with the help of [`quotable`]. [`redact`] is the second line of defence.
//!
//! Locks: the list of known secrets is held while nothing else is taken.

use std::sync::{PoisonError, RwLock};

/// Stands for what is not shown.
pub const HIDDEN: &str = "***";
/// A property or parameter with one of these in its name holds a secret.
const SECRET_NAME_PARTS: [&str; 8] = ["pw", "pass", "psw", "token", "secret", "auth", "credential", "signature"];
const MAX_QUOTED_BYTES: usize = 160;
/// Past this many, the secret that was read longest ago is forgotten.
const MAX_KNOWN_SECRETS: usize = 64;
/// A shorter secret would match ordinary words and numbers, and so be given away by the gaps.
const MIN_KNOWN_SECRET_BYTES: usize = 6;

static KNOWN_SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// `value` if it is one plain word or path, and else the mark. No address with a login, property or stray line that
/// YAML has joined to a value is plain.
pub fn quotable(value: &str) -> &str {
    let is_plain = |character: char| character.is_alphanumeric() || "_-./+~".contains(character);
    if value.len() <= MAX_QUOTED_BYTES && value.chars().all(is_plain) { value } else { HIDDEN }
}

/// Whether a property or parameter of this name is likely to hold a secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with("key") || SECRET_NAME_PARTS.iter().any(|part| name.contains(part))
}

/// From now on, [`redact`] hides this text wherever it stands.
pub fn remember_secret(secret: &str) {
    if secret.len() < MIN_KNOWN_SECRET_BYTES {
        return;
    }
    let mut known = KNOWN_SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    known.retain(|other| other != secret);
    if known.len() == MAX_KNOWN_SECRETS {
        known.remove(0);
    }
    known.push(secret.to_owned());
}

/// Hides the known secrets, and the passwords in addresses and properties. Every log line and problem passes through.
pub fn redact(text: &str) -> String {
    let text = hide_parameters(&hide_known_secrets(text));
    text.split_inclusive(char::is_whitespace).map(hide_login).collect()
}

fn hide_known_secrets(text: &str) -> String {
    let mut known = KNOWN_SECRETS.read().unwrap_or_else(PoisonError::into_inner).clone();
    // One secret may be the start of another.
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
}

/// A password may itself hold `@` or `/`, so it is taken to run to the last `@`.
fn hide_login(word: &str) -> String {
    if let Some((before, host)) = word.rsplit_once('@')
        && let Some((scheme, login)) = before.split_once(":/")
        && let Some((user, _password)) = login.split_once(':')
    {
        return format!("{scheme}:/{user}:{HIDDEN}@{host}");
    }
    word.to_owned()
}

fn hide_parameters(text: &str) -> String {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
    let mut redacted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('=') {
        redacted += before;
        redacted += "=";
        rest = after;
        let name = &before[before.trim_end_matches(is_in_name).len()..];
        // systemd's setting, which some advice names, holds only a path.
        if names_a_secret(name) && name != "LoadCredential" && !after.starts_with(HIDDEN) {
            redacted += HIDDEN;
            rest = &after[value_length(after)..];
        }
    }
    redacted + rest
}

/// The length of the value with which `text` starts. Spaces within quotes or after a backslash belong to it.
fn value_length(text: &str) -> usize {
    let mut open_quote = None;
    let mut is_escaped = false;
    for (at, character) in text.char_indices() {
        match character {
            '\n' => return at,
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            _ if open_quote == Some(character) => open_quote = None,
            _ if open_quote.is_some() => {}
            '"' | '\'' => open_quote = Some(character),
            '&' | ' ' | '\t' => return at,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_go_and_the_rest_stays() {
        for (text, redacted) in [
            ("open rtsp://admin:p@ss/w0rd@10.0.0.9:554/live failed", "open rtsp://admin:***@10.0.0.9:554/live failed"),
            ("rtsp:/admin:word@cam", "rtsp:/admin:***@cam"),
            ("rtspsrc user-pw=secret ! x", "rtspsrc user-pw=*** ! x"),
            (r#"rtspsrc user-pw="a \" b" ! x"#, "rtspsrc user-pw=*** ! x"),
            ("rtsp://cam/a?user=u&Password=one&b=1&pass=two", "rtsp://cam/a?user=u&Password=***&b=1&pass=***"),
            ("rtsp://cam:554/live pitviper@gate", "rtsp://cam:554/live pitviper@gate"),
            ("add `LoadCredential=NAME:/path`", "add `LoadCredential=NAME:/path`"),
        ] {
            assert_eq!(redact(text), redacted);
        }
    }

    #[test]
    fn a_secret_from_a_file_is_hidden_anywhere() {
        remember_secret("open sesame");
        remember_secret("open sesame 2");
        assert_eq!(redact("said open sesame 2, not open sesame."), "said ***, not ***.");
    }
}
