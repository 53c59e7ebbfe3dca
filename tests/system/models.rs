//! Models that must be refused with their fix, or read in a particular way.

use serde_json::{Value, json};

use crate::support::onnx::*;
use crate::support::*;

fn only_object(net: &Net, settings: &str) -> Value {
    let objects = Rig::of_grey(&net.bytes(), settings).replay()[0]["detections"].clone();
    assert_eq!(list(&objects).len(), 1, "{objects}");
    json!([objects[0]["label"], objects[0]["box"]])
}

/// A YOLOv8 head with one car in its fourth row.
fn one_car(side: i64, rows: i64) -> Net {
    let pixels = side as f32;
    let car = [0.5 * pixels, 0.5 * pixels, 0.25 * pixels, 0.5 * pixels, 0.0, 0.0, 0.9];
    Net::giving(side, &[1, 84, rows], |at| {
        let column = (at / rows) as usize;
        if at % rows == 3 && column < car.len() { car[column] } else { 0.0 }
    })
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let whole = one_car(96, 189).bytes();
    let cases: [(&[u8], &str); 6] = [
        (b"\x20\0\0\0{\"description\": \"Ultralytics\"}ptrt", "Ultralytics TensorRT engine"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"", "empty"),
        (b"<!DOCTYPE html>", "web page"),
        (&whole[..whole.len() / 2], "cut short"),
    ];
    for (bytes, words) in cases {
        for command in ["check", "run"] {
            Rig::of_grey(bytes, "").run(command).fails(78, &["model.onnx", words]);
        }
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let rig = Rig::of_grey(b"", "");
    std::fs::File::create(rig.path("model.onnx")).unwrap().set_len(1 << 40).unwrap();
    rig.inspect(&[]).fails(78, &["too large", "1073741824"]);
}

#[test]
fn damaged_files_never_cause_a_panic() {
    let rig = Rig::simulated_once();
    let whole = std::fs::read(rig.path("simulated.onnx")).unwrap();
    let mut refused = 0;
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = whole.clone();
        // The nodes and the smaller tensors come first; the rest is weights.
        for _ in 0..random.usize(1..4) {
            let reach = if random.usize(..5) < 4 { 4000 } else { bytes.len() };
            bytes[random.usize(..reach)] = if random.bool() { random.u8(..) } else { random.u8(..12) };
        }
        rig.write("model.onnx", bytes);
        let outcome = rig.inspect(&[]);
        assert!(matches!(outcome.status, 0 | 78), "seed {seed}: {}", outcome.stderr);
        assert!(!outcome.stderr.contains("panicked"), "seed {seed}: {}", outcome.stderr);
        if outcome.status == 78 {
            refused += 1;
        }
    }
    assert!(refused > 50, "{refused}");
}

#[test]
fn metadata_with_another_number_of_classes_names_both_fixes() {
    let names = |count: usize| format!("{:?}", (0..count).map(|class| format!("c{class}")).collect::<Vec<_>>());
    let net = one_car(96, 189).metadata("names", &names(78)).bytes();
    let words = ["78 class names", "read as 80 classes", "`model.labels`", "model.output.head: {tensors"];
    Rig::of_grey(&net, "").run("check").fails(78, &words);
    Rig::of_grey(&net, &format!("labels: {}", names(80))).run("check").ok();
}

#[test]
fn a_wrong_row_count_or_label_count_gives_both_numbers() {
    Rig::of_grey(&Net::giving(640, &[1, 1200, 85], |_| 0.5).bytes(), "")
        .run("check")
        .fails(78, &["1200 rows", "25200"]);
    Rig::of_grey(&one_car(96, 189).bytes(), "labels: [a, b]").run("check").fails(78, &["2 class names", "80 classes"]);
    let short = format!("labels: {:?}", (0..79).map(|class| format!("c{class}")).collect::<Vec<_>>());
    Rig::of_grey(&one_car(96, 189).bytes(), &short).run("check").fails(78, &["79 class names", "80 classes"]);
    Rig::of_grey(&one_car(96, 189).bytes(), "classes: [persn]").run("check").fails(78, &["did you mean `person`"]);
}

#[test]
fn the_layout_comes_from_the_shape_or_is_asked_for() {
    let car = json!(["car", [36.0, 24.0, 60.0, 72.0]]);
    // 21 rows are fewer than the classes, and 189 + 4 has a fourth stride.
    assert_eq!(only_object(&one_car(96, 189), ""), car);
    assert_eq!(only_object(&one_car(96, 193), ""), car);
    assert_eq!(only_object(&one_car(32, 21), ""), car);
    Rig::of_grey(&one_car(64, 84).bytes(), "").run("check").fails(78, &["model.output.layout"]);
    assert_eq!(only_object(&one_car(64, 84), "output: {layout: Boxes-Last}"), car);
}

#[test]
fn darknet_heads_use_their_anchors() {
    let mut net = Net::new(17);
    net.input("images", FLOAT, &[1, 3, 96, 96]);
    // The second anchor of the cell in column 2, row 1 of the coarse head: centred, twice the anchor's width.
    let coarse = |at: i64| {
        if at / 54 == 1 && at % 9 == 5 { [0.0, 0.0, 2f32.ln(), 0.0, 9.0, 9.0][(at / 9 % 6) as usize] } else { -9.0 }
    };
    net.give("coarse", &[1, 18, 3, 3], coarse);
    net.give("fine", &[1, 18, 6, 6], |_| -9.0);
    let anchors = "output: {anchors: [[1, 1], [2, 2], [3, 3], [4, 4], [10, 30], [6, 6]]}";
    assert_eq!(
        only_object(&net, &format!("family: yolov3, labels: [bat], {anchors}")),
        json!(["bat", [70.0, 33.0, 90.0, 63.0]])
    );
    assert!(Rig::of_grey(&net.bytes(), "").run("check").ok().stdout.contains("model.output.anchors"));
}

#[test]
fn detr_has_a_background_class_and_rt_detr_has_none() {
    for (columns, label) in [(92, "car"), (80, "motorcycle")] {
        let mut net = Net::giving(96, &[1, 10, 4], |at| [0.5, 0.5, 0.25, 0.5][at as usize % 4]);
        net.give("logits", &[1, 10, columns], |at| {
            if at == 3 {
                12.0
            } else if at % columns == 91 {
                5.0
            } else {
                -6.0
            }
        });
        assert_eq!(only_object(&net, ""), json!([label, [36.0, 24.0, 60.0, 72.0]]));
    }
}

#[test]
fn the_last_class_of_a_detr_with_sigmoids_is_kept_though_it_leads_in_every_row() {
    let mut net = Net::giving(96, &[1, 10, 4], |at| [0.5, 0.5, 0.25, 0.5][at as usize % 4]);
    net.give("logits", &[1, 10, 3], |at| if at == 2 { 3.0 } else { [-6.0, -6.0, -4.0][at as usize % 3] });
    assert_eq!(only_object(&net, ""), json!(["class_2", [36.0, 24.0, 60.0, 72.0]]));
}

#[test]
fn a_list_whose_test_boxes_all_lie_in_a_corner_is_still_in_pixels() {
    let net = Net::giving(96, &[1, 300, 6], |at| {
        [1.0, 2.0, 9.0, 12.0, if at < 6 { 0.9 } else { 0.01 }, 2.0][at as usize % 6]
    });
    assert_eq!(only_object(&net, ""), json!(["car", [1.0, 2.0, 9.0, 12.0]]));
    Rig::of_grey(&net.bytes(), "labels: [a, b]").run("check").fails(78, &["class 2", "only 2 class names"]);
    let named = net.metadata("names", "['a', 'b', 'c', 'd']");
    Rig::of_grey(&named.bytes(), "labels: [a, b, c]").run("check").fails(78, &["3 class names", "4 classes"]);
}

#[test]
fn a_dynamic_input_takes_its_size_from_the_rig_the_metadata_or_the_camera() {
    let net = Net::giving(-1, &[1, 300, 6], |_| 0.0).metadata("imgsz", "[320, 320]");
    let size = |rig: &Rig| rig.run("check --json").json()["models"][0]["size"].clone();
    assert_eq!(size(&Rig::of_grey(&net.bytes(), "input: {size: [128, 64]}")), json!([128, 64]));
    let rig = Rig::of_grey(&net.bytes(), "");
    assert_eq!(size(&rig), json!([320, 320]));
    rig.edit("a.png", "a.png, width: 1920, height: 1080");
    assert_eq!(size(&rig), json!([320, 192]));
}

#[test]
fn all_blockers_are_listed_at_once_with_their_nodes() {
    let mut net = Net::new(18);
    let bytes = net.input("images", UINT8, &[1, 96, 96, 3]);
    let turned = net.transpose(&bytes, &[0, 3, 1, 2]);
    let x = net.cast(&turned, FLOAT);
    let whole = net.cast(&turned, INT32);
    let shape = net.op("Shape", &[&x], &[]);
    let many = net.ints(&[4000]);
    let scale = net.floats(&[96], [1.0; 96]);
    let count = net.slice(&shape, 0, 0..1);
    let scales = net.op("ReduceMean", &[&x], &[]);
    let uses: [(&str, &[&str]); 7] = [
        ("NonZero", &[&x]),
        ("LayerNormalization", &[&x, &scale]),
        ("TopK", &[&x, &count]),
        ("TopK", &[&x, &many]),
        ("Resize", &[&x, "", &scales]),
        ("MatMul", &[&whole, &whole]),
        ("NonZero", &[&shape]),
    ];
    for (index, (kind, inputs)) in uses.into_iter().enumerate() {
        net.named(kind, inputs, &[], &[&format!("bad{index}")]);
        net.output(&format!("out{index}"), &format!("bad{index}"), FLOAT, &[-1]);
    }
    let rig = Rig::of_grey(&net.bytes(), "");
    let nodes = |version| {
        let report: Value = serde_json::from_str(&rig.inspect(&["--json", "--tensorrt", version]).stdout).unwrap();
        list(&report["blockers"])
            .iter()
            .map(|blocker| blocker["nodes"][0].as_str().unwrap_or("opset").replace("node_", ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(nodes("8.5"), "opset transpose_0 bad0 bad1 bad2 bad3 bad4 bad5");
    assert_eq!(nodes("10.3"), "transpose_0 bad0 bad3 bad4 bad5");
    rig.inspect(&[])
        .fails(78, &["opset=17", "opset=16", "INT8 cannot hold 255", "leave shapes and indices as integers"]);
}

#[test]
fn quantising_around_another_point_than_zero_is_a_blocker() {
    for (zero_point, blockers) in [(0, 0), (5, 1)] {
        let mut net = one_car(96, 189);
        let scale = net.floats(&[], [0.1]);
        let zero_point = net.constant(INT8, &[], vec![zero_point]);
        let weights = net.constant(INT8, &[1], vec![7]);
        let real = net.op("DequantizeLinear", &[&weights, &scale, &zero_point], &[]);
        let sum = net.op("Add", &["output", &real], &[]);
        net.graph().output.clear();
        net.output("sum", &sum, FLOAT, &[1, -1, -1]);
        let report = Rig::of_grey(&net.bytes(), "").inspect(&["--json"]).stdout;
        assert_eq!(report.matches("--dequantize").count().min(1), blockers, "{report}");
    }
}

#[test]
fn external_weights_are_found_beside_the_model_and_nowhere_else() {
    let with_location = |location: &str| {
        let mut net = one_car(96, 189);
        let tensor = net.graph().initializer.last_mut().unwrap();
        let weights = std::mem::take(&mut tensor.raw_data);
        let fields = [("location", location.to_owned()), ("length", weights.len().to_string())];
        tensor.external_data =
            fields.map(|(key, value)| tract_onnx::pb::StringStringEntryProto { key: key.into(), value }).into();
        tensor.data_location = Some(1);
        (Rig::of_grey(&net.bytes(), ""), weights)
    };
    let (rig, mut weights) = with_location("w.bin");
    rig.run("check").fails(78, &["external weights `w.bin`"]);
    rig.write("w.bin", &weights[..100]);
    rig.run("check").fails(78, &["cut short"]);
    let mut checksum_after_a_change = || {
        weights[0] ^= 1;
        rig.write("w.bin", &weights);
        let mut command = rig.program();
        command.current_dir("/").args(["inspect", "--json"]).arg(rig.path("model.onnx"));
        Outcome::of(&mut command).json()["sha256"].clone()
    };
    let first = checksum_after_a_change();
    let second = checksum_after_a_change();
    assert_ne!(first, second);
    for outside in ["../w.bin", rig.path("w.bin").to_str().unwrap()] {
        let (rig, _) = with_location(outside);
        rig.run("check").fails(78, &["outside the model's folder"]);
    }
}

#[test]
fn nan_on_some_frames_is_a_fault_and_never_an_empty_scene() {
    // The root of the mean brightness less a tenth, which is NaN for a black picture.
    let mut net = one_car(96, 189);
    net.graph().output.clear();
    let mean = net.op("ReduceMean", &["images"], &[I("keepdims", 0)]);
    let less = net.by("Sub", &mean, 0.1);
    let root = net.op("Sqrt", &[&less], &[]);
    let trace = net.by("Mul", &root, 1e-6);
    let sum = net.op("Add", &["output", &trace], &[]);
    net.output("risky", &sum, FLOAT, &[1, 84, 189]);
    let rig = Rig::of_grey(&net.bytes(), "");
    rig.edit("a.png", ".");
    image::GrayImage::new(96, 96).save(rig.path("b.png")).unwrap();
    let outcome = rig.run("run");
    assert!(outcome.stderr.contains("NaN or infinity"));
    let messages = outcome.lines();
    assert!(messages[0]["faults"].is_null());
    assert_eq!(list(&messages[0]["detections"]).len(), 1);
    assert_eq!(messages[1]["faults"], json!([{"kind": "not_finite", "camera": "visible"}]));
}

#[test]
fn past_the_caps_the_lowest_scores_are_dropped_and_counted() {
    // Small boxes on a grid, 160 to a line, whose scores rise from row to row.
    let value = |at: i64| {
        let row = at / 6;
        let x = (row % 160 * 4 + 2) as f32;
        let y = (row / 160 * 4 + 2) as f32;
        let score = 0.3 + row as f32 / 40_000.0;
        [x, y, 1.9, 1.9, 1.0, score][at as usize % 6]
    };
    let outcome = Rig::of_grey(&Net::giving(640, &[1, 25_200, 6], value).bytes(), "labels: [ant]").run("replay");
    assert!(outcome.stderr.contains("24200 of the lowest-scoring"), "{}", outcome.stderr);
    let objects = outcome.lines()[0]["detections"].clone();
    assert_eq!(list(&objects).len(), 1000);
    assert!(number(&objects[999]["score"]) > 0.9);
}
