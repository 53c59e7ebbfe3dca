//! Where the parts of the daemon post what they have noticed, for the verdict on its health.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::domain::Symptom;
use crate::sync::lock;

/// The symptoms that last at this moment, by name. The names come from the code, so there are few.
#[derive(Default)]
pub struct Symptoms {
    by_name: Mutex<BTreeMap<String, Symptom>>,
}

impl Symptoms {
    /// It lasts until it is cleared. Returns whether it is new, or says something other than before.
    pub fn raise(&self, symptom: Symptom) -> bool {
        let before = lock(&self.by_name).insert(symptom.name.clone(), symptom.clone());
        before != Some(symptom)
    }

    pub fn clear(&self, name: &str) {
        lock(&self.by_name).remove(name);
    }

    pub fn all(&self) -> Vec<Symptom> {
        lock(&self.by_name).values().cloned().collect()
    }
}
