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

/// Whatever else stood under these names is kept.
pub fn write(folder: &Path, repeat: bool) -> std::io::Result<()> {
    let [rig, other_rig] = [repeat, !repeat].map(|repeat| RIG.replace("LOOP", &repeat.to_string()));
    let (calibration, labels) = (CALIBRATION.to_yaml("The simulated rig's true alignment."), labels().to_string());
    for (name, content) in [
        ("simulated.onnx", simulated::MODEL),
        ("calibration.yaml", calibration.as_bytes()),
        ("labels.json", labels.as_bytes()),
        ("rig.yaml", rig.as_bytes()),
    ] {
        let path = folder.join(name);
        let ours = |before: Vec<u8>| [content, other_rig.as_bytes(), &[]].contains(&&before[..]);
        if path.is_file() && !store::read(&path, 1 << 24).is_ok_and(ours) {
            set_aside(&path)?;
        }
        store::write(&path, &[content])?;
    }
    Ok(())
}

fn set_aside(path: &Path) -> std::io::Result<()> {
    let name = |number: u32| path.with_added_extension(if number == 1 { "old".into() } else { format!("old{number}") });
    let free = (1..100).map(name).find(|name| !name.exists()).ok_or(std::io::ErrorKind::AlreadyExists)?;
    std::fs::rename(path, &free)?;
    log::warn!("{} was not the demo's, and is kept as {}", path.display(), free.display());
    Ok(())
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
