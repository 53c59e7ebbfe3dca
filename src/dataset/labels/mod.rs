//! Labels in COCO's and YOLO's formats, and the frames that they belong to.

mod coco;
mod matcher;
mod names;
mod truth;
mod yolo;
mod yolo_files;

use std::path::Path;

pub use coco::{MAX_COCO_BYTES, MODEL_LABELLED, coco_annotation};
pub use matcher::Matcher;
pub use names::stem;
pub use truth::{GroundTruth, LabelledBox, LabelledImage, Truth};

use crate::error::{Result, bad_input};

/// Reads a COCO file, or a folder of YOLO text files. Those take their class names from `names`, else from the
/// export's own file, else from `model_classes`.
pub fn read_labels(path: &Path, names: Option<&Path>, model_classes: &[String]) -> Result<GroundTruth> {
    let labels = if path.is_dir() {
        yolo::read(path, names, model_classes)?
    } else {
        coco::read(path).map_err(|error| error.about(path.display()))?
    };
    if labels.used_classes().is_empty() {
        let path = path.display();
        return Err(bad_input!("{path} has no labelled object; give a COCO file or a folder of YOLO text files"));
    }
    Ok(labels)
}
