//! `pitviper init`: writes a rig file for the cameras that are connected or named, and puts a model in place.

mod name;
mod network_camera;
mod protected;
mod rig_file;
mod service;

use std::io;
use std::path::{Path, PathBuf};

pub use service::service_name;

use super::arguments::RigFile;
use super::demo;
use super::terminal::{self, row};
use crate::capture::{self, Found};
use crate::domain::Camera;
use crate::engine::{Preflight, TestSet};
use crate::error::{Result, failure};
use crate::model::ModelFile;
use crate::netspec::Overrides;
use crate::store;
use network_camera::NetworkCamera;

/// The arguments of `pitviper init`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rig: RigFile,
    /// An ONNX detector [default: the demo's]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The visible camera's RTSP address, or - to read it from standard input. A password goes to a file of its own
    #[arg(long, value_name = "ADDRESS")]
    visible: Option<String>,
    /// The same for the infrared camera [default for both: a camera that is connected]
    #[arg(long, value_name = "ADDRESS")]
    infrared: Option<String>,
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
    let network = network_cameras(arguments)?;
    create_writable_folder(folder).map_err(cannot_write)?;

    let cameras = capture::discover();
    let is_simulated = cameras.is_empty() && network.is_empty();
    let model = match &arguments.model {
        Some(model) => install_own_model(model, &path)?,
        None if is_simulated => demo::install_simulated_model(folder).map_err(cannot_write)?,
        None => demo::install_real_model(folder).map_err(cannot_write)?,
    };

    if path.exists() {
        std::fs::copy(&path, path.with_added_extension("old")).map_err(cannot_write)?;
    }
    for camera in &network {
        write_password(camera, &path).map_err(cannot_write)?;
    }
    let text = rig_file::text(&path, &cameras, &network, &model);
    if network.iter().any(NetworkCamera::may_hold_token) {
        log::warn!("an address may hold a token, so only the rig file's owner and the service may read it");
        protected::write(&path, &text).map_err(cannot_write)?;
    } else {
        store::write(&path, &[text.as_bytes()]).map_err(cannot_write)?;
    }

    if is_simulated {
        log::warn!(
            "NO CAMERA was found, so the rig file names the simulated ones. Connect the cameras and run this again \
             with --force, or give their RTSP addresses with --visible and --infrared"
        );
    }
    terminal::print(summary(&path, &cameras, &network, &model).trim_end())?;
    Ok(())
}

fn network_cameras(arguments: &Arguments) -> Result<Vec<NetworkCamera>> {
    let mut cameras = Vec::new();
    for (role, address) in [(Camera::Visible, &arguments.visible), (Camera::Infrared, &arguments.infrared)] {
        if let Some(address) = address {
            cameras.push(NetworkCamera::from_argument(role, address)?);
        }
    }
    Ok(cameras)
}

/// An earlier password is kept as FILE.old, as the rig file is.
fn write_password(camera: &NetworkCamera, rig_file: &Path) -> io::Result<()> {
    let Some((file, password)) = camera.password_file(rig_file).zip(camera.password.as_ref()) else { return Ok(()) };
    if file.exists() {
        std::fs::rename(&file, file.with_added_extension("old"))?;
    }
    protected::write(&file, &format!("{password}\n"))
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
        cameras: Vec::new(),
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
fn summary(rig_file: &Path, cameras: &[Found], network: &[NetworkCamera], model: &Path) -> String {
    let path = rig_file.to_string_lossy();
    let quoted_path = shlex::try_quote(&path).unwrap_or_default();
    let mut next_steps = Vec::new();
    if cameras.len() + network.len() > 1 {
        let sudo = if service_name(rig_file).is_some() { "sudo " } else { "" };
        next_steps.push(format!("{sudo}pitviper calibrate --apply --config {quoted_path}"));
    }
    match service_name(rig_file) {
        Some(unit) => next_steps.push(format!("sudo systemctl enable --now {unit}")),
        None => next_steps.push(format!("pitviper run --config {quoted_path}")),
    }

    let mut text = String::new();
    for camera in cameras {
        text += &row("Camera", format!("{}: {}", camera.name, camera.source));
    }
    for camera in network {
        text += &row("Camera", format!("{}: {}", camera.role, camera.shown));
        if let Some(file) = camera.password_file(rig_file) {
            text += &row("Password", file.display());
        }
    }
    text += &row("Model", model.display());
    text += &row("Rig file", rig_file.display());
    text += &row("Next", next_steps.join("\n"));
    text
}
