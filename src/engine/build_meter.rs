//! How far a build has come, from TensorRT's verbose log. TensorRT 8 has no other way to tell.
//!
//! The builder optimises the graph, and says how many layers are left. Then it times the ways to convert each tensor,
//! and the kernels of each layer, and announces each. These are counted, so the nodes need no names. If the words
//! change, the progress only has no fraction.

/// The percentages that the phases take. They are about those of a build with no timing cache, which is the long one.
const OPTIMISING: f32 = 4.0;
const CONVERSIONS: f32 = 20.0;
const KERNELS: f32 = 72.0;
/// About how many announcements of each kind there are for one layer.
const CONVERSIONS_PER_LAYER: f32 = 1.45;
const KERNELS_PER_LAYER: f32 = 0.9;

/// Follows one build.
#[derive(Default)]
pub struct BuildMeter {
    /// In the graph, as far as it has been optimised.
    layers: Option<u32>,
    conversions: u32,
    kernels: u32,
    has_chosen_all: bool,
    percent: u32,
}

impl BuildMeter {
    /// The finished share, from 0 to under 1, if this message has raised it by a whole percent.
    pub fn read(&mut self, message: &str) -> Option<f32> {
        let message = message.trim_start_matches(['=', ' ']);
        if message.starts_with("Computing reformatting costs:") {
            self.conversions += 1;
        } else if message.starts_with("Computing costs for") {
            self.kernels += 1;
        } else if message.starts_with("Formats and tactics selection completed") {
            self.has_chosen_all = true;
        } else {
            self.layers = layers_after_step(message).or(self.layers);
            return None;
        }
        let percent = self.estimate_percent()? as u32;
        if percent <= self.percent {
            return None;
        }
        self.percent = percent;
        Some(percent as f32 / 100.0)
    }

    fn estimate_percent(&self) -> Option<f32> {
        if self.has_chosen_all {
            return Some(OPTIMISING + CONVERSIONS + KERNELS);
        }
        let layers = self.layers.filter(|&layers| layers > 0)? as f32;
        let share = |count: u32, per_layer: f32| (count as f32 / (layers * per_layer)).min(1.0);
        let conversions = CONVERSIONS * share(self.conversions, CONVERSIONS_PER_LAYER);
        let kernels = KERNELS * share(self.kernels, KERNELS_PER_LAYER);
        Some(OPTIMISING + conversions + kernels)
    }
}

/// The number in a message such as `After concat removal: 124 layers`.
fn layers_after_step(message: &str) -> Option<u32> {
    let (_step, count) = message.strip_prefix("After ")?.split_once(": ")?;
    count.strip_suffix(" layers")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPTIMISED: [&str; 3] =
        ["After dead-layer removal: 300 layers", "After concat removal: 100 layers", "After all: some layers"];
    const CONVERSION: &str = "=============== Computing reformatting costs:";
    const KERNEL: &str = "=============== Computing costs for";
    const CHOSEN: &str = "Formats and tactics selection completed in 600 seconds.";

    fn fractions(parts: &[&[&str]]) -> Vec<f32> {
        let mut meter = BuildMeter::default();
        parts.concat().iter().filter_map(|message| meter.read(message)).collect()
    }

    #[test]
    fn it_rises_in_small_steps_through_both_phases_in_either_order() {
        let named_kernel = "=============== Computing costs for conv + relu";
        for log in [
            [&OPTIMISED[..], &[CONVERSION; 145], &[KERNEL; 90], &[CHOSEN]],
            [&OPTIMISED[..], &[named_kernel; 90], &[CONVERSION; 145], &[CHOSEN]],
        ] {
            let fractions = fractions(&log);
            assert!(fractions.windows(2).all(|pair| (0.005..0.025).contains(&(pair[1] - pair[0]))), "{fractions:?}");
            assert_eq!([fractions[0], fractions[fractions.len() - 1]], [0.04, 0.96]);
        }
    }

    #[test]
    fn it_never_passes_the_end_or_goes_back() {
        let fractions = fractions(&[&OPTIMISED, &[KERNEL; 900], &["After more: 5000 layers"], &[CONVERSION; 900]]);
        assert!(fractions.is_sorted() && fractions.iter().all(|&fraction| fraction < 1.0), "{fractions:?}");
    }

    #[test]
    fn without_the_number_of_layers_there_is_no_fraction() {
        assert_eq!(fractions(&[&[KERNEL, "After fusing: 0 layers", KERNEL]]), [0.0f32; 0]);
    }
}
