//! Replaces each Loop by one pass through its body.
//!
//! TensorFlow's exports loop over the pictures of a batch, to resize them and again for the NMS. With one picture
//! such a loop runs once, so its body can stand in its place, where the CPU can run it and a cut can reach into it.

use std::collections::HashSet;

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto, TensorProto};

use super::description::{Description, ModelInput};
use super::graph::Graph;
use super::onnx::{element, is_standard_domain};
use super::probe::Probe;

/// From this opset on, Unsqueeze takes its axes as an input.
const FIRST_OPSET_WITH_AXES_INPUT: i64 = 13;
/// A Loop's and its body's inputs start with a count and a condition.
const CONTROL_INPUTS: usize = 2;

/// A graph without its loops.
pub struct Unrolled {
    pub graph: Graph,
    loops: Vec<Pass>,
}

/// The tensors that say how often a loop would have run.
struct Pass {
    /// Starts the name of everything that came from its body.
    prefix: String,
    limit: String,
    starts: String,
    goes_on: String,
}

impl Unrolled {
    /// `None` if the graph has no Loop, or one that is malformed.
    pub fn new(graph: &Graph) -> Option<Self> {
        if !graph.nodes().iter().any(is_loop) {
            return None;
        }
        let mut model = graph.clone().into_model();
        let proto = model.graph.as_mut()?;
        let mut loops = Vec::new();
        for node in std::mem::take(&mut proto.node) {
            if is_loop(&node) {
                loops.push(inline(&node, graph.opset(), proto)?);
            } else {
                proto.node.push(node);
            }
        }
        Some(Self { graph: Graph::new(model).ok()?, loops })
    }

    /// Whether each loop that the described outputs depend on is seen to run exactly once.
    pub fn is_exact(&self, inputs: &[ModelInput], description: &Description) -> bool {
        let outputs: Vec<&str> = description.outputs.iter().map(|output| output.name.as_str()).collect();
        let needed = self.graph.tensors_behind(&outputs);
        let matters = |pass: &&Pass| needed.iter().chain(&outputs).any(|name| name.starts_with(&pass.prefix));
        self.loops.iter().filter(matters).all(|pass| self.runs_once(pass, inputs))
    }

    fn runs_once(&self, pass: &Pass, inputs: &[ModelInput]) -> bool {
        let names = [&pass.limit, &pass.starts, &pass.goes_on].map(String::clone);
        let values = Probe::new(&self.graph, inputs, &names).and_then(|probe| probe.run_on_grey());
        let Ok(&[limit, starts, goes_on]) = values.map(|values| values.concat()).as_deref() else { return false };
        starts != 0.0 && limit >= 1.0 && (limit == 1.0 || goes_on == 0.0)
    }
}

fn is_loop(node: &NodeProto) -> bool {
    node.op_type == "Loop" && is_standard_domain(&node.domain)
}

/// Adds the nodes of the loop's first pass to `graph`.
fn inline(node: &NodeProto, opset: i64, graph: &mut GraphProto) -> Option<Pass> {
    let mut body = node.attribute.iter().find_map(|attribute| attribute.g.clone())?;
    let carried = node.input.len().checked_sub(CONTROL_INPUTS)?;
    if body.input.len() != node.input.len() || body.output.len() != node.output.len() + 1 {
        return None;
    }
    let prefix = format!("{}/once/", node.name);
    let own = own_names(&body);
    rename(&mut body, &own, &prefix);
    let named = |what: &str| format!("{prefix}loop {what}");
    let mut constant = |what: &str, data_type: i32, dims: &[i64], raw_data: &[u8]| {
        let name = named(what);
        let tensor = TensorProto {
            name: name.clone(),
            data_type,
            dims: dims.into(),
            raw_data: raw_data.into(),
            ..Default::default()
        };
        graph.initializer.push(tensor);
        name
    };
    let zero = constant("zero", element::INT64, &[], &0i64.to_le_bytes());
    let first_axis = constant("axes", element::INT64, &[1], &0i64.to_le_bytes());
    let no_limit = constant("no limit", element::INT64, &[], &i64::MAX.to_le_bytes());
    let always = constant("true", element::BOOL, &[], &[1]);
    let given_or = |index: usize, default: String| {
        Some(node.input[index].clone()).filter(|name| !name.is_empty()).unwrap_or(default)
    };
    let limit = given_or(0, no_limit);
    let starts = given_or(1, always);

    let first_values = [&zero, &starts].into_iter().chain(&node.input[CONTROL_INPUTS..]);
    for (value, input) in first_values.zip(&body.input) {
        graph.node.push(simple_node("Identity", &[value], &input.name));
    }
    graph.initializer.append(&mut body.initializer);
    graph.node.append(&mut body.node);
    for (index, (result, output)) in body.output[1..].iter().zip(&node.output).enumerate() {
        // The outputs after the carried values stack each pass's result.
        if index < carried {
            graph.node.push(simple_node("Identity", &[&result.name], output));
        } else {
            graph.node.push(unsqueeze(&result.name, &first_axis, output, opset));
        }
    }

    let pass = Pass { limit: named("limit"), starts: named("starts"), goes_on: named("goes on"), prefix };
    for (value, name) in [(&limit, &pass.limit), (&starts, &pass.starts), (&body.output[0].name, &pass.goes_on)] {
        let to_float = integer_attribute("to", AttributeType::Int, element::FLOAT.into());
        graph.node.push(NodeProto { attribute: vec![to_float], ..simple_node("Cast", &[value], name) });
    }
    Some(pass)
}

/// The tensors that a body defines, as opposed to those that it takes from the graph around it.
fn own_names(body: &GraphProto) -> HashSet<String> {
    let mut names: HashSet<String> = body.input.iter().map(|input| input.name.clone()).collect();
    names.extend(body.initializer.iter().map(|tensor| tensor.name.clone()));
    names.extend(body.node.iter().flat_map(|node| &node.output).filter(|name| !name.is_empty()).cloned());
    names
}

/// Puts `prefix` before each of the `own` names, in subgraphs too. The protobuf reader limits their depth.
fn rename(graph: &mut GraphProto, own: &HashSet<String>, prefix: &str) {
    let mut names: Vec<&mut String> = graph.initializer.iter_mut().map(|tensor| &mut tensor.name).collect();
    names.extend(graph.input.iter_mut().chain(&mut graph.output).map(|value| &mut value.name));
    for node in &mut graph.node {
        names.extend(node.input.iter_mut().chain(&mut node.output));
        for subgraph in node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()) {
            rename(subgraph, own, prefix);
        }
    }
    for name in names.into_iter().filter(|name| own.contains(*name)) {
        name.insert_str(0, prefix);
    }
}

fn simple_node(operator: &str, inputs: &[&str], output: &str) -> NodeProto {
    let input = inputs.iter().map(|&name| name.to_owned()).collect();
    NodeProto { op_type: operator.into(), input, output: vec![output.into()], ..Default::default() }
}

fn unsqueeze(input: &str, first_axis: &str, output: &str, opset: i64) -> NodeProto {
    if opset >= FIRST_OPSET_WITH_AXES_INPUT {
        return simple_node("Unsqueeze", &[input, first_axis], output);
    }
    let axes = integer_attribute("axes", AttributeType::Ints, 0);
    NodeProto { attribute: vec![axes], ..simple_node("Unsqueeze", &[input], output) }
}

fn integer_attribute(name: &str, kind: AttributeType, value: i64) -> AttributeProto {
    let attribute = AttributeProto { name: name.into(), r#type: kind as i32, ..Default::default() };
    match kind {
        AttributeType::Ints => AttributeProto { ints: vec![value], ..attribute },
        _ => AttributeProto { i: value, ..attribute },
    }
}
