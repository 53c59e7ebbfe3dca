//! Heads with all cells of all strides in one tensor: YOLOv5, v7, v8, v9, 11 and YOLOX, and the inputs of an NMS.

use super::head::RecognisedHead;
use super::hints::ModelHints;
use super::matrix::{BOX_COLUMNS, PredictionMatrix};
use super::objectness::{HeadTraits, by_class_count, has_objectness};
use super::strides::HeadGrids;
use super::values::{RowOrder, TableValues};
use crate::domain::Size;
use crate::error::{Error, Result, bad_input};
use crate::model::description::{Coding, Layer};
use crate::model::probe::ProbedOutput;
use crate::netspec::{Family, OutputLayout};

/// An output seen as a matrix whose rows are the predictions of known grids.
#[derive(Clone, Copy)]
struct DenseOutput<'a> {
    output: &'a ProbedOutput,
    matrix: PredictionMatrix,
    grids: HeadGrids,
}

impl<'a> DenseOutput<'a> {
    /// The ways, up to two, in which `output` fits an input of `size`.
    fn candidates(output: &'a ProbedOutput, size: Size) -> Vec<Self> {
        let mut candidates = Vec::new();
        for matrix in PredictionMatrix::both_layouts(output) {
            if let Some(grids) = HeadGrids::with_rows(size, matrix.rows) {
                candidates.push(Self { output, matrix, grids });
            }
        }
        candidates
    }

    fn score_columns(&self) -> usize {
        self.matrix.columns - BOX_COLUMNS
    }

    fn tail_has(&self, hints: &ModelHints, operator: &str) -> bool {
        hints.graph.tail_has(&self.output.tensor.name, operator)
    }
}

/// One tensor of boxes, perhaps objectness, and classes.
pub fn recognise_combined(hints: &ModelHints, outputs: &[&ProbedOutput]) -> Option<Result<RecognisedHead>> {
    for output in outputs {
        match combined_candidates(hints, output)[..] {
            [] => {}
            [dense] => return Some(read_combined(hints, dense)),
            _ => return Some(Err(ambiguous_layout(output, hints.size))),
        }
    }
    None
}

fn combined_candidates<'a>(hints: &ModelHints, output: &'a ProbedOutput) -> Vec<DenseOutput<'a>> {
    let mut candidates = DenseOutput::candidates(output, hints.size);
    candidates.retain(|dense| dense.matrix.columns > BOX_COLUMNS);
    if let Some(layout) = hints.overrides.output.layout {
        candidates.retain(|dense| dense.matrix.layout == layout);
    }
    // Where both axes could count the predictions, the number of class names may fit only one.
    if candidates.len() == 2
        && let Some(classes) = hints.named_classes
    {
        let mut fitting = candidates.clone();
        fitting.retain(|dense| by_class_count(dense.score_columns(), classes).is_some());
        if fitting.len() == 1 {
            return fitting;
        }
    }
    candidates
}

fn read_combined(hints: &ModelHints, dense: DenseOutput) -> Result<RecognisedHead> {
    let outputs = [dense.output];
    let has_exp = dense.tail_has(hints, "Exp");
    let has_anchors = dense.grids.has_anchors;
    let has_anchors_or_exp = has_anchors || has_exp;
    // Only the boxes matter here, so any number of classes will do.
    let is_decoded = match TableValues::new(&dense.matrix.combined_table(1), &outputs) {
        Some(values) => values.boxes_are_decoded(hints.size),
        None => has_anchors_or_exp || dense.tail_has(hints, "Mul"),
    };
    let table = combined_table(hints, dense, &HeadTraits { matrix: dense.matrix, has_anchors_or_exp, is_decoded })?;
    if hints.graph.metadata("task") == Some("obb") {
        return Err(bad_input!(
            "this model gives rotated boxes, which are not supported; train or export it for `detect`"
        ));
    }
    let values = TableValues::new(&table, &outputs);
    if values.as_ref().is_some_and(|values| !values.scores_are_probabilities()) {
        return Err(bad_input!(
            "the scores in the output {} lie outside 0 to 1, so its last layers are missing or it is not a known \
             head; export it with its decoding",
            dense.output.tensor
        ));
    }

    let has_cell_offsets = !is_decoded && table.objectness && !has_anchors;
    let coding = match &values {
        _ if has_cell_offsets => Coding::Cells { strides: dense.grids.strides.to_vec() },
        Some(values) if is_decoded => values.coding(hints.size, RowOrder::Grid)?,
        Some(values) if !values.boxes_are_fractions() && !dense.tail_has(hints, "Mul") => {
            let tensor = &dense.output.tensor;
            return Err(bad_input!("the boxes in the output {tensor} are not decoded; export it with its decoding"));
        }
        _ => Coding::Centre { normalised: false },
    };
    let family = if !table.objectness {
        Family::Yolov8
    } else if has_anchors {
        hints.anchor_family()
    } else if has_cell_offsets || has_exp {
        Family::Yolox
    } else {
        Family::Yolov5
    };
    Ok(RecognisedHead::with_nms(family, &outputs, vec![Layer { table, coding }]))
}

/// Divides the columns after the box into objectness, classes, and any that are not read.
fn combined_table(hints: &ModelHints, dense: DenseOutput, traits: &HeadTraits) -> Result<OutputLayout> {
    let score_columns = dense.score_columns();
    let Some(objectness) = has_objectness(hints, traits) else {
        return Err(bad_input!(
            "the output {} could hold {score_columns} classes, or {} and objectness; set `model.labels`, or \
             `model.family` to `yolov8` or `yolox`",
            dense.output.tensor,
            score_columns - 1
        ));
    };
    let mut classes = if objectness { score_columns - 1 } else { score_columns };
    if let Some(metadata_classes) = hints.metadata_classes
        && hints.has_extra_columns()
    {
        classes = classes.min(metadata_classes);
    }
    Ok(OutputLayout { objectness, ..dense.matrix.combined_table(classes) })
}

fn ambiguous_layout(output: &ProbedOutput, size: Size) -> Error {
    bad_input!(
        "either axis of the output {} could count the boxes of a {size} input; set `model.output.layout` to \
         `boxes_first` or `boxes_last`",
        output.tensor
    )
}

/// Boxes in one tensor and class scores in another.
pub fn recognise_split(hints: &ModelHints, outputs: &[&ProbedOutput]) -> Option<Result<RecognisedHead>> {
    let &[first, second] = outputs else { return None };
    let in_order = SplitOutputs::new(first, second, hints.size);
    let SplitOutputs { boxes, scores, table } = in_order.or_else(|| SplitOutputs::new(second, first, hints.size))?;

    let outputs = [boxes.output, scores];
    let Some(values) = TableValues::new(&table, &outputs) else {
        return Some(Err(bad_input!(
            "the CPU back end cannot run this model to see how its boxes are written; export it with one output"
        )));
    };
    if !values.scores_are_probabilities() {
        // This is a transformer whose number of queries happens to be that of a grid's cells.
        return None;
    }
    let family = if boxes.grids.has_anchors {
        hints.anchor_family()
    } else if boxes.tail_has(hints, "Exp") {
        Family::Yolox
    } else {
        Family::Yolov8
    };
    let coding = values.coding(hints.size, RowOrder::Grid);
    Some(coding.map(|coding| RecognisedHead::with_nms(family, &outputs, vec![Layer { table, coding }])))
}

/// Two outputs whose shapes fit the boxes and the class scores of the same predictions.
struct SplitOutputs<'a> {
    boxes: DenseOutput<'a>,
    scores: &'a ProbedOutput,
    table: OutputLayout,
}

impl<'a> SplitOutputs<'a> {
    fn new(boxes: &'a ProbedOutput, scores: &'a ProbedOutput, size: Size) -> Option<Self> {
        // The scores of four classes have the shape of boxes, and only their name tells them apart.
        if boxes.tensor.name.contains("score") {
            return None;
        }
        let box_candidates = DenseOutput::candidates(boxes, size);
        let boxes = box_candidates.into_iter().find(|dense| dense.matrix.columns == BOX_COLUMNS)?;
        let score_candidates = PredictionMatrix::both_layouts(scores);
        let score_matrix = score_candidates.into_iter().find(|matrix| matrix.rows == boxes.matrix.rows)?;
        Some(Self { boxes, scores, table: PredictionMatrix::split_table(boxes.matrix, score_matrix) })
    }
}
