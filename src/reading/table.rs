//! A run's outputs, seen as columns through a reading's tables.

use std::cell::OnceCell;

use super::binding::Reading;
use super::trial::Run;
use crate::detect::{self, sigmoid};
use crate::netspec::{Activation, Candidate, Columns, OutputLayout};

/// The rows of all a head's strides, one after the other. Readings that differ only in their coding can share it.
pub struct Table<'a> {
    pub layouts: Vec<OutputLayout>,
    outputs: Vec<&'a [f32]>,
    class_scores: OnceCell<ClassScores>,
    predictions: OnceCell<Vec<Candidate>>,
}

/// What is asked of the classes' columns. They are most of a table, so they are read only once.
pub struct ClassScores {
    /// Each row's value for the first class.
    pub first: Vec<f32>,
    /// Each row's highest value among the other classes.
    pub best_of_others: Vec<f32>,
    /// Each row's highest value.
    pub best: Vec<f32>,
    /// The lowest value of all.
    pub lowest: f32,
}

impl<'a> Table<'a> {
    pub fn new(reading: &Reading, run: &'a Run) -> Self {
        let layouts = reading.head.tables();
        Self { layouts, outputs: run.outputs(reading), class_scores: OnceCell::new(), predictions: OnceCell::new() }
    }

    /// Whether both see the same values in the same places.
    pub fn is_same(&self, other: &Self) -> bool {
        let mut pairs = self.outputs.iter().zip(&other.outputs);
        self.layouts == other.layouts && pairs.all(|(one, other)| std::ptr::eq(*one, *other))
    }

    /// Every row's best class. `reading` must have this table.
    pub fn predictions(&self, reading: &Reading) -> &[Candidate] {
        self.predictions.get_or_init(|| detect::candidates(&reading.head, &self.outputs, f32::MIN))
    }

    /// Every row's value in one column. Empty if the head has no such part.
    pub fn column(&self, part: impl Fn(&OutputLayout) -> Option<Columns>) -> Vec<f32> {
        let mut values = Vec::new();
        for layout in &self.layouts {
            let Some(columns) = part(layout) else { continue };
            let tensor = self.outputs[columns.tensor as usize];
            values.extend((0..layout.rows).map(|row| tensor[layout.at(&columns, row, 0)]));
        }
        values
    }

    /// One class's value in a prediction's row.
    pub fn class_value(&self, prediction: &Candidate, class: u32) -> f32 {
        let layout = &self.layouts[prediction.layout as usize];
        let columns = layout.class_columns();
        self.outputs[columns.tensor as usize][layout.at(&columns, prediction.row, class)]
    }

    pub fn class_scores(&self) -> &ClassScores {
        self.class_scores.get_or_init(|| self.read_class_scores())
    }

    fn read_class_scores(&self) -> ClassScores {
        let first = self.column(|layout| Some(layout.class_columns()));
        let mut lowest = first.iter().copied().fold(f32::MAX, f32::min);
        let mut best_of_others = Vec::new();
        for layout in &self.layouts {
            let columns = layout.class_columns();
            let tensor = self.outputs[columns.tensor as usize];
            for row in 0..layout.rows {
                let start = layout.at(&columns, row, 0);
                let mut best = f32::MIN;
                for class in 1..layout.classes as usize {
                    let value = tensor[start + class * columns.column as usize];
                    best = best.max(value);
                    lowest = lowest.min(value);
                }
                best_of_others.push(best);
            }
        }
        let best = first.iter().zip(&best_of_others).map(|(first, other)| first.max(*other)).collect();
        ClassScores { first, best_of_others, best, lowest }
    }

    pub fn background(&self) -> Vec<f32> {
        self.column(|layout| layout.background_at.or(layout.background_column()))
    }

    /// One column's value as a probability, where that needs no other column.
    pub fn activated(&self, value: f32) -> f32 {
        if self.layouts[0].activation == Activation::None { value } else { sigmoid(value) }
    }
}

/// The tables that were last asked for, since reading one is most of the work of judging a reading.
#[derive(Default)]
pub struct RecentTables<'a>(Vec<Table<'a>>);

impl<'a> RecentTables<'a> {
    /// Each takes about a megabyte for a YOLO at 640x640.
    const MAX_KEPT: usize = 32;

    pub fn get(&mut self, reading: &Reading, run: &'a Run) -> &Table<'a> {
        let fresh = Table::new(reading, run);
        let known = self.0.iter().position(|table| table.is_same(&fresh));
        let table = known.map_or(fresh, |index| self.0.remove(index));
        self.0.truncate(Self::MAX_KEPT - 1);
        self.0.insert(0, table);
        &self.0[0]
    }
}

/// The value that this share of the finite values lies below, or 0 if there is none.
pub fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<f32> = values.into_iter().filter(|value| value.is_finite()).collect();
    if values.is_empty() {
        return 0.0;
    }
    let index = ((values.len() - 1) as f32 * share) as usize;
    *values.select_nth_unstable_by(index, f32::total_cmp).1
}

pub fn median(values: impl IntoIterator<Item = f32>) -> f32 {
    quantile(values, 0.5)
}
