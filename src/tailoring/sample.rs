//! The values on which a graph's own decoding is compared with pitviper's.

use crate::domain::{Tensor, TensorInfo};
use crate::error::{Result, bad_input};
use crate::model::{Description, Graph, ModelInput, Probe, Role};

/// Made-up logits lie in this range, which gives scores from nearly 0 to nearly 1.
const LOWEST_LOGIT: f32 = -7.0;
const HIGHEST_LOGIT: f32 = 6.0;
/// They fall off exponentially from the lowest, so that a row's best class mostly stands clear of the next.
const MEAN_RISE: f32 = 1.5;
const SEED: u64 = 1;

/// Values of the head maps, and the outputs that the exported graph makes of them.
pub struct Sample {
    pub maps: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
}

impl Sample {
    /// A picture shows only a few classes. With seeded noise in its maps, every class is the best in some rows.
    pub fn of_noise(graph: &Graph, exported: &Description, maps: &[TensorInfo]) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(SEED);
        let mut inputs = exported.inputs.clone();
        let mut noises = Vec::new();
        for map in maps {
            let logit = || (LOWEST_LOGIT - MEAN_RISE * random.f32().ln()).min(HIGHEST_LOGIT);
            let noise: Tensor = std::iter::repeat_with(logit).take(map.elements()).collect();
            inputs.push(ModelInput { tensor: map.clone(), role: Role::Constant(noise.clone()) });
            noises.push(noise);
        }
        let names: Vec<String> = exported.outputs.iter().map(|output| output.name.clone()).collect();
        let decoded: Vec<String> = names.iter().filter(|name| place_among(maps, name).is_none()).cloned().collect();
        let mut computed = Vec::new();
        if !decoded.is_empty() {
            computed = Probe::new(&graph.clone().fed_at(maps)?, &inputs, &decoded)?.run_on_grey()?;
        }

        let mut computed = computed.into_iter();
        let mut outputs = Vec::new();
        for name in &names {
            let values = place_among(maps, name).map(|place| noises[place].clone()).or_else(|| computed.next());
            outputs.push(values.ok_or_else(|| bad_input!("the type of its output `{name}` is not known"))?);
        }
        Ok(Self { maps: noises, outputs })
    }
}

fn place_among(maps: &[TensorInfo], name: &str) -> Option<usize> {
    maps.iter().position(|map| map.name == name)
}
