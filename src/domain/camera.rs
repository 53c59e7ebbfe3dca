//! The rig's two cameras, their states, and values that come one for each.

use std::ops::{Index, IndexMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::word_enum;

/// One of the two cameras.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Camera {
    Visible,
    Infrared,
}

impl Camera {
    pub const BOTH: [Self; 2] = [Self::Visible, Self::Infrared];

    pub fn name(self) -> &'static str {
        match self {
            Self::Visible => "visible",
            Self::Infrared => "infrared",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Visible => Self::Infrared,
            Self::Infrared => Self::Visible,
        }
    }
}

impl std::fmt::Display for Camera {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

/// One value for each camera.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PerCamera<T> {
    pub visible: T,
    pub infrared: T,
}

impl<T> PerCamera<T> {
    pub fn from_fn(mut make: impl FnMut(Camera) -> T) -> Self {
        Self { visible: make(Camera::Visible), infrared: make(Camera::Infrared) }
    }
}

impl<T> PerCamera<Option<T>> {
    /// The cameras that have a value, visible first.
    pub fn present(&self) -> impl DoubleEndedIterator<Item = (Camera, &T)> {
        Camera::BOTH.into_iter().filter_map(|camera| Some((camera, self[camera].as_ref()?)))
    }

    /// The visible value and the infrared one, if there are both.
    pub fn both(&self) -> Option<(&T, &T)> {
        self.visible.as_ref().zip(self.infrared.as_ref())
    }
}

impl<T> Index<Camera> for PerCamera<T> {
    type Output = T;
    fn index(&self, camera: Camera) -> &T {
        match camera {
            Camera::Visible => &self.visible,
            Camera::Infrared => &self.infrared,
        }
    }
}

impl<T> IndexMut<Camera> for PerCamera<T> {
    fn index_mut(&mut self, camera: Camera) -> &mut T {
        match camera {
            Camera::Visible => &mut self.visible,
            Camera::Infrared => &mut self.infrared,
        }
    }
}

word_enum! {
    CameraState {
        Opening = "opening",
        Streaming = "streaming",
        Shutter = "shutter",
        Frozen = "frozen",
        Lost = "lost",
        Hung = "hung",
        Ended = "ended",
    }
}

impl CameraState {
    /// Whether the camera is working. A thermal camera that closes its shutter for a moment still is.
    pub fn is_up(self) -> bool {
        matches!(self, Self::Streaming | Self::Shutter)
    }
}
