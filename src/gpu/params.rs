//! The kernels' parameters, laid out as in `kernels.cu`. The CPU path reads the same values.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// How one picture is read into a tensor. All zeros means that there is no picture.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct View {
    pub(super) format: u32,
    pub(super) width: u32,
    pub(super) height: u32,
    /// Not 0: use only the level, through `grey_gain` and `grey_bias`.
    pub grey: u32,
    pub(super) plane: [u32; 3],
    pub(super) stride: [u32; 3],
    pub(super) luma_rows: u32,
    pub(super) chroma_rows: u32,
    /// From tensor pixels to sensor pixels, row by row.
    pub to_source: [f32; 9],
    pub luma_floor: f32,
    pub luma_gain: f32,
    pub red_v: f32,
    pub green_u: f32,
    pub green_v: f32,
    pub blue_u: f32,
    pub grey_gain: f32,
    pub grey_bias: f32,
}

impl View {
    /// The default reading, which [`crate::detect`] fills in.
    pub fn new(to_source: [f32; 9]) -> Self {
        Self { to_source, ..Self::default() }
    }
}

/// Uploaded with every frame, which also resets the two counters. The row tables follow it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Header {
    pub candidates: u32,
    pub not_finite: u32,
    pub min_score: f32,
    pub views: [View; 2],
}

/// Which of a run's two pictures an input tensor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    First = 0,
    Second = 1,
    /// The first in channels 0 to 2 and the second in the rest.
    Stacked = 2,
    /// The two mixed, where both reach.
    Blend = 3,
}

/// How an input tensor is laid out and normalised.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Fill {
    pub width: u32,
    pub height: u32,
    /// A [`crate::domain::DataType`]. On the GPU it is overwritten with the engine's.
    pub data_type: u32,
    pub channels: u32,
    pub interleaved: u32,
    /// A [`Content`].
    pub content: u32,
    pub bgr: u32,
    /// The grey, 0 to 255, where no picture reaches.
    pub pad: f32,
    /// For red, green and blue: `value = level * scale + bias`.
    pub scale: [f32; 3],
    pub bias: [f32; 3],
}

impl Fill {
    pub fn elements(&self) -> usize {
        self.width as usize * self.height as usize * self.channels as usize
    }
}

/// Where a group of columns lies in an output tensor, in elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
pub struct Columns {
    /// Which of the network's outputs.
    pub tensor: u32,
    pub first: u32,
    /// The steps for `row / inner_rows`, for `row % inner_rows`, and from one column to the next.
    pub outer: u32,
    pub inner: u32,
    pub column: u32,
}

/// Network output seen as rows, each with a box and class scores.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
pub struct Table {
    pub rows: u32,
    pub inner_rows: u32,
    pub classes: u32,
    /// 1 if the classes follow a column that scales them all.
    pub objectness: u32,
    /// [`Self::PLAIN`], [`Self::SIGMOID`] or [`Self::SOFTMAX`].
    pub activation: u32,
    /// 1 if a "no object" column follows the classes.
    pub background: u32,
    pub scores: Columns,
    pub boxes: Columns,
}

impl Table {
    pub const PLAIN: u32 = 0;
    pub const SIGMOID: u32 = 1;
    pub const SOFTMAX: u32 = 2;

    pub fn score_columns(&self) -> u32 {
        self.objectness + self.classes + self.background
    }

    /// The index of a row's `column` among `columns`.
    pub fn at(&self, columns: &Columns, row: u32, column: u32) -> usize {
        let term = |count: u32, step: u32| count as usize * step as usize;
        columns.first as usize
            + term(row / self.inner_rows, columns.outer)
            + term(row % self.inner_rows, columns.inner)
            + term(column, columns.column)
    }

    /// Whether every element that the table names lies inside outputs of these lengths.
    pub fn fits(&self, lengths: &[usize]) -> bool {
        let whole = self.rows > 0 && self.inner_rows > 0 && self.rows.is_multiple_of(self.inner_rows);
        let inside = |columns: &Columns, count: u32| {
            lengths
                .get(columns.tensor as usize)
                .is_some_and(|&length| self.at(columns, self.rows - 1, count - 1) < length)
        };
        whole && self.classes > 0 && inside(&self.scores, self.score_columns()) && inside(&self.boxes, 4)
    }
}

/// A row that reached the score, with its four box values as the network wrote them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Candidate {
    pub table: u32,
    pub row: u32,
    pub class: u32,
    pub score: f32,
    pub values: [f32; 4],
}

/// What a network input is given.
#[derive(Clone, Debug, PartialEq)]
pub enum Feed {
    Picture(Fill),
    /// The same values at every run, repeated to the tensor's length.
    Constant(Vec<f32>),
}

/// Everything that a back end needs to know to run a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Wiring {
    pub inputs: Vec<(String, Feed)>,
    pub outputs: Vec<crate::domain::TensorInfo>,
    /// With no tables, the outputs come back whole.
    pub tables: Vec<Table>,
}

/// One picture of a run.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub image: &'a crate::domain::Image,
    pub view: View,
}

pub type Sources<'a> = [Option<Source<'a>>; 2];
