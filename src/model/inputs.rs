//! Works out what each input is for, and fixes its shape.

use super::Overrides;
use super::description::{Input, Role};
use super::graph::{Declared, Graph, data_type};
use crate::domain::{DataType, Size, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::Content;

const MAX_SIDE: u32 = 4096;
const DEFAULT_SIDE: u32 = 640;

/// An input that takes a picture.
struct Picture {
    declared: Declared,
    data_type: DataType,
    channels: u32,
    interleaved: bool,
    width: Option<usize>,
    height: Option<usize>,
}

impl Picture {
    fn new(declared: Declared) -> Result<Self> {
        let (name, shape) = (&declared.name, declared.shape_text());
        let data_type = data_type(declared.onnx_type)
            .filter(|kind| kind.is_float() || *kind == DataType::Uint8)
            .ok_or_else(|| match declared.onnx_type {
                3 => bad_input!("the input `{name}` is INT8, which cannot hold 255; export it as FP32, FP16 or UINT8"),
                other => bad_input!("the input `{name}` has ONNX type {other}; export it as FP32, FP16 or UINT8"),
            })?;
        let (batch, sides) = declared.shape.split_at(declared.shape.len() - 3);
        if let [Some(batch @ 2..)] = batch {
            return Err(bad_input!("the input `{name}` ({shape}) has a fixed batch of {batch}; export with batch=1"));
        }
        let (channels, interleaved, height, width) = match *sides {
            [Some(channels @ (1 | 3 | 4 | 6)), height, width] => (channels, false, height, width),
            [height, width, Some(channels @ (1 | 3 | 4 | 6))] => (channels, true, height, width),
            // Hugging Face's exporter leaves even the channels dynamic.
            [None, height, width] if name == "pixel_values" => (3, false, height, width),
            _ => {
                return Err(bad_input!(
                    "the input `{name}` ({shape}) is not a picture with 1, 3, 4 or 6 channels, in NCHW or NHWC; export \
                     with a fixed channel count"
                ));
            }
        };
        Ok(Self { declared, data_type, channels: channels as u32, interleaved, width, height })
    }

    fn bind(&self, size: Size, content: Content) -> Input {
        let Self { channels, interleaved, data_type, .. } = *self;
        let (c, h, w) = (channels as usize, size.height as usize, size.width as usize);
        let shape = if interleaved { [1, h, w, c] } else { [1, c, h, w] }[4 - self.declared.shape.len()..].to_vec();
        let tensor = TensorInfo { name: self.declared.name.clone(), data_type, shape };
        Input { tensor, role: Role::Picture { content, channels, interleaved } }
    }
}

pub struct Inputs {
    pictures: Vec<(Picture, Content)>,
    others: Vec<Declared>,
    pub warnings: Vec<String>,
}

impl Inputs {
    pub fn new(graph: &Graph, overrides: &Overrides) -> Result<Self> {
        let is_picture = |input: &Declared| matches!(input.shape.len(), 3 | 4) && !input.name.contains("mask");
        let (pictures, others): (Vec<_>, Vec<_>) = graph.inputs().into_iter().partition(is_picture);
        let pictures: Vec<Picture> = pictures.into_iter().map(Picture::new).collect::<Result<_>>()?;
        let mut warnings = Vec::new();
        let contents = match &pictures[..] {
            [one] => vec![if one.channels > 3 { Content::Stacked } else { Content::First }],
            [a, b] if a.channels <= 3 && b.channels <= 3 => match infrared_of([a, b], overrides, &mut warnings)? {
                0 => vec![Content::Second, Content::First],
                _ => vec![Content::First, Content::Second],
            },
            _ => {
                let all: Vec<_> = graph.inputs().iter().map(|i| format!("`{}` {}", i.name, i.shape_text())).collect();
                return Err(bad_input!(
                    "a detector takes one picture, or two of 1 or 3 channels, but the inputs are: {}. Export it with \
                     an input such as 1x3x640x640",
                    all.join(", ")
                ));
            }
        };
        Ok(Self { pictures: pictures.into_iter().zip(contents).collect(), others, warnings })
    }

    /// The input sizes to try, best first, each with a note on how it was chosen.
    pub fn sizes(&self, graph: &Graph, overrides: &Overrides) -> Result<Vec<(Size, Option<String>)>> {
        let fixed = |side: fn(&Picture) -> Option<usize>| {
            let mut sides = self.pictures.iter().filter_map(|(picture, _)| side(picture));
            match (sides.next(), sides.next()) {
                (Some(a), Some(b)) if a != b => {
                    Err(bad_input!("the two image inputs differ in size; export them alike"))
                }
                (side, _) => Ok(side.map(|side| u32::try_from(side).unwrap_or(u32::MAX))),
            }
        };
        let (width, height) = (fixed(|picture| picture.width)?, fixed(|picture| picture.height)?);
        let stored = graph.metadata("imgsz").and_then(|text| serde_saphyr::from_str::<[u32; 2]>(text).ok());
        let (wanted, source) = match (overrides.input.size, stored) {
            (Some(size), _) => (size, "`model.input.size`"),
            (None, Some([height, width])) => (Size::new(width, height), "the model's metadata"),
            (None, None) => (Size::new(DEFAULT_SIDE, DEFAULT_SIDE), "the default; `model.input.size` changes it"),
        };
        let size = Size::new(width.unwrap_or(wanted.width), height.unwrap_or(wanted.height));
        if overrides.input.size.is_some_and(|set| set != size) {
            return Err(bad_input!(
                "`model.input.size` is {wanted}, but the model's input is fixed at {size}; remove the setting"
            ));
        }
        if size.area() == 0 || size.width.max(size.height) > MAX_SIDE {
            return Err(bad_input!("the input size is {size}; 1 to {MAX_SIDE} pixels a side are allowed"));
        }
        if width.is_some() && height.is_some() {
            return Ok(vec![(size, None)]);
        }
        let mut sizes = vec![(size, Some(format!("the input size is dynamic; {size} is used, from {source}")))];
        if let (None, None, None, Some(frame)) = (width, height, overrides.input.size, overrides.frame) {
            let stride = graph.metadata("stride").and_then(|text| text.parse().ok()).filter(|s| *s == 64).unwrap_or(32);
            let scale =
                (f64::from(size.width) / f64::from(frame.width)).min(f64::from(size.height) / f64::from(frame.height));
            let side = |side: u32, most: u32| {
                ((f64::from(side) * scale).round() as u32).max(1).next_multiple_of(stride).min(most)
            };
            let snug = Size::new(side(frame.width, size.width), side(frame.height, size.height));
            if snug != size {
                sizes.insert(
                    0,
                    (snug, Some(format!("the input size is dynamic; {snug} is used, to fit {frame} frames"))),
                );
            }
        }
        Ok(sizes)
    }

    /// The inputs at `size`, in the graph's order.
    pub fn bind(&self, graph: &Graph, size: Size) -> Result<Vec<Input>> {
        let mut inputs: Vec<Input> =
            self.pictures.iter().map(|(picture, content)| picture.bind(size, *content)).collect();
        inputs.extend(self.others.iter().map(|other| constant(other, size)).collect::<Result<Vec<_>>>()?);
        let order = graph.inputs();
        inputs.sort_by_key(|input| order.iter().position(|declared| declared.name == input.tensor.name));
        Ok(inputs)
    }
}

/// Which of two picture inputs is the infrared one.
fn infrared_of(pair: [&Picture; 2], overrides: &Overrides, warnings: &mut Vec<String>) -> Result<usize> {
    let names = pair.map(|picture| &picture.declared.name);
    if let Some(wanted) = &overrides.input.infrared {
        let [a, b] = names;
        let found = names.iter().position(|name| *name == wanted);
        return found.ok_or_else(|| bad_input!("`model.input.infrared` is `{wanted}`; write `{a}` or `{b}`"));
    }
    let named = |short: &[&str], long: &[&str]| {
        names.map(|name| {
            let name = name.to_lowercase();
            name.split(|c: char| !c.is_alphabetic()).any(|word| short.contains(&word))
                || long.iter().any(|word| name.contains(word))
        })
    };
    let clues = [
        named(&["ir", "nir"], &["infra", "therm", "lwir"]),
        named(&["vi", "vis"], &["visible", "rgb", "colo"]).map(|visible| !visible),
        pair.map(|picture| picture.channels == 1),
    ];
    Ok(clues.iter().find(|[a, b]| a != b).map(|clue| usize::from(clue[1])).unwrap_or_else(|| {
        let [a, b] = names;
        warnings
            .push(format!("`{a}` is taken as visible and `{b}` as infrared; confirm it with `model.input.infrared`"));
        1
    }))
}

/// An input beside the picture. Sizes are given as the input's own, so that boxes come back in input pixels.
fn constant(declared: &Declared, size: Size) -> Result<Input> {
    let (name, width, height) = (declared.name.to_lowercase(), size.width as usize, size.height as usize);
    let sides = |dynamic: &[usize]| declared.shape.iter().zip(dynamic).map(|(side, or)| side.unwrap_or(*or)).collect();
    let pair = || if declared.shape.len() == 1 { sides(&[2]) } else { sides(&[1, 2]) };
    let is_pair = matches!(declared.shape[..], [None | Some(2)] | [None | Some(1), None | Some(2)]);
    let (shape, values): (Vec<usize>, Vec<usize>) = match declared.shape.len() {
        3 if name.contains("mask") => (sides(&[1, height, width]), vec![1]),
        _ if is_pair && name.contains("scale") => (pair(), vec![1]),
        // RT-DETR's own exporter wants the width first, and all others the height.
        _ if is_pair && (name.contains("orig_target_size") || name.ends_with("wh")) => (pair(), vec![width, height]),
        _ if is_pair && (name.contains("size") || name.contains("shape") || width == height) => {
            (pair(), vec![height, width])
        }
        _ => (Vec::new(), Vec::new()),
    };
    let tensor =
        data_type(declared.onnx_type).map(|data_type| TensorInfo { name: declared.name.clone(), data_type, shape });
    match tensor.filter(|tensor| !values.is_empty() && tensor.elements() <= TensorInfo::MAX_ELEMENTS) {
        Some(tensor) => Ok(Input { tensor, role: Role::Constant(values.iter().map(|&value| value as f32).collect()) }),
        None => Err(bad_input!(
            "the input `{}` ({}) is not a picture, an image size, a scale or a pixel mask; export with it as a constant",
            declared.name,
            declared.shape_text()
        )),
    }
}

/// Whether the graph itself scales `input` down from 0-255.
pub fn divides_by_255(graph: &Graph, input: &str) -> bool {
    let mut tensor = input;
    for _ in 0..6 {
        let Some(node) = graph.consumers(tensor).find(|node| node.op_type != "Shape") else { break };
        let operand = node.input.iter().find_map(|name| graph.scalar(name));
        match (&*node.op_type, operand, node.output.first()) {
            ("Div", Some(by), _) => return (50.0..=256.0).contains(&by),
            ("Mul", Some(by), _) => return (50.0..=256.0).contains(&(1.0 / by)),
            (
                "Cast" | "Transpose" | "Identity" | "Unsqueeze" | "Sub" | "Gather" | "Slice" | "Concat",
                _,
                Some(next),
            ) => tensor = next,
            _ => break,
        }
    }
    false
}
