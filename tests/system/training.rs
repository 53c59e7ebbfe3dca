//! The loop from a rig's footage to its next model, on the CPU and for a few steps.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::onnx::Net;
use crate::support::recorded::{self, training_tool};
use crate::support::*;

const WORSE: i32 = 3;

/// `None` without PyTorch.
fn train(rig: &Rig, model: &Path, arguments: &str) -> Option<Outcome> {
    Some(Outcome::of(training_tool(rig)?.arg(model).args(["pairs", "--cpu"]).args(arguments.split(' '))))
}

#[test]
fn a_four_channel_model_learns_the_simulated_rig_and_then_serves_it_with_only_its_path() {
    let Some(data) = data() else { return };
    let mut rig = recorded::simulation(60);
    recorded::correct_labels(&rig);
    // A YOLOX of 192x192, whose one class has no name. So both of the labels' classes are new to it.
    rig.write("small.onnx", third_party(&data, "person_rpi"));
    let arguments = "--labels corrected.json --output trained.onnx --steps 120 --batch 4 --fold 4";
    let Some(trained) = train(&rig, Path::new("small.onnx"), arguments) else { return };
    // The simulated rig's own model knows its scene by heart.
    assert_eq!(trained.status, WORSE, "{}", trained.stderr);
    assert!(trained.stdout.contains("WORSE by") && trained.stdout.contains("Before: small.onnx"), "{}", trained.stdout);

    let advice = trained.stdout.lines().find_map(|line| line.strip_prefix("To compare again: pitviper ")).unwrap();
    let report = Outcome::of(rig.program().args(advice.split(' ')).arg("--json")).json();
    let person = |camera: &str| number(&report["models"][2][camera]["classes"]["person"]["ap50"]);
    figure(format_args!(
        "after 120 steps: person AP50 {:.1} fused, {:.1} by infrared",
        person("fused"),
        person("infrared")
    ));
    assert!(person("fused") > 30.0, "{report}");

    rig.edit("simulated.onnx", "trained.onnx");
    let checked = rig.run("check --json").json();
    assert_eq!(checked["models"][0]["classes"], json!(["person", "car"]));
    assert_eq!(checked["models"][0]["warnings"], json!([]));
    let both = json!(["visible", "infrared"]);
    let seen_by_both = |message: &Value| list(&message["detections"]).iter().any(|found| found["seen_by"] == both);
    let mut daemon = daemon::Daemon::start(&rig);
    daemon.next(seen_by_both);
    daemon.stop();

    let Some(library) = tool("PITVIPER_TEST_RTX") else { return };
    rig.env.push(("LD_LIBRARY_PATH", library));
    assert_eq!(rig.run("build --json").json()["engines"][0]["built"], true);
}

#[test]
fn an_infrared_model_that_has_not_moved_finds_what_the_original_finds_and_is_not_judged_on_model_labels() {
    let Some(data) = data() else { return };
    for name in ["yolov5n", "yolox_nano"] {
        let original = data.join(format!("models/{name}.onnx"));
        let rig = Rig::msrs(&data, 10, &format!("model: {{path: {}, classes: [person]}}", original.display()));
        rig.run("record --output pairs").ok();
        let arguments = "--infrared --output trained.onnx --steps 1 --batch 1 --rate 1e-9";
        let Some(trained) = train(&rig, &original, arguments) else { return };
        assert!(trained.ok().stdout.contains("NOT JUDGED"));

        rig.edit("  visible: {source: visible}\n", "");
        let before = rig.replay();
        // Its class is not COCO's list, so only its own word can have hot things shown dark.
        rig.append("fusion: {infrared_model: {path: trained.onnx}}");
        let after = rig.replay();
        assert_eq!(found_in(&before, &after, 0.98), 1.0, "{name}");
        rig.edit("trained.onnx", "trained.onnx, thermal: hot_bright");
        assert!(found_in(&before, &rig.replay(), 0.98) < 0.5, "{name}");
    }
}

#[test]
fn the_rigs_names_for_the_classes_and_its_way_of_feeding_the_model_carry_over() {
    let Some(data) = data() else { return };
    let original = data.join("models/yolox_nano.onnx");
    let names: Vec<String> = (0..80).map(|number| format!("Klasse{number}")).collect();
    let settings =
        format!("labels: {names:?}, merge: {{Mensch: [Klasse0]}}, classes: [Mensch], input: {{channel_order: rgb}}");
    let rig = Rig::msrs(&data, 10, &format!("model: {{path: {}, {settings}}}", original.display()));
    rig.run("record --output pairs").ok();
    let arguments = "--output trained.onnx --steps 1 --batch 1 --rate 1e-9";
    let Some(trained) = train(&rig, Path::new("pairs/model.onnx"), arguments) else { return };
    assert!(!trained.ok().stderr.contains("learnt from nothing"));
    let report = recorded::run(&rig, "eval --json --model trained.onnx").json();
    assert!(number(&report["models"][1]["fused"]["map50"]) > 30.0, "{report}");
    let inspected = Outcome::of(rig.program().args(["inspect", "trained.onnx", "--json"])).json();
    assert_eq!(inspected["preprocess"]["channel_order"], "rgb");

    rig.write(
        "pairs/rig.yaml",
        "cameras: {visible: {source: visible}, infrared: {source: infrared}}\nmodel: {path: ../trained.onnx}",
    );
    train(&rig, &original, "--infrared --output other.onnx").unwrap().fails(1, &["takes both cameras", "`model.path`"]);
}

#[test]
fn every_family_keeps_its_values_through_the_surgery() {
    let Some(data) = data() else { return };
    let rig = Rig::new("");
    let Some(mut check) = recorded::script(&rig, "PITVIPER_TEST_TRAINING", "tests/reference/surgery.py") else {
        return;
    };
    let printed = Outcome::of(check.arg(rig.program().get_program()).arg(data.join("models"))).ok().stdout;
    assert_eq!(printed.lines().filter(|line| line.starts_with("SAME ")).count(), 4, "{printed}");
}

#[test]
fn uncorrected_labels_get_a_gentle_recipe_and_a_rare_class_does_not_decide_the_verdict() {
    let rig = Rig::new("");
    if let Some(mut check) = recorded::script(&rig, "PITVIPER_TEST_TRAINING", "tests/reference/training_choices.py") {
        Outcome::of(&mut check).ok();
    }
}

#[test]
fn what_cannot_be_trained_is_refused_and_no_file_is_replaced() {
    let rig = recorded::simulation(4);
    let Some(untailored) = train(&rig, Path::new("simulated.onnx"), "--output new.onnx") else { return };
    untailored.fails(1, &["cannot be trained, because", "YOLOX"]);
    assert!(!rig.path("new.onnx").exists());
    train(&rig, Path::new("simulated.onnx"), "--output simulated.onnx").unwrap().fails(2, &["exists"]);

    // A program in the present folder is not looked for on the PATH.
    let from_here = || train(&rig, Path::new("simulated.onnx"), "--output new.onnx --pitviper ./here").unwrap();
    from_here().fails(1, &["./here is no program"]);
    std::os::unix::fs::symlink(rig.program().get_program(), rig.path("here")).unwrap();
    from_here().fails(1, &["cannot be trained, because"]);
}

#[test]
fn a_folder_that_has_lost_a_model_is_refused_before_the_training() {
    let Some(data) = data() else { return };
    let original = data.join("models/yolox_nano.onnx");
    let rig = Rig::msrs(&data, 10, &format!("model: {{path: {}}}", original.display()));
    rig.run("record --output pairs").ok();
    rig.write("pairs/rig.yaml", rig.read("pairs/rig.yaml") + "fusion: {infrared_model: {path: absent.onnx}}\n");
    let Some(refused) = train(&rig, &original, "--output new.onnx --steps 1 --batch 1") else { return };
    refused.fails(1, &["absent.onnx", "cannot read the model"]);
    assert!(!rig.path("new.onnx").exists());
}

#[test]
fn metadata_that_is_damaged_or_of_a_later_release_is_refused() {
    let rig = Rig::simulated_once();
    let original = rig.path("original.onnx");
    std::fs::copy(rig.path("simulated.onnx"), &original).unwrap();
    for (text, words) in [(r#"{"version": 2}"#, "upgrade pitviper"), (r#"{"version": 1}"#, "damaged"), ("", "damaged")]
    {
        rig.write("simulated.onnx", Net::load(&original).metadata("pitviper", text).bytes());
        rig.run("check").fails(78, &[words]);
    }
}
