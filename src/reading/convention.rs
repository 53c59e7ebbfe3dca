//! The ways in which models expect their pictures, and the one to try first.
//!
//! The family's convention comes first. What the graph shows corrects that, and the rig file corrects both.

use std::ops::RangeInclusive;

use super::catalogue::FamilyEntry;
use crate::domain::DataType;
use crate::error::{Result, bad_input};
use crate::model::{Graph, ModelInput, Preprocess};
use crate::netspec::{ChannelOrder, Fit, InputOverrides};

/// What most YOLO models take: RGB from 0 to 1, letterboxed in grey.
const PLAIN: Preprocess = Preprocess {
    channel_order: ChannelOrder::Rgb,
    range: 1.0,
    mean: [0.0; 3],
    std: [1.0; 3],
    fit: Fit::Centre,
    pad: 114.0,
};
const LEVELS: Preprocess = Preprocess { range: 255.0, ..PLAIN };
const IMAGENET: Preprocess = Preprocess { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], ..PLAIN };
const SIGNED: Preprocess = Preprocess { mean: [0.5; 3], std: [0.5; 3], ..PLAIN };
const CAFFE: Preprocess = Preprocess { mean: [123.0, 117.0, 104.0], ..LEVELS };

/// The commonest first.
const NORMALISATIONS: [Preprocess; 8] =
    [PLAIN, in_bgr(LEVELS), IMAGENET, SIGNED, LEVELS, in_bgr(IMAGENET), in_bgr(PLAIN), in_bgr(CAFFE)];

/// How many nodes after an input are searched for one that scales it.
const MAX_NODES_TO_SCALING: usize = 6;
/// The divisors that show that a graph takes 0 to 255. One that includes a standard deviation is well below 255.
const LEVEL_DIVISORS: RangeInclusive<f32> = 50.0..=256.0;
/// From black to white is a few units for most models, and hundreds for the others.
const MAX_SMALL_SPAN: f32 = 30.0;

const fn in_bgr(preprocess: Preprocess) -> Preprocess {
    Preprocess { channel_order: ChannelOrder::Bgr, ..preprocess }
}

/// What the graph and the rig file say about how a model is fed.
pub struct Conventions<'a> {
    overrides: &'a InputOverrides,
    takes_uint8: bool,
    /// Whether the graph takes 0 to 255 and normalises it itself.
    pub scales_itself: bool,
}

impl<'a> Conventions<'a> {
    pub fn new(graph: &Graph, inputs: &[ModelInput], overrides: &'a InputOverrides) -> Result<Self> {
        let images: Vec<_> = inputs.iter().filter(|input| input.is_image()).map(|input| &input.tensor).collect();
        let uint8_images = images.iter().filter(|image| image.data_type == DataType::Uint8).count();
        if uint8_images == 1 && images.len() == 2 {
            return Err(bad_input!("one image input is UINT8 and the other is not; export both with the same type"));
        }
        let takes_uint8 = uint8_images > 0;
        if takes_uint8 && !has_same_scale(&corrected(LEVELS, overrides), &LEVELS) {
            return Err(bad_input!(
                "a UINT8 input takes 0 to 255 as it is; remove `range`, `mean` and `std` from `model.input`"
            ));
        }
        let scales_itself = takes_uint8 || images.iter().all(|image| divides_by_255(graph, &image.name));
        Ok(Self { overrides, takes_uint8, scales_itself })
    }

    /// How a model of this family is fed, unless its values say otherwise.
    pub fn usual(&self, family: &FamilyEntry) -> Preprocess {
        let mut usual = corrected(PLAIN, &family.input);
        if self.scales_itself {
            usual = Preprocess { range: LEVELS.range, mean: LEVELS.mean, std: LEVELS.std, ..usual };
        }
        corrected(usual, self.overrides)
    }

    /// Whether the rig file says how levels become values.
    pub fn has_given_scale(&self) -> bool {
        self.overrides.has_scale()
    }

    /// Whether the rig file allows the model to be fed in this way.
    pub fn allows(&self, preprocess: &Preprocess) -> bool {
        !self.has_given_scale() && self.overrides.channel_order.is_none_or(|order| order == preprocess.channel_order)
    }

    /// The other normalisations in use that the input's type can take, with the same fit.
    pub fn alternatives(&self, usual: &Preprocess) -> Vec<Preprocess> {
        let other_order = if usual.channel_order == ChannelOrder::Rgb { ChannelOrder::Bgr } else { ChannelOrder::Rgb };
        let mut alternatives = Vec::new();
        for known in NORMALISATIONS.into_iter().filter(|known| !self.takes_uint8 && !has_same_scale(known, usual)) {
            alternatives.push(Preprocess { fit: usual.fit, pad: usual.pad, ..known });
        }
        alternatives.push(Preprocess { channel_order: other_order, ..*usual });
        alternatives
    }
}

/// A mean and a deviation are in the range's units, so another range does not keep them.
fn corrected(mut usual: Preprocess, overrides: &InputOverrides) -> Preprocess {
    if overrides.range.is_some_and(|range| range != usual.range) {
        usual = Preprocess { mean: PLAIN.mean, std: PLAIN.std, ..usual };
    }
    Preprocess {
        channel_order: overrides.channel_order.unwrap_or(usual.channel_order),
        range: overrides.range.unwrap_or(usual.range),
        mean: overrides.mean.unwrap_or(usual.mean),
        std: overrides.std.unwrap_or(usual.std),
        fit: overrides.fit.unwrap_or(usual.fit),
        pad: overrides.pad.unwrap_or(usual.pad),
    }
}

/// The distance from black to white, in the input's values.
fn span(preprocess: &Preprocess) -> f32 {
    preprocess.range / preprocess.std[1]
}

/// Whether black and white become nearly the same values in both.
pub fn has_same_scale(first: &Preprocess, second: &Preprocess) -> bool {
    const TOLERANCE: f32 = 0.03;
    let black = |preprocess: &Preprocess| preprocess.mean[1] / preprocess.range;
    (span(first) / span(second) - 1.0).abs() < TOLERANCE && (black(first) - black(second)).abs() < TOLERANCE
}

/// Whether one gives values in the hundreds, and the other does not. No model works with both.
pub fn are_far_apart(first: &Preprocess, second: &Preprocess) -> bool {
    (span(first) > MAX_SMALL_SPAN) != (span(second) > MAX_SMALL_SPAN)
}

/// Whether the graph itself scales `input` down from 0 to 255.
fn divides_by_255(graph: &Graph, input: &str) -> bool {
    let mut tensor = input;
    for _ in 0..MAX_NODES_TO_SCALING {
        let Some(node) = graph.consumers(tensor).find(|node| node.op_type != "Shape") else { return false };
        let constant = node.input.iter().find_map(|name| graph.scalar(name));
        match node.op_type.as_str() {
            "Div" => return constant.is_some_and(|divisor| LEVEL_DIVISORS.contains(&divisor)),
            "Mul" => return constant.is_some_and(|factor| LEVEL_DIVISORS.contains(&(1.0 / factor))),
            // These leave the scale as it is.
            "Cast" | "Transpose" | "Identity" | "Unsqueeze" | "Sub" | "Gather" | "Slice" | "Concat" => {}
            _ => return false,
        }
        let Some(output) = node.output.first() else { return false };
        tensor = output;
    }
    false
}
