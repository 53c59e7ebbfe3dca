//! Recorded folders, and the programs that work on them.

use std::process::Command;

use serde_json::{Value, json};

use super::*;

/// The simulated rig, with that many of its pairs recorded in `pairs`.
pub fn simulation(count: usize) -> Rig {
    let rig = Rig::simulated_once();
    rig.run(&format!("record --output pairs --count {count}")).ok();
    rig
}

/// A command with its arguments, given the rig file of the folder `pairs`.
pub fn run(rig: &Rig, arguments: &str) -> Outcome {
    Outcome::of(rig.program().args(arguments.split(' ')).args(["--config", "pairs/rig.yaml"]))
}

pub fn read_json(rig: &Rig, file: &str) -> Value {
    serde_json::from_str(&rig.read(file)).unwrap()
}

/// Sorted, and without hidden ones.
pub fn file_names(rig: &Rig, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(rig.path(folder)).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

/// Writes `corrected.json`: the simulation's true boxes for the recorded pairs.
pub fn correct_labels(rig: &Rig) {
    let truth = read_json(rig, "labels.json");
    let mut images = list(&read_json(rig, "pairs/labels.json")["images"]).to_vec();
    for image in &mut images {
        image["id"] = image["source_frame"].clone();
    }
    let is_recorded = |annotation: &&Value| images.iter().any(|image| image["id"] == annotation["image_id"]);
    let annotations: Vec<&Value> = list(&truth["annotations"]).iter().filter(is_recorded).collect();
    let corrected = json!({ "images": images, "annotations": annotations, "categories": truth["categories"] });
    rig.write("corrected.json", corrected.to_string());
}

/// A script of the repository, in the rig's folder and in the Python that the variable `python` names.
pub fn script(rig: &Rig, python: &str, script: &str) -> Option<Command> {
    let mut command = Command::new(tool(python)?);
    command.arg(repository(script)).current_dir(rig.path("")).env("XDG_STATE_HOME", rig.path("state"));
    Some(command)
}

/// scripts/train.py, with the binary that is being tested.
pub fn training_tool(rig: &Rig) -> Option<Command> {
    let mut command = script(rig, "PITVIPER_TEST_TRAINING", "scripts/train.py")?;
    command.arg("--pitviper").arg(rig.program().get_program());
    Some(command)
}
