//! Enums whose values are written as words, in the rig file and in messages.

/// Only this much of a mistyped word is compared, which bounds the cost of the edit distance.
const MAX_COMPARED_CHARS: usize = 64;
/// A shorter word is found inside others by chance.
const MIN_PART_CHARS: usize = 4;
/// A mistyped word has at most one wrong character in this many.
const CHARS_PER_SLIP: usize = 3;

/// The form in which words are compared. Case, spaces, hyphens and underscores carry no meaning in a word that an
/// operator types.
pub fn folded(word: &str) -> String {
    word.chars().filter(|character| !matches!(character, ' ' | '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// The known word that `typed` was most likely meant to be. A word that contains it, or is contained in it, comes
/// before all others. After that, the fewest edits win.
fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = folded(typed).chars().take(MAX_COMPARED_CHARS).collect();
    known.into_iter().min_by_key(|word| {
        let word = folded(word);
        let unrelated = !word.contains(&typed) && !typed.contains(&word);
        let edits = strsim::damerau_levenshtein(&typed, &word);
        (unrelated, edits)
    })
}

/// The [`nearest`] word, if it is so like `typed` that one is a slip for the other, or a part of it.
pub fn close_match<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = folded(typed).chars().take(MAX_COMPARED_CHARS).collect();
    let is_close = |word: &&str| {
        let word = folded(word);
        let shorter = typed.chars().count().min(word.chars().count());
        let is_part = shorter >= MIN_PART_CHARS && (word.contains(&typed) || typed.contains(&word));
        is_part || strsim::damerau_levenshtein(&typed, &word) <= shorter / CHARS_PER_SLIP
    };
    nearest(&typed, known.into_iter().filter(is_close))
}

/// Defines an enum that is written as its first word and read from any of its words, in any letter case.
///
/// Each variant is given as `Name = "word" | "alias",`, with any number of aliases.
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name { $($(#[$inner])* #[serde(rename = $word)] $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "only the enums that label metrics need it")]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(typed: &str) -> std::result::Result<Self, String> {
                let folded = $crate::domain::folded;
                $(if [$word $(, $alias)*].iter().any(|word| folded(word) == folded(typed)) {
                    return Ok(Self::$variant);
                })*
                let typed = $crate::domain::quotable(typed);
                Err(format!("`{typed}` is not a choice here; write one of: {}", [$($word),*].join(", ")))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                from.deserialize_str($crate::domain::WordVisitor(std::marker::PhantomData))
            }
        }
    };
}
pub(crate) use word_enum;

/// Parses inside the visitor, where the YAML reader still knows the line.
pub struct WordVisitor<T>(pub std::marker::PhantomData<T>);

impl<T: std::str::FromStr<Err = String>> serde::de::Visitor<'_> for WordVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a word")
    }

    fn visit_str<E: serde::de::Error>(self, typed: &str) -> Result<T, E> {
        typed.parse().map_err(E::custom)
    }
}
