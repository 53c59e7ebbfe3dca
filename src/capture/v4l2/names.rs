//! Names for a V4L2 device that stay with one camera.
//!
//! udev links to each device by its serial number, in `by-id`, and by its port, in `by-path`. Two cameras of one model
//! often have one serial number or none. They then share a by-id name, which goes to the one that came last.

use std::path::{Path, PathBuf};

use super::nodes::VideoNode;
use crate::store::is_same_file;
use crate::telemetry::jetson;

const BY_ID: &str = "v4l/by-id";
const BY_PATH: &str = "v4l/by-path";

fn link_in(folder: &str, device: &Path) -> Option<PathBuf> {
    let entries = std::fs::read_dir(jetson::root().join("dev").join(folder)).ok()?.flatten();
    entries.map(|entry| entry.path()).filter(|link| is_same_file(link, device)).min()
}

fn has_twin(device: &Path) -> bool {
    VideoNode::of(device).is_some_and(VideoNode::has_twin)
}

fn is_by_id(name: &Path) -> bool {
    name.parent().is_some_and(|folder| folder.ends_with(BY_ID))
}

/// A name for the device that survives a restart, or its own name if it has no other.
pub fn stable_name(device: &Path) -> PathBuf {
    let by_id = if has_twin(device) { None } else { link_in(BY_ID, device) };
    by_id.or_else(|| link_in(BY_PATH, device)).unwrap_or_else(|| device.to_owned())
}

/// What to write instead, if `name` may come to mean another camera.
pub fn better_name(name: &Path) -> Option<PathBuf> {
    let may_move = !name.is_symlink() || (is_by_id(name) && has_twin(name));
    may_move.then(|| stable_name(name)).filter(|better| better != name)
}

/// Finds the same camera again after it has been unplugged, whatever has been plugged in since.
pub struct PinnedName {
    name: PathBuf,
    /// Where the camera was last seen, for the day that a twin takes its by-id name.
    port: Option<PathBuf>,
}

impl PinnedName {
    pub fn new(name: &Path) -> Self {
        Self { name: name.to_owned(), port: None }
    }

    /// The name to open the camera by now.
    pub fn follow(&mut self) -> PathBuf {
        if !self.name.exists() {
            return self.name.clone();
        }
        if let Some(better) = better_name(&self.name) {
            self.name = self.port.take().unwrap_or(better);
        }
        self.port = link_in(BY_PATH, &self.name);
        self.name.clone()
    }
}
