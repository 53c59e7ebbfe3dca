//! `pitviper inspect`: what a model is, how it will be fed and read, and what would stop it building.

use std::path::PathBuf;

use serde_json::json;

use super::terminal::{self, row};
use crate::config::read_labels;
use crate::domain::Size;
use crate::engine::{Preflight, PreflightReport, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::tensorrt::Library;
use crate::model::{Coding, Description, Head, Role};
use crate::netspec::{Activation, Content, Family, InputOverrides, Overrides};

/// The release on a Xavier, and the strictest.
pub const DEFAULT_RELEASE: (i32, i32) = (8, 5);

/// The arguments of `pitviper inspect`.
#[derive(clap::Args)]
pub struct Arguments {
    /// An ONNX file
    model: PathBuf,
    /// The TensorRT version to find blockers for [default: the installed one, else 8.5]
    #[arg(long, value_name = "VERSION", value_parser = release)]
    tensorrt: Option<(i32, i32)>,
    /// A file of class names, as in `model.labels`
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The family, as in `model.family`
    #[arg(long)]
    family: Option<Family>,
    /// The input size of a dynamic model, as in `model.input.size`
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<Size>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn release(text: &str) -> Result<(i32, i32), String> {
    match text.split('.').map(str::parse).collect::<Result<Vec<i32>, _>>().as_deref() {
        Ok([8]) => Ok(DEFAULT_RELEASE),
        Ok(&[major @ (10 | 11)]) => Ok((major, 0)),
        Ok(&[major @ 8, minor @ (5 | 6), ..] | &[major @ (10 | 11), minor, ..]) => Ok((major, minor)),
        _ => Err("write 8.5, 8.6, 10.x or 11.x".into()),
    }
}

fn size(text: &str) -> Result<Size, String> {
    let parse = || {
        let (width, height) = text.split_once(['x', 'X'])?;
        Some(Size::new(width.parse().ok()?, height.parse().ok()?))
    };
    parse().ok_or_else(|| "write the width and the height, as in 640x384".into())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let installed = Library::get().ok().map(|library| library.version.release());
    let release = arguments.tensorrt.or(installed).unwrap_or(DEFAULT_RELEASE);
    let labels = arguments.labels.as_deref().map(read_labels).transpose().map_err(|why| bad_input!("{why}"))?;
    let input = InputOverrides { size: arguments.size, ..InputOverrides::default() };
    let preflight = Preflight {
        path: arguments.model.clone(),
        overrides: Overrides { family: arguments.family, labels, input, ..Overrides::default() },
        pictures: TestSet::default(),
        release: Some(release),
        parse: installed == Some(release),
        cache: None,
    };
    let about = |error: crate::error::Error| error.about(arguments.model.display());
    let report = terminal::supervised(|control| preflight.run(control)).map_err(about)?;
    terminal::report(arguments.json, &as_json(&report, release), || as_text(&report, release))?;
    report.accepted().map_err(about)?;
    Ok(())
}

pub fn as_json(report: &PreflightReport, (major, minor): (i32, i32)) -> serde_json::Value {
    let mut all = match &report.description {
        Ok(description) => json!(description),
        Err(error) => json!({ "sha256": report.sha256, "error": error.message }),
    };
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
    text += &row("Fed as", fed_as(description));
    text.extend(description.outputs.iter().map(|output| row("Output", output)));
    text += &row("Read as", read_as(&description.head));
    text += &row("Classes", format!("{} from {classes_from}: {}", classes.len(), classes.join(", ")));
    text.extend(description.notes.iter().map(|note| row("Note", note)));
    text.extend(description.warnings.iter().map(|warning| row("Warning", warning)));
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

/// In the words of the rig file's `model.input`.
fn fed_as(description: &Description) -> String {
    let preprocess = &description.preprocess;
    let mut text = format!("channel_order: {}, range: {}", preprocess.channel_order, preprocess.range);
    if preprocess.mean != [0.0; 3] || preprocess.std != [1.0; 3] {
        text += &format!(", mean: {:?}, std: {:?}", preprocess.mean, preprocess.std);
    }
    text + &format!(", fit: {}", preprocess.fit)
}

fn read_as(head: &Head) -> String {
    match head {
        Head::List(list) => format!("{} finished detections: {}", list.table.rows, box_coding(&list.coding)),
        Head::Scored { layers, nms } => {
            let rows: u32 = layers.iter().map(|layer| layer.table.rows).sum();
            let first = &layers[0];
            let objectness = if first.table.objectness { "objectness and " } else { "" };
            let scores = match first.table.activation {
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
    let unit = |normalised: bool| if normalised { "fractions" } else { "pixels" };
    match *coding {
        Coding::Centre { normalised } => format!("centre and size in {}", unit(normalised)),
        Coding::Corners { normalised, y_first: false } => format!("corners in {}", unit(normalised)),
        Coding::Corners { normalised, y_first: true } => format!("corners in {}, y first", unit(normalised)),
        Coding::Cells { ref strides } => format!("offsets from grid cells of strides {strides:?}"),
        Coding::Anchored(_) => "offsets from anchors".into(),
    }
}
