//! Finds how a model's head maps are read, by trying the YOLO families' forms against the exported graph's own rows.

use super::likeness::grid_of;
use super::sample::Sample;
use crate::detect::{self, sigmoid};
use crate::domain::{BoundingBox, Size, Tensor, TensorInfo};
use crate::error::{Result, bad_input};
use crate::model::{AnchorRule, Anchored, Coding, Description, Head, Layer};
use crate::netspec::{Activation, Candidate, Columns, OutputLayout};

/// Two scores are the same if they differ by less than this share, and a trace.
const SCORE_SHARE: f32 = 0.01;
const SCORE_TRACE: f32 = 1e-6;
/// Two edges are the same if they differ by less than this share of their box's longer side, and a trace in pixels.
const EDGE_SHARE: f32 = 0.002;
const EDGE_TRACE: f32 = 0.05;
/// YOLOv5 and YOLOX put a box, an objectness and then the classes into one map.
const OBJECTNESS_CHANNEL: u32 = 4;
/// The side that every anchor is first tried with, in pixels.
const TRIAL_ANCHOR: f32 = 256.0;
/// Anchors are rounded to this part of a pixel, so that every machine finds the same.
const ANCHOR_STEPS: f32 = 64.0;

/// Where a part of each prediction starts.
#[derive(Clone, Copy)]
struct Channel {
    map: u32,
    first: u32,
}

/// What a prediction's box values mean.
#[derive(Clone)]
enum BoxForm {
    /// YOLOv5 and v7, with each anchor's width and height.
    Anchors(Vec<[f32; 2]>),
    /// YOLOX.
    Cells,
    /// YOLOv6, v8 and 11, with this many bins for each side.
    Distances { bins: u32 },
}

/// How the maps of one stride are read, at any input size.
#[derive(Clone)]
pub struct Level {
    pub stride: u32,
    rows_per_cell: u32,
    /// From a cell's channels for one anchor to those for the next.
    channels_per_row: u32,
    classes: u32,
    boxes: Channel,
    scores: Channel,
    objectness: Option<Channel>,
    form: BoxForm,
}

impl Level {
    pub fn layer(&self, size: Size) -> Layer {
        let grid = Size::new(size.width / self.stride, size.height / self.stride);
        let cells = grid.area() as u32;
        let columns = |Channel { map, first }: Channel| Columns {
            tensor: map,
            first: first * cells,
            outer: self.channels_per_row * cells,
            inner: 1,
            column: cells,
        };
        let table = OutputLayout {
            rows: self.rows_per_cell * cells,
            inner_rows: cells,
            classes: self.classes,
            objectness: self.objectness.is_some(),
            activation: Activation::Sigmoid,
            scores: columns(self.scores),
            boxes: columns(self.boxes),
            objectness_at: self.objectness.map(columns),
            bins: if let BoxForm::Distances { bins } = self.form { (bins > 1).then_some(bins) } else { None },
            ..OutputLayout::default()
        };
        let strides = vec![self.stride];
        let coding = match self.form.clone() {
            BoxForm::Anchors(anchors) => {
                let rule = AnchorRule::Squared { activated: false };
                Coding::Anchored(Anchored { grid, anchors, anchor_major: true, rule })
            }
            BoxForm::Cells => Coding::Cells { strides },
            BoxForm::Distances { .. } => Coding::Distances { strides, cell_centre: 0.5, in_pixels: false },
        };
        Layer { table, coding }
    }

    fn rows(&self, size: Size, maps: &[&[f32]]) -> Vec<Row> {
        rows_of(&Head::Scored { layers: vec![self.layer(size)], nms: true }, size, maps)
    }

    /// Whether the maps, read in this way, give those rows.
    fn gives(&self, expected: &[Row], size: Size, maps: &[&[f32]]) -> bool {
        let rows = self.rows(size, maps);
        let table = self.layer(size).table;
        let classes = table.class_columns();
        let class_score = |row: u32, class: u32| sigmoid(maps[classes.tensor as usize][table.at(&classes, row, class)]);
        // Where two classes score alike, as in most empty cells, the graph's rounding decides between them.
        let is_same = |(index, (row, expected)): (u32, (&Row, &Row))| {
            row.has_score_and_box_of(expected)
                && expected.class < self.classes
                && is_same_score(class_score(index, row.class), class_score(index, expected.class))
        };
        rows.len() == expected.len() && (0..).zip(rows.iter().zip(expected)).all(is_same)
    }

    /// Takes each anchor's size from the row in which its box is largest, where rounding matters least.
    fn with_anchors_from(mut self, expected: &[Row], size: Size, maps: &[&[f32]]) -> Self {
        let BoxForm::Anchors(_) = self.form else { return self };
        let trial_rows = self.rows(size, maps);
        let cells = (expected.len() / self.rows_per_cell as usize).max(1);
        let mut anchors = Vec::new();
        for (trial_rows, expected) in trial_rows.chunks(cells).zip(expected.chunks(cells)) {
            let factor = |side: fn(&BoundingBox) -> f32| {
                let pairs =
                    trial_rows.iter().zip(expected).map(|(trial, row)| [side(&trial.bounds), side(&row.bounds)]);
                let [tried, wanted] = pairs.max_by(|one, other| one[0].total_cmp(&other[0])).unwrap_or([1.0; 2]);
                (TRIAL_ANCHOR * wanted / tried * ANCHOR_STEPS).round() / ANCHOR_STEPS
            };
            anchors.push([factor(BoundingBox::width), factor(BoundingBox::height)]);
        }
        anchors.resize(self.rows_per_cell as usize, [TRIAL_ANCHOR; 2]);
        self.form = BoxForm::Anchors(anchors);
        self
    }
}

/// One prediction, decoded.
struct Row {
    class: u32,
    score: f32,
    bounds: BoundingBox,
}

impl Row {
    fn has_score_and_box_of(&self, other: &Self) -> bool {
        let edge_tolerance = EDGE_TRACE + EDGE_SHARE * other.bounds.width().max(other.bounds.height());
        let mut edges = self.bounds.edges().into_iter().zip(other.bounds.edges());
        is_same_score(self.score, other.score) && edges.all(|(a, b)| (a - b).abs() <= edge_tolerance)
    }
}

fn rows_of(head: &Head, size: Size, outputs: &[&[f32]]) -> Vec<Row> {
    let decode = |row: &Candidate| Row { class: row.class, score: row.score, bounds: detect::bounds(head, size, row) };
    detect::candidates(head, outputs, f32::MIN).iter().map(decode).collect()
}

fn is_same_score(one: f32, other: f32) -> bool {
    (one - other).abs() <= SCORE_TRACE + SCORE_SHARE * one.max(other)
}

/// The maps of one stride: each one's place among all the maps, and its channels.
struct Group {
    stride: u32,
    cells: usize,
    maps: Vec<(u32, u32)>,
}

/// The levels, finest first, that give from the `maps` every row that the exported graph gives, in both samples.
pub fn find(exported: &Description, maps: &[TensorInfo], drawn: &Sample, noise: &Sample) -> Result<Vec<Level>> {
    let size = exported.size;
    let unknown = || bad_input!("its boxes are not decoded from its last convolutions as those of a YOLO are");
    let groups = by_stride(maps, size).ok_or_else(unknown)?;
    let drawn_rows = rows_of(&exported.head, size, &borrowed(&drawn.outputs));
    let noise_rows = rows_of(&exported.head, size, &borrowed(&noise.outputs));
    let all_cells: usize = groups.iter().map(|group| group.cells).sum();
    if drawn_rows.is_empty() || !drawn_rows.len().is_multiple_of(all_cells) || noise_rows.len() != drawn_rows.len() {
        return Err(unknown());
    }
    let rows_per_cell = drawn_rows.len() / all_cells;
    let classes = class_count(exported, &noise_rows);
    let drawn_maps = borrowed(&drawn.maps);
    let noise_maps = borrowed(&noise.maps);

    let mut levels = Vec::new();
    let mut start = 0;
    for group in &groups {
        let rows = start..start + group.cells * rows_per_cell;
        start = rows.end;
        let drawn_rows = &drawn_rows[rows.clone()];
        let noise_rows = &noise_rows[rows];
        let gives_both =
            |level: &Level| level.gives(drawn_rows, size, &drawn_maps) && level.gives(noise_rows, size, &noise_maps);
        let forms = group.forms(rows_per_cell as u32, classes).into_iter();
        let mut forms = forms.map(|level| level.with_anchors_from(noise_rows, size, &noise_maps));
        levels.push(forms.find(gives_both).ok_or_else(unknown)?);
    }
    Ok(levels)
}

fn borrowed(tensors: &[Tensor]) -> Vec<&[f32]> {
    tensors.iter().map(Vec::as_slice).collect()
}

/// A graph that gives class numbers may have fewer classes than names, since COCO's are assumed for it.
fn class_count(exported: &Description, noise_rows: &[Row]) -> u32 {
    let named = exported.classes.len() as u32;
    if exported.head.tables().iter().all(|table| table.class_at.is_none()) {
        return named;
    }
    noise_rows.iter().map(|row| row.class.saturating_add(1)).max().unwrap_or(named).min(named)
}

/// Finest first. `None` unless every map is a grid of square cells over the input.
fn by_stride(maps: &[TensorInfo], size: Size) -> Option<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for (index, map) in (0..).zip(maps) {
        let grid = grid_of(map).filter(|_| map.data_type.is_float())?;
        let stride = size.width / grid.width;
        if size != Size::new(grid.width * stride, grid.height * stride) {
            return None;
        }
        let entry = (index, map.shape[1] as u32);
        match groups.iter_mut().find(|group| group.stride == stride) {
            Some(group) => group.maps.push(entry),
            None => groups.push(Group { stride, cells: grid.area(), maps: vec![entry] }),
        }
    }
    groups.sort_by_key(|group| group.stride);
    Some(groups)
}

impl Group {
    /// Every reading that the maps' channels allow.
    fn forms(&self, rows_per_cell: u32, classes: u32) -> Vec<Level> {
        let mut forms = self.joined_forms(rows_per_cell, classes);
        if rows_per_cell == 1 {
            forms.extend(self.separate_forms(classes));
        }
        forms
    }

    /// One map holds each row's box, objectness and classes, and perhaps more after them.
    fn joined_forms(&self, rows_per_cell: u32, classes: u32) -> Vec<Level> {
        let mut forms = Vec::new();
        for &(map, channels) in &self.maps {
            let channels_per_row = channels / rows_per_cell;
            let channel = |first: u32| Channel { map, first };
            let level = Level {
                stride: self.stride,
                rows_per_cell,
                channels_per_row,
                classes,
                boxes: channel(0),
                scores: channel(OBJECTNESS_CHANNEL + 1),
                objectness: Some(channel(OBJECTNESS_CHANNEL)),
                form: BoxForm::Anchors(vec![[TRIAL_ANCHOR; 2]; rows_per_cell as usize]),
            };
            if channels_per_row > OBJECTNESS_CHANNEL + classes {
                forms.push(level.clone());
                forms.push(Level { form: BoxForm::Cells, ..level.clone() });
            }
            if channels_per_row > OBJECTNESS_CHANNEL && classes == 1 {
                forms.push(Level { scores: channel(OBJECTNESS_CHANNEL), objectness: None, ..level });
            }
        }
        forms
    }

    /// The boxes, the classes and any objectness have a map each.
    fn separate_forms(&self, classes: u32) -> Vec<Level> {
        let with_channels = |count: u32| {
            let maps = self.maps.iter().filter(move |&&(_, channels)| channels == count);
            maps.map(|&(map, _)| Channel { map, first: 0 })
        };
        let mut forms = Vec::new();
        for &(map, channels) in self.maps.iter().filter(|(_, channels)| channels.is_multiple_of(4)) {
            for scores in with_channels(classes).filter(|scores| scores.map != map) {
                let level = Level {
                    stride: self.stride,
                    rows_per_cell: 1,
                    channels_per_row: 0,
                    classes,
                    boxes: Channel { map, first: 0 },
                    scores,
                    objectness: None,
                    form: BoxForm::Distances { bins: channels / 4 },
                };
                let objectness = with_channels(1).map(Some).chain([None]);
                forms.extend(objectness.map(|objectness| Level { objectness, form: BoxForm::Cells, ..level.clone() }));
                forms.push(level);
            }
        }
        forms
    }
}
