//! The two files that `calibrate` writes. Each may replace only one of its own kind.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Blame, Error, Result};

pub struct Targets {
    pub output: PathBuf,
    pub overlay: PathBuf,
}

impl Targets {
    pub fn choose(config: &Config, output: Option<PathBuf>, overlay: Option<PathBuf>) -> Result<Self> {
        let named = config.fusion.calibration.as_deref();
        let output = output.or(named.map(Into::into)).unwrap_or_else(|| config.path.with_extension("calibration.yaml"));
        let overlay = overlay.unwrap_or_else(|| output.with_extension("png"));
        let is = |other: &Path| crate::store::is_same_file(&output, other);
        // The rig's own calibration is replaced however damaged it is.
        let own = named.is_some_and(is) && !is(&config.path) && !is(&config.model.path);
        let message = if overlay == output {
            format!("{} cannot be both the calibration and its overlay; end --output in .yaml", output.display())
        } else if !own && holds_other(&output, |start| String::from_utf8_lossy(start).contains("infrared_to_visible")) {
            format!("{} exists and is not a calibration; change --output", output.display())
        } else if holds_other(&overlay, |start| start.starts_with(b"\x89PNG")) {
            format!("{} exists and is not a PNG picture; change --overlay", overlay.display())
        } else {
            return Ok(Self { output, overlay });
        };
        Err(Error { blame: Blame::Usage, message })
    }
}

/// Whether there is a file with content whose start `is_ours` does not know.
fn holds_other(path: &Path, is_ours: impl Fn(&[u8]) -> bool) -> bool {
    let mut start = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(1 << 16).read_to_end(&mut start);
    path.is_file() && (read().is_err() || !(start.is_empty() || is_ours(&start)))
}
