use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::yaml::{Checked, Problem, in_range};
use crate::domain::GpuMemory;
use crate::domain::word_enum;
use crate::domain::{Polarity, Size};
use crate::netspec::{Family, InputOverrides, OutputOverrides, Overrides};

const MAX_LABEL_BYTES: u64 = 1 << 20;
const MAX_PICTURES: usize = 32;

word_enum! {
    Backend {
        /// TensorRT where there is a GPU, and always on a Jetson; else the CPU.
        Auto = "auto",
        Tensorrt = "tensorrt",
        Cpu = "cpu",
    }
}

word_enum! {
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

/// A picture from the operator, and what must be found in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub image: PathBuf,
    /// The picture is a thermal one, with hot things bright.
    #[serde(default)]
    pub infrared: bool,
    /// Class names. A name given twice must be found twice.
    #[serde(default)]
    pub expect: Vec<String>,
    /// The score that each must reach.
    #[serde(default = "default_score")]
    pub min_score: f32,
}

fn default_score() -> f32 {
    0.4
}

/// A file with one name on each line, or the names themselves.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Labels {
    File(PathBuf),
    Names(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// An ONNX file.
    pub path: PathBuf,
    #[serde(default = "auto")]
    pub backend: Backend,
    /// All the model's class names, in its order. The default is its metadata, or COCO's 80.
    #[serde(default)]
    pub labels: Option<Labels>,
    /// Keep only these classes.
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub classes: Vec<String>,
    #[serde(default = "min_score")]
    pub min_score: f32,
    /// Of two boxes of one class that overlap by more than this, the weaker goes.
    #[serde(default = "nms_iou")]
    pub nms_iou: f32,
    /// Recognised from the file unless set.
    #[serde(default)]
    pub family: Option<Family>,
    /// How thermal frames are shown to this model.
    #[serde(default)]
    pub thermal: Option<Polarity>,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub input: InputOverrides,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub output: OutputOverrides,
    /// Pictures for the acceptance test, and what must be found in them.
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub verify: Vec<Expected>,
    #[serde(default, deserialize_with = "super::yaml::or_default")]
    pub engine: EngineConfig,
}

fn auto() -> Backend {
    Backend::Auto
}

fn min_score() -> f32 {
    0.25
}

fn nms_iou() -> f32 {
    0.45
}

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
        let (precision, memory) = (WantedPrecision::Fp16, GpuMemory::Auto);
        Self {
            precision,
            workspace_mb: 1024,
            build_memory_mb: 3072,
            cache_mb: 1024,
            timing_cache: None,
            memory,
            favour: Favour::Auto,
            overlap: true,
        }
    }
}

impl ModelConfig {
    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.path = folder.join(&self.path);
        self.engine.timing_cache = self.engine.timing_cache.take().map(|path| folder.join(path));
        if let Some(Labels::File(path)) = &self.labels {
            self.labels =
                Some(Labels::Names(read_labels(&folder.join(path)).map_err(|why| Problem::at("labels", why))?));
        }
        in_range("min_score", self.min_score, 0.0..=1.0)?;
        in_range("nms_iou", self.nms_iou, 0.0..=1.0)?;
        in_range("input.range", self.input.range, 0.001..=65_535.0)?;
        self.input.mean.iter().flatten().try_for_each(|&mean| in_range("input.mean", mean, -65_535.0..=65_535.0))?;
        self.input.std.iter().flatten().try_for_each(|&std| in_range("input.std", std, 0.001..=65_535.0))?;
        self.output
            .anchors
            .iter()
            .flatten()
            .flatten()
            .try_for_each(|&side| in_range("output.anchors", side, 1.0..=8192.0))?;
        in_range("engine.workspace_mb", self.engine.workspace_mb, 16..=65_536)?;
        in_range("engine.cache_mb", self.engine.cache_mb, 1..=1_048_576)?;
        if self.verify.len() > MAX_PICTURES {
            return Err(Problem::at(
                "verify",
                format!("there are {} pictures; keep at most {MAX_PICTURES}", self.verify.len()),
            ));
        }
        for (index, expected) in self.verify.iter_mut().enumerate() {
            expected.image = folder.join(&expected.image);
            in_range(&format!("verify.{index}.min_score"), expected.min_score, 0.01..=1.0)?;
        }
        Ok(())
    }

    /// The first setting that belongs to the rig as a whole, if this model has one.
    pub(super) fn rig_wide_setting(&self) -> Option<&'static str> {
        let set = [
            ("backend", self.backend != auto()),
            ("classes", !self.classes.is_empty()),
            ("min_score", self.min_score != min_score()),
        ];
        set.into_iter().find_map(|(key, set)| set.then_some(key))
    }

    pub fn overrides(&self, frame: Option<Size>) -> Overrides {
        let labels = if let Some(Labels::Names(names)) = &self.labels { Some(names.clone()) } else { None };
        Overrides { family: self.family, labels, input: self.input.clone(), output: self.output.clone(), frame }
    }
}

/// Reads one name from each line, or the `names` of a YAML data set description.
pub fn read_labels(path: &Path) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct DataSet<T> {
        names: T,
    }
    let text = crate::store::read_text(path, MAX_LABEL_BYTES)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let listed = serde_saphyr::from_str::<DataSet<Vec<String>>>(&text).map(|set| set.names).ok();
    let numbered = || serde_saphyr::from_str::<DataSet<std::collections::BTreeMap<u32, String>>>(&text).ok();
    let lines = || {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(String::from)
            .collect()
    };
    let names: Vec<String> = listed.or_else(|| Some(numbered()?.names.into_values().collect())).unwrap_or_else(lines);
    if names.is_empty() {
        Err(format!("{} has no names; write one class name on each line", path.display()))
    } else {
        Ok(names)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> serde::de::Visitor<'de> for Either {
            type Value = Labels;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a file name or a list of names")
            }
            fn visit_str<E>(self, path: &str) -> Result<Labels, E> {
                Ok(Labels::File(path.into()))
            }
            fn visit_seq<A: serde::de::SeqAccess<'de>>(self, names: A) -> Result<Labels, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(names)).map(Labels::Names)
            }
        }
        from.deserialize_any(Either)
    }
}
