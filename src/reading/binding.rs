//! Turns a head's description, with its tensors named, into the tables that the back ends read.

use super::axes::{self, Level, long_axes};
use super::placement::Placement;
use super::strides::grid_size;
use crate::domain::{Size, TensorInfo};
use crate::model::{AnchorRule, Anchored, Coding, Head, Layer, List};
use crate::netspec::{
    Activation, AnchorOrder, BoxCoding, HeadSpec, Layout, OutputLayout, Part, ScoreActivation, TensorSpec, Unit,
};

const USUAL_CELL_CENTRE: f32 = 0.5;
const USUAL_VARIANCES: [f32; 2] = [0.1, 0.2];

/// One complete way to read a model's tensors.
#[derive(Clone)]
pub struct Reading {
    pub spec: HeadSpec,
    /// In the order of the tensor numbers in `head`.
    pub outputs: Vec<TensorInfo>,
    pub head: Head,
}

/// Why a description gives no reading.
pub enum Misfit {
    /// The tensors have other shapes.
    Shapes,
    /// The shapes fit, but the anchors do not: the cause and the fix.
    Anchors(String),
}

impl Reading {
    /// `available` are the tensors that `spec` may name, for an input of `size`.
    pub fn new(spec: &HeadSpec, available: &[TensorInfo], size: Size) -> Result<Self, Misfit> {
        let mut outputs = Vec::new();
        for name in spec.names() {
            outputs.push(find(available, name).ok_or(Misfit::Shapes)?.clone());
        }
        let levels = levels_to_read(spec, available, size).ok_or(Misfit::Shapes)?;
        let tables = tables(spec, available, &levels).ok_or(Misfit::Shapes)?;
        let mut layers = Vec::new();
        for (index, table) in tables.into_iter().enumerate() {
            layers.push(Layer { table, coding: coding(spec, &levels, index)? });
        }
        Ok(Self { spec: spec.clone(), outputs, head: head(layers, spec.nms.unwrap_or(true)) })
    }

    /// The number of classes, unless the model gives only class numbers.
    pub fn classes(&self) -> Option<usize> {
        self.spec.has(Part::Scores).then(|| self.head.tables()[0].classes as usize)
    }

    pub fn rows(&self) -> usize {
        self.head.tables().iter().map(|table| table.rows as usize).sum()
    }

    pub fn follows_a_grid(&self) -> bool {
        self.spec.strides.as_ref().is_some_and(|strides| !strides.is_empty())
    }

    pub fn is_decoded(&self) -> bool {
        self.spec.coding.is_some_and(BoxCoding::is_decoded)
    }

    /// The first tensor that holds `part`.
    pub fn tensor_with(&self, part: Part) -> Option<&TensorInfo> {
        find(&self.outputs, first_name_with(&self.spec, part)?)
    }
}

fn find<'a>(tensors: &'a [TensorInfo], name: &str) -> Option<&'a TensorInfo> {
    tensors.iter().find(|tensor| tensor.name == name)
}

fn first_name_with(spec: &HeadSpec, part: Part) -> Option<&String> {
    spec.tensors.iter().find(|tensor| tensor.columns.contains(&part))?.names.first()
}

/// The value for the level at `index`, from a list with one for each level or one for all.
fn of_level<T: Copy>(values: Option<&[T]>, index: usize, default: T) -> Option<T> {
    match values {
        None => Some(default),
        Some(&[for_all]) => Some(for_all),
        Some(values) => values.get(index).copied(),
    }
}

/// A level for each stride.
pub fn grid_levels(spec: &HeadSpec, size: Size) -> Option<Vec<Level>> {
    let mut levels = Vec::new();
    for (index, &stride) in spec.strides.iter().flatten().enumerate() {
        let anchors = of_level(spec.anchors_per_cell.as_deref(), index, 1)?;
        levels.push(Level { grid: grid_size(size, stride), anchors: anchors as usize });
    }
    Some(levels)
}

/// The strides are read as one level where that is enough, which saves the GPU a launch for each.
fn levels_to_read(spec: &HeadSpec, available: &[TensorInfo], size: Size) -> Option<Vec<Level>> {
    let levels = grid_levels(spec, size)?;
    let coding = spec.coding?;
    if levels.is_empty() {
        let boxes = find(available, first_name_with(spec, Part::Boxes)?)?;
        let [first, last] = long_axes(&boxes.shape)[..] else { return None };
        let rows = if spec.layout == Some(Layout::BoxesLast) { last } else { first };
        return coding.is_decoded().then(|| vec![Level::of_rows(rows)]);
    }
    let counts_cells = matches!(coding, BoxCoding::Cells | BoxCoding::Distances);
    if counts_cells && levels.iter().any(|level| level.anchors > 1) {
        return Some(levels);
    }
    let is_joined = levels.len() > 1 && spec.tensors.iter().all(|tensor| tensor.names.len() == 1);
    if is_joined && !coding.needs_anchors() && spec.count(Part::Boxes) == 1 {
        let rows = levels.iter().map(|level| level.cells() * level.anchors).sum();
        return Some(vec![Level::of_rows(rows)]);
    }
    Some(levels)
}

/// Where a kind of tensor has its parts on one level, and the number of that tensor in the head.
struct Placed {
    placement: Placement,
    tensor: usize,
}

fn tables(spec: &HeadSpec, available: &[TensorInfo], levels: &[Level]) -> Option<Vec<OutputLayout>> {
    let mut by_level: Vec<Vec<Placed>> = levels.iter().map(|_| Vec::new()).collect();
    let mut first_number = 0;
    for tensor in &spec.tensors {
        for (index, placement) in place(spec, tensor, available, levels)?.into_iter().enumerate() {
            let offset = if tensor.names.len() == 1 { 0 } else { index };
            by_level[index].push(Placed { placement, tensor: first_number + offset });
        }
        first_number += tensor.names.len();
    }
    let mut tables = Vec::new();
    for (placed, &level) in by_level.iter().zip(levels) {
        tables.push(table(spec, placed, level)?);
    }
    tables.iter().all(|table| table.classes == tables[0].classes).then_some(tables)
}

/// A placement for each level.
fn place(spec: &HeadSpec, tensor: &TensorSpec, available: &[TensorInfo], levels: &[Level]) -> Option<Vec<Placement>> {
    let order = spec.anchor_order.unwrap_or(AnchorOrder::ByAnchor);
    let mut placements = Vec::new();
    for (index, &level) in levels.iter().enumerate() {
        let has_one_for_each = tensor.names.len() == levels.len();
        let name = match &tensor.names[..] {
            names if has_one_for_each => &names[index],
            [for_all] => for_all,
            _ => return None,
        };
        let info = find(available, name)?;
        let ways = if has_one_for_each {
            axes::of_level(info, level, order)
        } else {
            axes::of_levels(info, levels, order).iter().map(|steps| steps[index]).collect()
        };
        placements.push(Placement::first_of(spec, &tensor.columns, info, &ways, level)?);
    }
    Some(placements)
}

fn table(spec: &HeadSpec, placed: &[Placed], level: Level) -> Option<OutputLayout> {
    let columns = |part: Part| placed.iter().find_map(|placed| placed.placement.columns(part, placed.tensor));
    let classes = placed.iter().find_map(|placed| placed.placement.classes).unwrap_or(1) as u32;
    let activation = match spec.activation {
        None | Some(ScoreActivation::None) => Activation::None,
        Some(ScoreActivation::Sigmoid) => Activation::Sigmoid,
        Some(ScoreActivation::Softmax) => Activation::Softmax,
    };
    let class_scores = columns(Part::Scores).or(columns(Part::Score))?;
    let objectness = columns(Part::Objectness);
    let leading_objectness = objectness.filter(|column| column.after(1) == class_scores);
    let background = columns(Part::Background);
    let sums_background = activation == Activation::Softmax && background.is_some();
    let follows_classes = background == Some(class_scores.after(classes));
    Some(OutputLayout {
        rows: (level.cells() * level.anchors) as u32,
        inner_rows: level.cells() as u32,
        classes,
        objectness: objectness.is_some(),
        activation,
        background: sums_background,
        scores: leading_objectness.unwrap_or(class_scores),
        boxes: columns(Part::Boxes)?,
        objectness_at: objectness.filter(|_| leading_objectness.is_none()),
        background_at: background.filter(|_| !(sums_background && follows_classes)),
        class_at: columns(Part::Class),
        bins: spec.bins.filter(|&bins| bins > 1),
        runners_up: None,
    })
}

/// The coding of the level at `index`.
fn coding(spec: &HeadSpec, levels: &[Level], index: usize) -> Result<Coding, Misfit> {
    let normalised = spec.unit == Some(Unit::Fractions);
    let y_first = spec.y_first == Some(true);
    let mut strides = spec.strides.clone().unwrap_or_default();
    if levels.len() > 1 {
        strides = vec![strides[index]];
    }
    let rule = match spec.coding.ok_or(Misfit::Shapes)? {
        BoxCoding::Corners => return Ok(Coding::Corners { normalised, y_first }),
        BoxCoding::Centre => return Ok(Coding::Centre { normalised, y_first }),
        BoxCoding::CornerSize => return Ok(Coding::CornerSize { normalised, y_first }),
        BoxCoding::Cells => return Ok(Coding::Cells { strides }),
        BoxCoding::Distances => {
            let cell_centre = spec.cell_centre.unwrap_or(USUAL_CELL_CENTRE);
            return Ok(Coding::Distances { strides, cell_centre, in_pixels: spec.unit == Some(Unit::Pixels) });
        }
        BoxCoding::Darknet => {
            AnchorRule::Darknet { scale_xy: of_level(spec.scale_xy.as_deref(), index, 1.0).ok_or(Misfit::Shapes)? }
        }
        BoxCoding::Yolov5 => AnchorRule::Squared { activated: false },
        BoxCoding::Yolov5Activated => AnchorRule::Squared { activated: true },
        BoxCoding::Priors => AnchorRule::Prior { variances: spec.variances.unwrap_or(USUAL_VARIANCES), y_first },
    };
    let anchors = anchors_of_level(spec, levels, index)?;
    Ok(Coding::Anchored(Anchored { grid: levels[index].grid, anchors, anchor_major: true, rule }))
}

fn anchors_of_level(spec: &HeadSpec, levels: &[Level], index: usize) -> Result<Vec<[f32; 2]>, Misfit> {
    let count_in = |levels: &[Level]| levels.iter().map(|level| level.anchors).sum::<usize>();
    let needed = count_in(levels);
    let heads = levels.len();
    let Some(all) = &spec.anchors else {
        return Err(Misfit::Anchors(format!(
            "the model has {heads} raw heads and no anchors; set `model.output.anchors` to the {needed} that it was \
             trained with"
        )));
    };
    if all.len() != needed {
        let count = all.len();
        return Err(Misfit::Anchors(format!(
            "there are {count} anchors, but {heads} heads need {needed}; correct `model.output.anchors`"
        )));
    }
    Ok(all[count_in(&levels[..index])..][..levels[index].anchors].to_vec())
}

fn head(layers: Vec<Layer>, nms: bool) -> Head {
    if let [Layer { table, coding }] = &layers[..]
        && let Some(class) = table.class_at
        && !nms
    {
        return Head::List(List { table: OutputLayout { class_at: None, ..*table }, class, coding: coding.clone() });
    }
    Head::Scored { layers, nms }
}
