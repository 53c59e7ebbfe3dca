//! Finds the files of a YOLO export, as Roboflow, Ultralytics, CVAT and Label Studio lay them out.

use std::path::{Path, PathBuf};

use crate::error::{Result, bad_input};

/// The files that hold class names, in the order in which they are looked for.
const NAMES_FILES: [&str; 6] = ["classes.txt", "data.yaml", "data.yml", "dataset.yaml", "obj.names", "_darknet.labels"];
/// Text files that may lie among the labels.
const NOT_LABELS: [&str; 3] = ["classes.txt", "README.dataset.txt", "README.roboflow.txt"];
/// The labels lie at most this far below an export's top, as in `valid/labels` or `labels/val`.
const MAX_DEPTH: usize = 2;

/// The nearest file of class names, among the labels or above them.
pub fn names_file(label_folder: &Path) -> Option<PathBuf> {
    let start = label_folder.canonicalize().ok()?;
    let folders = start.ancestors().take(MAX_DEPTH + 1);
    folders.flat_map(|folder| NAMES_FILES.map(|name| folder.join(name))).find(|file| file.is_file())
}

/// The label files in `folder`, or in the folders for labels below it if it is the top of an export.
pub fn label_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut label_folders = Vec::new();
    for child in subfolders(folder)? {
        if is_for_labels(&child) {
            label_folders.push(child);
        } else if child.join("labels").is_dir() {
            label_folders.push(child.join("labels"));
        }
    }
    if label_folders.is_empty() {
        label_folders.push(folder.to_owned());
    }
    let mut files = Vec::new();
    for label_folder in label_folders {
        let own = text_files(&label_folder)?;
        if own.is_empty() {
            for subset in subfolders(&label_folder)? {
                files.extend(text_files(&subset)?);
            }
        }
        files.extend(own);
    }
    Ok(files)
}

/// The file with the labels, if `folder` is a COCO export instead.
pub fn coco_file(folder: &Path) -> Option<PathBuf> {
    let mut files = [folder.join("annotations"), folder.to_owned()].into_iter().flat_map(|at| entries(&at)).flatten();
    files.find(|path| path.extension().is_some_and(|extension| extension == "json"))
}

/// CVAT calls such a folder `obj_train_data`, after its subset.
fn is_for_labels(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "labels" || (name.starts_with("obj_") && name.ends_with("_data"))
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().filter(|path| path.is_dir()).collect())
}

fn text_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = entries(folder)?;
    files.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt")));
    files.retain(|path| !NOT_LABELS.iter().any(|name| path.ends_with(name)));
    Ok(files)
}

/// Sorted, and without hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(|error| bad_input!("cannot read {}: {error}", folder.display()))?;
    let shown = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
