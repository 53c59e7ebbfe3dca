//! What a radiometric frame says of the rig's zones.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::BoundingBox;

/// The hottest place in an area.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hotspot {
    pub celsius: f32,
    /// A small box around it, in the pixels of the message's boxes.
    pub bounds: BoundingBox,
}

/// The temperatures in one area.
#[derive(Clone, Debug, PartialEq)]
pub struct HeatMap {
    pub hottest: Hotspot,
    /// The hottest spot in each cell of a grid over the area, which is the same from frame to frame. The grid has one
    /// cell unless an alarm watches for a rise there.
    pub cells: Vec<Option<Hotspot>>,
}

/// The temperatures in one infrared frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Temperatures {
    /// By the zone's name. A zone that the infrared camera does not see is absent.
    pub zones: BTreeMap<Arc<str>, HeatMap>,
    /// Measured only if an alarm watches the whole picture.
    pub whole_picture: Option<HeatMap>,
    /// The highest temperature that the frame's levels can express.
    pub ceiling_c: f32,
}
