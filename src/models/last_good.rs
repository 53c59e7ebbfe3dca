//! Remembers which model last served a rig, so that it can serve again when its successor fails, even after a restart.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::DetectorSpec;
use crate::config::Config;
use crate::engine::Cache;
use crate::store;

/// A detector that has served: its settings, and its models by content. It is stored in `state_dir/serving`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastGoodModel {
    #[serde(rename = "plan")]
    pub spec: DetectorSpec,
    /// The SHA-256 of each model, which names its copy in the cache.
    pub contents: Vec<String>,
}

fn folder(config: &Config) -> PathBuf {
    config.state_dir.join("serving")
}

impl LastGoodModel {
    fn read(file: &Path) -> Option<Self> {
        let (stored, _) = store::unseal(file).ok()?;
        Some(stored)
    }

    pub fn recall(config: &Config) -> Option<Self> {
        Self::read(&folder(config).join(config.key()))
    }

    pub fn remember(&self, config: &Config) -> std::io::Result<()> {
        if Self::recall(config).as_ref() == Some(self) {
            return Ok(());
        }
        store::seal(&folder(config).join(config.key()), self, &[])
    }

    /// Those of every rig that shares the state folder.
    pub fn of_all_rigs(config: &Config) -> Vec<Self> {
        let Ok(entries) = std::fs::read_dir(folder(config)) else { return Vec::new() };
        entries.flatten().filter_map(|entry| Self::read(&entry.path())).collect()
    }

    /// The spec as it was, reading the cache's copies, because the operator's files may have been replaced.
    pub fn spec_from(&self, cache: &Cache) -> DetectorSpec {
        let mut spec = self.spec.clone();
        for (model, sha256) in spec.models.iter_mut().zip(&self.contents) {
            model.path = cache.model(sha256);
        }
        spec
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::GpuMemory;

    #[test]
    fn a_record_from_before_a_setting_existed_opens_with_its_default() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/serving-format-1");
        let stored = LastGoodModel::read(file.as_ref()).unwrap();
        let engine = &stored.spec.models[0].engine;
        assert_eq!(engine.memory, GpuMemory::Mapped);
        assert_eq!(engine.favour.to_string(), "auto");
        assert_eq!(stored.contents.iter().map(String::len).collect::<Vec<_>>(), [64]);
    }
}
