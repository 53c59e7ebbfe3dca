mod footage;
mod simulation;

use std::path::PathBuf;

pub use footage::install_model;

use crate::config::Config;
use crate::error::{Result, failure};
use crate::output::Style;

#[derive(clap::Args)]
pub struct Arguments {
    /// Use the simulated rig even if the real footage is at hand
    #[arg(long)]
    simulated: bool,
    /// Print the messages as JSON lines
    #[arg(long)]
    json: bool,
    /// Start again at the end, until interrupted
    #[arg(long = "loop")]
    repeat: bool,
    /// Only write the simulated rig into a folder: its rig file, model, calibration and ground truth
    #[arg(long, value_name = "FOLDER")]
    write: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let unwritable = |error: std::io::Error| failure!("cannot write the demo's files: {error}");
    if let Some(folder) = &arguments.write {
        simulation::write(folder, arguments.repeat).map_err(unwritable)?;
        return super::terminal::print(folder.join("rig.yaml").display()).map(drop);
    }
    let folder = tempfile::tempdir().map_err(unwritable)?;
    let path = folder.path().join("rig.yaml");
    match (!arguments.simulated).then(footage::find) {
        Some(Ok(footage)) => {
            log::info!(
                "Demo: people in smoke (M3SVD, MIT licence), detected by YOLOX-nano. LiveFeed the visible camera lose them."
            );
            crate::store::write(&path, &[footage.rig(arguments.repeat).as_bytes()]).map_err(unwritable)?;
        }
        missing => {
            missing
                .and_then(Result::err)
                .into_iter()
                .for_each(|why| log::warn!("the real model and footage are not at hand: {why}"));
            log::info!("Demo: the simulated rig. Night falls after 9 s, and the infrared camera takes over.");
            simulation::write(folder.path(), arguments.repeat).map_err(unwritable)?;
        }
    }
    let mut config = Config::load(&path)?;
    config.outputs.stdout = Some(true);
    config.outputs.serve_locally();
    crate::daemon::run(config, if arguments.json { Style::Json } else { Style::Readable })
}
