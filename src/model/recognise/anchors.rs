//! Anchors for raw heads, which the graph does not hold. The defaults are those of each family's COCO configuration.

use super::hints::ModelHints;
use super::strides::ANCHORS_PER_CELL;
use crate::error::{Result, bad_input};
use crate::netspec::Family;

// Each list has a width and a height for each anchor, in input pixels, from the finest head to the coarsest.
const YOLOV3: &[u16] = &[10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326];
const YOLOV4: &[u16] = &[12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401];
/// Both tiny configurations give their finer head anchors 1 to 3 of their six.
const TINY: &[u16] = &[23, 27, 37, 58, 81, 82, 81, 82, 135, 169, 344, 319];
/// For models with a fourth head, of stride 64.
const P6: &[u16] =
    &[19, 27, 44, 40, 38, 94, 96, 68, 86, 152, 180, 137, 140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792];

/// The anchors of all of a model's heads.
pub struct AnchorChoice {
    /// Width and height in input pixels: [`ANCHORS_PER_CELL`] for each head, the finest head first.
    sizes: Vec<[f32; 2]>,
    /// Set if the anchors are a guess.
    pub warning: Option<String>,
}

impl AnchorChoice {
    /// The anchors of the head at `index`, counted from the finest.
    pub fn of_head(&self, index: usize) -> &[[f32; 2]] {
        let start = ANCHORS_PER_CELL * index;
        &self.sizes[start..start + ANCHORS_PER_CELL]
    }
}

/// The rig file's anchors, or else the metadata's, or else the family's usual ones.
pub fn choose(hints: &ModelHints, family: Family, heads: usize) -> Result<AnchorChoice> {
    let overridden = hints.overrides.output.anchors.clone();
    let given = overridden.or_else(|| hints.graph.metadata("anchors").map(parse));
    let Some(sizes) = given else { return guess(hints, family, heads) };
    let count = sizes.len();
    let needed = ANCHORS_PER_CELL * heads;
    if count != needed {
        return Err(bad_input!(
            "there are {count} anchors, but {heads} heads need {needed}; correct `model.output.anchors`"
        ));
    }
    Ok(AnchorChoice { sizes, warning: None })
}

/// Takes the numbers in `text` two by two, whatever brackets and separators lie between them.
fn parse(text: &str) -> Vec<[f32; 2]> {
    let words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let numbers: Vec<f32> = words.filter_map(|word| word.parse().ok()).collect();
    in_pairs(&numbers).to_vec()
}

fn guess(hints: &ModelHints, family: Family, heads: usize) -> Result<AnchorChoice> {
    let usual = match heads {
        2 => TINY,
        3 => match family {
            // This is YOLOv7-tiny.
            Family::Yolov7 if hints.graph.has("LeakyRelu") => YOLOV3,
            Family::Yolov4 | Family::Yolov7 => YOLOV4,
            _ => YOLOV3,
        },
        4 => P6,
        _ => return Err(bad_input!("the model has {heads} raw heads and no anchors; set `model.output.anchors`")),
    };
    let sizes: Vec<[f32; 2]> = in_pairs(usual).iter().map(|size| size.map(f32::from)).collect();
    let warning = format!(
        "the heads are raw and the file has no anchors, so those of {family} on COCO are assumed. With other anchors \
         every box has the wrong size: confirm them with `model.output.anchors: {sizes:?}`"
    );
    Ok(AnchorChoice { sizes, warning: Some(warning) })
}

fn in_pairs<T>(numbers: &[T]) -> &[[T; 2]] {
    let (pairs, _odd_one) = numbers.as_chunks();
    pairs
}

/// Darknet's `scale_x_y` for the head at `index`, counted from the finest.
pub fn scale_xy(family: Family, heads: usize, index: usize) -> f32 {
    if family != Family::Yolov4 {
        return 1.0;
    }
    let is_tiny = heads < 3;
    match index {
        0 if !is_tiny => 1.2,
        1 if !is_tiny => 1.1,
        _ => 1.05,
    }
}
