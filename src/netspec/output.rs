//! Where the predictions lie in a network's output tensors.
//!
//! A prediction is what the network says about one anchor or query: a box and class scores. The layouts here see an
//! output as a table with one row for each prediction, whatever the order of its axes.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Where a group of columns lies in an output tensor. All distances are in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    /// Which of the network's outputs.
    pub tensor: u32,
    /// The first row's first column.
    pub first: u32,
    /// The step from one block of `inner_rows` rows to the next.
    pub outer: u32,
    /// The step from one row to the next within a block.
    pub inner: u32,
    /// The step from one column to the next.
    pub column: u32,
}

/// What turns a score column's value into a probability. The numbers are stored, and shared with the CUDA kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub enum Activation {
    /// The values are probabilities already.
    #[default]
    None = 0,
    Sigmoid = 1,
    Softmax = 2,
}

impl From<Activation> for u32 {
    fn from(activation: Activation) -> Self {
        activation as u32
    }
}

impl TryFrom<u32> for Activation {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match number {
            0 => Ok(Self::None),
            1 => Ok(Self::Sigmoid),
            2 => Ok(Self::Softmax),
            _ => Err(format!("{number} is not an activation")),
        }
    }
}

/// One table of predictions.
///
/// Its JSON is printed by `inspect --json` and is part of a stored verdict's key. So a new field is left out of it
/// while it has its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputLayout {
    pub rows: u32,
    /// The rows come in blocks of this many, such as one block for each anchor of a grid.
    pub inner_rows: u32,
    pub classes: u32,
    /// Whether a column scales all the classes. It is the first of `scores`, unless `objectness_at` says otherwise.
    #[serde(with = "zero_or_one")]
    pub objectness: bool,
    /// A softmax applies to the classes and "no object". The objectness then goes through a sigmoid.
    pub activation: Activation,
    /// Whether a softmax includes a column for "no object". It follows the classes, unless `background_at` says
    /// otherwise.
    #[serde(with = "zero_or_one")]
    pub background: bool,
    pub scores: Columns,
    pub boxes: Columns,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objectness_at: Option<Columns>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background_at: Option<Columns>,
    /// Where the class numbers lie, if the network has chosen each row's class and gives only its score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class_at: Option<Columns>,
    /// If set, each of the four box values is the mean of a softmax over this many columns, which stand for 0, 1, 2...
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bins: Option<u32>,
    /// How many classes after a row's best may give candidates too. Only for [plain scores](Self::has_plain_scores).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runners_up: Option<u32>,
}

impl Columns {
    /// The columns that start `count` further on.
    pub fn after(self, count: u32) -> Self {
        Self { first: self.first + count * self.column, ..self }
    }
}

impl OutputLayout {
    pub fn objectness_column(&self) -> Option<Columns> {
        self.objectness.then(|| self.objectness_at.unwrap_or(self.scores))
    }

    /// The columns of the classes' scores.
    pub fn class_columns(&self) -> Columns {
        let follow_objectness = self.objectness && self.objectness_at.is_none();
        self.scores.after(follow_objectness.into())
    }

    pub fn background_column(&self) -> Option<Columns> {
        self.background.then(|| self.background_at.unwrap_or(self.class_columns().after(self.classes)))
    }

    /// Whether each class's column holds its finished score.
    pub fn has_plain_scores(&self) -> bool {
        !self.objectness && self.activation == Activation::None && self.class_at.is_none()
    }

    pub fn most_candidates(&self) -> usize {
        self.rows as usize * (1 + self.runners_up.unwrap_or(0) as usize)
    }

    /// The index, in its tensor, of a row's `column` among `columns`.
    pub fn at(&self, columns: &Columns, row: u32, column: u32) -> usize {
        let distance = |count: u32, step: u32| count as usize * step as usize;
        columns.first as usize
            + distance(row / self.inner_rows, columns.outer)
            + distance(row % self.inner_rows, columns.inner)
            + distance(column, columns.column)
    }

    /// Whether every element that the layout names lies inside outputs of these lengths.
    pub fn fits(&self, lengths: &[usize]) -> bool {
        if self.rows == 0 || self.classes == 0 || !self.rows.is_multiple_of(self.inner_rows) {
            return false;
        }
        let inside = |columns: &Columns, count: u32| {
            let last = self.at(columns, self.rows - 1, count - 1);
            lengths.get(columns.tensor as usize).is_some_and(|&length| last < length)
        };
        let single_columns = [self.objectness_column(), self.background_column(), self.class_at];
        let box_columns = 4 * self.bins.unwrap_or(1).max(1);
        inside(&self.class_columns(), self.classes)
            && inside(&self.boxes, box_columns)
            && (self.runners_up.is_none() || self.has_plain_scores())
            && single_columns.iter().flatten().all(|column| inside(column, 1))
    }
}

/// A prediction that reached the score. The `filter` kernel writes these, so the fields are laid out as in C.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Candidate {
    /// Which of the network's output layouts.
    pub layout: u32,
    pub row: u32,
    pub class: u32,
    pub score: f32,
    /// The four box values, as the network wrote them or as the means of their bins.
    pub values: [f32; 4],
}

mod zero_or_one {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(flag: &bool, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u32(u32::from(*flag))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
        Ok(u32::deserialize(from)? != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_keeps_its_released_json() {
        let columns = r#"{"tensor":0,"first":4,"outer":0,"inner":85,"column":1}"#;
        let flags = r#""objectness":1,"activation":2,"background":0"#;
        let json = format!(r#"{{"rows":9,"inner_rows":9,"classes":80,{flags},"scores":{columns},"boxes":{columns}}}"#);
        let layout: OutputLayout = serde_json::from_str(&json).unwrap();
        assert!(layout.objectness && !layout.background);
        assert_eq!(layout.activation, Activation::Softmax);
        assert_eq!(serde_json::to_string(&layout).unwrap(), json);
    }
}
