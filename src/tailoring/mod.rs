//! Fits a model's graph to a rig, and proves the result against the original on the CPU.
//!
//! An exported graph decodes every one of its rows, and takes a square. A tailored one ends at its head maps, of which
//! the back ends decode only the rows that pass, and its input has the shape of the frames. It is a [`Description`]
//! like any other, so it is built, tested and run in the same way.
//!
//! `levels` finds how the maps are read, on the values from `sample`. `inputs` chooses the sizes, and `likeness` judges
//! a graph at a new size.

mod inputs;
mod levels;
mod likeness;
mod sample;

use serde::{Deserialize, Serialize};

use self::levels::Level;
use self::sample::Sample;
use crate::domain::{Homography, Polarity, Size, Tensor};
use crate::error::{Blame, Result, bad_input};
use crate::imaging::input_tensors;
use crate::model::{Description, Graph, Head, ModelFile, ModelInput, Probe, head_maps};
use crate::netspec::{Fit, NetworkInput, Position};
use crate::reading::clear_frame;

/// A detector has a few maps for each stride. Past this many, the graph is of another kind.
const MAX_MAPS: usize = 24;

/// What a model is to be fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    /// The size of the frames of each camera that the model runs on.
    pub frames: Vec<Size>,
    /// Whether the rig file has fixed the input's size.
    pub keeps_size: bool,
}

/// A model that has been fitted, and proved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tailored {
    pub frames: Vec<Size>,
    /// One for each of `frames`.
    pub networks: Vec<Description>,
    /// How many of the graph's nodes are cut off.
    pub nodes_cut: usize,
    /// Why the input has not taken the frames' shape, if it has not.
    pub size_kept: Option<String>,
}

/// Why the model cannot be tailored, if its description alone shows that.
pub fn obstacle(description: &Description) -> Option<&'static str> {
    if description.cpu_problem.is_some() {
        return Some("the CPU back end cannot run it, so nothing could be proved");
    }
    if !description.head.needs_nms() {
        return Some("it chooses its own detections");
    }
    let has_runners_up = description.head.tables().iter().any(|table| table.runners_up.is_some());
    has_runners_up.then_some("its NMS gives a box several classes")
}

/// The input that a model of the usual strides, exported at that size, gets for these frames.
pub fn usual_input(exported: Size, frame: Size) -> Size {
    const USUAL_COARSEST_STRIDE: u32 = 32;
    inputs::choose(exported, Fit::Corner, USUAL_COARSEST_STRIDE, &[frame])[0]
}

/// An error that blames the input says why the model cannot be tailored.
pub fn tailor(file: &ModelFile, exported: &Description, wish: &Wish) -> Result<Tailored> {
    if let Some(obstacle) = obstacle(exported) {
        return Err(bad_input!("{obstacle}"));
    }
    let graph = file.graph_as(exported);
    let cut = Cut::new(&graph, exported)?;
    let nodes_cut = graph.nodes().len() - graph.upstream(&borrowed_names(&cut.names)).len();

    let mut size_kept = reason_to_keep_size(exported, wish).map(String::from);
    let mut networks: Vec<Description> = Vec::new();
    for size in inputs::choose(exported.size, exported.preprocess.fit, cut.coarsest_stride(), &wish.frames) {
        if size_kept.is_some() {
            break;
        }
        let known = networks.iter().find(|network| network.size == size).cloned();
        match known.map_or_else(|| cut.at_size(&graph, size), Ok) {
            Ok(network) => networks.push(network),
            Err(error) if error.blame == Blame::System => return Err(error),
            Err(error) => size_kept = Some(error.message),
        }
    }
    if size_kept.is_some() {
        networks = vec![cut.description; wish.frames.len()];
    }
    Ok(Tailored { frames: wish.frames.clone(), networks, nodes_cut, size_kept })
}

fn reason_to_keep_size(exported: &Description, wish: &Wish) -> Option<&'static str> {
    if wish.keeps_size {
        return Some("`model.input.size` sets it");
    }
    (exported.preprocess.fit == Fit::Stretch).then_some("pictures are stretched to it, so none of it is padding")
}

fn borrowed_names(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// A graph that is cut at its head maps, at the size at which it was exported.
struct Cut {
    description: Description,
    /// Of the maps.
    names: Vec<String>,
    levels: Vec<Level>,
    /// The picture that the proofs are made on, and what the maps hold for it.
    picture: NetworkInput,
    values: Vec<Tensor>,
}

impl Cut {
    /// Fails unless the maps give every row that the exported graph gives.
    fn new(graph: &Graph, exported: &Description) -> Result<Self> {
        let outputs: Vec<String> = exported.outputs.iter().map(|output| output.name.clone()).collect();
        let names = head_maps(graph, &borrowed_names(&outputs));
        if !(1..=MAX_MAPS).contains(&names.len()) {
            return Err(bad_input!("its outputs do not come from the last convolutions of a YOLO"));
        }
        let mut wanted = names.clone();
        wanted.extend(outputs.iter().filter(|output| !names.contains(output)).cloned());
        let probe = Probe::new(graph, &exported.inputs, &wanted)?;
        if probe.outputs.len() != wanted.len() {
            return Err(bad_input!("the types of its last convolutions are not known"));
        }
        let picture = test_picture(exported)?;
        let mut values = probe.run(&input_tensors(&exported.io_spec(), &picture.images))?;

        let place_of = |output: &String| wanted.iter().position(|name| name == output);
        let original = outputs.iter().filter_map(place_of).map(|place| values[place].clone()).collect();
        values.truncate(names.len());
        let drawn = Sample { maps: values, outputs: original };
        let maps = &probe.outputs[..names.len()];
        let levels = levels::find(exported, maps, &drawn, &Sample::of_noise(graph, exported, maps)?)?;

        let needed = graph.tensors_behind(&borrowed_names(&names));
        let mut description = exported.clone();
        description.inputs.retain(|input| needed.contains(input.tensor.name.as_str()));
        description.outputs = maps.to_vec();
        description.head = head_of(&levels, exported.size);
        description.tailored_from = Some(exported.size);
        Ok(Self { description, names, levels, picture, values: drawn.maps })
    }

    fn coarsest_stride(&self) -> u32 {
        self.levels.iter().map(|level| level.stride).max().unwrap_or(1)
    }

    /// Fails unless the graph runs at that size, and then gives the values that it gave before.
    fn at_size(&self, graph: &Graph, size: Size) -> Result<Description> {
        let exported = self.description.size;
        if size == exported {
            return Ok(self.description.clone());
        }
        let inputs: Vec<ModelInput> = self.description.inputs.iter().map(|input| input.resized(size)).collect();
        let probe = Probe::new(&graph.clone().resized(exported, size), &inputs, &self.names).map_err(|error| {
            if error.blame == Blame::System { error } else { bad_input!("the graph's layers do not run at {size}") }
        })?;
        let head = head_of(&self.levels, size);
        let resized = Description { size, inputs, outputs: probe.outputs.clone(), head, ..self.description.clone() };

        // A smaller input shows the top left of the same picture.
        let values = probe.run(&input_tensors(&resized.io_spec(), &self.picture.images))?;
        if !likeness::are_alike(&self.description, &self.values, &resized, &values) {
            return Err(bad_input!("at {size} the graph gives other values for the same pixels"));
        }
        Ok(resized)
    }
}

fn head_of(levels: &[Level], size: Size) -> Head {
    Head::Scored { layers: levels.iter().map(|level| level.layer(size)).collect(), nms: true }
}

/// It fills the input, and the second image's too.
fn test_picture(description: &Description) -> Result<NetworkInput> {
    let frame = clear_frame()?;
    let polarity = Polarity::HotBright;
    let picture = NetworkInput::new(&frame, Position::First, description.size, Fit::Stretch, polarity);
    Ok(picture.with_second(&frame, &Homography::IDENTITY, polarity))
}
