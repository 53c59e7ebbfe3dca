//! Fills in what a head's description leaves open, in every way that the tensors' shapes allow.

use super::axes::{self, Level};
use super::binding::{Misfit, Reading, grid_levels};
use super::placement::Placement;
use super::strides::{EVERY_STRIDE, KNOWN_STRIDES, USUAL_ANCHORS_PER_CELL, grid_size};
use crate::domain::{Size, TensorInfo};
use crate::netspec::{AnchorOrder, BoxCoding, HeadSpec, Layout, Part, ScoreActivation, Unit};

/// The most ways to give a description's tensors their names. More arise only among many tensors of one shape.
const MAX_NAMINGS: usize = 64;
/// YOLOv8 has 16, NanoDet and PicoDet 8, and the descendants of GFL 17.
const USUAL_BINS: [u32; 4] = [16, 8, 17, 1];
/// RetinaFace has 2, and RetinaNet and EfficientDet 9.
const USUAL_PRIORS_PER_CELL: [u32; 3] = [2, 3, 9];

/// What the shapes make of one description.
#[derive(Default)]
pub struct Found {
    /// The likeliest first.
    pub readings: Vec<Reading>,
    /// Set if the shapes fit a raw head whose anchors are missing or too few.
    pub anchor_problem: Option<String>,
}

/// Every reading of `tensors` that agrees with `open`, for an input of `size`.
pub fn readings(open: &HeadSpec, tensors: &[TensorInfo], size: Size) -> Found {
    let mut found = Found::default();
    for shaped in shape_choices(open) {
        for named in namings(&shaped, tensors, size) {
            match Reading::new(&named, tensors, size) {
                Ok(_) => add_value_choices(&named, tensors, size, &mut found.readings),
                Err(Misfit::Anchors(problem)) => found.anchor_problem = Some(problem),
                Err(Misfit::Shapes) => {}
            }
        }
    }
    found
}

fn add_value_choices(named: &HeadSpec, tensors: &[TensorInfo], size: Size, readings: &mut Vec<Reading>) {
    let first = readings.len();
    for spec in value_choices(named) {
        if let Ok(reading) = Reading::new(&spec, tensors, size)
            && !readings[first..].iter().any(|earlier| earlier.head == reading.head)
        {
            readings.push(reading);
        }
    }
}

/// Descriptions with each option for a key that is open. No options means that the key does not apply.
fn vary<T>(
    specs: Vec<HeadSpec>,
    key: fn(&mut HeadSpec) -> &mut Option<T>,
    options: fn(&HeadSpec) -> Vec<T>,
) -> Vec<HeadSpec> {
    let mut varied = Vec::new();
    for mut spec in specs {
        let options = if key(&mut spec).is_some() { Vec::new() } else { options(&spec) };
        if options.is_empty() {
            varied.push(spec);
            continue;
        }
        for option in options {
            let mut chosen = spec.clone();
            *key(&mut chosen) = Some(option);
            varied.push(chosen);
        }
    }
    varied
}

/// The choices that decide which shapes a description fits.
fn shape_choices(open: &HeadSpec) -> Vec<HeadSpec> {
    let mut specs = vec![open.clone()];
    specs = vary(specs, |spec| &mut spec.strides, stride_options);
    specs = vary(specs, |spec| &mut spec.coding, coding_options);
    specs = vary(specs, |spec| &mut spec.anchors_per_cell, anchor_count_options);
    specs = vary(specs, |spec| &mut spec.bins, bin_options);
    specs = vary(specs, |spec| &mut spec.layout, |_| Layout::ALL.to_vec());
    specs.retain(|spec| spec.mistake().is_none());
    specs
}

/// The choices that only values can decide.
fn value_choices(named: &HeadSpec) -> Vec<HeadSpec> {
    let mut specs = vec![named.clone()];
    specs = vary(specs, |spec| &mut spec.activation, activation_options);
    specs = vary(specs, |spec| &mut spec.unit, unit_options);
    specs = vary(specs, |spec| &mut spec.y_first, y_first_options);
    specs = vary(specs, |spec| &mut spec.anchor_order, anchor_order_options);
    vary(specs, |spec| &mut spec.cell_centre, cell_centre_options)
}

fn stride_options(_: &HeadSpec) -> Vec<Vec<u32>> {
    let mut options: Vec<Vec<u32>> = KNOWN_STRIDES.iter().map(|strides| strides.to_vec()).collect();
    options.push(Vec::new());
    options
}

/// A raw coding is tried only where a description names it, or has one of its keys.
fn coding_options(spec: &HeadSpec) -> Vec<BoxCoding> {
    if spec.anchors.is_some() {
        return vec![BoxCoding::Yolov5, BoxCoding::Yolov5Activated, BoxCoding::Darknet, BoxCoding::Priors];
    }
    if spec.bins.is_some() || spec.cell_centre.is_some() || spec.unit == Some(Unit::Strides) {
        return vec![BoxCoding::Distances];
    }
    // Networks predict centres. An exporter that rearranges the outputs mostly turns them into corners too.
    if spec.has(Part::Class) || spec.tensors.len() > 1 {
        return vec![BoxCoding::Corners, BoxCoding::Centre, BoxCoding::CornerSize];
    }
    vec![BoxCoding::Centre, BoxCoding::Corners, BoxCoding::CornerSize]
}

fn anchor_count_options(spec: &HeadSpec) -> Vec<Vec<u32>> {
    let strides = spec.strides.as_ref().map_or(0, Vec::len);
    let counts = match &spec.anchors {
        _ if strides == 0 => Vec::new(),
        _ if spec.count(Part::Boxes) > 1 => vec![spec.count(Part::Boxes) as u32],
        Some(anchors) => vec![(anchors.len() / strides).max(1) as u32],
        None if spec.coding == Some(BoxCoding::Priors) => USUAL_PRIORS_PER_CELL.to_vec(),
        None if spec.coding.is_some_and(BoxCoding::needs_anchors) => vec![USUAL_ANCHORS_PER_CELL],
        None if spec.coding.is_some_and(BoxCoding::is_decoded) => vec![1, USUAL_ANCHORS_PER_CELL],
        None => Vec::new(),
    };
    counts.into_iter().map(|count| vec![count]).collect()
}

fn bin_options(spec: &HeadSpec) -> Vec<u32> {
    if spec.coding == Some(BoxCoding::Distances) { USUAL_BINS.to_vec() } else { Vec::new() }
}

fn activation_options(spec: &HeadSpec) -> Vec<ScoreActivation> {
    let of_logits = if spec.has(Part::Background) { ScoreActivation::Softmax } else { ScoreActivation::Sigmoid };
    vec![ScoreActivation::None, of_logits]
}

fn unit_options(spec: &HeadSpec) -> Vec<Unit> {
    match spec.coding {
        Some(coding) if coding.is_decoded() => vec![Unit::Pixels, Unit::Fractions],
        Some(BoxCoding::Distances) if spec.bins == Some(1) => vec![Unit::Strides, Unit::Pixels],
        _ => Vec::new(),
    }
}

fn y_first_options(spec: &HeadSpec) -> Vec<bool> {
    let can_be_swapped = spec.coding.is_some_and(|coding| coding.is_decoded() || coding == BoxCoding::Priors);
    if can_be_swapped { vec![false, true] } else { Vec::new() }
}

fn anchor_order_options(spec: &HeadSpec) -> Vec<AnchorOrder> {
    let has_several = spec.anchors_per_cell.iter().flatten().any(|&count| count > 1);
    if has_several && spec.coding.is_some_and(|coding| !coding.is_decoded()) {
        AnchorOrder::ALL.to_vec()
    } else {
        Vec::new()
    }
}

fn cell_centre_options(spec: &HeadSpec) -> Vec<f32> {
    if spec.coding == Some(BoxCoding::Distances) { vec![0.5, 0.0] } else { Vec::new() }
}

/// The ways to name the tensors that `spec` leaves unnamed. No tensor is used twice.
fn namings(spec: &HeadSpec, tensors: &[TensorInfo], size: Size) -> Vec<HeadSpec> {
    let mut specs = vec![spec.clone()];
    for (index, tensor) in spec.tensors.iter().enumerate().filter(|(_, tensor)| tensor.names.is_empty()) {
        let mut options = groups_by_stride(spec, &tensor.columns, tensors, size);
        let joined = tensors.iter().filter(|info| may_hold_all_strides(spec, &tensor.columns, info));
        options.extend(joined.map(|info| vec![info.name.clone()]));
        let mut named = Vec::new();
        for partial in &specs {
            for names in options.iter().filter(|names| !partial.names().any(|used| names.contains(used))) {
                let mut spec = partial.clone();
                spec.tensors[index].names = names.clone();
                named.push(spec);
            }
        }
        named.truncate(MAX_NAMINGS);
        specs = named;
    }
    specs
}

/// A first sieve, by the number of columns alone.
fn may_hold_all_strides(spec: &HeadSpec, parts: &[Part], tensor: &TensorInfo) -> bool {
    let lengths = axes::long_axes(&tensor.shape);
    if !(1..=2).contains(&lengths.len()) {
        return false;
    }
    let has_anchors = spec.count(Part::Boxes) > 1 || spec.coding.is_some_and(BoxCoding::needs_anchors);
    has_anchors || lengths.iter().any(|&rows| width_on(spec, parts, tensor, Level::of_rows(rows)).is_some())
}

/// The number of columns for one anchor, if `tensor` can hold `parts` for `level`.
fn width_on(spec: &HeadSpec, parts: &[Part], tensor: &TensorInfo, level: Level) -> Option<usize> {
    let ways = axes::of_level(tensor, level, AnchorOrder::ByAnchor);
    Some(Placement::first_of(spec, parts, tensor, &ways, level)?.width)
}

/// The sets of tensors with one for each stride that can hold `parts`. Tensors of one shape are taken in their order.
pub fn groups_by_stride(spec: &HeadSpec, parts: &[Part], tensors: &[TensorInfo], size: Size) -> Vec<Vec<String>> {
    let levels = grid_levels(spec, size).unwrap_or_default();
    let Some(&finest) = levels.first() else { return Vec::new() };
    let strides = spec.strides.as_deref().unwrap_or_default();
    let mut groups = Vec::new();
    for leader in tensors {
        let Some(width) = width_on(spec, parts, leader, finest) else { continue };
        let like_leader = |level: Level| {
            let has_as_many_axes = |tensor: &&TensorInfo| tensor.shape.len() == leader.shape.len();
            let fits = move |tensor: &&TensorInfo| width_on(spec, parts, tensor, level) == Some(width);
            tensors.iter().filter(has_as_many_axes).filter(fits).collect::<Vec<_>>()
        };
        let Some(place) = like_leader(finest).iter().position(|tensor| tensor.name == leader.name) else { continue };
        let name_on = |&level: &Level| Some(like_leader(level).get(place)?.name.clone());
        let Some(names) = levels.iter().map(name_on).collect::<Option<Vec<String>>>() else { continue };

        // Reading only some of the strides would lose the largest or the smallest objects.
        let other_strides = EVERY_STRIDE.iter().filter(|stride| !strides.contains(stride));
        let other_levels = other_strides.map(|&stride| Level { grid: grid_size(size, stride), ..finest });
        let mut left_out = other_levels.flat_map(like_leader);
        if left_out.all(|tensor| names.contains(&tensor.name)) {
            groups.push(names);
        }
    }
    groups
}
