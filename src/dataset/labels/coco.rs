//! Labels in COCO's format.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::names::stem;
use super::truth::{Absent, FRACTIONS, GroundTruth, LabelledBox, LabelledImage, Truth};
use crate::domain::{BoundingBox, Size, folded};
use crate::error::{Result, bad_input};
use crate::store;

pub const MAX_COCO_BYTES: u64 = 1 << 30;
/// The value of `info.labels` in a file whose boxes a model made. Labelling tools write an `info` of their own.
pub const MODEL_LABELLED: &str = "model-labelled";

#[derive(Deserialize)]
struct CocoFile {
    #[serde(default)]
    info: Value,
    images: Vec<CocoImage>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

/// Ids are numbers in COCO itself, and text in some tools' exports.
#[derive(Deserialize)]
struct CocoImage {
    id: Value,
    file_name: Option<String>,
    frame_index: Option<u64>,
    width: Option<f32>,
    height: Option<f32>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Value,
    category_id: Value,
    bbox: [Value; 4],
    #[serde(default)]
    iscrowd: Value,
    #[serde(default)]
    score: Value,
}

#[derive(Deserialize)]
struct Category {
    id: Value,
    name: String,
}

impl CocoImage {
    /// What a frame is matched by.
    fn key(&self) -> Result<String> {
        match (self.frame_index, &self.file_name) {
            (Some(index), _) => Ok(index.to_string()),
            (None, Some(name)) => Ok(stem(name)),
            (None, None) => Err(bad_input!("image {} has neither a `file_name` nor a `frame_index`; add one", self.id)),
        }
    }

    fn size(&self) -> Option<Size> {
        let size = Size::new(self.width? as u32, self.height? as u32);
        size.is_valid().then_some(size)
    }
}

pub fn read(path: &Path) -> Result<GroundTruth> {
    let text = store::read_text(path, MAX_COCO_BYTES).map_err(|error| bad_input!("cannot read the labels: {error}"))?;
    let file: CocoFile = serde_json::from_str(&text).map_err(|error| {
        bad_input!("this is not a COCO file with `images`, `annotations` and `categories`: {error}")
    })?;

    let mut images = HashMap::new();
    let mut key_of_id = HashMap::new();
    for (position, image) in (0..).zip(&file.images) {
        let key = image.key()?;
        if images.contains_key(&key) || key_of_id.contains_key(&image.id) {
            return Err(bad_input!("the image `{key}` or its id {} appears twice; remove one", image.id));
        }
        let order = image.id.as_i64().unwrap_or(position);
        images.insert(key.clone(), LabelledImage { order, size: image.size(), boxes: Vec::new() });
        key_of_id.insert(&image.id, key);
    }

    // Roboflow adds a category 0 for the data set itself, often with the name of a real one. Namesakes are one class.
    let mut classes = Vec::new();
    let mut class_of_name = HashMap::new();
    let mut class_of_id = HashMap::new();
    for category in &file.categories {
        let class = *class_of_name.entry(folded(&category.name)).or_insert(classes.len());
        if class == classes.len() {
            classes.push(category.name.clone());
        }
        class_of_id.insert(&category.id, class);
    }

    let is_model_labelled = file.info["labels"] == MODEL_LABELLED;
    for Annotation { image_id, category_id, bbox, iscrowd, score } in &file.annotations {
        let Some(image) = key_of_id.get(image_id).and_then(|key| images.get_mut(key)) else {
            return Err(bad_input!("an annotation names image {image_id}, which is not in `images`"));
        };
        let Some(&class) = class_of_id.get(category_id) else {
            return Err(bad_input!("an annotation names category {category_id}, which is not in `categories`"));
        };
        let [Some(left), Some(top), Some(width), Some(height)] = bbox.each_ref().map(coordinate) else {
            return Err(bad_input!("a `bbox` of image {image_id} is not numbers; write [left, top, width, height]"));
        };
        let bounds = BoundingBox::new(left, top, left + width, top + height);
        let ignored = *iscrowd == 1 || *iscrowd == true;
        let score = coordinate(score).filter(|_| is_model_labelled);
        image.boxes.push(LabelledBox { class, truth: Truth { bounds, ignored }, score });
    }
    check_units(&images)?;
    let mut labels = GroundTruth::new(classes, images, Absent::Unlabelled);
    labels.is_model_labelled = is_model_labelled;
    Ok(labels)
}

/// Fractions would be read as specks in the pictures' corner. A picture that is said to be 1x1 makes them right.
fn check_units(images: &HashMap<String, LabelledImage>) -> Result<()> {
    let in_pixels = images.values().filter(|image| image.size.is_none_or(|size| size.area() > 1));
    let far_edges = in_pixels.flat_map(|image| &image.boxes).map(|labelled| labelled.truth.bounds);
    let furthest = far_edges.map(|bounds| bounds.right.max(bounds.bottom)).reduce(f32::max);
    if furthest.is_some_and(|furthest| furthest <= *FRACTIONS.end()) {
        return Err(bad_input!("every `bbox` is in fractions of its picture; COCO's format wants pixels"));
    }
    Ok(())
}

/// One entry of `annotations`. CVAT refuses one without `segmentation` or `iscrowd`.
pub fn coco_annotation(id: u64, image_id: u64, category_id: u64, truth: Truth, score: Option<f32>) -> Value {
    let mut annotation = json!({
        "id": id,
        "image_id": image_id,
        "category_id": category_id,
        "bbox": coco_box(&truth.bounds),
        "area": short(truth.bounds.area()),
        "segmentation": [],
        "iscrowd": u8::from(truth.ignored),
    });
    if let Some(score) = score {
        annotation["score"] = short(score).into();
    }
    annotation
}

/// Left, top, width and height.
fn coco_box(bounds: &BoundingBox) -> [f64; 4] {
    [bounds.left, bounds.top, bounds.width(), bounds.height()].map(short)
}

/// With three decimals, and none of the noise that widening an `f32` shows.
fn short(value: f32) -> f64 {
    (f64::from(value) * 1000.0).round() / 1000.0
}

/// A number, which may be written as text.
fn coordinate(value: &Value) -> Option<f32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    number.is_finite().then_some(number as f32)
}
