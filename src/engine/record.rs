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
    /// Why the precision or the workspace is not the one asked for.
    pub remarks: Vec<String>,
    /// Present if a fault of the machine left a lesser engine than was asked for. Earlier versions ignore it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisional: Option<Provisional>,
    /// The time taken by all the attempts and their tests.
    pub build_seconds: f32,
    /// This call built it, rather than finding it in the cache.
    #[serde(skip)]
    pub just_built: bool,
    /// The key of the preprocessing and the operator's images that the verdict holds for.
    pub(super) tested_with: String,
}

/// An engine that serves until a better one can be built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provisional {
    /// How often the better one has been tried for since.
    pub retries: u32,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_the_first_release_is_read_and_written_unchanged() {
        let released = serde_json::json!({
            "model": "c789", "tensorrt": "TensorRT 8.5.2", "gpu": "Xavier (sm_72, 6 SMs)", "precision": "fp32",
            "fp32_layers": 0, "remarks": ["in FP16, it crashed"], "build_seconds": 1.5, "tested_with": "key",
            "verdict": {"check": "passed", "pictures": 4, "objects": 9, "compared": 9, "matched": 9, "mean_iou": 1.0,
                        "max_score_error": 0.0, "reason": null},
        });
        let record: EngineRecord = serde_json::from_value(released.clone()).unwrap();
        assert_eq!(record.provisional, None);
        assert_eq!(serde_json::to_value(record).unwrap(), released);
    }
}
