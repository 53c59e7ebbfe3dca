//! `model.merge`: classes that are reported under another name.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::folded;

/// For each name to report, the model's classes that count as it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Merge {
    groups: BTreeMap<String, Vec<String>>,
}

impl Merge {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Every class that is listed under a name.
    pub fn members(&self) -> impl Iterator<Item = &String> {
        self.groups.values().flatten()
    }

    /// Without the classes that are not among `classes`.
    pub fn among(&self, classes: &[String]) -> Self {
        let mut groups = self.groups.clone();
        for members in groups.values_mut() {
            members.retain(|member| classes.iter().any(|class| folded(class) == folded(member)));
        }
        groups.retain(|_, members| !members.is_empty());
        Self { groups }
    }

    /// The name under which one of the model's classes is reported.
    pub fn reported<'a>(&'a self, class: &'a str) -> &'a str {
        let key = folded(class);
        let group = self.groups.iter().find(|(_, members)| members.iter().any(|member| folded(member) == key));
        group.map_or(class, |(name, _)| name)
    }

    /// The first thing that would make a class's name ambiguous, with its fix.
    pub(super) fn mistake(&self) -> Option<String> {
        let mut listed = HashSet::new();
        for (name, members) in &self.groups {
            if folded(name).is_empty() || members.is_empty() {
                return Some("write a name and the classes that count as it, as in {car: [truck, bus]}".into());
            }
            let further = self.reported(name);
            if folded(further) != folded(name) {
                return Some(format!("`{name}` is itself merged into `{further}`; list its classes there"));
            }
            if let Some(twice) = members.iter().find(|member| !listed.insert(folded(member))) {
                return Some(format!("`{twice}` is listed twice; keep one"));
            }
        }
        None
    }
}

impl fmt::Display for Merge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(name, members): (&String, &Vec<String>)| format!("{} as {name}", members.join(", "));
        let groups: Vec<String> = self.groups.iter().map(describe).collect();
        formatter.write_str(&groups.join("; "))
    }
}
