//! The simulated rig's files.

use std::path::Path;

use serde_json::json;

use crate::capture::simulated::{self, CALIBRATION, FPS, SECONDS};
use crate::store;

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
model:
  path: simulated.onnx
";

pub fn write(folder: &Path, repeat: bool) -> std::io::Result<()> {
    store::write(&folder.join("simulated.onnx"), &[simulated::MODEL])?;
    store::write(
        &folder.join("calibration.yaml"),
        &[CALIBRATION.to_yaml("The simulated rig's true alignment.").as_bytes()],
    )?;
    store::write(&folder.join("labels.json"), &[labels().to_string().as_bytes()])?;
    store::write(&folder.join("rig.yaml"), &[RIG.replace("LOOP", &repeat.to_string()).as_bytes()])
}

/// The ground truth in COCO's format, with a `track` for each box. An object at the picture's edge is marked to be ignored.
fn labels() -> serde_json::Value {
    let (frames, size, mut annotations) = (0..SECONDS as u32 * FPS.visible, CALIBRATION.visible_size, Vec::new());
    for (frame, (actor, whole)) in frames
        .clone()
        .flat_map(|frame| simulated::truth(frame as f32 / FPS.visible as f32).map(move |seen| (frame, seen)))
    {
        let (seen, cut) = (whole.within(&size.bounds()), whole.left < 30.0 || whole.right > 610.0);
        if seen.area() > 0.0 {
            annotations.push(json!({
                "id": annotations.len() + 1, "image_id": frame, "category_id": if actor.label == "person" { 1 } else { 2 }, "track": actor.id,
                "bbox": [seen.left, seen.top, seen.width(), seen.height()], "area": seen.area(), "iscrowd": u8::from(cut),
            }));
        }
    }
    let images: Vec<_> = frames
        .map(|frame| json!({ "id": frame, "frame_index": frame, "width": size.width, "height": size.height }))
        .collect();
    json!({ "images": images, "annotations": annotations, "categories": [{ "id": 1, "name": "person" }, { "id": 2, "name": "car" }] })
}
