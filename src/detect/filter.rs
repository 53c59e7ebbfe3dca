//! Picks the rows that reach a score, on the CPU. The `filter` kernel computes the same thing.

use crate::domain::Tensor;
use crate::gpu::{Candidate, Table};

pub fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

/// Appends the candidates, and returns the number of rows whose scores are not finite. The tables must fit `outputs`.
pub fn filter(tables: &[Table], outputs: &[Tensor], min_score: f32, out: &mut Vec<Candidate>) -> u32 {
    let mut not_finite = 0;
    for (index, table) in (0..).zip(tables) {
        let (scores, boxes) = (&outputs[table.scores.tensor as usize], &outputs[table.boxes.tensor as usize]);
        let activate = |value: f32| if table.activation == Table::SIGMOID { sigmoid(value) } else { value };
        for row in 0..table.rows {
            let mut columns =
                scores[table.at(&table.scores, row, 0)..].iter().step_by(table.scores.column.max(1) as usize).copied();
            let (mut score, mut sound) = (1.0, true);
            if table.objectness != 0 {
                let value = columns.next().unwrap_or_default();
                (score, sound) = (activate(value), value.is_finite());
                if sound && score < min_score {
                    continue;
                }
            }
            let (mut best, mut class) = (f32::MIN, 0);
            for (column, value) in (0..table.classes).zip(columns.clone()) {
                sound &= value.is_finite();
                if value > best {
                    (best, class) = (value, column);
                }
            }
            if table.activation == Table::SOFTMAX {
                let all = columns
                    .take((table.classes + table.background) as usize)
                    .inspect(|value| sound &= value.is_finite());
                score /= all.map(|value| (value - best).exp()).sum::<f32>();
            } else {
                score *= activate(best);
            }
            if !sound {
                not_finite += 1;
            } else if score >= min_score {
                let values = [0, 1, 2, 3].map(|column| boxes[table.at(&table.boxes, row, column)]);
                out.push(Candidate { table: index, row, class, score, values });
            }
        }
    }
    not_finite
}
