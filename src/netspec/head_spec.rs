//! A detector's head in the rig file's words. The built-in forms are written in the same words.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::word_enum;

const MAX_TENSORS: usize = 4;
const MAX_STRIDES: usize = 8;
const MAX_STRIDE: u32 = 4096;
const MAX_PARTS: usize = 64;
const MAX_ANCHORS_PER_CELL: u32 = 16;
const MAX_BINS: u32 = 64;
const MAX_CLASSES: u32 = 9_999;

word_enum! {
    /// Which axis of a two-axis output counts the boxes.
    Layout {
        /// Like 1x25200x85.
        BoxesFirst = "boxes_first",
        /// Like 1x84x8400.
        BoxesLast = "boxes_last",
    }
}

word_enum! {
    /// What some of a tensor's columns hold.
    Part {
        /// Four columns, or four groups of `bins`.
        Boxes = "boxes" | "box",
        /// One column that scales every class's score.
        Objectness = "objectness",
        /// One column for each class.
        Scores = "scores",
        /// One column for "no object".
        Background = "background",
        /// One column: the score of the class in `class`.
        Score = "score",
        /// One column: a class number.
        Class = "class",
        /// One column that is not read.
        Skip = "skip",
        /// All the columns that are left over, which are not read.
        Rest = "rest",
    }
}

word_enum! {
    /// What a box's four values are.
    BoxCoding {
        /// Left, top, right and bottom.
        Corners = "corners",
        /// The centre, the width and the height.
        Centre = "centre" | "center",
        /// Left, top, width and height.
        CornerSize = "corner_size",
        /// As YOLOX: the centre's offset from its cell, and the logarithms of the size, in strides.
        Cells = "cells",
        /// From a point in the cell to the left, top, right and bottom edges.
        Distances = "distances",
        /// As YOLOv3 and v4: logits of the offset in the cell, and logarithms of the size in anchors.
        Darknet = "darknet",
        /// As YOLOv5 and v7: logits of the offset, and of the square root of the size in anchors.
        Yolov5 = "yolov5",
        /// The same after their sigmoid.
        Yolov5Activated = "yolov5_activated",
        /// As SSD and RetinaNet: an offset in anchor sizes, and logarithms of the size in anchors.
        Priors = "priors",
    }
}

word_enum! {
    /// What coordinates or distances count.
    Unit {
        Pixels = "pixels",
        /// Of the input's width and height.
        Fractions = "fractions",
        /// For distances only.
        Strides = "strides",
    }
}

word_enum! {
    /// What is still to be done to the scores.
    ScoreActivation {
        None = "none",
        Sigmoid = "sigmoid",
        Softmax = "softmax",
    }
}

word_enum! {
    /// The order of a stride's rows, where its cells and anchors share one axis.
    AnchorOrder {
        /// All cells for the first anchor, then for the next.
        ByAnchor = "by_anchor",
        /// All anchors of the first cell, then of the next.
        ByCell = "by_cell",
    }
}

impl BoxCoding {
    /// Whether the values are coordinates, which need no grid.
    pub fn is_decoded(self) -> bool {
        matches!(self, Self::Corners | Self::Centre | Self::CornerSize)
    }

    pub fn needs_anchors(self) -> bool {
        matches!(self, Self::Darknet | Self::Yolov5 | Self::Yolov5Activated | Self::Priors)
    }
}

/// One tensor of a head, or one for each stride, and what its columns hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TensorSpec {
    /// One name, or one for each stride from the finest on. The default is to find the tensors by their shapes.
    #[serde(default)]
    pub names: Vec<String>,
    /// In their order. Where a cell's anchors share a row part by part, a part is written once for each anchor.
    pub columns: Vec<Part>,
}

/// Where a head's predictions lie and how they are coded. Only `tensors` is needed: the rest is found by trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadSpec {
    pub tensors: Vec<TensorSpec>,
    /// The cell sizes of the grids that the rows follow, the finest first. Empty if they follow none.
    pub strides: Option<Vec<u32>>,
    /// One number, or one for each stride.
    pub anchors_per_cell: Option<Vec<u32>>,
    /// Width and height in input pixels, from the finest stride to the coarsest.
    pub anchors: Option<Vec<[f32; 2]>>,
    pub anchor_order: Option<AnchorOrder>,
    /// Of the tensor with the boxes.
    pub layout: Option<Layout>,
    pub coding: Option<BoxCoding>,
    pub unit: Option<Unit>,
    /// Whether y comes before x, and the height before the width.
    pub y_first: Option<bool>,
    /// For `distances`: each is a softmax over this many columns. 1 means a plain number.
    pub bins: Option<u32>,
    /// For `distances`: how far through its cell the point lies. The default is 0.5.
    pub cell_centre: Option<f32>,
    /// For `darknet`: its `scale_x_y`, as one number or one for each stride. The default is 1.
    pub scale_xy: Option<Vec<f32>>,
    /// For `priors`: the factors of the offset and of the size. The default is 0.1 and 0.2.
    pub variances: Option<[f32; 2]>,
    pub activation: Option<ScoreActivation>,
    /// The number of columns in `scores`. It is needed only beside `rest`, and without class names.
    pub classes: Option<u32>,
    /// The number that `class` gives for the first of the class names: 0 or 1.
    pub first_class: Option<u32>,
    /// `false` for a head that gives each object once.
    pub nms: Option<bool>,
}

impl HeadSpec {
    /// How often the part is written, in all the tensors.
    pub fn count(&self, part: Part) -> usize {
        self.tensors.iter().flat_map(|tensor| &tensor.columns).filter(|&&column| column == part).count()
    }

    pub fn has(&self, part: Part) -> bool {
        self.count(part) > 0
    }

    /// Every tensor that is named.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tensors.iter().flat_map(|tensor| &tensor.names)
    }

    /// The first thing that no model could satisfy, with its fix.
    pub fn mistake(&self) -> Option<String> {
        self.mistake_in_parts().or_else(|| self.mistake_in_numbers()).or_else(|| self.mistake_in_coding())
    }

    fn mistake_in_parts(&self) -> Option<String> {
        if !(1..=MAX_TENSORS).contains(&self.tensors.len()) {
            return Some(format!("list 1 to {MAX_TENSORS} `tensors`; those of one kind for each stride count as one"));
        }
        for TensorSpec { names, columns } in &self.tensors {
            if !(1..=MAX_PARTS).contains(&columns.len()) || names.len() > MAX_STRIDES {
                return Some(format!("give each tensor 1 to {MAX_PARTS} `columns`, and at most {MAX_STRIDES} `names`"));
            }
        }
        if !self.has(Part::Boxes) {
            return Some("no tensor's `columns` has `boxes`; add it".into());
        }
        let has_numbers = self.has(Part::Score) && self.has(Part::Class) && !self.has(Part::Scores);
        let has_scores = self.has(Part::Scores) && !self.has(Part::Score) && !self.has(Part::Class);
        if !has_numbers && !has_scores {
            return Some("write either `scores`, with a column for each class, or both `score` and `class`".into());
        }
        for &part in Part::ALL {
            let tensors = self.tensors.iter().filter(|tensor| tensor.columns.contains(&part));
            if tensors.count() > 1 && !matches!(part, Part::Skip | Part::Rest) {
                return Some(format!("`{part}` is in two tensors; list one tensor for each stride under one `names`"));
            }
        }
        None
    }

    fn mistake_in_numbers(&self) -> Option<String> {
        let strides = self.strides.as_deref().unwrap_or_default();
        let anchors_per_cell = self.anchors_per_cell.as_deref().unwrap_or(&[1]);
        let mut anchor_sides = self.anchors.iter().flatten().flatten();
        let mut factors = self.scale_xy.iter().flatten().chain(self.variances.iter().flatten());
        let rules = [
            (strides.len() <= MAX_STRIDES, format!("write at most {MAX_STRIDES} `strides`")),
            (
                strides.iter().all(|stride| (1..=MAX_STRIDE).contains(stride)),
                format!("each of `strides` must be from 1 to {MAX_STRIDE}"),
            ),
            (
                !anchors_per_cell.is_empty()
                    && anchors_per_cell.iter().all(|count| (1..=MAX_ANCHORS_PER_CELL).contains(count)),
                format!("each of `anchors_per_cell` must be from 1 to {MAX_ANCHORS_PER_CELL}"),
            ),
            (
                anchor_sides.all(|side| (1.0..=8192.0).contains(side)),
                "write `anchors` in input pixels, from 1 to 8192".into(),
            ),
            (
                self.bins.is_none_or(|bins| (1..=MAX_BINS).contains(&bins)),
                format!("`bins` must be from 1 to {MAX_BINS}"),
            ),
            (
                self.cell_centre.is_none_or(|centre| (0.0..=1.0).contains(&centre)),
                "`cell_centre` must be from 0 to 1".into(),
            ),
            (
                factors.all(|factor| (0.001..=100.0).contains(factor)),
                "`scale_xy` and `variances` must be from 0.001 to 100".into(),
            ),
            (
                self.classes.is_none_or(|classes| (1..=MAX_CLASSES).contains(&classes)),
                format!("`classes` must be from 1 to {MAX_CLASSES}"),
            ),
            (self.first_class.is_none_or(|first| first <= 1), "`first_class` must be 0 or 1".into()),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, fix)| fix)
    }

    /// A key that would have no effect is a mistake, since its writer expects one.
    fn mistake_in_coding(&self) -> Option<String> {
        if self.first_class.is_some() && !self.has(Part::Class) {
            return Some("`first_class` is only for a head with `class`; for scores, write `background` first".into());
        }
        let coding = self.coding?;
        let is_distances = coding == BoxCoding::Distances;
        let unit_fits = match self.unit {
            Some(Unit::Pixels) => coding.is_decoded() || is_distances,
            Some(Unit::Fractions) => coding.is_decoded(),
            Some(Unit::Strides) => is_distances,
            None => true,
        };
        let misplaced = [
            ("unit", !unit_fits),
            ("y_first", self.y_first == Some(true) && !coding.is_decoded() && coding != BoxCoding::Priors),
            ("bins", self.bins.is_some() && !is_distances),
            ("cell_centre", self.cell_centre.is_some() && !is_distances),
            ("scale_xy", self.scale_xy.is_some() && coding != BoxCoding::Darknet),
            ("variances", self.variances.is_some() && coding != BoxCoding::Priors),
            ("anchors", self.anchors.is_some() && !coding.needs_anchors()),
        ];
        let (key, _) = misplaced.into_iter().find(|&(_, is_misplaced)| is_misplaced)?;
        Some(format!("this `{key}` does not go with `coding: {coding}`; remove or change one"))
    }
}

/// One line of YAML, with only the keys that are set.
impl fmt::Display for HeadSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Through text, so that an FP32 number keeps its short form.
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        let value = serde_json::from_str(&json).map_err(|_| fmt::Error)?;
        formatter.write_str(&flow_yaml(&value, Quoting::Bare))
    }
}

#[derive(Clone, Copy)]
enum Quoting {
    Bare,
    /// For tensors' names, which may hold anything.
    Quoted,
}

fn flow_yaml(value: &serde_json::Value, quoting: Quoting) -> String {
    use serde_json::Value;
    match (value, quoting) {
        (Value::Object(entries), _) => {
            let mut written = Vec::new();
            for (key, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
                let quoting = if key == "names" { Quoting::Quoted } else { Quoting::Bare };
                written.push(format!("{key}: {}", flow_yaml(value, quoting)));
            }
            format!("{{{}}}", written.join(", "))
        }
        (Value::Array(items), _) => {
            let written: Vec<String> = items.iter().map(|item| flow_yaml(item, quoting)).collect();
            format!("[{}]", written.join(", "))
        }
        (Value::String(word), Quoting::Bare) => word.clone(),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_is_written_as_it_is_read() {
        let text = concat!(
            r#"{tensors: [{names: ["845", "a: \"b\"]"], columns: [boxes, scores]}], "#,
            "strides: [], anchors: [[12.64, 19.39]], y_first: true, activation: none}"
        );
        let head: HeadSpec = serde_saphyr::from_str(text).unwrap();
        assert_eq!(head.to_string(), text);
    }
}
