//! Pairs the files of two folders by their stems, by giving each stem one position on a common time line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder::{FolderEntry, ImageFolder, StemKey, list_pictures};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::{Camera, PerCamera};
use crate::error::{Result, bad_input};

/// Each camera's files that have each stem, in the order of the stems.
type FilesByStem = BTreeMap<StemKey, PerCamera<Vec<PathBuf>>>;

/// The rig's two folders on one time line, or `None` unless both cameras are folders at the same rate.
pub fn pair_folders(config: &Config) -> Result<Option<PerCamera<ImageFolder>>> {
    let Some(visible) = config.camera(Camera::Visible) else { return Ok(None) };
    let Some(infrared) = config.camera(Camera::Infrared) else { return Ok(None) };
    if visible.fps != infrared.fps {
        return Ok(None);
    }
    let Some(visible_folder) = folder_of(visible) else { return Ok(None) };
    let Some(infrared_folder) = folder_of(infrared) else { return Ok(None) };
    let folders = PerCamera { visible: visible_folder, infrared: infrared_folder };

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
    Ok(Some(PerCamera::from_fn(|camera| ImageFolder::from_entries(entries_of(camera, &stems), visible.fps))))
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

/// One camera's files. A stem that only the other camera has leaves a gap in the positions.
fn entries_of(camera: Camera, stems: &FilesByStem) -> Vec<FolderEntry> {
    let mut entries = Vec::new();
    for (position, files) in (0..).zip(stems.values()) {
        if let Some(path) = files[camera].first() {
            entries.push(FolderEntry { position, path: path.clone() });
        }
    }
    entries
}
