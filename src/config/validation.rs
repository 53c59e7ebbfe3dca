//! Checks on values that several sections share, and the error that names the key of a wrong value.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use crate::domain::quotable;
use crate::error::{Blame, Error};

const MAX_NAME_CHARACTERS: usize = 64;
/// The limit in DNS.
const MAX_HOST_NAME_BYTES: usize = 253;

/// A value that is well-formed but wrong.
pub struct InvalidValue {
    /// The path of keys and list positions, such as `zones.0.name`.
    pub key: String,
    /// The cause, then the fix.
    pub message: String,
    /// The machine's, if it failed to read a file that the value names.
    pub blame: Blame,
}

pub type Checked = Result<(), InvalidValue>;

impl InvalidValue {
    /// A problem with `key`, in the section that is being checked.
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into(), blame: Blame::Input }
    }

    /// An error in following `key` to what it names.
    pub fn from_error(key: &str, error: Error) -> Self {
        Self { key: key.into(), message: error.message, blame: error.blame }
    }

    /// A problem with the section that is being checked, as a whole.
    pub fn in_section(message: impl Into<String>) -> Self {
        Self::at("", message)
    }

    /// Puts the key of the enclosing section in front of the path.
    pub fn under(self, section: &str) -> Self {
        let key = if self.key.is_empty() { section.to_owned() } else { format!("{section}.{}", self.key) };
        Self { key, ..self }
    }
}

/// `value` may be an `Option`, and an absent value passes. NaN does not.
pub fn in_range<T: PartialOrd + Display>(key: &str, value: impl Into<Option<T>>, range: RangeInclusive<T>) -> Checked {
    let Some(value) = value.into() else {
        return Ok(());
    };
    if !range.contains(&value) {
        let message = format!("{value} is out of range; write a value from {} to {}", range.start(), range.end());
        return Err(InvalidValue::at(key, message));
    }
    Ok(())
}

pub fn check_version(found: u32, supported: u32) -> Checked {
    if found != supported {
        let message = format!("version {found} is unknown; this pitviper reads version {supported}");
        return Err(InvalidValue::at("version", message));
    }
    Ok(())
}

/// Names end up in MQTT topics and journal fields, so they may not hold what has a meaning there.
pub fn check_name(key: &str, name: &str) -> Checked {
    let is_blank = name.trim().is_empty();
    let is_too_long = name.chars().count() > MAX_NAME_CHARACTERS;
    let has_reserved_character = name.contains(char::is_control) || name.contains(['/', '+', '#']);
    if is_blank || is_too_long || has_reserved_character {
        let fix = format!("write 1 to {MAX_NAME_CHARACTERS} characters, without / + or #");
        return Err(InvalidValue::at(key, format!("{:?} cannot be used; {fix}", quotable(name))));
    }
    Ok(())
}

/// An IPv4 address also passes.
pub fn is_host_name(host: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '.' | '_');
    (1..=MAX_HOST_NAME_BYTES).contains(&host.len()) && host.chars().all(is_allowed)
}

/// The address in a server's key `listen`. `usual_port` is for the error's examples.
pub fn parse_listen(listen: &str, usual_port: u16) -> Result<SocketAddr, InvalidValue> {
    let numeric = listen.replace("localhost:", "127.0.0.1:");
    let examples = format!("127.0.0.1:{usual_port}, 0.0.0.0:{usual_port} or [::]:{usual_port}");
    numeric
        .parse()
        .map_err(|_| InvalidValue::at("listen", format!("write an IP address and a port, such as {examples}")))
}
