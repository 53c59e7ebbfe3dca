//! Anchors for raw heads, which the graph does not hold. The defaults are those of each family's COCO configuration.

use super::Clues;
use crate::error::{Result, bad_input};
use crate::model::Family;

const V3: &[u16] = &[10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326];
const V4: &[u16] = &[12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401];
/// Both tiny configurations give their finer head anchors 1 to 3 of their six.
const TINY: &[u16] = &[23, 27, 37, 58, 81, 82, 81, 82, 135, 169, 344, 319];
const P6: &[u16] =
    &[19, 27, 44, 40, 38, 94, 96, 68, 86, 152, 180, 137, 140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792];

/// Three anchors for each head, finest head first, and a warning if they are a guess.
pub fn choose(clues: &Clues, family: Family, heads: usize) -> Result<(Vec<[f32; 2]>, Option<String>)> {
    let stored = || {
        let numbers = clues.graph.metadata("anchors")?.split(|c: char| !c.is_ascii_digit() && c != '.');
        Some(numbers.filter_map(|number| number.parse().ok()).collect::<Vec<f32>>().as_chunks().0.to_vec())
    };
    if let Some(anchors) = clues.overrides.output.anchors.clone().or_else(stored) {
        if anchors.len() == 3 * heads {
            return Ok((anchors, None));
        }
        let (count, wanted) = (anchors.len(), 3 * heads);
        return Err(bad_input!(
            "there are {count} anchors, but {heads} heads need {wanted}; correct `model.output.anchors`"
        ));
    }
    let usual = match (family, heads) {
        (_, 2) => TINY,
        (Family::Yolov7, 3) if clues.graph.count("LeakyRelu") > 0 => V3,
        (Family::Yolov4 | Family::Yolov7, 3) => V4,
        (_, 3) => V3,
        (_, 4) => P6,
        _ => return Err(bad_input!("the model has {heads} raw heads and no anchors; set `model.output.anchors`")),
    };
    let anchors: Vec<[f32; 2]> = usual.as_chunks::<2>().0.iter().map(|pair| pair.map(f32::from)).collect();
    let warning = format!(
        "the heads are raw and the file has no anchors, so those of {family} on COCO are assumed. With other anchors \
         every box has the wrong size: confirm them with `model.output.anchors: {anchors:?}`"
    );
    Ok((anchors, Some(warning)))
}

/// Darknet's `scale_x_y` for the head at `index`, counted from the finest.
pub fn scale_xy(family: Family, heads: usize, index: usize) -> f32 {
    match (family, heads, index) {
        (Family::Yolov4, 3.., 0) => 1.2,
        (Family::Yolov4, 3.., 1) => 1.1,
        (Family::Yolov4, ..) => 1.05,
        _ => 1.0,
    }
}
