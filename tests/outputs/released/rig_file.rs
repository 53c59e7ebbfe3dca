//! The rig file's keys and words.

use serde_json::json;

use super::listing::{self, assert_kept, read_stored};
use crate::support::*;

#[test]
fn every_key_keeps_its_type_and_its_words() {
    let mut keys = listing::of_schema("rig-schema");
    // A key may become optional.
    keys.retain(|line| !line.ends_with(" is required"));
    assert_kept("rig-keys.txt", &keys);
}

#[test]
fn a_rig_file_that_sets_every_key_passes_check() {
    let rig_file = read_stored("every-key.yaml");
    for line in read_stored("rig-keys.txt").lines() {
        let Some((path, _)) = line.split_once(": ") else { continue };
        let key = path.rsplit('.').next().unwrap().trim_end_matches("[]");
        assert!(rig_file.contains(&format!(" {key}:")) || rig_file.contains(&format!("\n{key}:")), "{key} is not set");
    }
    let rig = Rig::full();
    rig.write("rig.yaml", &rig_file);
    rig.write("calibration.yaml", &read_stored("calibration.yaml"));
    rig.write("names.txt", "person\ncar\n");
    image::GrayImage::new(64, 64).save(rig.path("blank.png")).unwrap();
    run(&mut rig.command("check"));
}

/// Whether `check` reads the whole rig file, and so comes to the model, which is absent. Many words would not suit any
/// one model.
fn is_accepted(rig: &Rig, path: &str, word: &str) -> bool {
    let mut settings = json!({
        "cameras": { "infrared": { "source": "/dev/v4l/by-id/pitviper-test-absent" } },
        "model": { "path": "absent.onnx" },
    });
    let mut setting = &mut settings;
    for key in path.split('.') {
        setting = &mut setting[key];
    }
    *setting = word.into();
    rig.write("rig.yaml", &format!("{settings:#}"));
    let output = rig.command("check").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    errors.contains(rig.path("absent.onnx").to_str().unwrap())
}

#[test]
fn every_word_and_synonym_is_accepted() {
    let rig = Rig::light();
    assert!(!is_accepted(&rig, "model.family", "unheard-of"));
    let lines = read_stored("rig-keys.txt") + &read_stored("rig-synonyms.txt");
    for (path, word) in lines.lines().filter_map(|line| line.split_once(" = ")) {
        // These take the words of `cameras.infrared` and `model`, apart from some that make no sense for them.
        if !path.starts_with("cameras.visible.") && !path.starts_with("fusion.infrared_model.") {
            assert!(is_accepted(&rig, path, word), "{path}: {word}");
        }
    }
}
