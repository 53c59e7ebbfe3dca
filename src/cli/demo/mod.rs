//! `pitviper demo`: runs the daemon on real footage if that can be had, and else on the simulated rig.

mod at_end;
mod download;
mod footage;
mod simulation;

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use at_end::AtEnd;
use footage::Footage;
pub use footage::{install_real_model, install_simulated_model};

use super::terminal;
use crate::config::Config;
use crate::error::{Error, Result, failure};
use crate::history::{CLIP, Selection, Shelf};
use crate::output::Style;
use crate::{daemon, store};

const MAX_SHOWN_CLIPS: usize = 10;

/// The arguments of `pitviper demo`.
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
    let at_end = if arguments.repeat { AtEnd::Repeat } else { AtEnd::Stop };
    if let Some(folder) = &arguments.write {
        simulation::write(folder, at_end).map_err(cannot_write)?;
        terminal::print(folder.join("rig.yaml").display())?;
        return Ok(());
    }

    let folder = tempfile::tempdir().map_err(cannot_write)?;
    let footage = if arguments.simulated { None } else { find_footage() };
    write_rig(folder.path(), footage, at_end).map_err(cannot_write)?;

    let mut config = Config::load(&folder.path().join("rig.yaml"))?;
    config.outputs.stdout = Some(true);
    config.outputs.serve_locally();
    let style = if arguments.json { Style::Json } else { Style::Readable };
    let shelf = Shelf { folder: config.alarms_folder() };
    let began = SystemTime::now();
    daemon::run(config, style)?;
    show_clips(&shelf, began);
    Ok(())
}

/// The page has gone with the daemon, and the clips stay.
fn show_clips(shelf: &Shelf, since: SystemTime) {
    let alarms = shelf.alarms(Selection { since: Some(since), limit: MAX_SHOWN_CLIPS }).unwrap_or_default();
    for (entry, record) in alarms.iter().rev().filter(|(_, record)| record.clip.is_some()) {
        log::info!("The clip of the alarm on {}: {}", record.alarm.cause, entry.folder.join(CLIP).display());
    }
}

fn find_footage() -> Option<Footage> {
    match Footage::find() {
        Ok(footage) => Some(footage),
        Err(why) => {
            log::warn!("the real model and footage are not at hand: {why}");
            None
        }
    }
}

/// Writes `rig.yaml` for the footage, or without footage for the simulated rig, and says what the demo shows.
fn write_rig(folder: &Path, footage: Option<Footage>, at_end: AtEnd) -> io::Result<()> {
    let Some(footage) = footage else {
        log::info!("Demo: the simulated rig. Night falls after 9 s, and the infrared camera takes over.");
        return simulation::write(folder, at_end);
    };
    log::info!(
        "Demo: people in smoke (M3SVD, MIT licence), detected by YOLOX-nano. Watch the visible camera lose them."
    );
    store::write(&folder.join("rig.yaml"), &[footage.rig_file(at_end).as_bytes()])
}

fn cannot_write(error: io::Error) -> Error {
    failure!("cannot write the demo's files: {error}")
}
