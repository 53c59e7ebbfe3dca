//! Heads that give each object once: DETR, RT-DETR, YOLOv10 and YOLO26.

use super::values::Values;
use super::{Clues, Reading, Rows, Sample};
use crate::error::{Result, bad_input};
use crate::model::{Coding, Family, Head, Layer, List};
use crate::netspec::{Activation, Columns};

/// More rows than this are a grid of the wrong size, not a list.
const MAX_ROWS: usize = 1000;

fn rows_of(sample: &Sample) -> Option<Rows> {
    Some(Rows::either_way(sample.matrix()?)[0]).filter(|rows| rows.count <= MAX_ROWS)
}

/// Finished detections: one tensor of box, score and class, or a tensor for each.
pub fn lists(clues: &Clues, samples: &[Sample]) -> Option<Result<Reading>> {
    let shaped = |columns: usize| {
        samples.iter().filter(move |sample| rows_of(sample).is_some_and(|rows| rows.columns == columns))
    };
    let width = if clues.has_extra_columns() { rows_of(samples.first()?)?.columns.max(6) } else { 6 };
    // Each way is the tensors, and the box, score and class columns in them.
    let (tensors, ways): (Vec<&Sample>, Vec<[Columns; 3]>) = match (shaped(4).next(), shaped(width).next()) {
        (Some(boxes), _) => {
            let rows = rows_of(boxes)?;
            let [a, b] = shaped(1).filter(|sample| sample.tensor.elements() == rows.count).collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let is_class = |sample: &Sample| {
                !sample.tensor.data_type.is_float()
                    || ["label", "class"].iter().any(|word| sample.tensor.name.contains(word))
            };
            let single = |tensor| Rows { columns: 1, ..rows }.from(tensor, 0);
            (
                if is_class(a) { vec![boxes, b, a] } else { vec![boxes, a, b] },
                vec![[rows.from(0, 0), single(1), single(2)]],
            )
        }
        (None, Some(list)) if clues.overrides.family != Some(Family::RtDetr) || clues.named_classes != Some(2) => {
            let rows = rows_of(list)?;
            (vec![list], [[0, 4, 5], [2, 1, 0]].map(|starts| starts.map(|start| rows.from(0, start))).to_vec())
        }
        _ => return None,
    };
    let rows = rows_of(tensors[0])?;
    let (list, seen) = ways.into_iter().find_map(|[boxes, scores, class]| {
        let table = rows.table(1, scores, boxes);
        let seen = Values::of(&table, &tensors);
        let numbers = |seen: &Values| seen.column(&class, 0).iter().all(|class| class.fract() == 0.0);
        let coding = Coding::Corners { normalised: false, y_first: false };
        seen.as_ref()
            .is_none_or(|seen| seen.are_probabilities() && numbers(seen))
            .then_some((List { table, class, coding }, seen))
    })?;
    let names = clues.named_classes.unwrap_or(80);
    if let Some(class) = seen.iter().flat_map(|seen| seen.column(&list.class, 0)).find(|&class| class >= names as f32) {
        return Some(Err(bad_input!(
            "the model gives class {class}, but there are only {names} class names; set `model.labels` to all of them"
        )));
    }
    let transformer = clues.graph.count("GridSample") > 0 || tensors.len() > 1;
    let blank = |seen: &Values| seen.column(&list.table.boxes, 2).iter().all(|&value| value == 0.0);
    let coding = match seen.as_ref().map(|seen| (seen, !blank(seen) && seen.are_tiny())) {
        // Ultralytics' RT-DETR.
        None | Some((_, true)) if transformer && tensors.len() == 1 => Ok(Coding::Centre { normalised: true }),
        Some((seen, true)) => seen.coding(clues.size, false),
        _ => Ok(list.coding.clone()),
    };
    Some(coding.map(|coding| Reading {
        family: if transformer { Family::RtDetr } else { Family::NmsFree },
        outputs: tensors.iter().map(|sample| sample.tensor.clone()).collect(),
        head: Head::List(List { coding, ..list }),
        classes: clues.stated_classes,
        warning: None,
    }))
}

/// Class scores and a normalised box for each query.
pub fn scored(clues: &Clues, samples: &[&Sample]) -> Option<Result<Reading>> {
    let family = clues.overrides.family;
    let named = |word: &str| samples.iter().copied().find(|sample| sample.tensor.name.contains(word));
    let (tensors, mut table) = match (samples, named("logits"), named("pred_boxes")) {
        (&[one], ..) => {
            let rows = rows_of(one).filter(|rows| rows.columns > 4)?;
            (vec![one], rows.table(rows.columns - 4, rows.from(0, 4), rows.from(0, 0)))
        }
        (_, Some(a), Some(b)) | (&[a, b], ..) => {
            let is_boxes = |sample: &Sample| {
                rows_of(sample).is_some_and(|rows| rows.columns == 4) && !sample.tensor.name.contains("logit")
            };
            let [boxes, scores] = if is_boxes(b) { [b, a] } else { [a, b] };
            let (box_rows, rows) = (rows_of(boxes).filter(|_| is_boxes(boxes))?, rows_of(scores)?);
            (box_rows.count == rows.count)
                .then(|| (vec![boxes, scores], rows.table(rows.columns, rows.from(1, 0), box_rows.from(0, 0))))?
        }
        _ => return None,
    };
    let seen = Values::of(&table, &tensors);
    let deformable = clues.graph.count("GridSample") > 0;
    let unit_boxes = seen.as_ref().map_or(deformable || clues.has_attention(), Values::boxes_are_fractions);
    if !unit_boxes && family != Some(Family::RtDetr) {
        return None;
    }
    let columns = table.classes as usize;
    let logits = seen.as_ref().map_or(tensors.len() == 2, |seen| !seen.are_probabilities());
    let background = match family {
        Some(family) => family == Family::Detr,
        None if deformable || tensors.len() == 1 || matches!(columns, 1 | 80 | 91) => false,
        None => clues.named_classes != Some(columns),
    };
    table.classes -= u32::from(background);
    if logits {
        (table.activation, table.background) =
            if background { (Activation::Softmax, true) } else { (Activation::Sigmoid, false) };
    }
    let layer = Layer { table, coding: Coding::Centre { normalised: true } };
    Some(Ok(Reading::scored(if background { Family::Detr } else { Family::RtDetr }, &tensors, vec![layer], false)))
}
