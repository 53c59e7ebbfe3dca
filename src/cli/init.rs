use std::path::{Path, PathBuf};

use super::terminal::{self, row};
use super::{Rig, demo};
use crate::capture::{self, Found};
use crate::engine::{Preflight, TestSet};
use crate::error::{Result, failure};
use crate::netspec::Overrides;
use crate::store;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rig: Rig,
    /// An ONNX detector [default: the demo's]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Replace an existing rig file; it is kept as FILE.old
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = std::path::absolute(&arguments.rig.config).unwrap_or_default();
    let unwritable = |error: std::io::Error| {
        failure!(
            "cannot write in {}: {error}. Run this with sudo, or name another file with --config",
            store::parent(&path).display()
        )
    };
    if path.exists() && !arguments.force {
        return Err(failure!("{} exists; add --force to replace it", path.display()));
    }
    store::create_folder(store::parent(&path))
        .and_then(|()| tempfile::tempfile_in(store::parent(&path)))
        .map_err(unwritable)?;
    let found = capture::discover();
    let model = match &arguments.model {
        Some(model) => own_model(model, &path)?,
        None => demo::install_model(store::parent(&path), !found.is_empty()).map_err(unwritable)?,
    };
    if path.exists() {
        std::fs::copy(&path, path.with_added_extension("old")).map_err(unwritable)?;
    }
    store::write(&path, &[rig_file(&path, &found, &model).as_bytes()]).map_err(unwritable)?;
    if found.is_empty() {
        log::warn!(
            "NO CAMERA was found, so the rig file names the simulated ones. Connect the cameras and run this again with --force, or write their `source` yourself"
        );
    }
    let unit = service_name(&path).map_or_else(
        || format!("pitviper run --config {}", path.display()),
        |unit| format!("sudo systemctl enable --now {unit}"),
    );
    let cameras: String =
        found.iter().map(|camera| row("Camera", format!("{}: {}", camera.name, camera.source))).collect();
    let calibrate =
        if found.len() > 1 { format!("pitviper calibrate --config {}\n", path.display()) } else { String::new() };
    terminal::print(
        [cameras, row("Model", model.display()), row("Rig file", path.display()), row("Next", calibrate + &unit)]
            .concat()
            .trim_end(),
    )
    .map(drop)
}

/// The unit that reads this file, if one does.
pub fn service_name(path: &Path) -> Option<String> {
    let default = Path::new(crate::config::DEFAULT_PATH);
    let stem = path.file_stem().filter(|_| path.parent() == default.parent())?.to_string_lossy();
    Some(if path == default { "pitviper".into() } else { format!("pitviper@{stem}") })
}

/// Checks the operator's model. For a service it is copied beside the rig file, since the service cannot see into homes.
fn own_model(model: &Path, rig_file: &Path) -> Result<PathBuf> {
    let model = std::path::absolute(model).unwrap_or_default();
    let preflight = Preflight {
        path: model.clone(),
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
    let copy = rig_file.with_extension("onnx");
    if service_name(rig_file).is_none() || model.parent() == rig_file.parent() {
        return Ok(model);
    }
    if copy.exists() {
        std::fs::rename(&copy, copy.with_added_extension("old"))
            .map_err(|error| failure!("cannot replace {}: {error}", copy.display()))?;
    }
    store::write(&copy, &[&crate::model::ModelFile::read(&model)?.bytes])
        .map_err(|error| failure!("cannot write {}: {error}", copy.display()))?;
    Ok(copy)
}

fn rig_file(path: &Path, found: &[Found], model: &Path) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let is_colour = |camera: &&Found| camera.mode.is_some() || camera.source.starts_with("csi:");
    let visible = found.iter().find(is_colour);
    let infrared =
        found.iter().find(|camera| camera.sensor.is_some()).or_else(|| found.iter().find(|camera| !is_colour(camera)));
    let mut text = String::from(
        "# Written by `pitviper init`. /usr/share/doc/pitviper/configs/rig.yaml explains every key.\nversion: 1\n",
    );
    text += &format!(
        "name: {}  # it names the MQTT topics, so give each rig of a site its own\n",
        quoted(&path.file_stem().unwrap_or_default().to_string_lossy().replace(['+', '#'], "-"))
    );
    // So that `sudo pitviper build` fills the cache that the service reads.
    text.extend(service_name(path).map(|unit| format!("state_dir: /var/lib/{unit}\n")));
    text += "cameras:\n";
    for (role, camera) in [("visible", visible), ("infrared", infrared)] {
        let Some(camera) = camera else {
            text.extend(found.is_empty().then(|| format!("  {role}:\n    source: simulated://\n    loop: true\n")));
            continue;
        };
        text += &format!(
            "  {role}:\n    source: {}  # {}\n",
            quoted(&camera.source),
            camera.name.replace(char::is_control, " ")
        );
        text.extend(camera.sensor.map(|sensor| format!("    sensor: {sensor}\n")));
        text.extend(camera.mode.map(|(size, format)| {
            format!("    width: {}\n    height: {}\n    format: {format}\n", size.width, size.height)
        }));
    }
    let unused =
        found.iter().filter(|camera| ![visible, infrared].iter().flatten().any(|used| used.source == camera.source));
    text.extend(
        unused.map(|camera| {
            format!("  # Also found: {} ({})\n", camera.source, camera.name.replace(char::is_control, " "))
        }),
    );
    text + &format!(
        "model:\n  path: {}\n",
        quoted(&model.strip_prefix(store::parent(path)).unwrap_or(model).to_string_lossy())
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Format, Sensor, Source};

    #[test]
    fn each_camera_gets_its_role_whatever_the_order_found() {
        let camera = |source: &str, sensor, mode| Found {
            name: "a: #camera".into(),
            device: source.into(),
            source: source.into(),
            sensor,
            mode,
        };
        let webcam = camera("/dev/v4l/by-id/usb-cam", None, Some(([1280, 720].into(), Format::Mjpeg)));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate.yaml");
        let found =
            [camera("/dev/v4l/by-id/usb-FLIR", Some(Sensor::Boson), None), webcam, camera("csi://0", None, None)];
        std::fs::write(&path, rig_file(&path, &found, &folder.path().join("m.onnx"))).unwrap();
        let config = Config::load(&path).unwrap();
        let (visible, infrared) = (config.cameras.visible.unwrap(), config.cameras.infrared.unwrap());
        assert_eq!(
            (visible.resolved, visible.format, visible.width),
            (Source::V4l2("/dev/v4l/by-id/usb-cam".into()), Some(Format::Mjpeg), Some(1280))
        );
        assert_eq!((infrared.sensor, config.model.path), (Some(Sensor::Boson), folder.path().join("m.onnx")));
    }
}
