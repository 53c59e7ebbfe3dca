//! The shared yolov5n weights, with the inputs and outputs that other families' exporters give their files.

use std::path::Path;

use half::f16;

use super::forms::{Parts, ROWS};
use super::onnx::*;

const SIDE: i64 = 640;
const QUERIES: i64 = 300;
/// Person, bicycle and car.
pub const FIRST_CLASSES: i64 = 3;

/// How an exporter's model is fed, as the level from 0 to 1 at which each channel is 0, and how far a step of 1 goes.
struct Normalisation {
    mean: [f32; 3],
    std: [f32; 3],
}

const PLAIN: Normalisation = Normalisation { mean: [0.0; 3], std: [1.0; 3] };
const IMAGENET: Normalisation = Normalisation { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
const SSD: Normalisation = Normalisation { mean: [127.0 / 255.0; 3], std: [128.0 / 255.0; 3] };

/// A model under construction, with no metadata and no outputs yet.
pub struct Export {
    pub net: Net,
    pub parts: Parts,
}

impl Export {
    /// Fed from 0 to 1, as the weights were trained.
    pub fn plain(data: &Path) -> Self {
        Self::new(data, "input", &PLAIN)
    }

    pub fn for_imagenet(data: &Path, input: &str) -> Self {
        Self::new(data, input, &IMAGENET)
    }

    fn new(data: &Path, input: &str, normalisation: &Normalisation) -> Self {
        let mut net = without_ends(data);
        net.input(input, FLOAT, &[1, 3, SIDE, SIDE]);
        let std = net.floats(&[1, 3, 1, 1], normalisation.std);
        let mean = net.floats(&[1, 3, 1, 1], normalisation.mean);
        let scaled = net.op("Mul", &[input, &std], &[]);
        let levels = net.op("Add", &[&scaled, &mean], &[]);
        net.named("Cast", &[&levels], &[I("to", HALF.into())], &["images"]);
        let parts = Parts::of(&mut net);
        Self { net, parts }
    }

    /// One output with these columns.
    pub fn joined(mut self, columns: &[&str]) -> Net {
        let table = self.net.concat(columns, 2);
        self.net.output("output", &table, FLOAT, &[1, ROWS, -1]);
        self.net
    }
}

fn without_ends(data: &Path) -> Net {
    let mut net = Net::load(&data.join("models/yolov5n.onnx")).bare();
    net.graph().input.clear();
    net
}

pub fn deepstream(data: &Path) -> Net {
    let export = Export::plain(data);
    let Parts { corners, best, class, .. } = export.parts.clone();
    export.joined(&[&corners, &best, &class])
}

pub fn deepstream_with_three_outputs(data: &Path) -> Net {
    let Export { mut net, parts } = Export::plain(data);
    net.output("boxes", &parts.boxes, FLOAT, &[1, ROWS, 4]);
    net.output("scores", &parts.best, FLOAT, &[1, ROWS, 1]);
    net.output("classes", &parts.class, FLOAT, &[1, ROWS, 1]);
    net
}

/// With an implicit layer after each head's convolution, which undoes a change to that convolution's output.
pub fn yolov7(data: &Path) -> Net {
    let mut net = Net::load(&data.join("models/yolov5n.onnx"));
    for level in 0..3 {
        let map = format!("/model.24/m.{level}/Conv_output_0");
        let doubled = format!("doubled_{level}");
        let convolution = net.graph().node.iter_mut().find(|node| node.output == [map.clone()]).unwrap();
        convolution.output = vec![doubled.clone()];
        let weights = convolution.input[1..].to_vec();
        for tensor in net.graph().initializer.iter_mut().filter(|tensor| weights.contains(&tensor.name)) {
            for value in tensor.raw_data.as_chunks_mut().0 {
                *value = (f16::from_le_bytes(*value) * f16::from_f32(2.0)).to_le_bytes();
            }
        }
        let implicit = net.halves(&[1, 255, 1, 1], [0.5; 255]);
        net.named("Mul", &[&implicit, &doubled], &[], &[&map]);
    }
    net
}

/// With [`FIRST_CLASSES`] only, so that their number does not give the column of ones away.
pub fn yolov6(data: &Path) -> Net {
    let mut export = Export::plain(data);
    let ones = export.net.floats(&[1, ROWS, 1], vec![1.0; ROWS as usize]);
    let scores = export.net.slice(&export.parts.scores, 2, 0..FIRST_CLASSES);
    let boxes = export.parts.boxes.clone();
    export.joined(&[&boxes, &ones, &scores])
}

/// As jetson-inference's `train_ssd.py`.
pub fn ssd(data: &Path) -> Net {
    let Export { mut net, parts } = Export::new(data, "input_0", &SSD);
    let lack = net.by("Mul", &parts.best, -1.0);
    let background = net.by("Add", &lack, 1.0);
    let scores = net.concat(&[&background, &parts.scores], 2);
    let boxes = net.by("Div", &parts.corners, SIDE as f32);
    net.output("scores", &scores, FLOAT, &[1, ROWS, 81]);
    net.output("boxes", &boxes, FLOAT, &[1, ROWS, 4]);
    net
}

pub fn paddle(data: &Path) -> Net {
    let Export { mut net, parts } = Export::for_imagenet(data, "image");
    net.set_exporter("PaddlePaddle");
    let factors = net.input("scale_factor", FLOAT, &[1, 2]);
    let factors = net.pick(&factors, 1, &[1, 0, 1, 0]);
    let boxes = net.op("Div", &[&parts.corners, &factors], &[]);
    let scores = net.transpose(&parts.scores, &[0, 2, 1]);
    net.output("tmp_16", &boxes, FLOAT, &[1, ROWS, 4]);
    net.output("concat_8.tmp_0", &scores, FLOAT, &[1, 80, ROWS]);
    net
}

/// Tuned to three classes, which with Roboflow's unused first one makes both outputs four columns wide.
pub fn rf_detr(data: &Path) -> Net {
    let Export { mut net, parts } = Export::for_imagenet(data, "input");
    let flat = net.reshape(&parts.best, &[ROWS]);
    let count = net.ints(&[QUERIES]);
    net.named("TopK", &[&flat, &count], &[], &["top_scores", "top"]);
    let boxes = net.op("Gather", &[&parts.boxes, "top"], &[I("axis", 1)]);
    let boxes = net.by("Div", &boxes, SIDE as f32);
    let scores = net.op("Gather", &[&parts.scores, "top"], &[I("axis", 1)]);
    let scores = net.pick(&scores, 2, &[79, 0, 1, 2]);
    let logits = logit(&mut net, &scores);
    net.output("dets", &boxes, FLOAT, &[1, QUERIES, 4]);
    net.output("labels", &logits, FLOAT, &[1, QUERIES, 4]);
    net
}

fn logit(net: &mut Net, probabilities: &str) -> String {
    let above_zero = net.by("Add", probabilities, 1e-9);
    let negative = net.by("Mul", probabilities, -1.0);
    let rest = net.by("Add", &negative, 1.0);
    let odds = net.op("Div", &[&above_zero, &rest], &[]);
    net.op("Log", &[&odds], &[])
}

/// As the Object Detection API through tf2onnx: bytes in, and an NMS for each class in a Loop over the batch.
pub fn tensorflow_api(data: &Path, passes: i64) -> Net {
    let mut net = without_ends(data);
    net.set_exporter("tf2onnx");
    let bytes = net.input("input_tensor", UINT8, &[1, SIDE, SIDE, 3]);
    let levels = net.cast(&bytes, FLOAT);
    let levels = net.by("Div", &levels, 255.0);
    let planes = net.transpose(&levels, &[0, 3, 1, 2]);
    net.named("Cast", &[&planes], &[I("to", HALF.into())], &["images"]);
    let parts = Parts::of(&mut net);
    let boxes = net.by("Div", &parts.corners, SIDE as f32);
    let boxes = net.pick(&boxes, 2, &[1, 0, 3, 2]);
    let scores = net.slice(&parts.scores, 2, 0..FIRST_CLASSES);

    let [kept_boxes, kept_scores] = net.in_loop(passes, |net| {
        let picture_boxes = net.op("Gather", &[&boxes, "pass"], &[]);
        let picture_scores = net.op("Gather", &[&scores, "pass"], &[]);
        let mut kept_boxes = Vec::new();
        let mut kept_scores = Vec::new();
        for class in 0..FIRST_CLASSES {
            let class_scores = net.slice(&picture_scores, 1, class..class + 1);
            let nms_boxes = net.reshape(&picture_boxes, &[1, -1, 4]);
            let nms_scores = net.reshape(&class_scores, &[1, 1, -1]);
            let most = net.ints(&[100]);
            let kept = net.op("NonMaxSuppression", &[&nms_boxes, &nms_scores, &most], &[]);
            let rows = net.slice(&kept, 1, 2..3);
            kept_boxes.push(net.op("Gather", &[&picture_boxes, &rows], &[]));
            kept_scores.push(net.op("Gather", &[&class_scores, &rows], &[]));
        }
        [kept_boxes, kept_scores].map(|kept| net.concat(&kept.iter().map(String::as_str).collect::<Vec<_>>(), 0))
    });
    net.output("detection_boxes", &kept_boxes, FLOAT, &[1, -1, 4]);
    net.output("detection_scores", &kept_scores, FLOAT, &[1, -1]);
    net
}

/// NanoDet's weights as YOLOv8's raw heads: for each stride, 16 bins for each side and then the classes' logits.
pub fn raw_yolov8(data: &Path) -> Net {
    let mut net = Net::load(&data.join("third-party/nanodet_m_320.onnx")).bare();
    for stride in [8, 16, 32] {
        let side = 320 / stride;
        let bins = net.reshape(&format!("dis_pred_stride_{stride}"), &[1, side * side, 4, 8]);
        let unused = net.floats(&[1, side * side, 4, 8], vec![-30.0; (side * side * 32) as usize]);
        let bins = net.concat(&[&bins, &unused], 3);
        let bins = net.reshape(&bins, &[1, side * side, 64]);
        let logits = logit(&mut net, &format!("cls_pred_stride_{stride}"));
        let rows = net.concat(&[&bins, &logits], 2);
        let planes = net.transpose(&rows, &[0, 2, 1]);
        let head = net.reshape(&planes, &[1, 144, side, side]);
        net.output(&format!("head_{stride}"), &head, FLOAT, &[1, 144, side, side]);
    }
    net
}

/// NanoDet's weights, with a box and a class convolution for each stride, decoded as Ultralytics' exporter does it.
pub fn yolov8(data: &Path) -> Net {
    const CELLS: i64 = 2100;
    let mut net = Net::load(&data.join("third-party/nanodet_m_320.onnx")).bare();
    let mut levels = Vec::new();
    let mut centres = [Vec::new(), Vec::new()];
    let mut strides = Vec::new();
    for (map, stride) in [("886", 8), ("908", 16), ("930", 32)] {
        let boxes = pick_channels(&mut net, map, 80..112, 1.0);
        // As in a real YOLOv8, an empty cell's logits are then so low that the sigmoid rounds them all alike.
        let classes = pick_channels(&mut net, map, 0..80, 4.0);
        let both = net.concat(&[&boxes, &classes], 1);
        levels.push(net.reshape(&both, &[1, 112, -1]));
        let side = 320 / stride;
        for cell in 0..side * side {
            centres[0].push((cell % side) as f32 + 0.5);
            centres[1].push((cell / side) as f32 + 0.5);
            strides.push(stride as f32);
        }
    }
    let all = net.concat(&[&levels[0], &levels[1], &levels[2]], 2);
    let bins = net.slice(&all, 1, 0..32);
    let bins = net.reshape(&bins, &[1, 4, 8, CELLS]);
    // Before opset 13, Softmax is right only on the last axis.
    let bins = net.transpose(&bins, &[0, 3, 1, 2]);
    let shares = net.op("Softmax", &[&bins], &[I("axis", 3)]);
    let shares = net.transpose(&shares, &[0, 3, 2, 1]);
    let steps = net.floats(&[1, 8, 1, 1], (0..8).map(|step| step as f32));
    let distances = net.op("Conv", &[&shares, &steps], &[]);
    let distances = net.reshape(&distances, &[1, 4, CELLS]);

    let centres = net.floats(&[1, 2, CELLS], centres.concat());
    let before = net.slice(&distances, 1, 0..2);
    let after = net.slice(&distances, 1, 2..4);
    let low = net.op("Sub", &[&centres, &before], &[]);
    let high = net.op("Add", &[&centres, &after], &[]);
    let sum = net.op("Add", &[&low, &high], &[]);
    let centre = net.by("Div", &sum, 2.0);
    let size = net.op("Sub", &[&high, &low], &[]);
    let boxes = net.concat(&[&centre, &size], 1);
    let strides = net.floats(&[1, CELLS], strides);
    let boxes = net.op("Mul", &[&boxes, &strides], &[]);
    let logits = net.slice(&all, 1, 32..112);
    let scores = net.op("Sigmoid", &[&logits], &[]);
    let table = net.concat(&[&boxes, &scores], 1);
    net.output("output0", &table, FLOAT, &[1, 84, CELLS]);
    net
}

/// A convolution that passes on those of a map's 112 channels, times `gain`.
fn pick_channels(net: &mut Net, map: &str, channels: std::ops::Range<i64>, gain: f32) -> String {
    let count = channels.end - channels.start;
    let weights = channels.flat_map(|picked| (0..112).map(move |channel| gain * f32::from(channel == picked)));
    let weights = net.floats(&[count, 112, 1, 1], weights);
    net.op("Conv", &[map, &weights], &[])
}
