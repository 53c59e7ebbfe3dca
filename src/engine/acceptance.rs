//! The acceptance test, which runs in a worker: an engine and the FP32 reference are given the same images through
//! the production path.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::comparison::{Comparison, MIN_COUNTERPART_SCORE, RunResult};
use super::jobs::TestJob;
use super::progress::Progress;
use super::protocol::send_progress;
use super::record::read_serialised;
use crate::detect::{self, LoadedEngine, Network, NetworkOptions};
use crate::domain::{Check, GpuMemory, Verdict};
use crate::error::Result;
use crate::imaging;
use crate::model::{Description, ModelFile, Reference};
use crate::netspec::NetworkInput;
use crate::reading::Picture;

/// Half of FP16's largest number: other images will give larger values than these few did.
const FP16_SAFE: f32 = 32_768.0;

/// Tests the engine. If it fails, the verdict names the tensors that overflow in FP16.
pub fn test_engine(job: TestJob) -> Result<Verdict> {
    let serialised = read_serialised(&job.engine)?;
    let model = ModelFile::read_as(&job.model, &job.description)?;
    let description = Arc::new(job.description);
    let engine = load_engine(&serialised, &description)?;
    let reference = load_reference(&model, &description)?;
    let test_frames = job.test_set.load_all()?;
    let inputs = network_inputs(&test_frames, &description);
    let mut verdict = compare(engine, reference, &inputs)?;

    if let Some(problem) = &description.cpu_problem {
        // Without a reference, the test can find nothing but NaN and infinity.
        if verdict.check == Check::Inconclusive {
            verdict = Verdict::unverified(problem.clone());
        }
    } else if verdict.check == Check::Failed {
        send_progress(Progress::step("looking for layers that overflow in FP16"));
        // Without the list the repair is a whole FP32 engine.
        verdict.overflowing = overflowing_tensors(&model, &description, &inputs).unwrap_or_default();
    }
    Ok(verdict)
}

fn load_engine(serialised: &[u8], description: &Arc<Description>) -> Result<Network> {
    let engine = LoadedEngine::new(serialised, GpuMemory::Auto)?;
    Network::on_gpu(&engine, description.clone(), NetworkOptions::default())
}

/// `None` if the CPU back end cannot run this model.
fn load_reference(model: &ModelFile, description: &Arc<Description>) -> Result<Option<Network>> {
    if description.cpu_problem.is_some() {
        return Ok(None);
    }
    let reference = Reference::new(model.graph_as(description))?;
    let network = Network::on_cpu(&reference, description.clone(), NetworkOptions::default())?;
    Ok(Some(network))
}

fn network_inputs(test_frames: &[Picture], description: &Description) -> Vec<NetworkInput> {
    let takes_both = description.takes_both_cameras();
    let inputs_of =
        |picture: &Picture| picture.network_inputs(description.size, description.preprocess.fit, takes_both);
    test_frames.iter().flat_map(inputs_of).collect()
}

/// Runs both networks on every input. It takes them by value, so that their memory is free for the next step.
fn compare(mut engine: Network, mut reference: Option<Network>, inputs: &[NetworkInput]) -> Result<Verdict> {
    let mut comparison = Comparison::default();
    for (done, input) in inputs.iter().enumerate() {
        send_progress(Progress::Step {
            doing: "comparing the engine with the FP32 reference".into(),
            fraction: Some(done as f32 / inputs.len() as f32),
        });
        let from_engine = run(&mut engine, input)?;
        match &mut reference {
            Some(reference) => comparison.add(&run(reference, input)?, &from_engine),
            None => comparison.add_without_reference(&from_engine),
        }
    }
    Ok(comparison.verdict())
}

fn run(network: &mut Network, input: &NetworkInput) -> Result<RunResult> {
    let detections = network.run(input, MIN_COUNTERPART_SCORE)?.detections;
    let outputs = network.outputs()?;
    let scores = detect::prediction_scores(&network.description, &outputs);
    Ok(RunResult { detections, scores })
}

/// The tensors whose values in the reference come near the limit of FP16.
fn overflowing_tensors(model: &ModelFile, description: &Description, inputs: &[NetworkInput]) -> Result<Vec<String>> {
    let graph = model.graph_as(description);
    let reference = Reference::unoptimised(graph.clone())?;
    let spec = description.io_spec();
    let mut too_large = BTreeSet::new();
    for input in inputs {
        let tensors = imaging::input_tensors(&spec, &input.images);
        reference.find_large(&tensors, FP16_SAFE, &mut too_large)?;
    }
    Ok(graph.with_whole_nodes(&too_large))
}
