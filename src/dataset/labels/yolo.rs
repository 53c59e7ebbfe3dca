//! Reads labels in YOLO's format: a text file for each image, with a line for each object.

use std::collections::HashMap;
use std::path::Path;

use super::names::stem;
use super::truth::{Absent, FRACTIONS, GroundTruth, LabelledBox, LabelledImage, Truth};
use super::yolo_files::{coco_file, label_files, names_file};
use crate::config::read_labels;
use crate::domain::{BoundingBox, Size};
use crate::error::{Result, bad_input};
use crate::store;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Coordinates are fractions of the image.
const UNIT: Size = Size::new(1, 1);

/// How the lines of a data set are to be read.
struct Legend {
    classes: Vec<String>,
    /// The numbers after a box are key points, which a line alone does not tell from a polygon's corners.
    has_key_points: bool,
}

impl Legend {
    fn read(file: &Path) -> Result<Self> {
        let classes = read_labels(file).map_err(|why| bad_input!("{why}"))?;
        let text = store::read_text(file, MAX_FILE_BYTES).unwrap_or_default();
        Ok(Self { classes, has_key_points: text.lines().any(|line| line.starts_with("kpt_shape:")) })
    }
}

/// The class names come from `names`, else from the export's own file, else from the model.
pub fn read(folder: &Path, names: Option<&Path>, model_classes: &[String]) -> Result<GroundTruth> {
    let mut files = label_files(folder)?;
    if files.is_empty()
        && let Some(coco) = coco_file(folder)
    {
        return Err(bad_input!("{} holds no YOLO labels; name {} with --labels", folder.display(), coco.display()));
    }
    let label_folder = files.first().map_or(folder, |file| store::parent(file));
    let own_names = names_file(label_folder);
    let legend = match names.or(own_names.as_deref()) {
        Some(names) => {
            files.retain(|file| file.file_name() != names.file_name() || !store::is_same_file(file, names));
            log::info!("the labels' class names are those in {}", names.display());
            Legend::read(names)?
        }
        None if model_classes.is_empty() => {
            return Err(bad_input!(
                "no data.yaml, obj.names or classes.txt is with the labels; give their class names with --names"
            ));
        }
        None => {
            log::warn!(
                "no data.yaml, obj.names or classes.txt is with the labels, so their class numbers are taken to be the \
                 model's; if they are not, give the names with --names"
            );
            Legend { classes: model_classes.to_vec(), has_key_points: false }
        }
    };
    let mut images = HashMap::new();
    for (order, file) in (0..).zip(files) {
        let image = LabelledImage { order, size: Some(UNIT), boxes: read_file(&file, &legend)? };
        if images.insert(stem(&file.to_string_lossy()), image).is_some() {
            return Err(bad_input!("{} has a namesake among the labels; give one subset's folder", file.display()));
        }
    }
    Ok(GroundTruth::new(legend.classes, images, Absent::Empty))
}

fn read_file(file: &Path, legend: &Legend) -> Result<Vec<LabelledBox>> {
    let name = file.display();
    let text = store::read_text(file, MAX_FILE_BYTES).map_err(|error| bad_input!("cannot read {name}: {error}"))?;
    let mut boxes = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let Some(labelled) = parse_line(line, legend) else {
            return Err(bad_input!(
                "{name}, line {number}: write a class from 0 to {}, then centre x, centre y, width and height \
                 from 0 to 1, or a polygon's corners",
                legend.classes.len() - 1
            ));
        };
        boxes.push(labelled);
    }
    Ok(boxes)
}

fn parse_line(line: &str, legend: &Legend) -> Option<LabelledBox> {
    let numbers: Vec<f32> = line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let (&class, shape) = numbers.split_first()?;
    let known_class = class.fract() == 0.0 && (0.0..legend.classes.len() as f32).contains(&class);
    // One number more than a box or a polygon needs is a confidence, or a track's id.
    let (corners, _) = shape.as_chunks::<2>();
    let is_polygon = corners.len() > 2 && !legend.has_key_points;
    let bounds = if is_polygon { polygon_bounds(corners)? } else { box_bounds(shape.first_chunk()?)? };
    known_class.then_some(LabelledBox { class: class as usize, truth: Truth { bounds, ignored: false }, score: None })
}

fn box_bounds(values: &[f32; 4]) -> Option<BoundingBox> {
    let [x, y, width, height] = *values;
    are_fractions(values).then(|| BoundingBox::around([x, y], width, height))
}

fn polygon_bounds(corners: &[[f32; 2]]) -> Option<BoundingBox> {
    let bounds = corners.iter().fold(BoundingBox::EMPTY, |bounds, &corner| bounds.including(corner));
    are_fractions(corners.as_flattened()).then_some(bounds)
}

fn are_fractions(values: &[f32]) -> bool {
    values.iter().all(|value| FRACTIONS.contains(value))
}
