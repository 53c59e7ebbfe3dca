//! Decides whether the column after the box, in a head of one output, is objectness or the first class.
//!
//! The graph decides before the rig file's names do, so that a list with one name too few is refused instead of
//! shifting every class.

use super::hints::ModelHints;
use super::matrix::{BOX_COLUMNS, PredictionMatrix};
use crate::model::labels::COCO_CLASSES;
use crate::netspec::{Family, Layout};

/// What is known of a head before its score columns are understood.
pub struct HeadTraits {
    pub matrix: PredictionMatrix,
    /// Whether it has anchors or an exponential in its decoding, as the families before YOLOv8 do.
    pub has_anchors_or_exp: bool,
    /// Whether its boxes look like coordinates, and not like raw offsets.
    pub is_decoded: bool,
}

/// Goes through the signs, the surest first. `None` if none of them tells.
pub fn has_objectness(hints: &ModelHints, head: &HeadTraits) -> Option<bool> {
    if let Some(family) = hints.overrides.family {
        return Some(family != Family::Yolov8);
    }
    let score_columns = head.matrix.columns - BOX_COLUMNS;
    if score_columns == 1 {
        return Some(false);
    }
    if let Some(classes) = hints.metadata_classes
        && !hints.has_extra_columns()
        && let Some(answer) = by_class_count(score_columns, classes)
    {
        return Some(answer);
    }

    let if_coco = by_class_count(score_columns, COCO_CLASSES);
    if head.has_anchors_or_exp {
        let may_be_coco = hints.named_classes.is_none_or(|classes| classes == COCO_CLASSES);
        return if may_be_coco && if_coco.is_some() { if_coco } else { Some(true) };
    }

    // Only the heads without objectness take their boxes from a softmax over distances, or have Ultralytics' `task`.
    let looks_like_yolov8 = hints.graph.metadata("task").is_some() || hints.graph.has("Softmax");
    let boxes_last = head.matrix.layout == Layout::BoxesLast;
    if looks_like_yolov8 && boxes_last {
        return Some(false);
    }
    // This is how YOLOX is exported.
    if !head.is_decoded && !boxes_last {
        return Some(true);
    }
    if if_coco.is_some() {
        return if_coco;
    }
    if looks_like_yolov8 {
        return Some(false);
    }
    if let Some(classes) = hints.named_classes
        && let Some(answer) = by_class_count(score_columns, classes)
    {
        return Some(answer);
    }
    if boxes_last {
        return Some(false);
    }
    None
}

/// Whether a head with this many classes has objectness, or `None` if the count does not fit it either way.
pub fn by_class_count(score_columns: usize, classes: usize) -> Option<bool> {
    match score_columns.checked_sub(classes)? {
        0 => Some(false),
        1 => Some(true),
        _ => None,
    }
}
