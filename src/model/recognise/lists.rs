//! Heads that give finished detections, each with one score and a class number: YOLOv10, YOLO26 and some RT-DETRs.

use super::head::RecognisedHead;
use super::hints::ModelHints;
use super::matrix::{BOX_COLUMNS, PredictionMatrix};
use super::values::{RowOrder, TableValues};
use crate::error::{Result, bad_input};
use crate::model::description::{Coding, Head, List};
use crate::model::labels::COCO_CLASSES;
use crate::model::probe::ProbedOutput;
use crate::netspec::{Columns, Family, OutputLayout};

/// A box, a score and a class number.
const DETECTION_COLUMNS: usize = BOX_COLUMNS + 2;

/// The columns at which the parts of a detection start, in a list of one tensor.
struct ColumnOrder {
    boxes: usize,
    score: usize,
    class: usize,
}

/// The orders that exporters use, the most common first.
const COLUMN_ORDERS: [ColumnOrder; 2] =
    [ColumnOrder { boxes: 0, score: 4, class: 5 }, ColumnOrder { class: 0, score: 1, boxes: 2 }];

/// One way to read outputs as a list, before their values confirm it.
struct ListCandidate<'a> {
    /// In the order of the tensor numbers in `table` and `class`.
    outputs: Vec<&'a ProbedOutput>,
    table: OutputLayout,
    class: Columns,
}

impl ListCandidate<'_> {
    fn values(&self) -> Option<TableValues<'_>> {
        TableValues::new(&self.table, &self.outputs)
    }

    /// Whether the scores are probabilities and the classes whole numbers, as far as can be seen.
    fn is_plausible(&self) -> bool {
        let Some(values) = self.values() else { return true };
        let classes = values.column(&self.class, 0);
        values.scores_are_probabilities() && classes.iter().all(|class| class.fract() == 0.0)
    }
}

/// One tensor of box, score and class, or a tensor for each.
pub fn recognise(hints: &ModelHints, outputs: &[ProbedOutput]) -> Option<Result<RecognisedHead>> {
    let mut list_columns = DETECTION_COLUMNS;
    if hints.has_extra_columns() {
        let first = PredictionMatrix::of_queries(outputs.first()?)?;
        list_columns = list_columns.max(first.columns);
    }
    let candidates = match with_columns(outputs, BOX_COLUMNS).first() {
        Some(boxes) => vec![in_three_tensors(boxes, outputs)?],
        None => {
            let list = *with_columns(outputs, list_columns).first()?;
            in_one_tensor(hints, list)?
        }
    };
    let list = candidates.into_iter().find(ListCandidate::is_plausible)?;
    Some(read(hints, &list))
}

/// The outputs that are short enough for a list and have this many columns.
fn with_columns(outputs: &[ProbedOutput], columns: usize) -> Vec<&ProbedOutput> {
    let fits =
        |output: &&ProbedOutput| PredictionMatrix::of_queries(output).is_some_and(|list| list.columns == columns);
    outputs.iter().filter(fits).collect()
}

/// Finds the scores and the class numbers that go with `boxes`.
fn in_three_tensors<'a>(boxes: &'a ProbedOutput, outputs: &'a [ProbedOutput]) -> Option<ListCandidate<'a>> {
    let box_matrix = PredictionMatrix::of_queries(boxes)?;
    let mut single_columns = with_columns(outputs, 1);
    single_columns.retain(|output| output.tensor.elements() == box_matrix.rows);
    let [first, second] = single_columns[..] else { return None };

    // The order is boxes, scores, classes.
    let outputs = if holds_class_numbers(first) { vec![boxes, second, first] } else { vec![boxes, first, second] };
    let single_column = PredictionMatrix { columns: 1, ..box_matrix };
    let table = PredictionMatrix::split_table(box_matrix, single_column);
    Some(ListCandidate { outputs, table, class: single_column.columns_from(2, 0) })
}

fn holds_class_numbers(output: &ProbedOutput) -> bool {
    let name = &output.tensor.name;
    !output.tensor.data_type.is_float() || name.contains("label") || name.contains("class")
}

/// A candidate for each known order of the columns in `list`.
fn in_one_tensor<'a>(hints: &ModelHints, list: &'a ProbedOutput) -> Option<Vec<ListCandidate<'a>>> {
    // An RT-DETR with two classes also has six columns: a box and two scores.
    if hints.overrides.family == Some(Family::RtDetr) && hints.named_classes == Some(2) {
        return None;
    }
    let matrix = PredictionMatrix::of_queries(list)?;
    let mut candidates = Vec::new();
    for order in COLUMN_ORDERS {
        let boxes = matrix.columns_from(0, order.boxes);
        let scores = matrix.columns_from(0, order.score);
        let class = matrix.columns_from(0, order.class);
        candidates.push(ListCandidate { outputs: vec![list], table: matrix.table(1, scores, boxes), class });
    }
    Some(candidates)
}

fn read(hints: &ModelHints, list: &ListCandidate) -> Result<RecognisedHead> {
    let values = list.values();
    if let Some(values) = &values {
        check_class_numbers(hints, &values.column(&list.class, 0))?;
    }
    let is_one_tensor = list.outputs.len() == 1;
    let is_transformer = hints.has_deformable_attention() || !is_one_tensor;
    let is_ultralytics_rtdetr = is_transformer && is_one_tensor;

    let corners_in_pixels = Coding::Corners { normalised: false, y_first: false };
    let coding = match &values {
        Some(values) if values.boxes_are_blank() || !values.boxes_are_tiny() => corners_in_pixels,
        _ if is_ultralytics_rtdetr => Coding::Centre { normalised: true },
        Some(values) => values.coding(hints.size, RowOrder::Arbitrary)?,
        None => corners_in_pixels,
    };
    let family = if is_transformer { Family::RtDetr } else { Family::NmsFree };
    let head = Head::List(List { table: list.table, class: list.class, coding });
    Ok(RecognisedHead::new(family, &list.outputs, head, hints.metadata_classes))
}

/// Checks that each class that the model gave for the test image has a name.
fn check_class_numbers(hints: &ModelHints, classes: &[f32]) -> Result<()> {
    let names = hints.named_classes.unwrap_or(COCO_CLASSES);
    if let Some(class) = classes.iter().find(|&&class| class >= names as f32) {
        return Err(bad_input!(
            "the model gives class {class}, but there are only {names} class names; set `model.labels` to all of them"
        ));
    }
    Ok(())
}
