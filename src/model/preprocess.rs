//! Chooses how images are scaled and normalised for a model.
//!
//! The family's convention comes first. What the graph shows corrects that, and the rig file corrects both.

use std::ops::RangeInclusive;

use super::description::{ModelInput, Preprocess};
use super::graph::Graph;
use super::labels::COCO_CATEGORY_IDS;
use super::recognise::{ModelHints, RecognisedHead};
use crate::domain::{DataType, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::{ChannelOrder, Family, Fit};

/// What most YOLO models take: RGB from 0 to 1, letterboxed in grey.
const PLAIN: Preprocess = Preprocess {
    channel_order: ChannelOrder::Rgb,
    range: 1.0,
    mean: [0.0; 3],
    std: [1.0; 3],
    fit: Fit::Centre,
    pad: 114.0,
};
const IMAGENET: Preprocess =
    Preprocess { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], fit: Fit::Stretch, ..PLAIN };

/// How many nodes after an input are searched for one that scales it.
const MAX_NODES_TO_SCALING: usize = 6;
/// The divisors that show that a graph takes 0 to 255. One that includes a standard deviation is well below 255.
const LEVEL_DIVISORS: RangeInclusive<f32> = 50.0..=256.0;

pub fn choose(hints: &ModelHints, head: &RecognisedHead, inputs: &[ModelInput]) -> Result<Preprocess> {
    let images: Vec<&TensorInfo> = inputs.iter().filter(|input| input.is_image()).map(|input| &input.tensor).collect();
    let uint8_images = images.iter().filter(|image| image.data_type == DataType::Uint8).count();
    if uint8_images == 1 && images.len() == 2 {
        return Err(bad_input!("one image input is UINT8 and the other is not; export both with the same type"));
    }
    let takes_uint8 = uint8_images > 0;

    let mut usual = family_convention(hints, head);
    if takes_uint8 || images.iter().all(|image| divides_by_255(hints.graph, &image.name)) {
        usual.range = 255.0;
        usual.mean = PLAIN.mean;
        usual.std = PLAIN.std;
    }

    let overrides = &hints.overrides.input;
    let overrides_range = overrides.range.is_some_and(|range| range != 255.0);
    if takes_uint8 && (overrides_range || overrides.mean.is_some() || overrides.std.is_some()) {
        return Err(bad_input!(
            "a UINT8 input takes 0 to 255 as it is; remove `range`, `mean` and `std` from `model.input`"
        ));
    }
    Ok(Preprocess {
        channel_order: overrides.channel_order.unwrap_or(usual.channel_order),
        range: overrides.range.unwrap_or(usual.range),
        mean: overrides.mean.unwrap_or(usual.mean),
        std: overrides.std.unwrap_or(usual.std),
        fit: overrides.fit.unwrap_or(usual.fit),
        pad: usual.pad,
    })
}

fn family_convention(hints: &ModelHints, head: &RecognisedHead) -> Preprocess {
    match head.family {
        Family::Yolox => Preprocess { channel_order: ChannelOrder::Bgr, range: 255.0, fit: Fit::Corner, ..PLAIN },
        Family::Yolov3 | Family::Yolov4 => Preprocess { pad: 128.0, ..PLAIN },
        Family::Detr => IMAGENET,
        // The descendants of DETR that kept COCO's category ids also kept its normalisation.
        Family::RtDetr if head.classes == Some(COCO_CATEGORY_IDS) => IMAGENET,
        Family::RtDetr if hints.has_attention() => Preprocess { fit: Fit::Stretch, ..PLAIN },
        _ => PLAIN,
    }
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
