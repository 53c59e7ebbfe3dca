//! An engine's file: a record of how it was built and tested, and then TensorRT's serialised engine.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::domain::{Precision, Verdict};
use crate::error::{Result, failure};
use crate::store;

/// The header of an engine file. `pitviper build --json` prints it too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineRecord {
    /// The SHA-256 of the ONNX file.
    pub model: String,
    pub tensorrt: String,
    pub gpu: String,
    pub precision: Precision,
    /// How many layers of a mixed-precision engine are held in FP32.
    pub fp32_layers: usize,
    pub verdict: Verdict,
    /// Why the precision is not the one asked for.
    pub remarks: Vec<String>,
    /// The time taken by all the attempts and their tests.
    pub build_seconds: f32,
    /// This call built it, rather than finding it in the cache.
    #[serde(skip)]
    pub just_built: bool,
    /// The key of the preprocessing and the operator's images that the verdict holds for.
    pub(super) tested_with: String,
}

/// The content of an engine file.
pub struct StoredEngine {
    pub record: EngineRecord,
    pub serialised: Vec<u8>,
}

impl StoredEngine {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        let (record, serialised) = store::unseal(path)?;
        Ok(Self { record, serialised })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        store::seal(path, &self.record, &self.serialised)
            .map_err(|error| failure!("cannot write {}: {error}. Free some space there", path.display()))
    }
}

/// The serialised engine in a file, which may be an untested one that has no record yet.
pub fn read_serialised(path: &Path) -> Result<Vec<u8>> {
    match store::unseal::<IgnoredAny>(path) {
        Ok((_, serialised)) => Ok(serialised),
        Err(error) => Err(failure!("cannot read the engine {}: {error}", path.display())),
    }
}
