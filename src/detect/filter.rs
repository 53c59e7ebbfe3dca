//! Picks the predictions that reach a score, on the CPU. The `filter` kernel computes the same thing.

use crate::domain::Tensor;
use crate::netspec::{Activation, Candidate, OutputLayout};

pub fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

/// Appends the candidates, and returns the number of predictions whose scores are not finite. The layouts must fit
/// `outputs`.
pub fn filter(layouts: &[OutputLayout], outputs: &[Tensor], min_score: f32, out: &mut Vec<Candidate>) -> u32 {
    let mut not_finite = 0;
    for (index, layout) in (0..).zip(layouts) {
        let scores = &outputs[layout.scores.tensor as usize];
        let boxes = &outputs[layout.boxes.tensor as usize];
        for row in 0..layout.rows {
            match score_row(layout, scores, row, min_score) {
                Scored::NotFinite => not_finite += 1,
                Scored::Best { class, score } if score >= min_score => {
                    let values = [0, 1, 2, 3].map(|column| boxes[layout.at(&layout.boxes, row, column)]);
                    out.push(Candidate { layout: index, row, class, score, values });
                }
                Scored::Best { .. } | Scored::NoObject => {}
            }
        }
    }
    not_finite
}

enum Scored {
    Best {
        class: u32,
        score: f32,
    },
    /// The objectness alone is under the score, so the classes were not read.
    NoObject,
    NotFinite,
}

#[inline]
fn score_row(layout: &OutputLayout, scores: &[f32], row: u32, min_score: f32) -> Scored {
    let activate = |value: f32| if layout.activation == Activation::Sigmoid { sigmoid(value) } else { value };
    let first = layout.at(&layout.scores, row, 0);
    let mut columns = scores[first..].iter().step_by(layout.scores.column.max(1) as usize).copied();
    let mut score = 1.0;
    if layout.objectness {
        let objectness = columns.next().unwrap_or_default();
        if !objectness.is_finite() {
            return Scored::NotFinite;
        }
        score = activate(objectness);
        if score < min_score {
            return Scored::NoObject;
        }
    }
    let mut all_finite = true;
    let mut best = f32::MIN;
    let mut class = 0;
    for (column, value) in (0..layout.classes).zip(columns.clone()) {
        all_finite &= value.is_finite();
        if value > best {
            best = value;
            class = column;
        }
    }
    if layout.activation == Activation::Softmax {
        let mut sum = 0.0;
        for value in columns.take(layout.classes as usize + usize::from(layout.background)) {
            all_finite &= value.is_finite();
            sum += (value - best).exp();
        }
        score /= sum;
    } else {
        score *= activate(best);
    }
    if all_finite { Scored::Best { class, score } } else { Scored::NotFinite }
}
