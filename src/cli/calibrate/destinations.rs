//! The two files that `calibrate` writes. Each may replace only one of its own kind.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Blame, Error, Result};
use crate::store::is_same_file;

/// How many bytes of an existing file are read to tell its kind.
const START_BYTES: u64 = 1 << 16;

/// Where `calibrate` writes.
pub struct Destinations {
    /// The calibration file.
    pub output: PathBuf,
    /// The PNG by which to judge it.
    pub overlay: PathBuf,
}

impl Destinations {
    /// Fills in the defaults, and refuses a path that holds a file of another kind.
    pub fn choose(config: &Config, output: Option<&Path>, overlay: Option<&Path>) -> Result<Self> {
        let output = match output.or(config.fusion.calibration.as_deref()) {
            Some(path) => path.to_path_buf(),
            None => config.path.with_extension("calibration.yaml"),
        };
        let overlay = match overlay {
            Some(path) => path.to_path_buf(),
            None => output.with_extension("png"),
        };
        if overlay == output {
            return Err(refuse(&output, "cannot be both the calibration and its overlay; end --output in .yaml"));
        }
        // The rig's own calibration is replaced however damaged it is.
        if !is_own_calibration(config, &output) && holds_other_kind(&output, is_calibration) {
            return Err(refuse(&output, "exists and is not a calibration; change --output"));
        }
        if holds_other_kind(&overlay, is_png) {
            return Err(refuse(&overlay, "exists and is not a PNG picture; change --overlay"));
        }
        Ok(Self { output, overlay })
    }
}

fn refuse(path: &Path, why: &str) -> Error {
    Error { blame: Blame::Usage, message: format!("{} {why}", path.display()) }
}

/// Whether the rig file names `path` as its calibration, and it is neither the rig file itself nor the model.
fn is_own_calibration(config: &Config, path: &Path) -> bool {
    let Some(named) = &config.fusion.calibration else { return false };
    is_same_file(path, named) && !is_same_file(path, &config.path) && !is_same_file(path, &config.model.path)
}

fn is_calibration(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).contains("infrared_to_visible")
}

fn is_png(start: &[u8]) -> bool {
    start.starts_with(b"\x89PNG")
}

/// Whether there is a file that cannot be read, or that has content whose start `is_right_kind` does not know.
fn holds_other_kind(path: &Path, is_right_kind: fn(&[u8]) -> bool) -> bool {
    if !path.is_file() {
        return false;
    }
    let Ok(start) = read_start(path) else { return true };
    !start.is_empty() && !is_right_kind(&start)
}

fn read_start(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    Ok(start)
}
