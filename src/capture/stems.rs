//! Pairs the files of two folders by their stems, by giving each stem one position on a common time line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{FolderEntry, ImageFolder, StemKey, list_pictures};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::{Camera, PerCamera};
use crate::error::{Result, bad_input};

/// Each camera's files that have each stem, in the order of the stems.
type FilesByStem = BTreeMap<StemKey, PerCamera<Vec<PathBuf>>>;

/// One camera's files, on the time line that it shares with the other camera.
#[derive(Clone)]
pub struct PairedFolder {
    /// One for each stem. A stem that only the other camera has leaves a gap.
    files: Arc<[Option<PathBuf>]>,
    fps: Option<f64>,
}

impl PairedFolder {
    fn new(camera: Camera, stems: &FilesByStem, fps: Option<f64>) -> Self {
        Self { files: stems.values().map(|files| files[camera].first().cloned()).collect(), fps }
    }

    pub fn open(&self) -> ImageFolder {
        let mut entries = Vec::new();
        for (position, file) in (0..).zip(self.files.iter()) {
            if let Some(path) = file {
                entries.push(FolderEntry { position, path: path.clone() });
            }
        }
        ImageFolder::from_entries(entries, self.fps)
    }

    /// The positions after its last file, which the other camera still plays.
    pub fn trailing_gap(&self) -> u32 {
        self.files.iter().rev().take_while(|file| file.is_none()).count() as u32
    }
}

/// Whether both cameras are folders at the same rate.
pub fn are_paired_folders(config: &Config) -> bool {
    folders_to_pair(config).is_some()
}

/// The rig's two folders on one time line, or neither unless they [are paired](are_paired_folders).
pub fn pair_folders(config: &Config) -> Result<PerCamera<Option<PairedFolder>>> {
    let Some(folders) = folders_to_pair(config) else { return Ok(PerCamera::default()) };
    let stems = files_by_stem(&folders)?;
    check_stems_are_unique(&stems)?;
    let has_pair = stems.values().any(|files| !files.visible.is_empty() && !files.infrared.is_empty());
    if !has_pair {
        return Err(bad_input!(
            "no picture in {} has a namesake in {}. Folders pair by file stem: give both pictures of a pair the same \
             name",
            folders.visible.display(),
            folders.infrared.display()
        ));
    }
    Ok(PerCamera::from_fn(|camera| Some(PairedFolder::new(camera, &stems, config.camera(camera)?.fps))))
}

fn folders_to_pair(config: &Config) -> Option<PerCamera<&Path>> {
    let visible = config.camera(Camera::Visible)?;
    let infrared = config.camera(Camera::Infrared)?;
    let folders = PerCamera { visible: folder_of(visible)?, infrared: folder_of(infrared)? };
    (visible.fps == infrared.fps).then_some(folders)
}

fn folder_of(config: &CameraConfig) -> Option<&Path> {
    match &config.resolved {
        Source::Pictures(path) if !path.is_file() => Some(path),
        _ => None,
    }
}

fn files_by_stem(folders: &PerCamera<&Path>) -> Result<FilesByStem> {
    let mut stems = FilesByStem::new();
    for camera in Camera::BOTH {
        for file in list_pictures(folders[camera])? {
            let files = stems.entry(StemKey::of(&file)).or_default();
            files[camera].push(file);
        }
    }
    Ok(stems)
}

fn check_stems_are_unique(stems: &FilesByStem) -> Result<()> {
    for files in stems.values() {
        for camera in Camera::BOTH {
            if let [first, second, ..] = files[camera].as_slice() {
                return Err(bad_input!(
                    "{} and {} have the same stem, by which folders pair; remove one",
                    first.display(),
                    second.display()
                ));
            }
        }
    }
    Ok(())
}
