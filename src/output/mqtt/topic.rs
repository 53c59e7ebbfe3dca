//! The topics that carry a stream of messages, and names that are safe in a topic.

/// How many hexadecimal digits of a name's hash tell it from others that are spelt alike.
const HASH_DIGITS: usize = 8;

/// A topic whose every message matters. The numbers are stored in the spool, and must not change.
#[derive(Clone, Copy)]
pub enum Topic {
    Detections = 0,
    Events = 1,
}

impl Topic {
    /// The last level of the topic.
    pub fn name(self) -> &'static str {
        match self {
            Self::Detections => "detections",
            Self::Events => "events",
        }
    }
}

/// A name in the characters that Home Assistant allows in a discovery topic. Different names stay different.
pub fn identifier(name: &str) -> String {
    let is_forbidden = |character: char| !character.is_ascii_alphanumeric() && character != '-' && character != '_';
    let plain = name.replace(is_forbidden, "_");
    if plain == name {
        return plain;
    }
    let hash = crate::store::key_of(&name);
    format!("{plain}-{}", &hash[..HASH_DIGITS])
}
