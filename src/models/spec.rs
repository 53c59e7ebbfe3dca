//! The part of the rig file that decides what the detector is.

use serde::{Deserialize, Serialize};

use crate::config::{Backend, Config, ModelConfig};
use crate::detect::DetectorSettings;
use crate::domain::{Camera, FrameSizes, FusionMode, Polarity, Size, close_match, folded};
use crate::engine::{Cache, Preflight, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::Gpu;
use crate::gpu::tensorrt::Library;
use crate::model::{self, Description};
use crate::tailoring::{self, Wish};
use crate::telemetry::jetson;

/// The detector passes on boxes that score as little as this share of `min_score`. They are not published as they are,
/// but two faint boxes may add up to one that is, and one may keep a track alive.
const FLOOR_SHARE: f32 = 0.4;

/// Where the networks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Gpu,
    /// The rig file asks for the CPU.
    Cpu,
    /// The rig file says `auto`, and the machine has what this names.
    CpuBecause(&'static str),
}

/// The models and the settings that a detector is made from. Equal specs of equal files give the same detector.
///
/// It is stored with the last good model, so new fields need defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DetectorSpec {
    /// The main model, and then the infrared camera's own if it has one.
    pub models: Vec<ModelConfig>,
    pub mode: Option<FusionMode>,
    pub cameras: Vec<Camera>,
    pub visible_size: Option<Size>,
    /// What the models are tailored to. A model runs as exported unless each of its cameras has a size.
    #[serde(default)]
    pub frame_sizes: FrameSizes,
}

impl DetectorSpec {
    pub fn of(config: &Config) -> Self {
        Self {
            models: std::iter::once(&config.model).chain(&config.fusion.infrared_model).cloned().collect(),
            mode: config.fusion.mode,
            cameras: config.cameras().map(|(camera, _)| camera).collect(),
            visible_size: config.visible_size(),
            frame_sizes: FrameSizes::default(),
        }
    }

    /// With all that is known of the rig's frames, of which those sizes have been `seen`.
    pub fn for_frames(config: &Config, seen: FrameSizes) -> Self {
        Self { frame_sizes: super::frame_sizes::expected(config, seen), ..Self::of(config) }
    }

    pub fn device(&self) -> Result<Device> {
        let backend = self.models[0].backend;
        if backend == Backend::Cpu {
            return Ok(Device::Cpu);
        }
        // On a Jetson the CPU would give two frames a second, which is a fault and not a fallback.
        if backend == Backend::Tensorrt || jetson::is_jetson() {
            Library::get()?;
            return Ok(Device::Gpu);
        }
        if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|devices| devices.is_empty()) {
            return Ok(Device::CpuBecause("CUDA_VISIBLE_DEVICES set to no GPU"));
        }
        if Gpu::get().is_err() {
            return Ok(Device::CpuBecause("no usable NVIDIA GPU"));
        }
        if Library::get().is_err() {
            return Ok(Device::CpuBecause("no usable TensorRT"));
        }
        Ok(Device::Gpu)
    }

    /// The examination of the model at `index`, for that release of TensorRT if it is to be built.
    pub fn preflight(&self, index: usize, release: Option<(i32, i32)>, cache: Option<Cache>) -> Preflight {
        let model = &self.models[index];
        let pictures = TestSet { supplied: model.verify.clone(), samples: None, polarity: model.thermal };
        let frame_size = if index == 0 { self.visible_size } else { None };
        let overrides = model.overrides(frame_size);
        let cameras = if index == 0 { Camera::BOTH.to_vec() } else { vec![Camera::Infrared] };
        Preflight { path: model.path.clone(), overrides, pictures, cameras, release, parse: false, cache }
    }

    /// What the model at `index` is to be tailored to. An error says why it runs as exported.
    pub(super) fn wish(
        &self,
        index: usize,
        mode: FusionMode,
        description: &Description,
    ) -> std::result::Result<Wish, String> {
        let model = &self.models[index];
        if !model.tailor {
            return Err("the rig file says `tailor: false`".into());
        }
        if let Some(obstacle) = tailoring::obstacle(description) {
            return Err(obstacle.into());
        }
        let mut frames = Vec::new();
        for camera in self.cameras_of(index, mode) {
            let unknown = || format!("no one size is known for the {camera} camera's frames");
            frames.push(self.frame_sizes[camera].ok_or_else(unknown)?);
        }
        if frames.is_empty() {
            return Err("no camera uses it".into());
        }
        Ok(Wish { frames, keeps_size: model.input.size.is_some() })
    }

    /// The cameras whose frames fill the input of the model at `index`.
    fn cameras_of(&self, index: usize, mode: FusionMode) -> Vec<Camera> {
        let is_its_camera = |camera: &Camera| match mode {
            FusionMode::Late => self.models.len() == 1 || *camera == Camera::BOTH[index],
            FusionMode::Blend | FusionMode::Model => index == 0 && Some(camera) == self.cameras.first(),
        };
        self.cameras.iter().copied().filter(is_its_camera).collect()
    }

    /// How the model at `index` is shown thermal frames.
    ///
    /// A model that takes infrared as such was trained on it. So was one that is set aside for that camera, unless its
    /// classes show it to be an ordinary COCO model. The model's file overrules that, and the rig file both.
    pub fn polarity(&self, index: usize, description: &Description) -> Polarity {
        let set_aside = index == 1 || description.is_grey();
        let trained_on_infrared =
            description.takes_both_cameras() || (set_aside && !model::is_coco(&description.classes));
        let default = if trained_on_infrared { Polarity::HotBright } else { Polarity::HotDark };
        self.models[index].thermal.or(description.thermal).unwrap_or(default)
    }

    /// A warning, if the main model takes a camera that the rig does not have.
    pub fn missing_camera(&self, main: &Description) -> Option<String> {
        let missing = Camera::BOTH.into_iter().find(|camera| !self.cameras.contains(camera))?;
        main.takes_both_cameras().then(|| {
            format!(
                "the network takes both cameras, and gets flat grey in place of the {missing} one, with which it may \
                 find nothing. Add `cameras.{missing}`, or use a model for one camera"
            )
        })
    }

    /// Checks the settings that can be judged only with the models at hand. `region_classes` are the classes that
    /// zones, lines and masks name.
    pub fn settings<'a>(
        &'a self,
        descriptions: &[&Description],
        region_classes: impl Iterator<Item = &'a String>,
    ) -> Result<DetectorSettings> {
        let main = &self.models[0];
        let mode = self.fusion_mode(descriptions)?;
        for name in main.merge.members() {
            check_exists("merge", name, &model_classes(descriptions))?;
        }
        for name in main.classes.iter().chain(region_classes) {
            self.check_class(name, descriptions)?;
        }
        let for_infrared = descriptions.len() - 1;
        let polarity = match mode {
            FusionMode::Blend => Polarity::HotDark,
            FusionMode::Late | FusionMode::Model => self.polarity(for_infrared, descriptions[for_infrared]),
        };
        Ok(DetectorSettings {
            mode,
            polarity,
            floor: main.min_score * FLOOR_SHARE,
            keep: main.classes.clone(),
            merge: main.merge.clone(),
            overlap: main.engine.overlap,
        })
    }

    fn fusion_mode(&self, descriptions: &[&Description]) -> Result<FusionMode> {
        let takes_both = descriptions[0].takes_both_cameras();
        let second = descriptions.get(1);
        let mode = self.mode.unwrap_or(if takes_both { FusionMode::Model } else { FusionMode::Late });
        if mode == FusionMode::Model && !takes_both {
            return Err(bad_input!(
                "`fusion.mode` is `model`, but the network takes one picture; use `late` or `blend`"
            ));
        }
        if takes_both && mode != FusionMode::Model {
            return Err(bad_input!("the network takes both cameras at once; remove `fusion.mode`"));
        }
        if takes_both && second.is_some() {
            return Err(bad_input!("the network takes both cameras at once; remove `fusion.infrared_model`"));
        }
        if second.is_some_and(|second| second.takes_both_cameras()) {
            return Err(bad_input!("`fusion.infrared_model` takes both cameras; make it the main `model`"));
        }
        if mode == FusionMode::Blend && self.models[0].thermal == Some(Polarity::HotBright) {
            return Err(bad_input!("`blend` shows hot things dark; remove `model.thermal`"));
        }
        Ok(mode)
    }

    fn check_class(&self, name: &str, descriptions: &[&Description]) -> Result<()> {
        let merge = &self.models[0].merge;
        let reported = merge.reported(name);
        if folded(reported) != folded(name) {
            return Err(bad_input!(
                "`classes` names `{name}`, which `model.merge` reports as `{reported}`; write that"
            ));
        }
        let known: Vec<&str> = model_classes(descriptions).into_iter().map(|class| merge.reported(class)).collect();
        check_exists("classes", name, &known)?;
        let kept = &self.models[0].classes;
        if !kept.is_empty() && !kept.iter().any(|class| folded(class) == folded(name)) {
            return Err(bad_input!(
                "a zone, line or mask names `{name}`, which `model.classes` filters out; add it there"
            ));
        }
        Ok(())
    }
}

fn model_classes<'a>(descriptions: &[&'a Description]) -> Vec<&'a str> {
    descriptions.iter().flat_map(|description| &description.classes).map(String::as_str).collect()
}

/// `key` is the rig file's key that names the class.
fn check_exists(key: &str, name: &str, known: &[&str]) -> Result<()> {
    if known.iter().any(|class| folded(class) == folded(name)) {
        return Ok(());
    }
    let guess = close_match(name, known.iter().copied());
    let suggestion = guess.map_or_else(|| ".".into(), |guess| format!("; did you mean `{guess}`?"));
    Err(bad_input!("`{key}` names `{name}`, which the model does not have{suggestion} `pitviper inspect` lists them"))
}
