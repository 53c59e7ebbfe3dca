//! Heads that give class scores and a normalised box for each query, and so each object once: DETR and RT-DETR.

use super::head::RecognisedHead;
use super::hints::ModelHints;
use super::matrix::{BOX_COLUMNS, PredictionMatrix};
use super::values::TableValues;
use crate::model::description::{Coding, Layer};
use crate::model::labels::{COCO_CATEGORY_IDS, COCO_CLASSES};
use crate::model::probe::ProbedOutput;
use crate::netspec::{Activation, Family, OutputLayout};

/// Outputs whose shapes fit a head of queries.
struct QueryOutputs<'a> {
    /// One tensor with both, or the boxes and then the scores.
    outputs: Vec<&'a ProbedOutput>,
    /// Every score column counts as a class here, even one for "no object".
    table: OutputLayout,
}

impl<'a> QueryOutputs<'a> {
    fn find(outputs: &[&'a ProbedOutput]) -> Option<Self> {
        if let [only] = outputs {
            return Self::combined(only);
        }
        // Hugging Face's exports have these names, and may have more outputs beside them.
        let named = |word: &str| outputs.iter().find(|output| output.tensor.name.contains(word));
        if let Some(logits) = named("logits")
            && let Some(boxes) = named("pred_boxes")
        {
            return Self::split(logits, boxes);
        }
        let [first, second] = outputs else { return None };
        Self::split(first, second)
    }

    fn combined(output: &'a ProbedOutput) -> Option<Self> {
        let matrix = PredictionMatrix::of_queries(output)?;
        if matrix.columns <= BOX_COLUMNS {
            return None;
        }
        Some(Self { outputs: vec![output], table: matrix.combined_table(matrix.columns - BOX_COLUMNS) })
    }

    /// The boxes are the second output if it can hold them, and else the first.
    fn split(first: &'a ProbedOutput, second: &'a ProbedOutput) -> Option<Self> {
        let outputs = if as_boxes(second).is_some() { [second, first] } else { [first, second] };
        let [boxes, scores] = outputs;
        let box_matrix = as_boxes(boxes)?;
        let score_matrix = PredictionMatrix::of_queries(scores)?;
        if box_matrix.rows != score_matrix.rows {
            return None;
        }
        Some(Self { outputs: outputs.to_vec(), table: PredictionMatrix::split_table(box_matrix, score_matrix) })
    }

    /// Whether the last score column means "no object", as in the original DETR.
    fn has_background(&self, hints: &ModelHints) -> bool {
        if let Some(family) = hints.overrides.family {
            return family == Family::Detr;
        }
        let score_columns = self.table.classes as usize;
        let looks_like_rtdetr = hints.has_deformable_attention() || self.outputs.len() == 1;
        let is_usual_class_count = matches!(score_columns, 1 | COCO_CLASSES | COCO_CATEGORY_IDS);
        let every_column_is_named = hints.named_classes == Some(score_columns);
        !(looks_like_rtdetr || is_usual_class_count || every_column_is_named)
    }
}

/// `output` as a matrix of boxes. The logits of four classes have the same shape, and only their name differs.
fn as_boxes(output: &ProbedOutput) -> Option<PredictionMatrix> {
    if output.tensor.name.contains("logit") {
        return None;
    }
    PredictionMatrix::of_queries(output).filter(|matrix| matrix.columns == BOX_COLUMNS)
}

/// One tensor of boxes and class scores, or a tensor for each.
pub fn recognise(hints: &ModelHints, outputs: &[&ProbedOutput]) -> Option<RecognisedHead> {
    let queries = QueryOutputs::find(outputs)?;
    let values = TableValues::new(&queries.table, &queries.outputs);
    let boxes_are_normalised = match &values {
        Some(values) => values.boxes_are_fractions(),
        None => hints.has_deformable_attention() || hints.has_attention(),
    };
    if !boxes_are_normalised && hints.overrides.family != Some(Family::RtDetr) {
        return None;
    }
    let scores_are_logits = match &values {
        Some(values) => !values.scores_are_probabilities(),
        None => queries.outputs.len() == 2,
    };
    let has_background = queries.has_background(hints);

    let mut table = queries.table;
    if has_background {
        table.classes -= 1;
    }
    if scores_are_logits {
        table.activation = if has_background { Activation::Softmax } else { Activation::Sigmoid };
        // Only a softmax needs to read the column for "no object".
        table.background = has_background;
    }
    let family = if has_background { Family::Detr } else { Family::RtDetr };
    let layer = Layer { table, coding: Coding::Centre { normalised: true } };
    Some(RecognisedHead::without_nms(family, &queries.outputs, vec![layer]))
}
