//! Finds the cameras of this machine, and explains why a device cannot be opened.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::{Format, Sensor};
use crate::domain::Size;
use crate::error::{Result, failure};

/// USB vendor and product numbers.
const THERMAL: [(&str, Sensor); 3] =
    [("09cb:4007", Sensor::Boson), ("1e4e:0100", Sensor::Lepton), ("0bda:5830", Sensor::Tc001)];

#[derive(Clone, Debug, Serialize)]
pub struct Found {
    pub name: String,
    pub device: PathBuf,
    /// What to write in the rig file: a name that survives a restart.
    pub source: String,
    pub sensor: Option<Sensor>,
    /// The size and format to ask a colour camera for.
    pub mode: Option<(Size, Format)>,
}

pub fn discover() -> Vec<Found> {
    let cameras = nokhwa::query(nokhwa::utils::ApiBackend::Video4Linux).unwrap_or_default();
    let mut nodes: Vec<(u32, String)> =
        cameras.iter().filter_map(|camera| Some((camera.index().as_index().ok()?, camera.human_name()))).collect();
    nodes.sort();
    let mut sensors = 0..;
    let describe = |(number, name): (u32, String)| {
        let (device, name) = (PathBuf::from(format!("/dev/video{number}")), name.trim().to_owned());
        let read = |file: &str| {
            std::fs::read_to_string(format!("/sys/class/video4linux/video{number}/{file}"))
                .unwrap_or_default()
                .trim()
                .to_owned()
        };
        // Tegra's capture driver gives raw Bayer data, which only Argus turns into a picture.
        if name.starts_with("vi-output") {
            return Some(Found {
                name,
                device,
                source: format!("csi://{}", sensors.next()?),
                sensor: None,
                mode: None,
            });
        }
        let usb = format!("{}:{}", read("device/../idVendor"), read("device/../idProduct"));
        let sensor = THERMAL.iter().find(|(id, _)| *id == usb).map(|&(_, sensor)| sensor);
        let mode = sensor.is_none().then(|| super::webcam::best_mode(&device)).flatten();
        // A camera's further nodes carry metadata.
        (mode.is_some() || read("index") == "0").then(|| Found {
            name,
            source: stable_name(&device).to_string_lossy().into_owned(),
            device,
            sensor,
            mode,
        })
    };
    nodes.into_iter().filter_map(describe).collect()
}

fn stable_name(device: &Path) -> PathBuf {
    let links = ["/dev/v4l/by-id", "/dev/v4l/by-path"].into_iter().filter_map(|folder| std::fs::read_dir(folder).ok());
    let mut links = links.flatten().flatten().map(|entry| entry.path());
    links.find(|link| link.canonicalize().is_ok_and(|target| target == device)).unwrap_or_else(|| device.to_owned())
}

/// The name to reopen a device by. `/dev/videoN` may be another camera after a reconnection, so the first stable name
/// that it is seen with is kept.
pub fn pinned_name(device: &Path) -> Option<PathBuf> {
    device.exists().then(|| stable_name(device))
}

/// Succeeds if this process may open the device.
pub fn explain_device(device: &Path) -> Result<()> {
    use rustix::fs::Access;
    let name = device.display();
    match rustix::fs::access(device, Access::READ_OK | Access::WRITE_OK) {
        Ok(()) => Ok(()),
        Err(rustix::io::Errno::NOENT) => {
            Err(failure!("{name} does not exist. Check the cable; `pitviper doctor` lists the cameras"))
        }
        Err(error) => {
            let about = device.metadata().map_err(|_| failure!("{name} cannot be opened: {error}"))?;
            let groups = std::fs::read_to_string("/etc/group").unwrap_or_default();
            let entry = groups.lines().find(|line| line.split(':').nth(2) == Some(&about.gid().to_string()));
            let group =
                entry.and_then(|line| line.split(':').next()).map_or_else(|| about.gid().to_string(), String::from);
            Err(failure!(
                "{name} cannot be opened: {error}. It belongs to the group `{group}` with mode {:o}; add the user to that group \
                 (`sudo usermod -aG {group} pitviper` for the service)",
                about.mode() & 0o777
            ))
        }
    }
}
