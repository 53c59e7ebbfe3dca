//! The part of the rig file that decides what the detector is.

use serde::{Deserialize, Serialize};

use crate::choice::{folded, nearest};
use crate::config::{Backend, Config, ModelConfig};
use crate::detect::Settings;
use crate::domain::{Camera, Polarity, Size, Strategy};
use crate::engine::{Cache, Preflight, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::Gpu;
use crate::gpu::tensorrt::Library;
use crate::model::{self, Description};
use crate::telemetry::jetson;

/// Boxes down to this share of `min_score` are kept inside: two faint ones may add up, and one may keep a track alive.
const FLOOR_SHARE: f32 = 0.4;

/// It is stored with the model that serves, so new fields need defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The main model, and then the infrared camera's own if it has one.
    pub models: Vec<ModelConfig>,
    pub mode: Option<Strategy>,
    pub cameras: Vec<Camera>,
    pub visible_size: Option<Size>,
}

impl Plan {
    pub fn of(config: &Config) -> Self {
        Self {
            models: std::iter::once(&config.model).chain(&config.fusion.infrared_model).cloned().collect(),
            mode: config.fusion.mode,
            cameras: config.cameras().map(|(camera, _)| camera).collect(),
            visible_size: config.visible_size(),
        }
    }

    /// Whether TensorRT is to be used. The text says why `auto` chose the CPU.
    pub fn backend(&self) -> Result<(bool, Option<String>)> {
        match self.models[0].backend {
            Backend::Cpu => Ok((false, None)),
            Backend::Auto if !jetson::is_jetson() => {
                let missing = Gpu::get()
                    .err()
                    .map(|_| "no usable NVIDIA GPU")
                    .or_else(|| Library::get().err().map(|_| "no usable TensorRT"));
                Ok((
                    missing.is_none(),
                    missing.map(|what| {
                        format!("this machine has {what}, so the CPU back end is used; `pitviper doctor` says more")
                    }),
                ))
            }
            // On a Jetson the CPU would give two frames a second, which is a fault and not a fallback.
            _ => Library::get().map(|_| (true, None)),
        }
    }

    pub fn preflight(&self, index: usize, release: Option<(i32, i32)>, cache: Option<Cache>) -> Preflight {
        let model = &self.models[index];
        let pictures = TestSet { supplied: model.verify.clone(), samples: None, polarity: model.thermal };
        let overrides = model.overrides(self.visible_size.filter(|_| index == 0));
        Preflight { path: model.path.clone(), overrides, pictures, release, parse: false, cache }
    }

    /// A model that takes infrared as such was trained on it. So was one set aside for that camera, unless its classes
    /// show it to be an ordinary COCO model.
    pub fn polarity(&self, index: usize, description: &Description) -> Polarity {
        let trained = description.takes_both_cameras()
            || (!model::is_coco(&description.classes) && (index == 1 || description.is_grey()));
        self.models[index].thermal.unwrap_or(if trained { Polarity::HotBright } else { Polarity::HotDark })
    }

    /// Checks the settings that can be judged only with the models at hand. `also` are the classes that zones name.
    pub fn settings<'a>(
        &'a self,
        descriptions: &[&Description],
        also: impl Iterator<Item = &'a String>,
    ) -> Result<Settings> {
        let (main, both) = (&self.models[0], descriptions[0].takes_both_cameras());
        let strategy = self.mode.unwrap_or(if both { Strategy::Model } else { Strategy::Late });
        let mistake = match (strategy == Strategy::Model, both, descriptions.get(1)) {
            (true, false, _) => {
                Some("`fusion.mode` is `model`, but the network takes one picture; use `late` or `blend`")
            }
            (false, true, _) => Some("the network takes both cameras at once; remove `fusion.mode`"),
            (_, true, Some(_)) => Some("the network takes both cameras at once; remove `fusion.infrared_model`"),
            (_, _, Some(second)) if second.takes_both_cameras() => {
                Some("`fusion.infrared_model` takes both cameras; make it the main `model`")
            }
            _ if strategy == Strategy::Blend && main.thermal == Some(Polarity::HotBright) => {
                Some("`blend` shows hot things dark; remove `model.thermal`")
            }
            _ => None,
        };
        if let Some(mistake) = mistake {
            return Err(bad_input!("{mistake}"));
        }
        let known = || descriptions.iter().flat_map(|description| &description.classes).map(String::as_str);
        for name in main.classes.iter().chain(also) {
            if !known().any(|class| folded(class) == folded(name)) {
                let guess = nearest(name, known()).unwrap_or_default();
                return Err(bad_input!(
                    "`classes` names `{name}`, which the model does not have; did you mean `{guess}`? `pitviper inspect` lists them"
                ));
            }
            if !main.classes.is_empty() && !main.classes.iter().any(|kept| folded(kept) == folded(name)) {
                return Err(bad_input!(
                    "a zone, line or mask names `{name}`, which `model.classes` filters out; add it there"
                ));
            }
        }
        let last = descriptions.len() - 1;
        Ok(Settings {
            strategy,
            polarity: if strategy == Strategy::Blend {
                Polarity::HotDark
            } else {
                self.polarity(last, descriptions[last])
            },
            floor: main.min_score * FLOOR_SHARE,
            keep: main.classes.clone(),
            overlap: main.engine.overlap,
        })
    }
}
