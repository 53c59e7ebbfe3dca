use std::path::PathBuf;

use serde_json::json;

use super::terminal::{self, row};
use crate::domain::Size;
use crate::engine::{Preflight, Report, TestSet};
use crate::error::{Result, bad_input};
use crate::gpu::tensorrt::Library;
use crate::model::{Coding, Description, Head, Role};
use crate::netspec::{Content, Family, InputOverrides, Overrides};

/// The release on a Xavier, and the strictest.
pub const DEFAULT_RELEASE: (i32, i32) = (8, 5);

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
    let sides = text
        .split_once(['x', 'X'])
        .and_then(|(width, height)| Some(Size::new(width.parse().ok()?, height.parse().ok()?)));
    sides.ok_or_else(|| "write the width and the height, as in 640x384".into())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let installed = Library::get().ok().map(|library| library.version.release());
    let release = arguments.tensorrt.or(installed).unwrap_or(DEFAULT_RELEASE);
    let labels =
        arguments.labels.as_deref().map(crate::config::read_labels).transpose().map_err(|why| bad_input!("{why}"))?;
    let input = InputOverrides { size: arguments.size, ..InputOverrides::default() };
    let overrides = Overrides { family: arguments.family, labels, input, ..Overrides::default() };
    let (path, parse) = (arguments.model.clone(), installed == Some(release));
    let preflight =
        Preflight { path, overrides, pictures: TestSet::default(), release: Some(release), parse, cache: None };
    let about = |error: crate::error::Error| error.about(arguments.model.display());
    let report = terminal::supervised(|control| preflight.run(control)).map_err(about)?;
    terminal::report(arguments.json, &as_json(&report, release), || as_text(&report, release))?;
    report.accepted().map(drop).map_err(about)
}

pub fn as_json(report: &Report, (major, minor): (i32, i32)) -> serde_json::Value {
    let mut all = report.description.as_ref().map_or_else(
        |error| json!({ "sha256": report.sha256, "error": error.message }),
        |description| json!(description),
    );
    all["file"] = json!(report.file.to_string_lossy());
    all["tensorrt"] = json!(format!("{major}.{minor}"));
    all["blockers"] = json!(report.blockers);
    all["parser"] =
        json!(report.parser.as_ref().map(|parsed| parsed.as_ref().map_or_else(|error| &*error.message, |()| "ok")));
    all
}

pub fn as_text(report: &Report, (major, minor): (i32, i32)) -> String {
    let mut text = row("Model", format!("{} ({})", report.file.display(), &report.sha256[..8]));
    text += &report.description.as_ref().map_or_else(|_| row("Family", "not recognised"), describe);
    let parser = match &report.parser {
        Some(Ok(())) => "; its parser accepts the model",
        Some(Err(_)) => "; its parser refuses the model",
        None => "; its own parser was not asked",
    };
    let blockers = match report.blockers.len() {
        0 => "no known blocker".into(),
        count => format!("{count} blocker{}", if count == 1 { "" } else { "s" }),
    };
    text += &row("TensorRT", format!("{major}.{minor}: {blockers}{parser}"));
    text + &report.blockers.iter().map(|blocker| row("Blocker", blocker)).collect::<String>()
}

fn describe(description: &Description) -> String {
    let Description { family, opset, preprocess, classes, .. } = description;
    let mut text =
        row("Family", format!("{family}; opset {opset}, {} weights", if description.fp16 { "FP16" } else { "FP32" }));
    for input in &description.inputs {
        let role = match input.role {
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
        };
        text += &row("Input", format!("{}: {role}", input.tensor));
    }
    let normalised = (preprocess.mean, preprocess.std) != ([0.0; 3], [1.0; 3]);
    let normalised =
        if normalised { format!(", mean: {:?}, std: {:?}", preprocess.mean, preprocess.std) } else { String::new() };
    text += &row(
        "Fed as",
        format!(
            "channel_order: {}, range: {}{normalised}, fit: {}",
            preprocess.channel_order, preprocess.range, preprocess.fit
        ),
    );
    text.extend(description.outputs.iter().map(|output| row("Output", output)));
    text += &row("Read as", read_as(&description.head));
    text += &row("Classes", format!("{} from {}: {}", classes.len(), description.classes_from, classes.join(", ")));
    text.extend(description.notes.iter().map(|note| row("Note", note)));
    text.extend(description.warnings.iter().map(|warning| row("Warning", warning)));
    text + &description
        .cpu_problem
        .iter()
        .map(|problem| row("Warning", format!("{problem}. So its engine cannot be checked")))
        .collect::<String>()
}

fn read_as(head: &Head) -> String {
    let boxes = |coding: &Coding| {
        let unit = |normalised: &bool| if *normalised { "fractions" } else { "pixels" };
        match coding {
            Coding::Centre { normalised } => format!("centre and size in {}", unit(normalised)),
            Coding::Corners { normalised, y_first } => {
                format!("corners in {}{}", unit(normalised), if *y_first { ", y first" } else { "" })
            }
            Coding::Cells { strides } => format!("offsets from grid cells of strides {strides:?}"),
            Coding::Anchored(_) => "offsets from anchors".into(),
        }
    };
    match head {
        Head::List(list) => format!("{} finished detections: {}", list.table.rows, boxes(&list.coding)),
        Head::Scored { layers, nms } => {
            let (rows, table) = (layers.iter().map(|layer| layer.table.rows).sum::<u32>(), layers[0].table);
            let scores = ["class scores", "class logits", "a softmax over the classes and \"no object\""]
                [table.activation as usize];
            let objectness = if table.objectness { "objectness and " } else { "" };
            format!(
                "{rows} rows: {}; {objectness}{scores}; {}",
                boxes(&layers[0].coding),
                if *nms { "then NMS" } else { "no NMS" }
            )
        }
    }
}
