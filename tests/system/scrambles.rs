//! A right model's outputs, scrambled, are read rightly, refused, or shown as a guess. None passes for right.

use crate::families::{right_boxes, square_rig};
use crate::support::families::Export;
use crate::support::forms::ROWS;
use crate::support::onnx::*;
use crate::support::*;

/// The model with its outputs scrambled, and the steps in words.
fn scrambled(export: Export, random: &mut fastrand::Rng) -> (Net, Vec<String>) {
    let Export { mut net, parts } = export;
    let mut steps = Vec::new();
    let mut chance = |one_in: u32, step: &str| {
        let is_taken = random.u32(..one_in) == 0;
        steps.extend(is_taken.then(|| step.to_owned()));
        is_taken
    };

    let mut boxes = if chance(2, "corners") { parts.corners } else { parts.boxes };
    if chance(2, "fractions") {
        boxes = net.by("Div", &boxes, 640.0);
    }
    if chance(3, "y first") {
        boxes = net.pick(&boxes, 2, &[1, 0, 3, 2]);
    }
    let moves_box_columns = chance(4, "box columns moved");
    let moves_parts = chance(3, "parts moved");
    let is_transposed = chance(3, "axes swapped");
    let mut columns = if chance(3, "no objectness") {
        vec![parts.scores]
    } else if chance(3, "class numbers") {
        vec![parts.best, parts.class]
    } else {
        vec![parts.objectness, parts.classes]
    };
    if moves_box_columns {
        let mut order = [0, 1, 2, 3];
        random.shuffle(&mut order);
        boxes = net.pick(&boxes, 2, &order);
        steps.push(format!("{order:?}"));
    }
    columns.insert(0, boxes);
    if moves_parts {
        random.shuffle(&mut columns);
        steps.push(format!("{columns:?}"));
    }
    let table = net.concat(&columns.iter().map(String::as_str).collect::<Vec<_>>(), 2);
    if is_transposed {
        let turned = net.transpose(&table, &[0, 2, 1]);
        net.output("output", &turned, FLOAT, &[1, -1, ROWS]);
    } else {
        net.output("output", &table, FLOAT, &[1, ROWS, -1]);
    }
    (net, steps)
}

fn no_scramble_passes_for_right(seeds: impl IntoIterator<Item = u64>) {
    let Some(data) = data() else { return };
    let expected = right_boxes(&data, &[]);
    let mut right = 0;
    let mut refused = 0;
    let mut guessed = 0;
    let mut wrong = Vec::new();
    for seed in seeds {
        let (mut net, steps) = scrambled(Export::plain(&data), &mut fastrand::Rng::with_seed(seed));
        if seed % 2 == 1 {
            // The names also say that Ultralytics made the file, which must not outweigh its values.
            let original = Net::load(&data.join("models/yolov5n.onnx"));
            net = net.metadata("names", original.metadata_of("names"));
        }
        let outcome = square_rig(&data, &net, "").run("replay");
        if outcome.status != 0 {
            outcome.fails(78, &["model.output.head: {tensors"]);
            refused += 1;
            continue;
        }
        let is_shown_as_a_guess = outcome.stderr.contains("how the outputs are read is a guess");
        let messages = outcome.lines();
        if found_in(&expected, &messages, 0.9) >= 0.95 && found_in(&messages, &expected, 0.9) >= 0.95 {
            right += 1;
        } else if is_shown_as_a_guess {
            eprintln!("seed {seed} is a wrong guess: {steps:?}");
            guessed += 1;
        } else {
            wrong.push(format!("seed {seed}: {steps:?}"));
        }
    }
    figure(format_args!("scrambles: {right} read rightly, {refused} refused, {guessed} wrong and shown as a guess"));
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(right > 0 && refused > 0);
}

/// Pixels and fractions that could be taken for offsets from cells, an objectness that comes after the classes, boxes
/// that could be taken for four more classes, and predictions that could be taken for finished detections.
const HARD_SEEDS: [u64; 6] = [37, 47, 49, 67, 127, 287];

#[test]
fn a_few_scrambles() {
    no_scramble_passes_for_right((0..4).chain(HARD_SEEDS));
}

#[test]
fn an_objectness_after_the_classes_is_refused_and_can_be_described() {
    let Some(data) = data() else { return };
    let Export { mut net, parts } = Export::plain(&data);
    let table = net.concat(&[&parts.boxes, &parts.classes, &parts.objectness], 2);
    net.output("output", &table, FLOAT, &[1, ROWS, -1]);
    square_rig(&data, &net, "").run("check").fails(78, &["class 79", "swapped", "model.output.head"]);

    let head = "output: {head: {tensors: [{columns: [boxes, scores, objectness]}]}}";
    let messages = square_rig(&data, &net, head).replay();
    assert!(found_in(&right_boxes(&data, &[]), &messages, 0.9) >= 0.95);
}

#[test]
fn the_advice_for_a_list_that_repeats_its_objects_works() {
    let Some(data) = data() else { return };
    let (net, _) = scrambled(Export::plain(&data), &mut fastrand::Rng::with_seed(287));
    let guess = &square_rig(&data, &net, "").run("check --json").json()["models"][0]["guesses"][0];
    assert!(guess["assumption"].as_str().unwrap().contains("several times"), "{guess}");
    let described = square_rig(&data, &net, &format!("output: {{head: {}}}", guess["value"].as_str().unwrap()));
    assert!(agreement(&right_boxes(&data, &[]), &described.replay(), 0.9) >= 0.95);
}

#[test]
fn the_advice_for_misnamed_people_works() {
    let Some(data) = data() else { return };
    let mut export = Export::plain(&data);
    let parts = export.parts.clone();
    let people = export.net.slice(&parts.classes, 2, 0..1);
    let others = export.net.slice(&parts.classes, 2, 1..80);
    let original = Net::load(&data.join("models/yolov5n.onnx"));
    let net = export.joined(&[&parts.boxes, &parts.objectness, &others, &people]);
    let net = net.metadata("names", original.metadata_of("names"));
    square_rig(&data, &net, "").run("check").fails(78, &["`toothbrush`", "`model.labels`", "model.output.head"]);

    let mut labels = square_rig(&data, &original, "").run("check --json").json()["models"][0]["classes"].clone();
    labels.as_array_mut().unwrap().rotate_left(1);
    let messages = square_rig(&data, &net, &format!("labels: {labels}")).replay();
    assert!(found_in(&right_boxes(&data, &[]), &messages, 0.9) >= 0.95);
}

#[test]
#[ignore = "takes ten minutes"]
fn many_scrambles() {
    no_scramble_passes_for_right(240..340);
}
