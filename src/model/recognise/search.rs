//! Tries each known form of head on a model's outputs.

use super::head::RecognisedHead;
use super::hints::ModelHints;
use super::matrix::PredictionMatrix;
use super::strides::{ANCHORS_PER_CELL, USUAL_STRIDES, cell_count};
use super::{dense, lists, per_stride, queries};
use crate::domain::{Size, TensorInfo};
use crate::error::{Error, Result, bad_input};
use crate::model::probe::ProbedOutput;

/// Finds the head among `outputs`. The first form that fits them decides.
pub fn recognise(hints: &ModelHints, outputs: &[ProbedOutput]) -> Result<RecognisedHead> {
    for ProbedOutput { tensor, .. } in outputs {
        if !(1..=TensorInfo::MAX_ELEMENTS).contains(&tensor.elements()) {
            return Err(bad_input!("the output {tensor} must have 1 to {} values", TensorInfo::MAX_ELEMENTS));
        }
    }
    // Only a list of finished detections can have an output of integers: its class numbers.
    let floats: Vec<&ProbedOutput> = outputs.iter().filter(|output| output.tensor.data_type.is_float()).collect();
    let found = dense::recognise_split(hints, &floats)
        .or_else(|| dense::recognise_combined(hints, &floats))
        .or_else(|| per_stride::recognise(hints, &floats))
        .or_else(|| lists::recognise(hints, outputs))
        .or_else(|| queries::recognise(hints, &floats).map(Ok));
    let Some(found) = found else { return Err(unrecognised(hints.size, outputs)) };

    let mut head = found?;
    if let Some(family) = hints.overrides.family {
        head.family = family;
    }
    Ok(head)
}

fn unrecognised(size: Size, outputs: &[ProbedOutput]) -> Error {
    if let [output] = outputs
        && let Some(matrix) = PredictionMatrix::boxes_first(output)
        && matrix.columns >= 2
    {
        let rows = matrix.rows.max(matrix.columns);
        let cells = cell_count(size, USUAL_STRIDES);
        let anchors = ANCHORS_PER_CELL * cells;
        return bad_input!(
            "the output {} has {rows} rows, but a {size} input gives {anchors} with three anchors for each cell and \
             {cells} with one. A head is missing, or the model was exported for another size: export it again",
            output.tensor
        );
    }
    let tensors: Vec<String> = outputs.iter().map(|output| output.tensor.to_string()).collect();
    bad_input!(
        "the outputs ({}) are not those of a known detector with a {size} input. docs/models.md lists the forms that \
         are read, and how to export each",
        tensors.join(", ")
    )
}
