//! Turns a prediction's four box values into a box in input pixels.

use super::filter::{borrowed, filter, sigmoid};
use super::nms;
use crate::domain::{BoundingBox, Detection, Size, Tensor};
use crate::model::{AnchorRule, Anchored, Coding, Description, Head};
use crate::netspec::Candidate;

/// `size` is the network's input size.
pub fn bounds(head: &Head, size: Size, candidate: &Candidate) -> BoundingBox {
    let coding = match head {
        Head::Scored { layers, .. } => &layers[candidate.layout as usize].coding,
        Head::List(list) => &list.coding,
    };
    let in_pixels = |normalised: bool, y_first: bool| {
        let [across, down] = if normalised { [size.width as f32, size.height as f32] } else { [1.0; 2] };
        let [first_x, first_y, second_x, second_y] = x_first(candidate.values, y_first);
        [first_x * across, first_y * down, second_x * across, second_y * down]
    };
    match coding {
        &Coding::Centre { normalised, y_first } => {
            let [x, y, width, height] = in_pixels(normalised, y_first);
            BoundingBox::around([x, y], width, height)
        }
        &Coding::CornerSize { normalised, y_first } => {
            let [left, top, width, height] = in_pixels(normalised, y_first);
            BoundingBox::new(left, top, left + width, top + height)
        }
        &Coding::Corners { normalised, y_first } => in_pixels(normalised, y_first).into(),
        Coding::Cells { strides } => {
            let Cell { column, row, stride } = Cell::at(strides, size, candidate.row);
            let [x, y, log_width, log_height] = candidate.values;
            let centre = [(x + column) * stride, (y + row) * stride];
            BoundingBox::around(centre, bounded_exp(log_width) * stride, bounded_exp(log_height) * stride)
        }
        Coding::Distances { strides, cell_centre, in_pixels } => {
            let Cell { column, row, stride } = Cell::at(strides, size, candidate.row);
            let x = (column + cell_centre) * stride;
            let y = (row + cell_centre) * stride;
            let unit = if *in_pixels { 1.0 } else { stride };
            let [left, top, right, bottom] = candidate.values.map(|distance| distance * unit);
            BoundingBox::new(x - left, y - top, x + right, y + bottom)
        }
        Coding::Anchored(layer) => from_anchor(layer, size, candidate),
    }
}

fn x_first(mut values: [f32; 4], y_first: bool) -> [f32; 4] {
    if y_first {
        values.swap(0, 1);
        values.swap(2, 3);
    }
    values
}

/// An exponential that stays finite; any box this large is cut to the frame anyway.
fn bounded_exp(value: f32) -> f32 {
    value.min(20.0).exp()
}

/// A prediction's place in its grid, in whole numbers.
#[derive(Default)]
struct Cell {
    column: f32,
    row: f32,
    stride: f32,
}

impl Cell {
    /// The predictions run through the cells of each stride's grid in turn. A lone grid may be gone through again,
    /// for a cell's further predictions.
    fn at(strides: &[u32], size: Size, mut index: u32) -> Self {
        for &stride in strides {
            let across = size.width.div_ceil(stride);
            let cells = across * size.height.div_ceil(stride);
            if index < cells || strides.len() == 1 {
                index %= cells;
                return Self { column: (index % across) as f32, row: (index / across) as f32, stride: stride as f32 };
            }
            index -= cells;
        }
        Self::default()
    }
}

fn from_anchor(layer: &Anchored, size: Size, candidate: &Candidate) -> BoundingBox {
    let row = candidate.row as usize;
    let cells = layer.grid.area();
    let anchors = layer.anchors.len();
    let anchor = if layer.anchor_major { row / cells } else { row % anchors };
    let cell = if layer.anchor_major { row % cells } else { row / anchors };

    let [anchor_width, anchor_height] = layer.anchors[anchor];
    let cell_width = size.width as f32 / layer.grid.width as f32;
    let cell_height = size.height as f32 / layer.grid.height as f32;

    let doubled = |value: f32, activated: bool| 2.0 * if activated { value } else { sigmoid(value) };
    let offset_in_cell = |value: f32, anchor_in_cells: f32| match layer.rule {
        AnchorRule::Darknet { scale_xy } => (sigmoid(value) - 0.5) * scale_xy + 0.5,
        AnchorRule::Squared { activated } => doubled(value, activated) - 0.5,
        AnchorRule::Prior { variances: [of_centre, _], .. } => 0.5 + value * of_centre * anchor_in_cells,
    };
    let anchor_factor = |value: f32| match layer.rule {
        AnchorRule::Darknet { .. } => bounded_exp(value),
        AnchorRule::Squared { activated } => doubled(value, activated).powi(2),
        AnchorRule::Prior { variances: [_, of_size], .. } => bounded_exp(value * of_size),
    };

    let y_first = matches!(layer.rule, AnchorRule::Prior { y_first: true, .. });
    let [x, y, width, height] = x_first(candidate.values, y_first);
    let across = layer.grid.width as usize;
    let x = (offset_in_cell(x, anchor_width / cell_width) + (cell % across) as f32) * cell_width;
    let y = (offset_in_cell(y, anchor_height / cell_height) + (cell / across) as f32) * cell_height;
    BoundingBox::around([x, y], anchor_factor(width) * anchor_width, anchor_factor(height) * anchor_height)
}

/// The predictions that reach the score, in the order of their rows. Those that are not finite are left out.
pub fn candidates(head: &Head, outputs: &[&[f32]], min_score: f32) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    filter(&head.tables(), outputs, min_score, &mut candidates);
    candidates
}

/// The objects in outputs that are already at hand, best first and in input pixels, from at most `limit` predictions.
pub fn detections(head: &Head, size: Size, outputs: &[&[f32]], min_score: f32, limit: usize) -> Vec<Detection> {
    let mut candidates = candidates(head, outputs, min_score);
    candidates.sort_by(|first, second| second.score.total_cmp(&first.score));
    let mut detections = Vec::new();
    for candidate in candidates.iter().take(limit) {
        let bounds = bounds(head, size, candidate);
        if bounds.area().is_normal() {
            detections.push(Detection::new(candidate.class, candidate.score.min(1.0), bounds));
        }
    }
    if head.needs_nms() {
        nms::suppress(&mut detections, nms::USUAL_IOU);
    }
    detections
}

/// Every prediction's best score, for comparing two back ends. Predictions that a model may reorder are sorted.
pub fn prediction_scores(description: &Description, outputs: &[Tensor]) -> Vec<f32> {
    let mut predictions = candidates(&description.head, &borrowed(outputs), f32::MIN);
    predictions.dedup_by_key(|prediction| (prediction.layout, prediction.row));
    let mut scores: Vec<f32> = predictions.iter().map(|prediction| prediction.score).collect();
    if !description.head.needs_nms() {
        scores.sort_by(f32::total_cmp);
    }
    scores
}
