//! `pitviper init`: writes a rig file for the cameras that are connected, and puts a model in place.

mod rig_file;
mod service;

use std::io;
use std::path::{Path, PathBuf};

pub use service::service_name;

use super::arguments::RigFile;
use super::demo;
use super::terminal::{self, row};
use crate::capture::{self, Found};
use crate::engine::{Preflight, TestSet};
use crate::error::{Result, failure};
use crate::model::ModelFile;
use crate::netspec::Overrides;
use crate::store;

/// The arguments of `pitviper init`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rig: RigFile,
    /// An ONNX detector [default: the demo's]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Replace an existing rig file; it is kept as FILE.old
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = std::path::absolute(&arguments.rig.config).unwrap_or_default();
    let folder = store::parent(&path);
    let cannot_write = |error: io::Error| {
        let fix = "Run this with sudo, or name another file with --config";
        failure!("cannot write in {}: {error}. {fix}", folder.display())
    };
    if path.exists() && !arguments.force {
        return Err(failure!("{} exists; add --force to replace it", path.display()));
    }
    create_writable_folder(folder).map_err(cannot_write)?;

    let cameras = capture::discover();
    let model = match &arguments.model {
        Some(model) => install_own_model(model, &path)?,
        None if cameras.is_empty() => demo::install_simulated_model(folder).map_err(cannot_write)?,
        None => demo::install_real_model(folder).map_err(cannot_write)?,
    };

    if path.exists() {
        std::fs::copy(&path, path.with_added_extension("old")).map_err(cannot_write)?;
    }
    let text = rig_file::text(&path, &cameras, &model);
    store::write(&path, &[text.as_bytes()]).map_err(cannot_write)?;

    if cameras.is_empty() {
        log::warn!(
            "NO CAMERA was found, so the rig file names the simulated ones. Connect the cameras and run this again \
             with --force, or write their `source` yourself"
        );
    }
    terminal::print(summary(&path, &cameras, &model).trim_end())?;
    Ok(())
}

/// Tries a file in the folder, so that a missing permission shows before the slow steps.
fn create_writable_folder(folder: &Path) -> io::Result<()> {
    store::create_folder(folder)?;
    tempfile::tempfile_in(folder)?;
    Ok(())
}

/// Checks the operator's model, and returns the path for the rig file to name. For a service the model is copied beside
/// the rig file, since the service cannot see into home folders.
fn install_own_model(model: &Path, rig_file: &Path) -> Result<PathBuf> {
    let model = std::path::absolute(model).unwrap_or_default();
    check_model(&model)?;
    if service_name(rig_file).is_none() || model.parent() == rig_file.parent() {
        return Ok(model);
    }

    let copy = rig_file.with_extension("onnx");
    if copy.exists() {
        let backup = copy.with_added_extension("old");
        std::fs::rename(&copy, backup).map_err(|error| failure!("cannot replace {}: {error}", copy.display()))?;
    }
    let file = ModelFile::read(&model)?;
    store::write(&copy, &[&file.bytes]).map_err(|error| failure!("cannot write {}: {error}", copy.display()))?;
    Ok(copy)
}

/// Fails for a model that cannot be read, but only warns of one that settings in the rig file may yet make usable.
fn check_model(model: &Path) -> Result<()> {
    let preflight = Preflight {
        path: model.to_owned(),
        overrides: Overrides::default(),
        pictures: TestSet::default(),
        release: None,
        parse: false,
        cache: None,
    };
    let report =
        terminal::supervised(|control| preflight.run(control)).map_err(|error| error.about(model.display()))?;
    if let Err(error) = report.accepted() {
        log::warn!("the model needs settings in the rig file before it can run: {error}");
    }
    Ok(())
}

/// What was written, and the commands to run next.
fn summary(rig_file: &Path, cameras: &[Found], model: &Path) -> String {
    let mut next_steps = Vec::new();
    if cameras.len() > 1 {
        next_steps.push(format!("pitviper calibrate --config {}", rig_file.display()));
    }
    match service_name(rig_file) {
        Some(unit) => next_steps.push(format!("sudo systemctl enable --now {unit}")),
        None => next_steps.push(format!("pitviper run --config {}", rig_file.display())),
    }

    let mut text = String::new();
    for camera in cameras {
        text += &row("Camera", format!("{}: {}", camera.name, camera.source));
    }
    text += &row("Model", model.display());
    text += &row("Rig file", rig_file.display());
    text += &row("Next", next_steps.join("\n"));
    text
}
