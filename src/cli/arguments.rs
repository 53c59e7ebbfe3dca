//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;

use crate::config::{self, Config};
use crate::error::Result;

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

/// The arguments of a command that reports on a rig.
#[derive(Args)]
pub struct RigReport {
    #[command(flatten)]
    pub rig: RigFile,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}
