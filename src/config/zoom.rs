//! A camera's `zoom` section.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::validation::{Checked, InvalidValue, in_range};

/// The most tiles across a frame, and down it.
pub const MAX_TILES_ALONG: u32 = 8;

/// Closer looks at parts of a camera's frames, for objects that are too small to be found in the whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ZoomConfig {
    /// How many tiles across and down. The default is as many as show the frame at its full resolution.
    #[serde(deserialize_with = "across_and_down")]
    pub tiles: Option<[u32; 2]>,
    /// The most extra runs of the model for one frame. A still gets every tile.
    pub per_frame: u32,
}

fn across_and_down<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[u32; 2]>, D::Error> {
    Option::deserialize(deserializer).map_err(|_| de::Error::custom("write `tiles` as [across, down], such as [3, 2]"))
}

impl Default for ZoomConfig {
    fn default() -> Self {
        Self { tiles: None, per_frame: 1 }
    }
}

impl ZoomConfig {
    pub(super) fn check(&self) -> Checked {
        for &count in self.tiles.iter().flatten() {
            in_range("zoom.tiles", count, 1..=MAX_TILES_ALONG)?;
        }
        if self.tiles == Some([1, 1]) {
            return Err(InvalidValue::at("zoom.tiles", "one tile is the whole frame; write more, such as [3, 2]"));
        }
        in_range("zoom.per_frame", self.per_frame, 1..=MAX_TILES_ALONG * MAX_TILES_ALONG)
    }
}
