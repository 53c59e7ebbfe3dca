//! One output for each stride: Darknet's YOLOv3 and v4, their TensorFlow ports, and YOLOv5 and v7 without decoding.

use super::anchors;
use super::head::RecognisedHead;
use super::hints::ModelHints;
use super::matrix::BOX_COLUMNS;
use super::strides::{ANCHORS_PER_CELL, grid_size};
use super::values::{RowOrder, TableValues};
use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::model::description::{AnchorRule, Anchored, Coding, Layer};
use crate::model::probe::ProbedOutput;
use crate::netspec::{Activation, Columns, Family, OutputLayout};

const POSSIBLE_STRIDES: [u32; 5] = [4, 8, 16, 32, 64];
/// A prediction starts with its box and its objectness.
const COLUMNS_BEFORE_CLASSES: usize = BOX_COLUMNS + 1;

/// The order of an output's axes, from the outermost to the innermost.
#[derive(Clone, Copy, PartialEq)]
enum AxisOrder {
    /// Each column of each anchor is a plane of its own.
    AnchorColumnCell,
    AnchorCellColumn,
    CellAnchorColumn,
}

/// An output that holds the predictions of one stride, with [`ANCHORS_PER_CELL`] for each cell.
struct StrideOutput<'a> {
    output: &'a ProbedOutput,
    /// The side of a cell, in input pixels.
    stride: u32,
    /// The number of cells across and down.
    cells: Size,
    /// The number of values in a prediction: box, objectness and classes.
    columns: usize,
    order: AxisOrder,
}

impl<'a> StrideOutput<'a> {
    /// `None` unless the output's shape fits an input of `size` at this stride.
    fn new(output: &'a ProbedOutput, size: Size, stride: u32) -> Option<Self> {
        let cells = grid_size(size, stride);
        let is_grid = |height: usize, width: usize| height == cells.height as usize && width == cells.width as usize;
        let with = |columns: usize, order: AxisOrder| Self { output, stride, cells, columns, order };
        let found = match output.tensor.shape[..] {
            [1, channels, height, width] if is_grid(height, width) && channels % ANCHORS_PER_CELL == 0 => {
                with(channels / ANCHORS_PER_CELL, AxisOrder::AnchorColumnCell)
            }
            [1, height, width, channels] if is_grid(height, width) && channels % ANCHORS_PER_CELL == 0 => {
                with(channels / ANCHORS_PER_CELL, AxisOrder::CellAnchorColumn)
            }
            [1, ANCHORS_PER_CELL, height, width, columns] if is_grid(height, width) => {
                with(columns, AxisOrder::AnchorCellColumn)
            }
            [1, height, width, ANCHORS_PER_CELL, columns] if is_grid(height, width) => {
                with(columns, AxisOrder::CellAnchorColumn)
            }
            [1, ANCHORS_PER_CELL, columns, height, width] if is_grid(height, width) => {
                with(columns, AxisOrder::AnchorColumnCell)
            }
            // The order of these rows is unknown, which is harmless only if the boxes are decoded.
            [1, rows, columns] if rows == ANCHORS_PER_CELL * cells.area() => with(columns, AxisOrder::AnchorCellColumn),
            _ => return None,
        };
        (found.columns > COLUMNS_BEFORE_CLASSES).then_some(found)
    }

    /// Whether its cells and anchors share one axis.
    fn is_flattened(&self) -> bool {
        self.output.tensor.shape.len() == 3
    }

    /// Where the predictions lie, if this is the head's output number `tensor`.
    fn table(&self, tensor: usize) -> OutputLayout {
        let cells = self.cells.area() as u32;
        let columns = self.columns as u32;
        let is_planar = self.order == AxisOrder::AnchorColumnCell;
        let boxes = Columns {
            tensor: tensor as u32,
            first: 0,
            outer: cells * columns,
            inner: if is_planar { 1 } else { columns },
            column: if is_planar { cells } else { 1 },
        };
        OutputLayout {
            rows: ANCHORS_PER_CELL as u32 * cells,
            inner_rows: cells,
            classes: columns - COLUMNS_BEFORE_CLASSES as u32,
            objectness: true,
            scores: Columns { first: BOX_COLUMNS as u32 * boxes.column, ..boxes },
            boxes,
            ..OutputLayout::default()
        }
    }
}

/// Two or more outputs with the same columns, each with twice the stride of the one before.
pub fn recognise(hints: &ModelHints, outputs: &[&ProbedOutput]) -> Option<Result<RecognisedHead>> {
    if outputs.len() < 2 {
        return None;
    }
    let mut heads = Vec::new();
    for output in outputs {
        let head = POSSIBLE_STRIDES.into_iter().find_map(|stride| StrideOutput::new(output, hints.size, stride))?;
        heads.push(head);
    }
    heads.sort_by_key(|head| head.stride);
    for (finer, coarser) in heads.iter().zip(&heads[1..]) {
        if coarser.stride != 2 * finer.stride || coarser.columns != finer.columns {
            return None;
        }
    }
    Some(read(hints, &heads))
}

/// `heads` has the finest first.
fn read(hints: &ModelHints, heads: &[StrideOutput]) -> Result<RecognisedHead> {
    let outputs: Vec<&ProbedOutput> = heads.iter().map(|head| head.output).collect();
    let family = hints.anchor_family();
    let mut layers = Vec::new();

    // The finest head has the most rows, so its values say the most.
    let finest = &heads[0];
    let tensor = &finest.output.tensor;
    let values = TableValues::new(&finest.table(0), &outputs);
    if let Some(coding) = decoded_coding(hints, &tensor.name, values.as_ref())? {
        for (index, head) in heads.iter().enumerate() {
            layers.push(Layer { table: head.table(index), coding: coding.clone() });
        }
        return Ok(RecognisedHead::with_nms(family, &outputs, layers));
    }
    if finest.is_flattened() {
        return Err(bad_input!(
            "the raw head {tensor} does not show the order of its cells and anchors; export it with its decoding"
        ));
    }

    let scores_activated = match &values {
        Some(values) => values.scores_are_probabilities(),
        None => hints.graph.tail_has(&tensor.name, "Sigmoid"),
    };
    let boxes_activated = scores_activated && values.as_ref().is_none_or(TableValues::boxes_are_fractions);
    let activation = if scores_activated { Activation::None } else { Activation::Sigmoid };
    let anchors = anchors::choose(hints, family, heads.len())?;
    for (index, head) in heads.iter().enumerate() {
        let rule = if matches!(family, Family::Yolov3 | Family::Yolov4) && !boxes_activated {
            AnchorRule::Darknet { scale_xy: anchors::scale_xy(family, heads.len(), index) }
        } else {
            AnchorRule::Squared { activated: boxes_activated }
        };
        let anchored = Anchored {
            grid: head.cells,
            anchors: anchors.of_head(index).to_vec(),
            anchor_major: head.order != AxisOrder::CellAnchorColumn,
            rule,
        };
        let table = OutputLayout { activation, ..head.table(index) };
        layers.push(Layer { table, coding: Coding::Anchored(anchored) });
    }
    Ok(RecognisedHead { warning: anchors.warning, ..RecognisedHead::with_nms(family, &outputs, layers) })
}

/// How the boxes in `output` are written if the graph decodes them, and `None` if they are raw.
fn decoded_coding(hints: &ModelHints, output: &str, values: Option<&TableValues>) -> Result<Option<Coding>> {
    let Some(values) = values else {
        let has_decoding = hints.graph.tail_has(output, "Exp") || hints.graph.tail_has(output, "Mul");
        return Ok(has_decoding.then_some(Coding::Centre { normalised: false }));
    };
    if !values.scores_are_probabilities() || !values.boxes_are_decoded(hints.size) {
        return Ok(None);
    }
    values.coding(hints.size, RowOrder::Grid).map(Some)
}
