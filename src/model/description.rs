//! Everything needed to feed a model and read its outputs, without the model itself.

use serde::{Deserialize, Serialize};

use super::{ChannelOrder, Family, Fit};
use crate::domain::{Size, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::{Columns, Content, InputKind, InputLayout, IoSpec, OutputLayout};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// Of the file, with any external weights inside it.
    pub sha256: String,
    pub family: Family,
    pub opset: i64,
    /// The weights are FP16 in the file.
    pub fp16: bool,
    pub size: Size,
    pub inputs: Vec<Input>,
    /// The tensors that are read. They are inner ones where the graph is cut before its NMS.
    pub outputs: Vec<TensorInfo>,
    pub preprocess: Preprocess,
    pub head: Head,
    pub classes: Vec<String>,
    pub classes_from: String,
    /// Why the CPU back end cannot run the model, if it cannot.
    pub cpu_problem: Option<String>,
    /// Choices that the operator may like to know of.
    pub notes: Vec<String>,
    /// Guesses that the operator should confirm.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    #[serde(flatten)]
    pub tensor: TensorInfo,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Picture {
        content: Content,
        channels: u32,
        interleaved: bool,
    },
    /// An image size, a scale or a mask: these values, repeated.
    Constant(Vec<f32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocess {
    pub channel_order: ChannelOrder,
    pub range: f32,
    pub mean: [f32; 3],
    pub std: [f32; 3],
    pub fit: Fit,
    /// The grey of the padding, 0 to 255.
    pub pad: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// Rows of class scores. With `nms`, many rows describe the same object.
    Scored { layers: Vec<Layer>, nms: bool },
    /// Finished detections.
    List(List),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub table: OutputLayout,
    pub coding: Coding,
}

/// What a row's four box values mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coding {
    /// Centre, width and height; in input pixels, or in fractions of the input if `normalised`.
    Centre {
        normalised: bool,
    },
    Corners {
        normalised: bool,
        y_first: bool,
    },
    /// YOLOX: offsets from the row's cell and logarithms of the size, in strides.
    Cells {
        strides: Vec<u32>,
    },
    Anchored(Anchored),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchored {
    pub grid: Size,
    pub anchors: Vec<[f32; 2]>,
    /// The rows run through all cells for one anchor, then the next anchor.
    pub anchor_major: bool,
    pub rule: AnchorRule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnchorRule {
    /// The size is the anchor times an exponential; the offset's range is widened by `scale_xy`.
    Darknet { scale_xy: f32 },
    /// YOLOv5 and v7: the size is the anchor times a square. `activated`: the sigmoid is in the graph.
    Squared { activated: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// One score column for each row.
    pub table: OutputLayout,
    pub class: Columns,
    pub coding: Coding,
}

impl Description {
    pub fn runs_on_cpu(&self) -> Result<()> {
        self.cpu_problem.as_ref().map_or(Ok(()), |problem| {
            Err(bad_input!("{problem}. Use `backend: tensorrt`, or export it with `opset=16 simplify=True`"))
        })
    }

    /// The model's name in messages.
    pub fn id(&self) -> &str {
        self.sha256.get(..8).unwrap_or(&self.sha256)
    }

    /// Whether one run takes a picture from each camera.
    pub fn takes_both_cameras(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input.role, Role::Picture { content, .. } if content != Content::First))
    }

    /// Whether the model takes one grey picture and nothing else.
    pub fn is_grey(&self) -> bool {
        !self.inputs.iter().any(|input| matches!(input.role, Role::Picture { channels: 2.., .. }))
    }

    /// What a back end needs to run the model.
    pub fn io_spec(&self) -> IoSpec {
        let layouts = match &self.head {
            Head::Scored { layers, .. } => layers.iter().map(|layer| layer.table).collect(),
            Head::List(_) => Vec::new(),
        };
        let inputs = self.inputs.iter().map(|input| (input.tensor.clone(), self.input_kind(input))).collect();
        IoSpec { inputs, outputs: self.outputs.clone(), layouts }
    }

    fn input_kind(&self, input: &Input) -> InputKind {
        let Preprocess { channel_order, range, mean, std, pad, .. } = self.preprocess;
        match input.role {
            Role::Constant(ref values) => InputKind::Constant(values.clone()),
            Role::Picture { content, channels, interleaved } => InputKind::Image(InputLayout {
                size: self.size,
                channels,
                interleaved,
                content,
                channel_order,
                pad,
                scale: std.map(|std| range / 255.0 / std),
                bias: [0, 1, 2].map(|channel| -mean[channel] / std[channel]),
            }),
        }
    }
}
