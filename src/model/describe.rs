//! From a model file to its description: fix the inputs, run the graph once, and recognise what comes out.

use super::cut::{self, CutPoints};
use super::description::{Description, ModelInput};
use super::file::ModelFile;
use super::graph::Graph;
use super::inputs::InputRoles;
use super::labels::ClassNames;
use super::onnx::tensors_read;
use super::recognise::{ModelHints, RecognisedHead, recognise};
use super::{input_size, preprocess, probe};
use crate::domain::{Size, TensorInfo};
use crate::error::{Error, Result, bad_input};
use crate::netspec::Overrides;

const MAX_OUTPUTS: usize = 64;

/// Describes the model at the first input size at which the CPU back end runs it, or else at the last size tried.
pub fn describe(file: &ModelFile, overrides: &Overrides) -> Result<Description> {
    let graph = &file.graph;
    let roles = InputRoles::new(graph, overrides)?;
    let mut latest = Err(bad_input!("the model has no usable input size"));
    for choice in input_size::choices(&roles.images, graph, overrides)? {
        let inputs = roles.at_size(graph, choice.size)?;
        latest = describe_at(file, overrides, inputs, choice.size);
        if let Ok(description) = &mut latest {
            description.notes.extend(choice.note);
            description.warnings.extend(roles.warning.clone());
            if description.cpu_problem.is_none() {
                break;
            }
        }
    }
    latest
}

/// The head that a graph was found to have, and what the operator should know of the search.
struct HeadSearch {
    recognised: RecognisedHead,
    notes: Vec<String>,
    /// Why the CPU back end cannot run the graph, if it cannot.
    cpu_problem: Option<String>,
}

fn describe_at(file: &ModelFile, overrides: &Overrides, inputs: Vec<ModelInput>, size: Size) -> Result<Description> {
    let graph = &file.graph;
    let given_names = ClassNames::given(graph, overrides);
    let hints = ModelHints::new(graph, overrides, size, given_names.as_ref());
    let HeadSearch { recognised, notes, cpu_problem } = find_head(&hints, &inputs)?;
    let classes = ClassNames::resolve(given_names, recognised.classes)?;
    let preprocess = preprocess::choose(&hints, &recognised, &inputs)?;
    let inputs = needed_inputs(graph, inputs, &recognised.outputs)?;

    let mut warnings = Vec::new();
    warnings.extend(recognised.warning);
    warnings.extend(classes.warning);
    warnings.extend(graph.metadata("warning").map(String::from));
    Ok(Description {
        sha256: file.sha256.clone(),
        family: recognised.family,
        opset: graph.opset(),
        fp16: graph.is_fp16(),
        size,
        inputs,
        outputs: recognised.outputs,
        preprocess,
        head: recognised.head,
        classes: classes.names,
        classes_from: classes.source.word().into(),
        cpu_problem,
        notes,
        warnings,
    })
}

fn find_head(hints: &ModelHints, inputs: &[ModelInput]) -> Result<HeadSearch> {
    let images = inputs.iter().filter(|input| input.is_image());
    let image_names: Vec<&str> = images.map(|input| input.tensor.name.as_str()).collect();
    let Some(cut_points) = cut::find(hints.graph, &image_names) else {
        return head_at_outputs(hints, inputs);
    };
    let recognised = head_before_nms(hints, inputs, &cut_points)?;
    let nms_node = cut_points.nms_node;
    let note = format!("the graph is cut before its NMS (`{nms_node}`), and pitviper's NMS is used in its place");
    Ok(HeadSearch { recognised, notes: vec![note], cpu_problem: None })
}

/// Recognises the graph's own outputs. If the CPU back end cannot run the graph, their declared shapes must do.
fn head_at_outputs(hints: &ModelHints, inputs: &[ModelInput]) -> Result<HeadSearch> {
    let declared = hints.graph.outputs();
    if declared.len() > MAX_OUTPUTS {
        return Err(bad_input!("the model has {} outputs; at most {MAX_OUTPUTS} are allowed", declared.len()));
    }
    let mut cpu_problem = None;
    let outputs = match probe::graph_outputs(hints.graph, inputs) {
        Ok(outputs) => outputs,
        Err(error) => {
            let Some(outputs) = probe::declared_outputs(hints.graph) else {
                return Err(bad_input!(
                    "the output shapes are not in the file, and {error}. Export with fixed shapes (dynamic=False)"
                ));
            };
            cpu_problem = Some(error.message);
            outputs
        }
    };
    let recognised = recognise(hints, &outputs)?;

    let mut notes = Vec::new();
    for output in &declared {
        let is_read = recognised.outputs.iter().any(|read| read.name == output.name);
        if !is_read {
            notes.push(format!("the output `{}` is not needed, and is left out", output.name));
        }
    }
    Ok(HeadSearch { recognised, notes, cpu_problem })
}

/// Tries each tensor that could be the whole head, and then the NMS's own boxes and scores.
fn head_before_nms(hints: &ModelHints, inputs: &[ModelInput], cut_points: &CutPoints) -> Result<RecognisedHead> {
    let nms_node = &cut_points.nms_node;
    let cannot_cut = |why: Error| {
        bad_input!("the graph cannot be cut before its NMS (`{nms_node}`): {why}. Export it without NMS (nms=False)")
    };
    let mut last_error = bad_input!("no tensor before it holds the boxes and the scores");
    let candidates = probe::inner_tensors(hints.graph, inputs, &cut_points.heads).map_err(cannot_cut)?;
    for candidate in candidates {
        match recognise(hints, &[candidate]) {
            Ok(recognised) if recognised.needs_nms() => return Ok(recognised),
            Ok(_) => {}
            Err(error) => last_error = error,
        }
    }
    let Some(boxes_and_scores) = &cut_points.boxes_and_scores else {
        return Err(cannot_cut(last_error));
    };
    let outputs = probe::inner_tensors(hints.graph, inputs, boxes_and_scores).map_err(cannot_cut)?;
    recognise(hints, &outputs).map_err(cannot_cut)
}

/// Leaves out the inputs that `outputs` are not computed from.
fn needed_inputs(graph: &Graph, mut inputs: Vec<ModelInput>, outputs: &[TensorInfo]) -> Result<Vec<ModelInput>> {
    let output_names: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
    let needed: Vec<&str> = graph.upstream(&output_names).into_iter().flat_map(tensors_read).collect();
    inputs.retain(|input| needed.contains(&input.tensor.name.as_str()));
    if !inputs.iter().any(ModelInput::is_image) {
        return Err(bad_input!("the model's outputs do not depend on its picture; export it again"));
    }
    Ok(inputs)
}
