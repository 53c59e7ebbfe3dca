//! What the rig file may say about a model, where the file itself does not tell or tells wrong.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HeadSpec, Layout};
use crate::domain::Size;
use crate::domain::word_enum;

word_enum! {
    Family {
        Yolov3 = "yolov3" | "darknet",
        Yolov4 = "yolov4",
        Yolov5 = "yolov5",
        Yolov7 = "yolov7",
        Yolov8 = "yolov8" | "yolov9" | "yolo11" | "yolov11",
        Yolox = "yolox",
        NmsFree = "nms_free" | "yolov10" | "yolo26",
        Detr = "detr",
        RtDetr = "rtdetr" | "rfdetr",
        Yolov6 = "yolov6",
        FastestV2 = "fastestv2" | "yolo_fastestv2",
        DeepStream = "deepstream" | "deepstream_yolo",
        Ssd = "ssd",
        TensorFlow = "tensorflow",
        NanoDet = "nanodet" | "picodet",
        Paddle = "paddle" | "ppyoloe",
        /// A head that `model.output.head` describes, or one of no known family.
        Other = "other",
    }
}

word_enum! {
    ChannelOrder {
        Rgb = "rgb",
        Bgr = "bgr",
    }
}

word_enum! {
    /// How a picture of another shape is put into the input.
    Fit {
        /// Scaled in proportion and padded equally on both sides.
        Centre = "centre" | "center",
        /// Scaled in proportion and padded right and below.
        Corner = "corner",
        /// Scaled to fill the input.
        Stretch = "stretch",
    }
}

/// How the model is fed, where its file does not tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InputOverrides {
    /// Width and height, for a model whose size is dynamic.
    pub size: Option<Size>,
    pub channel_order: Option<ChannelOrder>,
    /// The value of white before `mean` and `std` apply: usually 1 or 255.
    pub range: Option<f32>,
    /// Subtracted from red, green and blue.
    pub mean: Option<[f32; 3]>,
    /// Divides red, green and blue.
    pub std: Option<[f32; 3]>,
    pub fit: Option<Fit>,
    /// The grey of the padding, 0 to 255.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pad: Option<f32>,
    /// Of two image inputs, the name of the infrared one.
    pub infrared: Option<String>,
}

impl InputOverrides {
    /// Whether it says how levels become values.
    pub fn has_scale(&self) -> bool {
        self.range.is_some() || self.mean.is_some() || self.std.is_some()
    }
}

/// How the model's outputs are read, where its file does not tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputOverrides {
    pub layout: Option<Layout>,
    /// For raw heads: width and height in input pixels, from the finest head to the coarsest.
    pub anchors: Option<Vec<[f32; 2]>>,
    /// For a head that is not recognised. What this leaves out is worked out from the model's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<HeadSpec>,
}

/// Everything outside a model's file that decides how it is understood.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub family: Option<Family>,
    pub labels: Option<Vec<String>>,
    pub input: InputOverrides,
    pub output: OutputOverrides,
    /// The camera's frame size, if known, so that a dynamic input can take its shape.
    pub frame: Option<Size>,
}
