//! Picks the predictions that reach a score, on the CPU. The `filter` kernel computes the same thing.

use crate::netspec::{Activation, Candidate, Columns, OutputLayout};

pub fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

/// Appends the candidates, and returns the number of predictions whose scores are not finite. The layouts must fit
/// `outputs`.
pub fn filter(layouts: &[OutputLayout], outputs: &[&[f32]], min_score: f32, out: &mut Vec<Candidate>) -> u32 {
    let mut not_finite = 0;
    for (index, layout) in (0..).zip(layouts) {
        for row in 0..layout.rows {
            let prediction = Prediction { layout, outputs, row };
            match prediction.score(min_score) {
                Scored::NotFinite => not_finite += 1,
                Scored::Best { class, score } if score >= min_score => {
                    let best = Candidate { layout: index, row, class, score, values: prediction.box_values() };
                    out.push(best);
                    if let Some(count) = layout.runners_up {
                        let others = prediction.ranking(min_score).into_iter().skip(1).take(count as usize);
                        out.extend(others.map(|(class, score)| Candidate { class, score, ..best }));
                    }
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

/// One row of a table.
struct Prediction<'a> {
    layout: &'a OutputLayout,
    outputs: &'a [&'a [f32]],
    row: u32,
}

impl<'a> Prediction<'a> {
    fn value(&self, columns: &Columns) -> f32 {
        self.outputs[columns.tensor as usize][self.layout.at(columns, self.row, 0)]
    }

    fn values(&self, columns: &Columns, count: u32) -> impl Iterator<Item = f32> + Clone + use<'a> {
        let from_first = &self.outputs[columns.tensor as usize][self.layout.at(columns, self.row, 0)..];
        from_first.iter().step_by(columns.column.max(1) as usize).take(count as usize).copied()
    }

    #[inline]
    fn score(&self, min_score: f32) -> Scored {
        let layout = self.layout;
        let mut score = 1.0;
        if let Some(column) = layout.objectness_column() {
            let objectness = self.value(&column);
            if !objectness.is_finite() {
                return Scored::NotFinite;
            }
            score = if layout.activation == Activation::None { objectness } else { sigmoid(objectness) };
            if score < min_score {
                return Scored::NoObject;
            }
        }
        let scores = self.values(&layout.class_columns(), layout.classes);
        let mut all_finite = true;
        let mut best = f32::MIN;
        let mut class = 0;
        for (column, value) in (0..).zip(scores.clone()) {
            all_finite &= value.is_finite();
            if value > best {
                best = value;
                class = column;
            }
        }
        match layout.activation {
            Activation::None => score *= best,
            Activation::Sigmoid => score *= sigmoid(best),
            Activation::Softmax => {
                let background = layout.background_column().map(|column| self.value(&column));
                all_finite &= background.is_none_or(f32::is_finite);
                score /= scores.chain(background).map(|value| (value - best).exp()).sum::<f32>();
            }
        }
        if let Some(column) = &layout.class_at {
            let number = self.value(column);
            all_finite &= number.is_finite();
            class = (number + 0.5) as u32;
        }
        if all_finite { Scored::Best { class, score } } else { Scored::NotFinite }
    }

    /// The classes whose plain scores reach `min_score`, the best first. Equals go by their numbers.
    fn ranking(&self, min_score: f32) -> Vec<(u32, f32)> {
        let scores = self.values(&self.layout.class_columns(), self.layout.classes);
        let mut ranking: Vec<(u32, f32)> = (0..).zip(scores).filter(|&(_, score)| score >= min_score).collect();
        ranking.sort_by(|first, second| second.1.total_cmp(&first.1));
        ranking
    }

    fn box_values(&self) -> [f32; 4] {
        let boxes = self.layout.boxes;
        [0, 1, 2, 3].map(|side| match self.layout.bins {
            Some(bins) => mean_of_bins(self.values(&boxes.after(side * bins), bins)),
            None => self.value(&boxes.after(side)),
        })
    }
}

/// The mean of a softmax over `logits`, which stand for 0, 1, 2...
fn mean_of_bins(logits: impl Iterator<Item = f32> + Clone) -> f32 {
    let highest = logits.clone().fold(f32::MIN, f32::max);
    let mut sum = 0.0;
    let mut weighted = 0.0;
    for (bin, logit) in logits.enumerate() {
        let weight = (logit - highest).exp();
        sum += weight;
        weighted += weight * bin as f32;
    }
    weighted / sum
}

/// Tensors in the form that [`filter`] takes.
pub fn borrowed(tensors: &[Vec<f32>]) -> Vec<&[f32]> {
    tensors.iter().map(Vec::as_slice).collect()
}
