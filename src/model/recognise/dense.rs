//! Heads with all cells of all strides in one tensor: YOLOv5, v7, v8, v9, 11 and YOLOX, and the inputs of an NMS.

use super::values::Values;
use super::{Clues, Reading, Rows, Sample};
use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::model::{Coding, Family, Layer, Layout};

const STRIDES: [&[u32]; 5] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32], &[4, 8, 16, 32, 64], &[16, 32]];

pub fn cells(size: Size, strides: &[u32]) -> usize {
    strides.iter().map(|&stride| Size::new(size.width.div_ceil(stride), size.height.div_ceil(stride)).area()).sum()
}

/// The strides and the anchors for each cell that give this many rows.
fn grid(size: Size, rows: usize) -> Option<(&'static [u32], usize)> {
    STRIDES
        .iter()
        .flat_map(|&strides| [(strides, 1), (strides, 3)])
        .find(|&(strides, anchors)| cells(size, strides) * anchors == rows)
}

/// One tensor of boxes, perhaps objectness, and classes.
pub fn whole(clues: &Clues, samples: &[&Sample]) -> Option<Result<Reading>> {
    let wanted =
        |rows: &Rows| clues.overrides.output.layout.is_none_or(|layout| rows.first == (layout == Layout::BoxesFirst));
    let fitting = |rows: &Rows| rows.columns >= 5 && grid(clues.size, rows.count).is_some() && wanted(rows);
    samples.iter().find_map(|&sample| {
        let mut ways: Vec<Rows> = Rows::either_way(sample.matrix()?).into_iter().filter(fitting).collect();
        if let (2, Some(classes)) = (ways.len(), clues.named_classes) {
            let named: Vec<Rows> =
                ways.iter().copied().filter(|rows| (4..=5).contains(&rows.columns.wrapping_sub(classes))).collect();
            ways = if named.len() == 1 { named } else { ways };
        }
        match ways[..] {
            [] => None,
            [rows] => Some(read_whole(clues, sample, rows)),
            _ => Some(Err(bad_input!(
                "either axis of the output {} could count the boxes of a {} input; set `model.output.layout` to \
                 `boxes_first` or `boxes_last`",
                sample.tensor,
                clues.size
            ))),
        }
    })
}

fn read_whole(clues: &Clues, sample: &Sample, rows: Rows) -> Result<Reading> {
    let (strides, anchors) = grid(clues.size, rows.count).unwrap_or((&[], 1));
    let (samples, name) = ([sample], &sample.tensor.name);
    let mut table = rows.table(1, rows.from(0, 4), rows.from(0, 0));
    let seen = Values::of(&table, &samples);
    let exponential = clues.tail_has(name, "Exp");
    let decoded = match &seen {
        Some(seen) => seen.are_pixels(clues.size) || seen.sweep_the_unit_square(),
        None => exponential || anchors == 3 || clues.tail_has(name, "Mul"),
    };
    let objectness = has_objectness(clues, sample, rows, anchors == 3 || exponential, !decoded)?;
    table.objectness = objectness;
    let available = rows.columns - 4 - usize::from(objectness);
    let stated = clues.stated_classes.filter(|&stated| stated < available && clues.has_extra_columns());
    table.classes = stated.unwrap_or(available) as u32;
    if clues.graph.metadata("task") == Some("obb") {
        return Err(bad_input!(
            "this model gives rotated boxes, which are not supported; train or export it for `detect`"
        ));
    }
    let seen = Values::of(&table, &samples);
    if seen.as_ref().is_some_and(|seen| !seen.are_probabilities()) {
        return Err(bad_input!(
            "the scores in the output {} lie outside 0 to 1, so its last layers are missing or it is not a known head; \
             export it with its decoding",
            sample.tensor
        ));
    }
    let cell_offsets = !decoded && objectness && anchors == 1;
    let coding = match &seen {
        _ if cell_offsets => Coding::Cells { strides: strides.to_vec() },
        Some(seen) if decoded => seen.coding(clues.size, true)?,
        Some(seen) if !seen.boxes_are_fractions() && !clues.tail_has(name, "Mul") => {
            return Err(bad_input!(
                "the boxes in the output {} are not decoded; export it with its decoding",
                sample.tensor
            ));
        }
        _ => Coding::Centre { normalised: false },
    };
    let family = match (objectness, anchors) {
        (false, _) => Family::Yolov8,
        (true, 1) if cell_offsets || exponential => Family::Yolox,
        (true, 1) => Family::Yolov5,
        _ => clues.anchor_family(),
    };
    Ok(Reading::scored(family, &samples, vec![Layer { table, coding }], true))
}

/// Whether the fifth column is objectness. The graph decides before the rig file's names do, so that a list with one
/// name too few is refused instead of shifting every class.
fn has_objectness(clues: &Clues, sample: &Sample, rows: Rows, anchored: bool, raw: bool) -> Result<bool> {
    let by_count = |classes: Option<usize>| match rows.columns.checked_sub(classes?)? {
        4 => Some(false),
        5 => Some(true),
        _ => None,
    };
    // Only the heads without objectness take their boxes from a softmax over distances.
    let distances = clues.graph.metadata("task").is_some() || (clues.graph.count("Softmax") > 0 && !anchored);
    let evidence = [
        clues.overrides.family.map(|family| family != Family::Yolov8),
        (rows.columns == 5).then_some(false),
        by_count(clues.stated_classes).filter(|_| !clues.has_extra_columns()),
        by_count(Some(80)).filter(|_| clues.named_classes.is_none_or(|named| named == 80) && anchored),
        anchored.then_some(true),
        (distances && !rows.first).then_some(false),
        (raw && rows.first).then_some(true),
        by_count(Some(80)),
        distances.then_some(false),
        by_count(clues.named_classes),
        (!rows.first).then_some(false),
    ];
    evidence.into_iter().flatten().next().ok_or_else(|| {
        bad_input!(
            "the output {} could hold {} classes, or {} and objectness; set `model.labels`, or `model.family` to `yolov8` \
             or `yolox`",
            sample.tensor,
            rows.columns - 4,
            rows.columns - 5
        )
    })
}

/// Boxes in one tensor and class scores in another.
pub fn split(clues: &Clues, samples: &[&Sample]) -> Option<Result<Reading>> {
    let &[a, b] = samples else { return None };
    let rows_of =
        |sample: &Sample, wanted: &dyn Fn(&Rows) -> bool| Rows::either_way(sample.matrix()?).into_iter().find(wanted);
    let (pair, boxes, scores) =
        [[a, b], [b, a]].into_iter().filter(|pair| !pair[0].tensor.name.contains("score")).find_map(|pair| {
            let boxes = rows_of(pair[0], &|rows| rows.columns == 4 && grid(clues.size, rows.count).is_some())?;
            Some((pair, boxes, rows_of(pair[1], &|rows| rows.count == boxes.count)?))
        })?;
    let table = boxes.table(scores.columns, scores.from(1, 0), boxes.from(0, 0));
    let coding = match Values::of(&table, &pair) {
        Some(seen) if seen.are_probabilities() => seen.coding(clues.size, true),
        // A transformer whose query count happens to be a grid's.
        Some(_) => return None,
        None => Err(bad_input!(
            "the CPU back end cannot run this model to see how its boxes are written; export it with one output"
        )),
    };
    let anchored = grid(clues.size, boxes.count).is_some_and(|(_, anchors)| anchors == 3);
    let family = match () {
        () if anchored => clues.anchor_family(),
        () if clues.tail_has(&pair[0].tensor.name, "Exp") => Family::Yolox,
        () => Family::Yolov8,
    };
    Some(coding.map(|coding| Reading::scored(family, &pair, vec![Layer { table, coding }], true)))
}
