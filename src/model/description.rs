//! Everything needed to feed a model and read its outputs, without the model itself.
//!
//! The JSON of these types is stored, hashed into an engine's key and printed by `inspect --json`. So the names and
//! the order of their fields must not change, and a new field is left out while it has its default.

use serde::{Deserialize, Serialize};

use crate::domain::{Polarity, Size, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::{ChannelOrder, Columns, Content, Family, Fit, InputKind, InputLayout, IoSpec, OutputLayout};

/// How many digits of a model's hash name it in messages.
const ID_DIGITS: usize = 8;

/// How one model is fed and read, at one input size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The hash of the file, with any external weights inside it.
    pub sha256: String,
    pub family: Family,
    pub opset: i64,
    /// Whether the weights are FP16 in the file.
    pub fp16: bool,
    /// The size of each image input, in pixels.
    pub size: Size,
    /// The inputs that the outputs depend on, in the graph's order.
    pub inputs: Vec<ModelInput>,
    /// The tensors that are read. They are inner ones where the graph is cut before its NMS.
    pub outputs: Vec<TensorInfo>,
    pub preprocess: Preprocess,
    pub head: Head,
    /// The class names, in the model's order.
    pub classes: Vec<String>,
    /// Where the names came from: `labels`, `metadata`, `COCO` or `numbers`.
    pub classes_from: String,
    /// Why the CPU back end cannot run the model, if it cannot.
    pub cpu_problem: Option<String>,
    /// Choices that the operator may like to know of.
    pub notes: Vec<String>,
    /// What the operator should correct, or know before trusting the model.
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guesses: Vec<Guess>,
    /// Whether the graph's loops, which run once for each picture of a batch, are replaced by their bodies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrolled: bool,
    /// The overlap at which the graph's own NMS, which is cut off, dropped a box.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nms_iou: Option<f32>,
    /// Set if the graph is tailored: the input size that it had before. Its outputs are then its head maps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tailored_from: Option<Size>,
    /// How the model was trained to be shown thermal frames, if its file says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thermal: Option<Polarity>,
}

/// A part of a description that neither the file, the rig file nor the model's values have settled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    /// What is assumed, and what goes wrong if that is false.
    pub assumption: String,
    /// The rig file's key that settles it.
    pub key: String,
    /// The assumed value of that key, as YAML.
    pub value: String,
    /// Whether frames with objects in them can settle it too.
    pub awaits_frames: bool,
}

impl std::fmt::Display for Guess {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { assumption, key, value, .. } = self;
        write!(formatter, "{assumption}. To settle it, confirm or correct `{key}: {value}`")
    }
}

/// An input tensor with a fixed shape, and what it is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelInput {
    #[serde(flatten)]
    pub tensor: TensorInfo,
    pub role: Role,
}

impl ModelInput {
    pub fn is_image(&self) -> bool {
        matches!(self.role, Role::Picture { .. })
    }

    /// What it is given, for images of `size`.
    pub fn kind(&self, size: Size, preprocess: &Preprocess) -> InputKind {
        let Preprocess { channel_order, range, mean, std, pad, .. } = *preprocess;
        match self.role {
            Role::Constant(ref values) => InputKind::Constant(values.clone()),
            Role::Picture { content, channels, interleaved } => InputKind::Image(InputLayout {
                size,
                channels,
                interleaved,
                content,
                channel_order,
                pad,
                scale: std.map(|std| range / 255.0 / std),
                bias: std::array::from_fn(|channel| -mean[channel] / std[channel]),
            }),
        }
    }

    /// The same input, for images of `size`.
    pub fn resized(&self, size: Size) -> Self {
        let mut resized = self.clone();
        if let Role::Picture { interleaved, .. } = self.role {
            let sides = resized.tensor.shape.iter_mut().rev().skip(interleaved.into());
            for (side, length) in sides.zip([size.width, size.height]) {
                *side = length as usize;
            }
        }
        resized
    }

    /// Whether it holds the second of a run's images, alone or beside the first.
    pub fn takes_second_image(&self) -> bool {
        matches!(self.role, Role::Picture { content, .. } if content != Content::First)
    }
}

/// What an input tensor is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// An image, or two images stacked in its channels.
    Picture {
        content: Content,
        /// 1, 3, 4 or 6.
        channels: u32,
        /// Whether a pixel's channels lie together (NHWC), and not in a plane each (NCHW).
        interleaved: bool,
    },
    /// An image size, a scale or a mask: these values, repeated.
    Constant(Vec<f32>),
}

/// How an image becomes an input tensor. A level from 0 to 255 becomes `(level / 255 * range - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocess {
    pub channel_order: ChannelOrder,
    /// The value of white before `mean` and `std` apply: usually 1 or 255.
    pub range: f32,
    /// Subtracted from red, green and blue.
    pub mean: [f32; 3],
    /// Divides red, green and blue.
    pub std: [f32; 3],
    pub fit: Fit,
    /// The grey of the padding, 0 to 255.
    pub pad: f32,
}

/// In the words of the rig file's `model.input`, without the braces.
impl std::fmt::Display for Preprocess {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { channel_order, range, mean, std, fit, pad } = self;
        write!(formatter, "channel_order: {channel_order}, range: {range}, mean: {mean:?}, std: {std:?}, fit: {fit}")?;
        if *fit != Fit::Stretch {
            write!(formatter, ", pad: {pad}")?;
        }
        Ok(())
    }
}

/// What a detector's outputs hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// Predictions with scores. With `nms`, many of them describe the same object.
    Scored { layers: Vec<Layer>, nms: bool },
    /// Finished detections.
    List(List),
}

impl Head {
    /// The tables of predictions, with a list's class numbers in its table.
    pub fn tables(&self) -> Vec<OutputLayout> {
        match self {
            Self::Scored { layers, .. } => layers.iter().map(|layer| layer.table).collect(),
            Self::List(list) => vec![OutputLayout { class_at: Some(list.class), ..list.table }],
        }
    }

    /// Whether it predicts each object many times.
    pub fn needs_nms(&self) -> bool {
        matches!(self, Self::Scored { nms: true, .. })
    }
}

/// One table of predictions. A head with an output for each stride has a layer for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub table: OutputLayout,
    pub coding: Coding,
}

/// What a prediction's four box values mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coding {
    /// Centre, width and height; in input pixels, or in fractions of the input if `normalised`.
    Centre {
        normalised: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        y_first: bool,
    },
    /// Left, top, width and height, in the same units.
    CornerSize { normalised: bool, y_first: bool },
    /// Left, top, right and bottom, in the same units; or top, left, bottom and right if `y_first`.
    Corners { normalised: bool, y_first: bool },
    /// YOLOX: offsets from the prediction's cell and logarithms of the size, in strides.
    Cells { strides: Vec<u32> },
    /// The distances to the left, top, right and bottom edges from a point in the prediction's cell, in strides
    /// unless `in_pixels`. The point lies `cell_centre` of the way through the cell.
    Distances { strides: Vec<u32>, cell_centre: f32, in_pixels: bool },
    /// Offsets from the prediction's cell, and a size relative to its anchor.
    Anchored(Anchored),
}

/// The cells and anchors of one layer whose boxes the graph does not decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchored {
    /// The number of cells across and down.
    pub grid: Size,
    /// The width and height of each anchor, in input pixels.
    pub anchors: Vec<[f32; 2]>,
    /// Whether the rows run through all cells for one anchor, then the next anchor.
    pub anchor_major: bool,
    pub rule: AnchorRule,
}

/// The formula that turns raw box values and an anchor into a box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnchorRule {
    /// The size is the anchor times an exponential; the offset's range is widened by `scale_xy`.
    Darknet { scale_xy: f32 },
    /// YOLOv5 and v7: the size is the anchor times a square. If `activated`, the sigmoid is in the graph.
    Squared { activated: bool },
    /// SSD: an offset in anchor sizes and a logarithm of the size, each times its variance.
    Prior { variances: [f32; 2], y_first: bool },
}

/// A table of finished detections, each with a box, one score and a class number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// Where the boxes and the single column of scores lie.
    pub table: OutputLayout,
    /// Where the class numbers lie.
    pub class: Columns,
    pub coding: Coding,
}

impl Description {
    /// Fails, with advice, if the CPU back end cannot run the model.
    pub fn runs_on_cpu(&self) -> Result<()> {
        let Some(problem) = &self.cpu_problem else { return Ok(()) };
        Err(bad_input!("{problem}. Use `backend: tensorrt`, or export it with `opset=16 simplify=True`"))
    }

    /// The model's name in messages.
    pub fn id(&self) -> &str {
        self.sha256.get(..ID_DIGITS).unwrap_or(&self.sha256)
    }

    /// Whether one run takes an image from each camera.
    pub fn takes_both_cameras(&self) -> bool {
        self.inputs.iter().any(ModelInput::takes_second_image)
    }

    /// Whether every image input has a single channel.
    pub fn is_grey(&self) -> bool {
        !self.inputs.iter().any(|input| matches!(input.role, Role::Picture { channels: 2.., .. }))
    }

    /// What a back end needs to run the model.
    pub fn io_spec(&self) -> IoSpec {
        let layouts = match &self.head {
            Head::Scored { .. } => self.head.tables(),
            Head::List(_) => Vec::new(),
        };
        let with_kind = |input: &ModelInput| (input.tensor.clone(), input.kind(self.size, &self.preprocess));
        IoSpec { inputs: self.inputs.iter().map(with_kind).collect(), outputs: self.outputs.clone(), layouts }
    }

    /// Whether both give the same detections, and leave the same keys open.
    pub fn is_used_like(&self, other: &Self) -> bool {
        let open_keys =
            |description: &Self| description.guesses.iter().map(|guess| guess.key.clone()).collect::<Vec<_>>();
        self.preprocess == other.preprocess
            && self.head == other.head
            && self.classes == other.classes
            && open_keys(self) == open_keys(other)
    }

    /// Whether the rig's frames could settle one of the guesses.
    pub fn awaits_frames(&self) -> bool {
        self.guesses.iter().any(|guess| guess.awaits_frames)
    }
}
