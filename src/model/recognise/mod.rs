//! Recognises a detector's outputs, from their shapes first and then from their values on a test picture.

mod anchors;
mod clues;
mod dense;
mod grids;
mod queries;
mod values;

pub use clues::Clues;

use super::{Family, Head, Layer};
use crate::domain::{Tensor, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::{Columns, OutputLayout};

/// An output, with its values where the CPU back end could compute them.
pub struct Sample {
    pub tensor: TensorInfo,
    pub values: Option<Tensor>,
}

impl Sample {
    /// The two axes of a matrix, whatever axes of length 1 surround them. One column leaves only one axis.
    fn matrix(&self) -> Option<[usize; 2]> {
        match self.tensor.shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>()[..] {
            [rows, columns] => Some([rows, columns]),
            [rows] => Some([rows, 1]),
            _ => None,
        }
    }
}

/// One axis of a matrix taken as its rows.
#[derive(Clone, Copy)]
struct Rows {
    count: usize,
    columns: usize,
    /// The rows are the first axis.
    first: bool,
}

impl Rows {
    fn either_way([a, b]: [usize; 2]) -> [Self; 2] {
        [Self { count: a, columns: b, first: true }, Self { count: b, columns: a, first: false }]
    }

    /// The columns from `start` on, for a table whose `inner_rows` is its row count.
    fn from(self, tensor: usize, start: usize) -> Columns {
        let (inner, column) = if self.first { (self.columns, 1) } else { (1, self.count) };
        Columns {
            tensor: tensor as u32,
            first: (start * column) as u32,
            outer: 0,
            inner: inner as u32,
            column: column as u32,
        }
    }

    fn table(self, classes: usize, scores: Columns, boxes: Columns) -> OutputLayout {
        let rows = self.count as u32;
        OutputLayout { rows, inner_rows: rows, classes: classes as u32, scores, boxes, ..OutputLayout::default() }
    }
}

pub struct Reading {
    pub family: Family,
    /// The outputs that `head` reads, in the order of its tensor numbers.
    pub outputs: Vec<TensorInfo>,
    pub head: Head,
    /// For a list of finished detections, known only from the metadata.
    pub classes: Option<usize>,
    pub warning: Option<String>,
}

impl Reading {
    fn scored(family: Family, samples: &[&Sample], layers: Vec<Layer>, nms: bool) -> Self {
        Self {
            family,
            outputs: samples.iter().map(|sample| sample.tensor.clone()).collect(),
            classes: layers.first().map(|layer| layer.table.classes as usize),
            head: Head::Scored { layers, nms },
            warning: None,
        }
    }

    pub fn needs_nms(&self) -> bool {
        matches!(self.head, Head::Scored { nms: true, .. })
    }
}

pub fn recognise(clues: &Clues, samples: &[Sample]) -> Result<Reading> {
    if let Some(sample) =
        samples.iter().find(|sample| !(1..=TensorInfo::MAX_ELEMENTS).contains(&sample.tensor.elements()))
    {
        return Err(bad_input!("the output {} must have 1 to {} values", sample.tensor, TensorInfo::MAX_ELEMENTS));
    }
    let floats: Vec<&Sample> = samples.iter().filter(|sample| sample.tensor.data_type.is_float()).collect();
    let found = dense::split(clues, &floats)
        .or_else(|| dense::whole(clues, &floats))
        .or_else(|| grids::heads(clues, &floats))
        .or_else(|| queries::lists(clues, samples))
        .or_else(|| queries::scored(clues, &floats));
    let mut reading = found.unwrap_or_else(|| Err(unrecognised(clues, samples)))?;
    reading.family = clues.overrides.family.unwrap_or(reading.family);
    Ok(reading)
}

fn unrecognised(clues: &Clues, samples: &[Sample]) -> crate::error::Error {
    let size = clues.size;
    if let [sample] = samples
        && let Some([a, b @ (2..)]) = sample.matrix()
    {
        let cells = dense::cells(size, &[8, 16, 32]);
        return bad_input!(
            "the output {} has {} rows, but a {size} input gives {} with three anchors for each cell and {cells} with \
             one. A head is missing, or the model was exported for another size: export it again",
            sample.tensor,
            a.max(b),
            3 * cells
        );
    }
    let all: Vec<String> = samples.iter().map(|sample| sample.tensor.to_string()).collect();
    bad_input!(
        "the outputs ({}) are not those of a known detector with a {size} input. docs/models.md lists the forms that are \
         read, and how to export each",
        all.join(", ")
    )
}
