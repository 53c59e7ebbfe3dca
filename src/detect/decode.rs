//! Turns a row's four box values into a box in input pixels.

use super::filter::{filter, sigmoid};
use crate::domain::{BoundingBox, Size, Tensor};
use crate::gpu::Candidate;
use crate::model::{AnchorRule, Anchored, Coding, Description, Head, List};

pub fn bounds(head: &Head, size: Size, candidate: &Candidate) -> BoundingBox {
    let coding = match head {
        Head::Scored { layers, .. } => &layers[candidate.table as usize].coding,
        Head::List(list) => &list.coding,
    };
    let unit = |normalised: bool| if normalised { [size.width as f32, size.height as f32] } else { [1.0; 2] };
    let [a, b, c, d] = candidate.values;
    match coding {
        &Coding::Centre { normalised } => {
            let [x, y] = unit(normalised);
            BoundingBox::around([a * x, b * y], c * x, d * y)
        }
        &Coding::Corners { normalised, y_first } => {
            let ([x, y], [left, top, right, bottom]) =
                (unit(normalised), if y_first { [b, a, d, c] } else { [a, b, c, d] });
            BoundingBox::new(left * x, top * y, right * x, bottom * y)
        }
        Coding::Cells { strides } => {
            let mut cell = candidate.row;
            for &stride in strides {
                let (across, down, step) = (size.width.div_ceil(stride), size.height.div_ceil(stride), stride as f32);
                if cell < across * down {
                    let centre = [(a + (cell % across) as f32) * step, (b + (cell / across) as f32) * step];
                    return BoundingBox::around(centre, grown(c) * step, grown(d) * step);
                }
                cell -= across * down;
            }
            BoundingBox::default()
        }
        Coding::Anchored(layer) => anchored(layer, size, candidate),
    }
}

/// An exponential that stays finite; any box this large is cut to the frame anyway.
fn grown(value: f32) -> f32 {
    value.min(20.0).exp()
}

fn anchored(layer: &Anchored, size: Size, candidate: &Candidate) -> BoundingBox {
    let (row, cells, count) = (candidate.row as usize, layer.grid.area(), layer.anchors.len());
    let (anchor, cell) = if layer.anchor_major { (row / cells, row % cells) } else { (row % count, row / count) };
    let [a, b, c, d] = candidate.values;
    let (offset, scale) = match layer.rule {
        AnchorRule::Darknet { scale_xy } => ([a, b].map(|t| (sigmoid(t) - 0.5) * scale_xy + 0.5), [c, d].map(grown)),
        AnchorRule::Squared { activated } => {
            let doubled = |t: f32| 2.0 * if activated { t } else { sigmoid(t) };
            ([a, b].map(|t| doubled(t) - 0.5), [c, d].map(|t| doubled(t).powi(2)))
        }
    };
    let (across, [width, height]) = (layer.grid.width as usize, layer.anchors[anchor]);
    let x = (offset[0] + (cell % across) as f32) * size.width as f32 / layer.grid.width as f32;
    let y = (offset[1] + (cell / across) as f32) * size.height as f32 / layer.grid.height as f32;
    BoundingBox::around([x, y], scale[0] * width, scale[1] * height)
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

/// Every row's best score, for comparing two back ends. Rows that a model may reorder are sorted.
pub fn row_scores(description: &Description, outputs: &[Tensor]) -> Vec<f32> {
    let (tables, ordered) = match &description.head {
        Head::Scored { layers, nms } => (layers.iter().map(|layer| layer.table).collect(), *nms),
        Head::List(list) => (vec![list.table], false),
    };
    let mut rows = Vec::new();
    filter(&tables, outputs, f32::MIN, &mut rows);
    let mut scores: Vec<f32> = rows.iter().map(|row| row.score).collect();
    if !ordered {
        scores.sort_by(f32::total_cmp);
    }
    scores
}
