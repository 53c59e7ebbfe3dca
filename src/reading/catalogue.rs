//! The known families and the forms of their heads, which `catalogue.yaml` holds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::signs::Signs;
use crate::netspec::{Family, HeadSpec, InputOverrides};

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("catalogue.yaml")).expect("a test reads the catalogue, which is built in")
});

/// The family of a head that no entry claims.
pub static OTHER: LazyLock<FamilyEntry> = LazyLock::new(|| FamilyEntry {
    family: Family::Other,
    input: InputOverrides::default(),
    signs: Vec::new(),
    known_by: Vec::new(),
    runners_up: None,
    keeps_overlap: false,
    fit_varies: true,
});

/// Everything that is known of other people's detectors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    /// One family may have several entries, with different signs or inputs.
    pub families: BTreeMap<String, FamilyEntry>,
    /// The likeliest first.
    pub forms: Vec<Form>,
}

/// How a family is recognised and fed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FamilyEntry {
    pub family: Family,
    #[serde(default)]
    pub input: InputOverrides,
    /// Any one of them is enough. With none, the family is the default for its forms.
    #[serde(default)]
    pub signs: Vec<Signs>,
    /// The signs of an exporter that always feeds and writes in the same way.
    #[serde(default)]
    pub known_by: Vec<Signs>,
    /// How many further classes the family's own NMS is taken to report for one box.
    pub runners_up: Option<u32>,
    /// Whether the overlap in its NMS is the one to use. Most exporters write one that is meant for benchmarks.
    #[serde(default)]
    pub keeps_overlap: bool,
    /// Whether some of its models are trained on stretched pictures and some on padded ones.
    #[serde(default)]
    pub fit_varies: bool,
}

/// One form of head, and the families that have it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    families: Vec<String>,
    pub head: HeadSpec,
}

impl Form {
    pub fn families(&self) -> impl Iterator<Item = &'static FamilyEntry> {
        self.families.iter().filter_map(|name| CATALOGUE.families.get(name))
    }
}

/// The entry that stands for a family that the rig file names: the one that needs no signs, if there is one.
pub fn entry_of(family: Family) -> &'static FamilyEntry {
    let entries = CATALOGUE.families.values().filter(|entry| entry.family == family);
    entries.min_by_key(|entry| entry.signs.len()).unwrap_or(&OTHER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_valid_and_every_family_has_a_form() {
        for form in &CATALOGUE.forms {
            assert_eq!(form.head.mistake(), None, "{}", form.head);
            assert_eq!(form.families().count(), form.families.len(), "{:?}", form.families);
        }
        for name in CATALOGUE.families.keys() {
            assert!(CATALOGUE.forms.iter().any(|form| form.families.contains(name)), "{name}");
        }
        for &family in Family::ALL {
            assert_eq!(entry_of(family).family, family);
        }
    }
}
