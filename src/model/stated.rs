//! What a model's file says about its own use, as those from pitviper's training tool do.

use serde::Deserialize;

use super::graph::Graph;
use crate::domain::Polarity;
use crate::error::{Result, bad_input};
use crate::netspec::{ChannelOrder, Family, Fit, HeadSpec, InputOverrides, Overrides};

/// The metadata's key. Its value is JSON.
const KEY: &str = "pitviper";
const VERSION: u32 = 1;

/// How a model was trained to be fed and read, in the words of the rig file's `model`.
#[derive(Deserialize)]
pub struct Stated {
    family: Family,
    input: StatedInput,
    head: HeadSpec,
    pub thermal: Polarity,
}

#[derive(Deserialize)]
struct StatedInput {
    channel_order: ChannelOrder,
    range: f32,
    mean: [f32; 3],
    std: [f32; 3],
    fit: Fit,
    pad: f32,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Stated {
    /// `None` for a model that says nothing.
    pub fn read(graph: &Graph) -> Result<Option<Self>> {
        let Some(text) = graph.metadata(KEY) else { return Ok(None) };
        let damaged = |why: &dyn std::fmt::Display| {
            bad_input!("the model's `{KEY}` metadata is damaged: {why}. Train it again, or remove that entry")
        };
        let Versioned { version } = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if version != VERSION {
            return Err(bad_input!(
                "the model's `{KEY}` metadata has version {version}, and this release reads {VERSION}; upgrade pitviper"
            ));
        }
        let stated: Self = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if let Some(mistake) = stated.head.mistake() {
            return Err(damaged(&mistake));
        }
        if stated.input.range <= 0.0 || stated.input.std.iter().any(|&deviation| deviation <= 0.0) {
            return Err(damaged(&"`range` and `std` must be above 0"));
        }
        Ok(Some(stated))
    }

    /// The rig file's settings, with the model's own wherever it has none.
    pub fn beneath(&self, overrides: &Overrides) -> Overrides {
        let StatedInput { channel_order, range, mean, std, fit, pad } = self.input;
        let mut all = overrides.clone();
        all.family.get_or_insert(self.family);
        all.output.head.get_or_insert_with(|| self.head.clone());
        all.input.channel_order.get_or_insert(channel_order);
        all.input.fit.get_or_insert(fit);
        all.input.pad.get_or_insert(pad);
        // A mean and a deviation are in the range's units, so the three go together.
        if !overrides.input.has_scale() {
            all.input = InputOverrides { range: Some(range), mean: Some(mean), std: Some(std), ..all.input };
        }
        all
    }
}
