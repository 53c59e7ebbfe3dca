//! Remembers which model last served a rig, so that it can serve again when its successor fails, even after a restart.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::loader::Examined;
use super::{Loader, Plan};
use crate::engine::Progress;
use crate::store;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Serving {
    plan: Plan,
    /// The SHA-256 of each model, which names its copy in the cache.
    contents: Vec<String>,
}

fn folder(loader: &Loader) -> PathBuf {
    loader.config.state_dir.join("serving")
}

impl Serving {
    pub fn of(examined: &Examined) -> Self {
        Self {
            plan: examined.plan.clone(),
            contents: examined.models.iter().map(|(description, _)| description.sha256.clone()).collect(),
        }
    }

    pub fn recall(loader: &Loader) -> Option<Self> {
        store::unseal(&folder(loader).join(loader.config.key())).ok().map(|(serving, _)| serving)
    }

    pub fn remember(&self, loader: &Loader, examined: &Examined) {
        if Self::recall(loader).as_ref() != Some(self)
            && let Err(error) = store::seal(&folder(loader).join(loader.config.key()), self, &[])
        {
            let folder = loader.config.state_dir.display();
            (loader.supervisor.report)(Progress::Warning(format!(
                "cannot write in {folder}: {error}. If a later model fails, this one cannot take its place"
            )));
        }
        loader.tidy(examined);
    }

    /// The cache's copies of the models that any rig in this state folder serves.
    pub fn all_copies(loader: &Loader) -> Vec<PathBuf> {
        let rigs = std::fs::read_dir(folder(loader))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| store::unseal::<Self>(&entry.path()).ok());
        rigs.flat_map(|(serving, _)| serving.contents).map(|sha256| loader.cache().model(&sha256)).collect()
    }

    /// Whether the rig file now names other models. If not, a failure lies in its settings or in the machine, and the
    /// old model is no cure.
    pub fn is_superseded_by(&self, plan: &Plan, loader: &Loader) -> bool {
        let content = |index| {
            let report = plan.preflight(index, None, Some(loader.cache())).run(loader.supervisor);
            report.map(|report| report.sha256).unwrap_or_default()
        };
        !(0..plan.models.len()).map(content).eq(self.contents.iter().cloned())
    }

    /// The plan as it was, reading the cache's copies.
    pub fn plan(&self, loader: &Loader) -> Plan {
        let mut plan = self.plan.clone();
        plan.models
            .iter_mut()
            .zip(&self.contents)
            .for_each(|(model, sha256)| model.path = loader.cache().model(sha256));
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_from_before_a_setting_existed_opens_with_its_default() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/serving-format-1");
        let (serving, _): (Serving, _) = store::unseal(file.as_ref()).unwrap();
        let engine = &serving.plan.models[0].engine;
        assert_eq!((engine.memory, engine.favour), (crate::gpu::Memory::Mapped, crate::gpu::Favour::Auto));
        assert_eq!(serving.contents.iter().map(String::len).collect::<Vec<_>>(), [64]);
    }
}
