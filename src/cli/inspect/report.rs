//! What was found out about a model, as JSON and as text.

use serde_json::json;

use crate::cli::terminal::row;
use crate::engine::PreflightReport;
use crate::model::{Coding, Description, Head, Role};
use crate::netspec::{Activation, Content};

pub fn as_json(report: &PreflightReport, (major, minor): (i32, i32)) -> serde_json::Value {
    let mut all = match &report.description {
        Ok(description) => json!(description),
        Err(error) => json!({ "sha256": report.sha256, "error": error.message }),
    };
    if let Ok(description) = &report.description {
        let guesses = description.guesses.iter().map(ToString::to_string);
        all["warnings"] = description.warnings.iter().cloned().chain(guesses).collect();
    }
    all["file"] = json!(report.file.to_string_lossy());
    all["tensorrt"] = json!(format!("{major}.{minor}"));
    all["blockers"] = json!(report.blockers);
    all["parser"] = match &report.parser {
        Some(Ok(())) => json!("ok"),
        Some(Err(error)) => json!(error.message),
        None => json!(null),
    };
    all
}

pub fn as_text(report: &PreflightReport, (major, minor): (i32, i32)) -> String {
    let mut text = row("Model", format!("{} ({})", report.file.display(), &report.sha256[..8]));
    text += &match &report.description {
        Ok(description) => describe(description),
        Err(_) => row("Family", "not recognised"),
    };
    let parser = match &report.parser {
        Some(Ok(())) => "its parser accepts the model",
        Some(Err(_)) => "its parser refuses the model",
        None => "its own parser was not asked",
    };
    let blockers = match report.blockers.len() {
        0 => "no known blocker".into(),
        1 => "1 blocker".into(),
        count => format!("{count} blockers"),
    };
    text += &row("TensorRT", format!("{major}.{minor}: {blockers}; {parser}"));
    text.extend(report.blockers.iter().map(|blocker| row("Blocker", blocker)));
    text
}

fn describe(description: &Description) -> String {
    let Description { family, opset, classes, classes_from, .. } = description;
    let weights = if description.fp16 { "FP16" } else { "FP32" };
    let mut text = row("Family", format!("{family}; opset {opset}, {weights} weights"));
    for input in &description.inputs {
        text += &row("Input", format!("{}: {}", input.tensor, role_of(&input.role, description)));
    }
    text += &row("Fed as", description.preprocess);
    text.extend(description.thermal.map(|polarity| row("Thermal", format!("{polarity}, as it was trained"))));
    text.extend(description.outputs.iter().map(|output| row("Output", output)));
    text += &row("Read as", read_as(&description.head));
    text += &row("Classes", format!("{} from {classes_from}: {}", classes.len(), classes.join(", ")));
    text.extend(description.notes.iter().map(|note| row("Note", note)));
    text.extend(description.warnings.iter().map(|warning| row("Warning", warning)));
    text.extend(description.guesses.iter().map(|guess| row("Guess", guess)));
    if let Some(problem) = &description.cpu_problem {
        text += &row("Warning", format!("{problem}. So its engine cannot be checked"));
    }
    text
}

fn role_of(role: &Role, description: &Description) -> String {
    match *role {
        Role::Constant(ref values) => format!("always {values:?}"),
        Role::Picture { content, interleaved, .. } => {
            let what = match content {
                Content::Second => "the infrared picture",
                Content::Stacked => "the visible picture, then the infrared one",
                _ if description.takes_both_cameras() => "the visible picture",
                _ => "the picture",
            };
            format!("{what}, {}", if interleaved { "NHWC" } else { "NCHW" })
        }
    }
}

pub fn read_as(head: &Head) -> String {
    match head {
        Head::List(list) => format!("{} finished detections: {}", list.table.rows, box_coding(&list.coding)),
        Head::Scored { layers, nms } => {
            let rows: u32 = layers.iter().map(|layer| layer.table.rows).sum();
            let first = &layers[0];
            let objectness = if first.table.objectness { "objectness and " } else { "" };
            let scores = match first.table.activation {
                _ if first.table.class_at.is_some() => "a score and a class number",
                Activation::None => "class scores",
                Activation::Sigmoid => "class logits",
                Activation::Softmax => "a softmax over the classes and \"no object\"",
            };
            let nms = if *nms { "then NMS" } else { "no NMS" };
            format!("{rows} rows: {}; {objectness}{scores}; {nms}", box_coding(&first.coding))
        }
    }
}

fn box_coding(coding: &Coding) -> String {
    let decoded = |what: &str, normalised: bool, y_first: bool| {
        let unit = if normalised { "fractions" } else { "pixels" };
        format!("{what} in {unit}{}", if y_first { ", y first" } else { "" })
    };
    match *coding {
        Coding::Centre { normalised, y_first } => decoded("centre and size", normalised, y_first),
        Coding::Corners { normalised, y_first } => decoded("corners", normalised, y_first),
        Coding::CornerSize { normalised, y_first } => decoded("a corner and size", normalised, y_first),
        Coding::Cells { .. } => "offsets from grid cells".into(),
        Coding::Distances { .. } => "distances from grid cells".into(),
        Coding::Anchored(_) => "offsets from anchors".into(),
    }
}
