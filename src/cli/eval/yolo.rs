//! Reads labels in YOLO's format: a text file for each image, with a line for each object.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::labels::{GroundTruth, LabelledBox, LabelledImage, stem};
use super::precision::Truth;
use crate::config::read_labels;
use crate::domain::{BoundingBox, Size};
use crate::error::{Result, bad_input};
use crate::store;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Coordinates are fractions of the image.
const UNIT: Size = Size::new(1, 1);

/// The class names come from `names`, else from `classes.txt` in the folder, else from the model.
pub fn read(folder: &Path, names: Option<&Path>, model_classes: &[String]) -> Result<GroundTruth> {
    let own_names = folder.join("classes.txt");
    let classes = match names.or(own_names.exists().then_some(&own_names)) {
        Some(file) => read_labels(file).map_err(|why| bad_input!("{why}"))?,
        None => model_classes.to_vec(),
    };
    let mut files = text_files(folder)?;
    files.retain(|file| *file != own_names && Some(file.as_path()) != names);
    let mut images = HashMap::new();
    for (order, file) in (0..).zip(files) {
        let boxes = read_file(&file, classes.len())?;
        images.insert(stem(&file.to_string_lossy()), LabelledImage { order, size: Some(UNIT), boxes });
    }
    Ok(GroundTruth { classes, images, absent_is_empty: true })
}

/// Sorted, and without hidden files.
fn text_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(|error| bad_input!("cannot read {}: {error}", folder.display()))?;
    let mut files = Vec::new();
    for entry in entries.flatten() {
        let hidden = entry.file_name().to_string_lossy().starts_with('.');
        let path = entry.path();
        if !hidden && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt")) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn read_file(file: &Path, classes: usize) -> Result<Vec<LabelledBox>> {
    let name = file.display();
    let text = store::read_text(file, MAX_FILE_BYTES).map_err(|error| bad_input!("cannot read {name}: {error}"))?;
    let mut boxes = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let Some(labelled) = parse_line(line, classes) else {
            return Err(bad_input!(
                "{name}, line {number}: write a class from 0 to {}, then centre x, centre y, width and height \
                 from 0 to 1",
                classes - 1
            ));
        };
        boxes.push(labelled);
    }
    Ok(boxes)
}

fn parse_line(line: &str, classes: usize) -> Option<LabelledBox> {
    let numbers: Vec<f32> = line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let &[class, x, y, width, height] = numbers.as_slice() else { return None };
    let known_class = class.fract() == 0.0 && (0.0..classes as f32).contains(&class);
    // A box may reach a little outside its image. Anything larger is in pixels.
    let in_fractions = [x, y, width, height].iter().all(|value| (-0.5..=1.5).contains(value));
    let truth = Truth { bounds: BoundingBox::around([x, y], width, height), ignored: false };
    (known_class && in_fractions).then_some(LabelledBox { class: class as usize, truth })
}
