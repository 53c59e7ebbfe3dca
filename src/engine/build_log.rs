//! Turns TensorRT's log of a build into notes and progress.
//!
//! TensorRT's logger is given only a severity and a sentence, so this file has to read its words. They decide only
//! what the operator is shown: if they change, notes are passed on as they are and the progress has no fraction.
//!
//! Locks: the listener's one mutex is taken inside the logger's, and only standard output is locked inside it.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::progress::Progress;
use super::protocol::send_progress;
use crate::model::Graph;
use crate::sync::lock;

const MAX_NOTES: usize = 12;
/// Notes that agree in this many leading characters are of one kind.
const NOTE_KIND_CHARS: usize = 48;

/// A listener for the builder. It passes on warnings, each kind once, and reports progress under the name `doing`.
pub fn listener(graph: &Graph, doing: String) -> impl Fn(bool, &str) + Send + use<> {
    let log = Mutex::new(BuildLog::new(graph, doing));
    move |is_warning, message| {
        let mut log = lock(&log);
        if is_warning {
            log.on_warning(message);
        } else {
            log.on_info(message);
        }
    }
}

struct BuildLog {
    doing: String,
    /// Each node's position in the graph, counted from 1.
    node_positions: HashMap<String, usize>,
    /// The position of the last node that TensorRT has reached.
    furthest: usize,
    kinds_noted: HashSet<String>,
}

impl BuildLog {
    fn new(graph: &Graph, doing: String) -> Self {
        let mut node_positions = HashMap::new();
        for (index, node) in graph.nodes().iter().enumerate() {
            node_positions.insert(node.name.clone(), index + 1);
        }
        Self { doing, node_positions, furthest: 0, kinds_noted: HashSet::new() }
    }

    fn on_warning(&mut self, message: &str) {
        let is_list_item = message.starts_with("- ");
        if is_list_item || self.kinds_noted.len() >= MAX_NOTES {
            return;
        }
        let note = match explain_harmless(message) {
            Some(explanation) => explanation.to_owned(),
            None => format!("TensorRT: {message}"),
        };
        let kind = note.chars().take(NOTE_KIND_CHARS).collect();
        let is_new_kind = self.kinds_noted.insert(kind);
        if is_new_kind {
            send_progress(Progress::Note(note));
        }
    }

    /// Reads progress from the layer that TensorRT is timing, whose name holds the names of its ONNX nodes.
    fn on_info(&mut self, message: &str) {
        let Some(layer) = layer_being_timed(message) else { return };
        let mut words = layer.split([' ', '(', ')', ',']);
        let Some(&position) = words.find_map(|word| self.node_positions.get(word)) else { return };
        if position > self.furthest {
            self.furthest = position;
            let fraction = position as f32 / self.node_positions.len() as f32;
            send_progress(Progress::Step { doing: self.doing.clone(), fraction: Some(fraction) });
        }
    }
}

/// Calmer words for the warnings that nearly every model causes.
fn explain_harmless(warning: &str) -> Option<&'static str> {
    if warning.contains("INT64") {
        Some(
            "TensorRT narrows the model's INT64 constants to INT32. That is harmless, and never the cause of a failure",
        )
    } else if warning.contains("INT32") {
        Some("TensorRT clamps the model's open-ended slice bounds to INT32. That is harmless")
    } else if warning.contains("weights") {
        Some("TensorRT rounds some weights that FP16 cannot hold; the acceptance test shows whether that matters")
    } else {
        None
    }
}

/// The layer's name, if the message says that one is being timed. TensorRT's own reformatting layers do not count.
fn layer_being_timed(message: &str) -> Option<&str> {
    if message.contains("Reformat") {
        return None;
    }
    let (_, layer) = message.split_once("Timing Runner: ")?;
    Some(layer)
}
