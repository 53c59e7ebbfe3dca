//! Turns a prediction's four box values into a box in input pixels.

use super::filter::{filter, sigmoid};
use crate::domain::{BoundingBox, Size, Tensor};
use crate::model::{AnchorRule, Anchored, Coding, Description, Head, List};
use crate::netspec::Candidate;

/// `size` is the network's input size.
pub fn bounds(head: &Head, size: Size, candidate: &Candidate) -> BoundingBox {
    let coding = match head {
        Head::Scored { layers, .. } => &layers[candidate.layout as usize].coding,
        Head::List(list) => &list.coding,
    };
    let pixels_per_unit =
        |normalised: bool| if normalised { [size.width as f32, size.height as f32] } else { [1.0; 2] };
    match coding {
        &Coding::Centre { normalised } => {
            let [across, down] = pixels_per_unit(normalised);
            let [x, y, width, height] = candidate.values;
            BoundingBox::around([x * across, y * down], width * across, height * down)
        }
        &Coding::Corners { normalised, y_first } => {
            let [across, down] = pixels_per_unit(normalised);
            let mut corners = candidate.values;
            if y_first {
                corners.swap(0, 1);
                corners.swap(2, 3);
            }
            let [left, top, right, bottom] = corners;
            BoundingBox::new(left * across, top * down, right * across, bottom * down)
        }
        Coding::Cells { strides } => from_cell(strides, size, candidate),
        Coding::Anchored(layer) => from_anchor(layer, size, candidate),
    }
}

/// An exponential that stays finite; any box this large is cut to the frame anyway.
fn bounded_exp(value: f32) -> f32 {
    value.min(20.0).exp()
}

/// The predictions run through the cells of each stride's grid in turn.
fn from_cell(strides: &[u32], size: Size, candidate: &Candidate) -> BoundingBox {
    let [x, y, log_width, log_height] = candidate.values;
    let mut cell = candidate.row;
    for &stride in strides {
        let across = size.width.div_ceil(stride);
        let cells = across * size.height.div_ceil(stride);
        if cell < cells {
            let step = stride as f32;
            let centre = [(x + (cell % across) as f32) * step, (y + (cell / across) as f32) * step];
            return BoundingBox::around(centre, bounded_exp(log_width) * step, bounded_exp(log_height) * step);
        }
        cell -= cells;
    }
    BoundingBox::default()
}

fn from_anchor(layer: &Anchored, size: Size, candidate: &Candidate) -> BoundingBox {
    let row = candidate.row as usize;
    let cells = layer.grid.area();
    let anchors = layer.anchors.len();
    let anchor = if layer.anchor_major { row / cells } else { row % anchors };
    let cell = if layer.anchor_major { row % cells } else { row / anchors };

    let doubled = |value: f32, activated: bool| 2.0 * if activated { value } else { sigmoid(value) };
    let offset_in_cell = |value: f32| match layer.rule {
        AnchorRule::Darknet { scale_xy } => (sigmoid(value) - 0.5) * scale_xy + 0.5,
        AnchorRule::Squared { activated } => doubled(value, activated) - 0.5,
    };
    let anchor_factor = |value: f32| match layer.rule {
        AnchorRule::Darknet { .. } => bounded_exp(value),
        AnchorRule::Squared { activated } => doubled(value, activated).powi(2),
    };

    let [x, y, width, height] = candidate.values;
    let across = layer.grid.width as usize;
    let x = (offset_in_cell(x) + (cell % across) as f32) * size.width as f32 / layer.grid.width as f32;
    let y = (offset_in_cell(y) + (cell / across) as f32) * size.height as f32 / layer.grid.height as f32;
    let [anchor_width, anchor_height] = layer.anchors[anchor];
    BoundingBox::around([x, y], anchor_factor(width) * anchor_width, anchor_factor(height) * anchor_height)
}

/// Appends the entries of a finished list that reach the score. Returns the number that are not finite.
pub fn list(list: &List, outputs: &[Tensor], min_score: f32, out: &mut Vec<Candidate>) -> u32 {
    let mut not_finite = filter(&[list.table], outputs, min_score, out);
    for candidate in out {
        let class = outputs[list.class.tensor as usize][list.table.at(&list.class, candidate.row, 0)];
        not_finite += u32::from(!class.is_finite());
        candidate.class = class.round() as u32;
    }
    not_finite
}

/// Every prediction's best score, for comparing two back ends. Predictions that a model may reorder are sorted.
pub fn prediction_scores(description: &Description, outputs: &[Tensor]) -> Vec<f32> {
    let layouts = match &description.head {
        Head::Scored { layers, .. } => layers.iter().map(|layer| layer.table).collect(),
        Head::List(list) => vec![list.table],
    };
    let mut predictions = Vec::new();
    filter(&layouts, outputs, f32::MIN, &mut predictions);
    let mut scores: Vec<f32> = predictions.iter().map(|prediction| prediction.score).collect();
    let in_fixed_order = matches!(description.head, Head::Scored { nms: true, .. });
    if !in_fixed_order {
        scores.sort_by(f32::total_cmp);
    }
    scores
}
