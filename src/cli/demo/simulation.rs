//! The simulated rig's files.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::at_end::AtEnd;
use crate::capture::simulated::{self, CALIBRATION, FPS, SECONDS};
use crate::store;

/// A larger file cannot be one of the demo's.
const MAX_FILE_BYTES: u64 = 1 << 24;
/// How many earlier files of one name are kept, as NAME.old, NAME.old2 and so on.
const MAX_BACKUPS: u32 = 99;

const PERSON_CATEGORY: u32 = 1;
const CAR_CATEGORY: u32 = 2;
/// An object that reaches beyond these columns of the visible frame is at its edge.
const LEFT_EDGE_PX: f32 = 30.0;
const RIGHT_EDGE_PX: f32 = 610.0;

/// `LOOP` stands for the value of the key `loop`.
const RIG: &str = "# The simulated rig. Its model knows only this scene.
name: demo
cameras:
  visible:
    source: simulated://
    loop: LOOP
  infrared:
    source: simulated://
    loop: LOOP
    kelvin_per_count: 0.01
fusion:
  calibration: calibration.yaml
zones:
  - name: porch
    polygon: [[330, 260], [470, 260], [470, 310], [330, 310]]
    classes: [person]
    dwell_s: 5
lines:
  - name: road
    from: [320, 385]
    to: [320, 320]
alarms:
  - name: intruder
    classes: [person]
evidence:
  max_mb: 100
model:
  path: simulated.onnx
";

/// Writes the rig file, the model, the calibration and the ground truth. Other files of these names are kept.
pub fn write(folder: &Path, at_end: AtEnd) -> io::Result<()> {
    let calibration = CALIBRATION.to_yaml("The simulated rig's true alignment.");
    let labels = ground_truth().to_string();
    write_file(&folder.join("simulated.onnx"), simulated::MODEL)?;
    write_file(&folder.join("calibration.yaml"), calibration.as_bytes())?;
    write_file(&folder.join("labels.json"), labels.as_bytes())?;
    write_file(&folder.join("rig.yaml"), rig_file(at_end).as_bytes())
}

fn rig_file(at_end: AtEnd) -> String {
    RIG.replace("LOOP", at_end.loop_value())
}

fn write_file(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.is_file() && !may_overwrite(path, content) {
        back_up(path)?;
    }
    store::write(path, &[content])
}

/// Whether the file is empty, or holds what the demo writes with or without `--loop`.
fn may_overwrite(path: &Path, content: &[u8]) -> bool {
    let Ok(existing) = store::read(path, MAX_FILE_BYTES) else {
        return false;
    };
    existing.is_empty()
        || existing == content
        || existing == rig_file(AtEnd::Stop).as_bytes()
        || existing == rig_file(AtEnd::Repeat).as_bytes()
}

/// Renames the file to the first free backup name.
fn back_up(path: &Path) -> io::Result<()> {
    for number in 1..=MAX_BACKUPS {
        let extension = if number == 1 { "old".to_owned() } else { format!("old{number}") };
        let backup = path.with_added_extension(extension);
        if !backup.exists() {
            std::fs::rename(path, &backup)?;
            log::warn!("{} was not the demo's, and is kept as {}", path.display(), backup.display());
            return Ok(());
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

/// The ground truth in COCO's format, with a `track` for each box.
fn ground_truth() -> Value {
    let size = CALIBRATION.visible_size;
    let frame_count = SECONDS as u32 * FPS.visible;
    let mut images = Vec::new();
    let mut annotations = Vec::new();
    for frame in 0..frame_count {
        images.push(json!({ "id": frame, "frame_index": frame, "width": size.width, "height": size.height }));
        annotate_frame(frame, &mut annotations);
    }
    json!({
        "images": images,
        "annotations": annotations,
        "categories": [{ "id": PERSON_CATEGORY, "name": "person" }, { "id": CAR_CATEGORY, "name": "car" }],
    })
}

/// Adds an annotation for each object in the frame. One at the frame's edge gets `iscrowd`, so that it is ignored.
fn annotate_frame(frame: u32, annotations: &mut Vec<Value>) {
    let time_s = frame as f32 / FPS.visible as f32;
    for (actor, whole_box) in simulated::truth(time_s) {
        let visible_box = whole_box.within(&CALIBRATION.visible_size.bounds());
        if visible_box.area() <= 0.0 {
            continue;
        }
        let is_at_edge = whole_box.left < LEFT_EDGE_PX || whole_box.right > RIGHT_EDGE_PX;
        let category = if actor.label == "person" { PERSON_CATEGORY } else { CAR_CATEGORY };
        annotations.push(json!({
            "id": annotations.len() + 1,
            "image_id": frame,
            "category_id": category,
            "track": actor.id,
            "bbox": [visible_box.left, visible_box.top, visible_box.width(), visible_box.height()],
            "area": visible_box.area(),
            "iscrowd": u8::from(is_at_edge),
        }));
    }
}
