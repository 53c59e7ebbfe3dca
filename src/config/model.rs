//! `model`, and `fusion.infrared_model`, which has the same keys.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::labels::{Labels, read_labels};
use super::merge::Merge;
use super::validation::{Checked, InvalidValue, in_range};
use crate::domain::{GpuMemory, Polarity, Size, word_enum};
use crate::netspec::{Family, HeadSpec, InputOverrides, OutputOverrides, Overrides};

const MAX_VERIFY_IMAGES: usize = 32;

word_enum! {
    /// What runs the network.
    Backend {
        /// TensorRT where there is a GPU, and always on a Jetson; else the CPU.
        Auto = "auto",
        Tensorrt = "tensorrt",
        Cpu = "cpu",
    }
}

word_enum! {
    /// The precision to build the engine in.
    WantedPrecision {
        Fp16 = "fp16",
        Fp32 = "fp32",
    }
}

word_enum! {
    /// Accepted so that older rig files open. It has no effect: one thread packs each frame, and sleeps while the GPU
    /// works.
    Favour {
        Auto = "auto",
        Latency = "latency",
        Cpu = "cpu",
    }
}

/// An image from the operator, and what must be found in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub image: PathBuf,
    /// The image is a thermal one, with hot things bright.
    #[serde(default)]
    pub infrared: bool,
    /// Class names. A name given twice must be found twice.
    #[serde(default)]
    pub expect: Vec<String>,
    /// The score that each must reach.
    #[serde(default = "default_expected_score")]
    pub min_score: f32,
}

fn default_expected_score() -> f32 {
    0.4
}

/// A detection model, and how it is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// An ONNX file.
    pub path: PathBuf,
    #[serde(default = "default_backend")]
    pub backend: Backend,
    /// All the model's class names, in its order. The default is its metadata, or COCO's 80.
    #[serde(default)]
    pub labels: Option<Labels>,
    /// Keep only these classes.
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub classes: Vec<String>,
    /// Report these classes under that name. `classes`, zones, lines and masks then use the name.
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub merge: Merge,
    #[serde(default = "default_min_score")]
    pub min_score: f32,
    /// Of two boxes of one class that overlap by more than this, the weaker goes. The default is 0.45, or that of a
    /// TensorFlow model's own NMS.
    #[serde(default)]
    pub nms_iou: Option<f32>,
    /// Recognised from the file unless set.
    #[serde(default)]
    pub family: Option<Family>,
    /// Cut the graph at its heads and give its input the frames' shape. `false` runs it as it was exported.
    #[serde(default = "default_tailor")]
    pub tailor: bool,
    /// How thermal frames are shown to this model.
    #[serde(default)]
    pub thermal: Option<Polarity>,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub input: InputOverrides,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub output: OutputOverrides,
    /// Images for the acceptance test, and what must be found in them.
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub verify: Vec<Expected>,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub engine: EngineConfig,
}

fn default_backend() -> Backend {
    Backend::Auto
}

fn default_tailor() -> bool {
    true
}

fn default_min_score() -> f32 {
    0.25
}

/// How the TensorRT engine is built, cached and run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EngineConfig {
    pub precision: WantedPrecision,
    /// The builder's scratch memory.
    pub workspace_mb: u32,
    /// With less memory available than this, detection pauses while a new engine is built.
    pub build_memory_mb: u32,
    /// The size cap of the engine cache.
    pub cache_mb: u32,
    /// A timing cache from the same GPU and TensorRT version, which shortens the first build.
    pub timing_cache: Option<PathBuf>,
    pub memory: GpuMemory,
    pub favour: Favour,
    /// Run both cameras at once.
    pub overlap: bool,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self {
            precision: WantedPrecision::Fp16,
            workspace_mb: 1024,
            build_memory_mb: 3072,
            cache_mb: 1024,
            timing_cache: None,
            memory: GpuMemory::Auto,
            favour: Favour::Auto,
            overlap: true,
        }
    }
}

impl EngineConfig {
    fn complete(&mut self, folder: &Path) -> Checked {
        if let Some(path) = &mut self.timing_cache {
            *path = folder.join(&path);
        }
        in_range("workspace_mb", self.workspace_mb, 16..=65_536)?;
        in_range("cache_mb", self.cache_mb, 1..=1_048_576)
    }
}

impl ModelConfig {
    /// What a rig without a model has: no path, and the defaults.
    pub(super) fn absent() -> Self {
        Self::at(PathBuf::new())
    }

    /// A model with no settings but its path.
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            backend: default_backend(),
            labels: None,
            classes: Vec::new(),
            merge: Merge::default(),
            min_score: default_min_score(),
            nms_iou: None,
            family: None,
            tailor: default_tailor(),
            thermal: None,
            input: InputOverrides::default(),
            output: OutputOverrides::default(),
            verify: Vec::new(),
            engine: EngineConfig::default(),
        }
    }

    pub(super) fn is_absent(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.path = folder.join(&self.path);
        if let Some(Labels::File(path)) = &self.labels {
            let names = read_labels(&folder.join(path)).map_err(|error| InvalidValue::from_error("labels", error))?;
            self.labels = Some(Labels::Names(names));
        }
        in_range("min_score", self.min_score, 0.0..=1.0)?;
        if let Some(iou) = self.nms_iou {
            in_range("nms_iou", iou, 0.0..=1.0)?;
        }
        if let Some(mistake) = self.merge.mistake() {
            return Err(InvalidValue::at("merge", mistake));
        }
        check_overrides(&self.input, &self.output)?;
        self.engine.complete(folder).map_err(|problem| problem.under("engine"))?;
        self.complete_verify(folder)
    }

    fn complete_verify(&mut self, folder: &Path) -> Checked {
        let count = self.verify.len();
        if count > MAX_VERIFY_IMAGES {
            let message = format!("there are {count} pictures; keep at most {MAX_VERIFY_IMAGES}");
            return Err(InvalidValue::at("verify", message));
        }
        for (index, expected) in self.verify.iter_mut().enumerate() {
            expected.image = folder.join(&expected.image);
            in_range(&format!("verify.{index}.min_score"), expected.min_score, 0.01..=1.0)?;
        }
        Ok(())
    }

    /// The key of the first setting that belongs to the rig as a whole, if this model changes one from its default.
    pub(super) fn rig_wide_setting(&self) -> Option<&'static str> {
        if self.backend != default_backend() {
            return Some("backend");
        }
        if !self.classes.is_empty() {
            return Some("classes");
        }
        if !self.merge.is_empty() {
            return Some("merge");
        }
        if self.min_score != default_min_score() {
            return Some("min_score");
        }
        None
    }

    /// The settings that take precedence over what is recognised from the ONNX file.
    pub fn overrides(&self, frame: Option<Size>) -> Overrides {
        let labels = match &self.labels {
            Some(Labels::Names(names)) => Some(names.clone()),
            Some(Labels::File(_)) | None => None,
        };
        Overrides { family: self.family, labels, input: self.input.clone(), output: self.output.clone(), frame }
    }
}

fn check_overrides(input: &InputOverrides, output: &OutputOverrides) -> Checked {
    in_range("input.range", input.range, 0.001..=65_535.0)?;
    in_range("input.pad", input.pad, 0.0..=255.0)?;
    for &mean in input.mean.iter().flatten() {
        in_range("input.mean", mean, -65_535.0..=65_535.0)?;
    }
    for &deviation in input.std.iter().flatten() {
        in_range("input.std", deviation, 0.001..=65_535.0)?;
    }
    for &side in output.anchors.iter().flatten().flatten() {
        in_range("output.anchors", side, 1.0..=8192.0)?;
    }
    match output.head.as_ref().and_then(HeadSpec::mistake) {
        Some(mistake) => Err(InvalidValue::at("output.head", mistake)),
        None => Ok(()),
    }
}

/// Reads a value of `model.input` from a command line. The error is the cause and the fix.
pub fn parse_input(yaml: &str) -> Result<InputOverrides, String> {
    let input = parse_value(yaml)?;
    let checked = check_overrides(&input, &OutputOverrides::default());
    checked.map_err(|InvalidValue { key, message, .. }| format!("`{key}`: {message}"))?;
    Ok(input)
}

/// Reads a value of `model.output.head` from a command line. The error is the cause and the fix.
pub fn parse_head(yaml: &str) -> Result<HeadSpec, String> {
    let head: HeadSpec = parse_value(yaml)?;
    head.mistake().map_or(Ok(head), Err)
}

fn parse_value<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    serde_saphyr::from_str(yaml).map_err(|error| error.without_snippet().to_string())
}
