//! Which of a graph's tensors may be its head: its outputs, those before its NMS, or those that the rig file names.

use super::binding::Reading;
use super::faults::{Fault, Subject};
use super::trial::Run;
use crate::domain::TensorInfo;
use crate::error::{Error, Result, bad_input};
use crate::model::{CutPoints, Graph, ModelInput, Probe, declared_outputs, find_cut};
use crate::netspec::{Candidate, HeadSpec};

const MAX_OUTPUTS: usize = 64;
/// A reading of a cut graph must give the NMS's best score to within this share.
const SCORE_TOLERANCE: f32 = 0.03;

/// The tensors that a head may be found among.
pub struct HeadTensors {
    /// Groups of tensors that could each be the whole head, the likeliest first.
    pub sets: Vec<Vec<TensorInfo>>,
    /// What computes them all, or why the CPU back end cannot.
    pub probe: Result<Probe>,
    pub cut: Option<Cut>,
}

/// What is known of the NMS before which a graph is cut.
pub struct Cut {
    pub nms_node: String,
    pub scores: NmsScores,
    pub iou: Option<f32>,
}

impl Cut {
    /// Why the graph could not be cut, with the fix.
    pub fn failure(nms_node: &str, why: impl std::fmt::Display) -> Error {
        bad_input!("the graph cannot be cut before its NMS (`{nms_node}`): {why}. Export it without NMS (nms=False)")
    }
}

/// The tensors that hold the scores as the graph's own NMS sees them. Empty if they cannot be had.
pub struct NmsScores {
    names: Vec<String>,
}

impl NmsScores {
    /// Set if the graph does more to the scores than the reading does.
    pub fn fault(&self, reading: &Reading, predictions: &[Candidate], run: &Run) -> Option<Fault> {
        let values = self.names.iter().flat_map(|name| run.values_of(name));
        let graphs = values.copied().reduce(f32::max).filter(|best| (0.0..=1.0).contains(best))?;
        let reads_them = reading.outputs.iter().any(|output| self.names.contains(&output.name));
        let ours = predictions.iter().map(|prediction| prediction.score).fold(0.0, f32::max);
        if reads_them || (ours - graphs).abs() <= SCORE_TOLERANCE * graphs.max(ours) {
            return None;
        }
        let cause = format!("its best score is {ours:.3}, where the graph's NMS is given {graphs:.3}");
        Some(Fault { cause, about: Subject::Boxes, is_decisive: true })
    }
}

impl HeadTensors {
    pub fn find(graph: &Graph, inputs: &[ModelInput], described: Option<&HeadSpec>) -> Result<Self> {
        let outputs: Vec<String> = graph.outputs().into_iter().map(|output| output.name).collect();
        if let Some(spec) = described
            && spec.tensors.iter().all(|tensor| !tensor.names.is_empty())
        {
            let names: Vec<String> = spec.names().cloned().collect();
            if let Some(unknown) = names.iter().find(|name| graph.producer(name).is_none()) {
                return Err(bad_input!(
                    "`model.output.head` names `{unknown}`, which the model does not compute. Its outputs are `{}`",
                    outputs.join("`, `")
                ));
            }
            return Self::named(graph, inputs, &names);
        }
        let images = inputs.iter().filter(|input| input.is_image());
        let image_names: Vec<&str> = images.map(|input| input.tensor.name.as_str()).collect();
        if let Some(points) = find_cut(graph, &image_names) {
            return Self::before_nms(graph, inputs, points);
        }
        if outputs.len() > MAX_OUTPUTS {
            return Err(bad_input!("the model has {} outputs; at most {MAX_OUTPUTS} are allowed", outputs.len()));
        }
        Self::named(graph, inputs, &outputs)
    }

    /// If the CPU back end cannot run the graph, the shapes that the file declares must do.
    fn named(graph: &Graph, inputs: &[ModelInput], names: &[String]) -> Result<Self> {
        let probe = Probe::new(graph, inputs, names);
        let tensors = match &probe {
            Ok(probe) => probe.outputs.clone(),
            Err(error) => declared_outputs(graph, names).ok_or_else(|| {
                let fix = "Export with fixed shapes (dynamic=False), or set `model.input.size` to the export's size";
                Error { message: format!("the output shapes are not in the file, and {error}. {fix}"), ..*error }
            })?,
        };
        if let Some(tensor) = tensors.iter().find(|tensor| !has_a_usable_size(tensor)) {
            return Err(bad_input!("the output {tensor} must have 1 to {} values", TensorInfo::MAX_ELEMENTS));
        }
        Ok(Self { sets: vec![tensors], probe, cut: None })
    }

    fn before_nms(graph: &Graph, inputs: &[ModelInput], points: CutPoints) -> Result<Self> {
        let CutPoints { nms_node, heads, scores, iou } = points;
        if heads.is_empty() {
            return Err(Cut::failure(&nms_node, "no tensor before it holds the boxes and the scores"));
        }
        let mut names: Vec<String> = heads.iter().flatten().chain(&scores).cloned().collect();
        names.sort();
        names.dedup();
        let probe = Probe::new(graph, inputs, &names)
            .map_err(|why| Error { blame: why.blame, ..Cut::failure(&nms_node, &why) })?;
        let usable = |name: &String| {
            probe.outputs.iter().find(|tensor| tensor.name == *name && has_a_usable_size(tensor)).cloned()
        };
        let sets = heads.iter().filter_map(|head| head.iter().map(usable).collect()).collect();
        Ok(Self { sets, probe: Ok(probe), cut: Some(Cut { nms_node, scores: NmsScores { names: scores }, iou }) })
    }
}

fn has_a_usable_size(tensor: &TensorInfo) -> bool {
    (1..=TensorInfo::MAX_ELEMENTS).contains(&tensor.elements())
}
