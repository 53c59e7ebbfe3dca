//! A camera that the operator names by its RTSP address. Its password is taken out, to go into a file of its own.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use crate::config::Address;
use crate::domain::{Camera, HIDDEN, remember_secret};
use crate::error::{Blame, Error, Result};

/// Stands for an address on standard input, which neither the shell's history nor sudo's log then holds.
const FROM_INPUT: &str = "-";
const MAX_ADDRESS_BYTES: usize = 4096;
const SCHEMES: [&str; 4] = ["rtsp://", "rtsps://", "rtspt://", "rtspu://"];

/// One of the rig's cameras, reached over RTSP.
pub struct NetworkCamera {
    pub role: Camera,
    /// The address, without the password.
    pub source: String,
    pub password: Option<String>,
    /// As much of the address as is safe to show.
    pub shown: String,
}

impl NetworkCamera {
    /// Reads the value of `--visible` or `--infrared`. No error repeats any of it.
    pub fn from_argument(role: Camera, argument: &str) -> Result<Self> {
        let refuse = |why: &str| Error { blame: Blame::Usage, message: format!("--{role}: {why}") };
        let text = if argument == FROM_INPUT { read_line().map_err(refuse)? } else { argument.to_owned() };
        Self::parse(role, text.trim()).map_err(refuse)
    }

    fn parse(role: Camera, text: &str) -> Result<Self, &'static str> {
        let is_rtsp = SCHEMES.iter().any(|scheme| text.to_lowercase().starts_with(scheme));
        let is_one_line = text.len() <= MAX_ADDRESS_BYTES && !text.contains(char::is_control);
        let Some(address) = Address::parse(text).filter(|_| is_rtsp && is_one_line) else {
            return Err("write an address such as 'rtsp://host:554/path', in single quotes, with any \
                        `user:password@` before the host");
        };
        let shown = address.to_string();
        if address.may_hide_another_host() {
            return Err("the password cannot be told from the host; in it, write @ as %40, / as %2F and ? as %3F");
        }
        let Some(written) = address.password.filter(|password| !password.is_empty()) else {
            return Ok(Self { role, source: text.into(), password: None, shown });
        };
        let password = unescaped(written);
        if address.user.is_none_or(str::is_empty) || password.contains(char::is_control) {
            return Err("a password needs a user before it, and cannot hold a control character");
        }
        remember_secret(&password);
        let source = text.replacen(&format!(":{written}@"), "@", 1);
        Ok(Self { role, source, password: Some(password), shown })
    }

    /// Where the password is kept, if there is one.
    pub fn password_file(&self, rig_file: &Path) -> Option<PathBuf> {
        self.password.as_ref().map(|_| rig_file.with_extension(format!("{}.password", self.role)))
    }

    /// Whether the path or the query may hold a token, which has no other place than the rig file.
    pub fn may_hold_token(&self) -> bool {
        self.shown.ends_with(HIDDEN)
    }
}

fn read_line() -> Result<String, &'static str> {
    let mut line = String::new();
    match std::io::stdin().lock().take(MAX_ADDRESS_BYTES as u64 + 2).read_line(&mut line) {
        Ok(1..) => Ok(line),
        _ => Err("standard input has no line with an address"),
    }
}

/// Undoes escapes such as `%40`. A password that is not escaped properly is taken to be not escaped at all.
fn unescaped(password: &str) -> String {
    let starts_with_digits = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_escaped = password.split('%').skip(1).all(starts_with_digits);
    match percent_encoding::percent_decode_str(password).decode_utf8() {
        Ok(decoded) if is_escaped => decoded.into_owned(),
        _ => password.into(),
    }
}
