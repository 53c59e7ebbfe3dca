//! The text of an export's label files.

use serde_json::{Value, json};

use crate::dataset::labels::{LabelledBox, MODEL_LABELLED, coco_annotation};
use crate::domain::Size;

/// The version of `train.json` and `held-back.json`.
const VERSION: u32 = 1;

/// A picture's boxes, in its own pixels.
pub struct Annotated {
    pub file_name: String,
    pub size: Size,
    pub boxes: Vec<LabelledBox>,
}

/// YOLO's format has no regions to ignore, so they are left out.
pub fn yolo_text(picture: &Annotated) -> String {
    let [_, _, width, height] = picture.size.bounds().edges();
    let mut text = String::new();
    for LabelledBox { class, truth, .. } in picture.boxes.iter().filter(|labelled| !labelled.truth.ignored) {
        let [x, y] = truth.bounds.centre();
        let fractions = [x / width, y / height, truth.bounds.width() / width, truth.bounds.height() / height];
        text += &format!("{class} {}\n", fractions.map(|fraction| format!("{fraction:.6}")).join(" "));
    }
    text
}

/// It has no `path`, so that the folder may be moved. Names are quoted, since YAML takes `no` for false.
pub fn data_yaml(classes: &[String], channels: u32) -> String {
    let mut text = format!("train: images/train\nval: images/val\nchannels: {channels}\nnames:\n");
    for (class, name) in classes.iter().enumerate() {
        text += &format!("  {class}: {}\n", Value::from(name.as_str()));
    }
    text
}

/// COCO's format keeps the scores and the regions to ignore. Its categories count from 1.
pub fn coco_text<'a>(
    pictures: impl Iterator<Item = &'a Annotated>,
    classes: &[String],
    is_model_labelled: bool,
) -> String {
    let mut images = Vec::new();
    let mut annotations = Vec::new();
    for (id, Annotated { file_name, size, boxes }) in (1..).zip(pictures) {
        images.push(json!({ "id": id, "file_name": file_name, "width": size.width, "height": size.height }));
        for &LabelledBox { class, truth, score } in boxes {
            annotations.push(coco_annotation(annotations.len() as u64 + 1, id, class as u64 + 1, truth, score));
        }
    }
    let categories: Vec<Value> = (1..).zip(classes).map(|(id, name)| json!({ "id": id, "name": name })).collect();
    let labels = if is_model_labelled { MODEL_LABELLED } else { "as given" };
    let info = json!({ "contributor": "pitviper export", "version": VERSION, "labels": labels });
    json!({ "info": info, "images": images, "annotations": annotations, "categories": categories }).to_string()
}
