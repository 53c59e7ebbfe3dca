//! The models that are compared: the rig's own, and others in its place.

use std::path::{Path, PathBuf};

use crate::cli::terminal;
use crate::config::{Config, ModelConfig};
use crate::domain::Camera;
use crate::error::{Result, bad_input};
use crate::store;

/// The rig with one choice of models.
pub struct Contender {
    /// For the table.
    pub name: String,
    pub config: Config,
}

impl Contender {
    /// The rig as it is, then with each of `models` as its only model, then with each of `infrared_models` added.
    pub fn all_of(rig: &Config, models: &[PathBuf], infrared_models: &[PathBuf]) -> Result<Vec<Self>> {
        let own_name = file_name(&rig.model.path);
        let mut all = vec![Self { name: own_name.clone(), config: rig.clone() }];
        if let Some(infrared) = &rig.fusion.infrared_model {
            all[0].name = format!("{own_name} + {}", file_name(&infrared.path));
        }
        for path in models {
            if store::is_same_file(path, &rig.model.path) && rig.fusion.infrared_model.is_none() {
                continue;
            }
            let mut config = rig.without_rules();
            config.model = in_place_of(&rig.model, path);
            config.fusion.infrared_model = None;
            all.push(Self::new(path.display().to_string(), config)?);
        }
        for path in infrared_models {
            if rig.camera(Camera::Infrared).is_none() {
                return Err(bad_input!("the rig has no infrared camera; use --model in place of --infrared-model"));
            }
            let mut config = rig.without_rules();
            config.fusion.infrared_model = Some(in_place_of(&rig.model, path));
            all.push(Self::new(format!("{own_name} + {}", path.display()), config)?);
        }
        Ok(all)
    }

    /// Leaves out the settings that another model may have no class for. Only labelled classes are judged anyway.
    fn new(name: String, mut config: Config) -> Result<Self> {
        config.fusion.mode = None;
        config.model.classes.clear();
        if !config.model.merge.is_empty() {
            config.model.merge = config.model.merge.among(&terminal::class_names(&config)?);
        }
        Ok(Self { name, config })
    }
}

/// A model with the settings that are about the rig, and none that are about the file that it replaces.
fn in_place_of(own: &ModelConfig, path: &Path) -> ModelConfig {
    ModelConfig {
        backend: own.backend,
        merge: own.merge.clone(),
        min_score: own.min_score,
        tailor: own.tailor,
        engine: own.engine.clone(),
        ..ModelConfig::at(path.to_owned())
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
