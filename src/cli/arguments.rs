//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;

use crate::config::{self, Config};
use crate::dataset::{GroundTruth, read_labels};
use crate::domain::Size;
use crate::error::{Blame, Error, Result};
use crate::store;

/// The argument that names the rig file.
#[derive(Args)]
pub struct RigFile {
    /// The rig file
    #[arg(long, short, value_name = "FILE", default_value = config::DEFAULT_PATH)]
    pub config: PathBuf,
}

impl RigFile {
    pub fn load(&self) -> Result<Config> {
        Config::load(&self.config)
    }

    /// For the commands that share the state folder with the service, and need no calibration.
    pub fn load_as_the_service(&self) -> Result<Config> {
        let mut config = Config::load_uncalibrated(&self.config)?;
        config.adopt_service_state_dir();
        Ok(config)
    }
}

/// For the commands that build or load engines. Only root can share the packaged service's.
pub fn share_the_services_engines(config: &mut Config) {
    if rustix::process::geteuid().is_root() {
        config.adopt_service_state_dir();
    }
}

/// Reads a size such as 640x384.
pub fn size(text: &str) -> Result<Size, String> {
    let parse = || {
        let (width, height) = text.split_once(['x', 'X'])?;
        Some(Size::new(width.parse().ok()?, height.parse().ok()?))
    };
    parse().ok_or_else(|| "write the width and the height, as in 640x384".into())
}

/// The arguments that name labels.
#[derive(Args)]
pub struct LabelFiles {
    /// A COCO file, or a folder of YOLO text files; boxes are in the visible camera's pictures [default: labels.json
    /// beside the rig file]
    #[arg(long, value_name = "PATH")]
    labels: Option<PathBuf>,
    /// The class names of YOLO labels [default: the export's data.yaml, obj.names or classes.txt, else the model's]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
}

impl LabelFiles {
    /// Those that `record` has written beside the rig file.
    pub const RECORDED: Self = Self { labels: None, names: None };

    /// With the classes merged as the rig merges them.
    pub fn read(&self, config: &Config, model_classes: &[String]) -> Result<GroundTruth> {
        let recorded = store::parent(&config.path).join("labels.json");
        if self.labels.is_none() && !recorded.exists() {
            let message = format!("there is no {}; name the labels with --labels", recorded.display());
            return Err(Error { blame: Blame::Usage, message });
        }
        let path = self.labels.as_ref().unwrap_or(&recorded);
        let mut labels = read_labels(path, self.names.as_deref(), model_classes)?;
        labels.merge(&config.model.merge);
        Ok(labels)
    }
}

/// The arguments of a command that reports on a rig.
#[derive(Args)]
pub struct RigReport {
    #[command(flatten)]
    pub rig: RigFile,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}
