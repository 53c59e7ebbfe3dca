//! What a network's input tensors hold.

use serde::{Deserialize, Serialize};

use super::ChannelOrder;
use crate::domain::Size;

/// Which of a run's two images an input tensor holds. The numbers are shared with the CUDA kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    First = 0,
    Second = 1,
    /// The first in channels 0 to 2 and the second in the rest.
    Stacked = 2,
    /// The two mixed, where both reach.
    Blend = 3,
}

/// How an image tensor is laid out and normalised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InputLayout {
    pub size: Size,
    pub channels: u32,
    /// Whether a pixel's channels lie together (NHWC), and not in a plane each (NCHW).
    pub interleaved: bool,
    pub content: Content,
    pub channel_order: ChannelOrder,
    /// The grey, 0 to 255, where no image reaches.
    pub pad: f32,
    /// For red, green and blue: `value = level * scale + bias`.
    pub scale: [f32; 3],
    pub bias: [f32; 3],
}

impl InputLayout {
    /// The first image's levels as they are, 0 to 255, in planes.
    pub fn plain(size: Size, channels: u32) -> Self {
        Self {
            size,
            channels,
            interleaved: false,
            content: Content::First,
            channel_order: ChannelOrder::Rgb,
            pad: 0.0,
            scale: [1.0; 3],
            bias: [0.0; 3],
        }
    }

    pub fn elements(&self) -> usize {
        self.size.area() * self.channels as usize
    }
}

/// What one input tensor is given.
#[derive(Clone, Debug, PartialEq)]
pub enum InputKind {
    Image(InputLayout),
    /// The same values at every run, repeated to the tensor's length.
    Constant(Vec<f32>),
}
