//! An alarm's `seen_by`: one word, or a list of cameras as in a message.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::domain::{Camera, word_enum};

word_enum! {
    /// Which cameras must have seen an object.
    Witness {
        Any = "any" | "either",
        Both = "both",
        Visible = "visible",
        Infrared = "infrared" | "thermal",
    }
}

/// A word, or a list of cameras of which each must have seen the object.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Witnesses {
    Word(Witness),
    List(Vec<Witness>),
}

impl Witnesses {
    /// The cameras that must have seen an object.
    pub fn cameras(&self) -> impl Iterator<Item = Camera> {
        let words = match self {
            Self::Word(word) => std::slice::from_ref(word),
            Self::List(words) => words,
        };
        Camera::BOTH.into_iter().filter(|camera| {
            let own_word = if *camera == Camera::Visible { Witness::Visible } else { Witness::Infrared };
            words.contains(&own_word) || words.contains(&Witness::Both)
        })
    }
}

/// By hand, because a derived untagged enum would hide which word is wrong.
impl<'de> Deserialize<'de> for Witnesses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WitnessesVisitor)
    }
}

struct WitnessesVisitor;

impl<'de> Visitor<'de> for WitnessesVisitor {
    type Value = Witnesses;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any, both, visible or infrared")
    }

    fn visit_str<E: serde::de::Error>(self, word: &str) -> Result<Witnesses, E> {
        word.parse().map(Witnesses::Word).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Witnesses, A::Error> {
        Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(list)).map(Witnesses::List)
    }
}
