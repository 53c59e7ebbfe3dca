//! How a model is fitted to frames, or why it is not, as JSON and as text.

use serde_json::{Value, json};

use super::report::read_as;
use crate::cli::terminal::row;
use crate::engine::Tailoring;
use crate::model::Description;

pub fn tailoring_as_json(tailoring: &Tailoring) -> Value {
    let tailored = match tailoring {
        Ok(tailored) => tailored,
        Err(why) => return json!({ "tailored": false, "why": why }),
    };
    let mut networks = Vec::new();
    for (frame, network) in tailored.frames.iter().zip(&tailored.networks) {
        let Description { size, outputs, head, .. } = network;
        networks.push(json!({ "frame": frame, "size": size, "outputs": outputs, "head": head }));
    }
    json!({ "tailored": true, "nodes_cut": tailored.nodes_cut, "size_kept": tailored.size_kept, "networks": networks })
}

pub fn tailoring_as_text(tailoring: &Tailoring) -> String {
    let tailored = match tailoring {
        Ok(tailored) => tailored,
        Err(why) => return row("Tailored", format!("no: it runs as exported, because {why}")),
    };
    let maps = tailored.networks[0].outputs.len();
    let cut = format!("cut at its {maps} head maps, which saves {} nodes; proved on the CPU", tailored.nodes_cut);
    let mut text = row("Tailored", cut);
    for (frame, network) in tailored.frames.iter().zip(&tailored.networks) {
        text += &row("Tailored", format!("{} for {frame} frames; {}", network.size, read_as(&network.head)));
    }
    if let Some(why) = &tailored.size_kept {
        text += &row("Tailored", format!("the input keeps its size, because {why}"));
    }
    text
}
