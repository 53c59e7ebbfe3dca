//! The shared yolov5n weights, wrapped in each input and output form that applies to them.

use std::path::Path;

use tract_onnx::pb::StringStringEntryProto;

use super::Rig;
use super::onnx::*;

pub const ROWS: i64 = 25_200;
const GRIDS: [i64; 3] = [80, 40, 20];

pub const INPUTS: [&str; 8] =
    ["fp32", "nhwc", "uint8 nhwc", "scaled in the graph", "dynamic", "external", "two inputs", "no batch axis"];
pub const STACKED: [&str; 2] = ["4 channels", "6 channels"];
pub const OUTPUTS: [&str; 12] = [
    "transposed",
    "no objectness",
    "normalised",
    "boxes and scores",
    "raw nchw",
    "raw nhwc",
    "raw 5 axes",
    "decoded heads",
    "tensorflow heads",
    "onnx nms",
    "onnx nms with offsets",
    "efficient nms",
];
/// These have no NMS, so they give each box and its duplicates.
pub const LISTS: [&str; 2] = ["list", "list with a size input"];

/// Writes the model as `model.onnx`. Either form may be empty.
pub fn wrap(data: &Path, rig: &Rig, input: &str, output: &str) {
    let mut net = Net::load(&data.join("models/yolov5n.onnx"));
    match input {
        "" => {}
        "external" => move_weights_out(&mut net, rig),
        form => wrap_input(&mut net, form),
    }
    if !output.is_empty() {
        net.graph().output.clear();
        wrap_output(&mut net, output);
    }
    rig.write("model.onnx", net.bytes());
}

pub fn move_weights_out(net: &mut Net, rig: &Rig) {
    let mut file = Vec::new();
    for tensor in net.graph().initializer.iter_mut().filter(|tensor| tensor.raw_data.len() > 100) {
        let fields = [
            ("location", "weights/all.bin".into()),
            ("offset", file.len().to_string()),
            ("length", tensor.raw_data.len().to_string()),
        ];
        tensor.external_data = fields.map(|(key, value)| StringStringEntryProto { key: key.into(), value }).into();
        tensor.data_location = Some(1);
        file.append(&mut tensor.raw_data);
    }
    rig.write("weights/all.bin", file);
}

/// The new nodes come last in the file, so these forms also show that the order of nodes does not matter.
fn wrap_input(net: &mut Net, form: &str) {
    net.graph().input.clear();
    let (kind, shape): (i32, &[i64]) = match form {
        "nhwc" | "two inputs" => (FLOAT, &[1, 640, 640, 3]),
        "uint8 nhwc" => (UINT8, &[1, 640, 640, 3]),
        "dynamic" => (FLOAT, &[-1, 3, -1, -1]),
        "no batch axis" => (FLOAT, &[3, 640, 640]),
        "1 channel" => (FLOAT, &[1, 1, 640, 640]),
        "4 channels" => (FLOAT, &[1, 4, 640, 640]),
        "6 channels" => (FLOAT, &[1, 6, 640, 640]),
        _ => (FLOAT, &[1, 3, 640, 640]),
    };
    let thermal = (form == "two inputs").then(|| net.input("thermal", FLOAT, shape));
    let mut x = net.input("picture", kind, shape);
    if kind == UINT8 {
        x = net.cast(&x, FLOAT);
    }
    // The second picture counts for little, so that the boxes stay those of the first and yet it must be there.
    let with_a_trace_of = |net: &mut Net, x: &str, second: &str| {
        let trace = net.by("Mul", second, 1e-4);
        net.op("Add", &[x, &trace], &[])
    };
    x = match form {
        "uint8 nhwc" | "scaled in the graph" => net.by("Div", &x, 255.0),
        "no batch axis" => net.reshape(&x, &[1, 3, 640, 640]),
        "1 channel" => net.concat(&[&x, &x, &x], 1),
        "two inputs" => with_a_trace_of(net, &x, &thermal.unwrap()),
        "4 channels" | "6 channels" => {
            let first = net.slice(&x, 1, 0..3);
            let second = net.slice(&x, 1, 3..6);
            with_a_trace_of(net, &first, &second)
        }
        _ => x,
    };
    if shape[shape.len() - 1] == 3 {
        x = net.transpose(&x, &[0, 3, 1, 2]);
    }
    net.named("Cast", &[&x], &[I("to", HALF.into())], &["images"]);
}

/// Makes a two-input model weigh both pictures alike.
pub fn weigh_both(rig: &Rig) {
    let mut net = Net::load(&rig.path("model.onnx"));
    let trace = net.graph().initializer.iter_mut().find(|tensor| tensor.raw_data == 1e-4f32.to_le_bytes()).unwrap();
    trace.raw_data = 0.4f32.to_le_bytes().into();
    rig.write("model.onnx", net.bytes());
}

/// What can be made of the model's decoded output. Each is in FP32, with a row for each prediction.
#[derive(Clone)]
pub struct Parts {
    pub all: String,
    /// The centre and the size, in pixels.
    pub boxes: String,
    pub corners: String,
    pub objectness: String,
    pub classes: String,
    /// The objectness times each class's score.
    pub scores: String,
    /// The highest of those, and its class.
    pub best: String,
    pub class: String,
}

impl Parts {
    pub fn of(net: &mut Net) -> Self {
        let all = net.cast("output0", FLOAT);
        let boxes = net.slice(&all, 2, 0..4);
        let centre = net.slice(&all, 2, 0..2);
        let size = net.slice(&all, 2, 2..4);
        let objectness = net.slice(&all, 2, 4..5);
        let classes = net.slice(&all, 2, 5..85);
        let scores = net.op("Mul", &[&classes, &objectness], &[]);
        let half = net.by("Mul", &size, 0.5);
        let low = net.op("Sub", &[&centre, &half], &[]);
        let high = net.op("Add", &[&centre, &half], &[]);
        let corners = net.concat(&[&low, &high], 2);
        let best = net.op("ReduceMax", &[&scores], &[Ints("axes", vec![2])]);
        let class = net.op("ArgMax", &[&scores], &[I("axis", 2)]);
        let class = net.cast(&class, FLOAT);
        Self { all, boxes, corners, objectness, classes, scores, best, class }
    }
}

fn wrap_output(net: &mut Net, form: &str) {
    if form.starts_with("raw") || form.ends_with("heads") {
        return three_heads(net, form);
    }
    let Parts { all, boxes, corners, objectness, classes, scores, best, class } = Parts::of(net);
    match form {
        "transposed" => {
            let turned = net.transpose(&all, &[0, 2, 1]);
            net.output("out", &turned, FLOAT, &[1, 85, ROWS]);
        }
        "no objectness" => {
            let joined = net.concat(&[&boxes, &scores], 2);
            let turned = net.transpose(&joined, &[0, 2, 1]);
            net.output("out", &turned, FLOAT, &[1, 84, ROWS]);
        }
        "normalised" => {
            let small = net.by("Div", &boxes, 640.0);
            let joined = net.concat(&[&small, &objectness, &classes], 2);
            net.output("out", &joined, FLOAT, &[-1, -1, -1]);
        }
        "boxes and scores" => {
            let small = net.by("Div", &corners, 640.0);
            let small = net.reshape(&small, &[1, ROWS, 1, 4]);
            net.output("confs", &scores, FLOAT, &[1, ROWS, 80]);
            net.output("boxes", &small, FLOAT, &[1, ROWS, 1, 4]);
        }
        "efficient nms" => {
            net.named(
                "EfficientNMS_TRT",
                &[&boxes, &scores],
                &[I("box_coding", 1)],
                &["count", "kept", "kept_scores", "kept_classes"],
            );
            net.output("det_boxes", "kept", FLOAT, &[1, 100, 4]);
        }
        "onnx nms" | "onnx nms with offsets" => {
            let offset = net.by("Mul", &class, 4096.0);
            let mut boxes = corners;
            let mut scores = scores;
            if form == "onnx nms with offsets" {
                boxes = net.op("Add", &[&boxes, &offset], &[]);
                scores = best;
            }
            let scores = net.transpose(&scores, &[0, 2, 1]);
            let most = net.ints(&[100]);
            let kept = net.op("NonMaxSuppression", &[&boxes, &scores, &most], &[]);
            net.output("indices", &kept, INT64, &[-1, 3]);
        }
        _ => {
            let flat = net.reshape(&best, &[ROWS]);
            let count = net.ints(&[300]);
            let table = net.concat(&[&corners, &best, &class], 2);
            net.named("TopK", &[&flat, &count], &[], &["top_scores", "top"]);
            let top = net.op("Gather", &[&table, "top"], &[I("axis", 1)]);
            if form == "list" {
                return net.output("out", &top, FLOAT, &[1, 300, 6]);
            }
            let size = net.input("orig_target_sizes", INT64, &[-1, 2]);
            let size = net.cast(&size, FLOAT);
            let boxes = net.slice(&top, 2, 0..4);
            let scores = net.slice(&top, 2, 4..5);
            let labels = net.slice(&top, 2, 5..6);
            let size = net.concat(&[&size, &size], 1);
            let small = net.by("Div", &boxes, 640.0);
            let boxes = net.op("Mul", &[&small, &size], &[]);
            let scores = net.reshape(&scores, &[1, 300]);
            let labels = net.reshape(&labels, &[1, 300]);
            let labels = net.cast(&labels, INT64);
            net.output("labels", &labels, INT64, &[1, 300]);
            net.output("boxes", &boxes, FLOAT, &[1, 300, 4]);
            net.output("scores", &scores, FLOAT, &[1, 300]);
        }
    }
}

/// The coarsest head comes first, as in Darknet.
fn three_heads(net: &mut Net, form: &str) {
    for (index, side) in GRIDS.into_iter().enumerate().rev() {
        let suffix = ["", "_1", "_2"][index];
        let raw = format!("/model.24/m.{index}/Conv_output_0");
        let shaped = format!("/model.24/Transpose{suffix}_output_0");
        let decoded = format!("/model.24/Concat{suffix}_output_0");
        let (head, shape) = match form {
            "raw nchw" => (raw, vec![1, 255, side, side]),
            "raw nhwc" => (net.transpose(&raw, &[0, 2, 3, 1]), vec![1, side, side, 255]),
            "raw 5 axes" => (shaped, vec![1, 3, side, side, 85]),
            "decoded heads" => (decoded, vec![1, 3, side, side, 85]),
            _ => (net.transpose(&decoded, &[0, 2, 3, 1, 4]), vec![1, side, side, 3, 85]),
        };
        net.output(&format!("head_{side}"), &head, HALF, &shape);
    }
}
