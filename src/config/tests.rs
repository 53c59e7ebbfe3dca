//! Whole rig files, good and bad.

use super::{Config, Source};
use crate::error::Result;

const MINIMAL: &str = "cameras:\n  visible:\n    source: csi://0\nmodel:\n  path: m.onnx\n";

fn load(text: &str) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate.yaml");
    std::fs::write(&path, text).unwrap();
    Config::load(&path)
}

/// The settings, without what depends on the temporary folder.
fn settings(text: &str) -> String {
    let config = load(text).unwrap();
    let folder = config.path.parent().unwrap().to_str().unwrap();
    serde_json::to_string(&config).unwrap().replace(folder, "")
}

/// In the sample rig file, `#key: value` is a default, and `# key: value` an example.
fn uncomment_default(line: &str) -> String {
    match line.trim_start().strip_prefix('#') {
        Some(comment) if comment.starts_with(char::is_alphabetic) => line.replacen('#', "", 1),
        _ => line.to_owned(),
    }
}

/// Asserts that the minimal file is refused with `addition` on its line 6, in an error that has all of `words`.
#[track_caller]
fn assert_refused(addition: &str, words: &[&str]) {
    let error = load(&format!("{MINIMAL}{addition}\n")).unwrap_err();
    assert_eq!(error.exit_status(), 78, "{error}");
    for word in words {
        assert!(error.message.contains(word), "no {word:?} in: {error}");
    }
    assert!(error.message.matches("line ").count() <= 1, "the place is given twice in: {error}");
}

#[test]
fn the_samples_commented_values_are_the_defaults() {
    let sample = include_str!("../../configs/rig.yaml");
    let lines: Vec<String> = sample.lines().map(uncomment_default).collect();
    let explicit = lines.join("\n");
    let removed_characters = sample.len() - explicit.len();
    assert!(removed_characters > 15);
    assert_eq!(settings(&explicit), settings(sample));
}

#[test]
fn a_bom_crlf_and_other_letter_case_change_nothing() {
    let plain = format!("{MINIMAL}  backend: cpu\n  engine: {{overlap: false}}\n");
    let upper_case = plain.replace("cpu", "CPU").replace("false", "FALSE");
    let windows = format!("\u{feff}{}", upper_case.replace('\n', "\r\n"));
    assert_eq!(settings(&windows), settings(&plain));

    let config = load(&MINIMAL.replace("csi://0", "CSI://1")).unwrap();
    assert_eq!(config.cameras.visible.unwrap().resolved, Source::Csi(1));
}

#[test]
fn an_empty_section_has_its_defaults() {
    let with_empty_sections = format!("{MINIMAL}  engine:\n  classes:\nfusion:\n  # mode: blend\nzones:\noutputs:\n");
    assert_eq!(settings(&with_empty_sections), settings(MINIMAL));
}

#[test]
fn a_wrong_key_gives_its_line_and_its_fix() {
    assert_refused("  min_scor: 0.3", &["line 6", "did you mean `min_score`"]);
    assert_refused("  path: again.onnx", &["line 6", "duplicate", "path"]);
    assert_refused("outputs:\n  journal:\n    max_per_secnd: 1", &["line 8", "did you mean `max_per_second`"]);
    assert_refused("zones:\n- name: yard", &["line 7", "`polygon` is missing"]);
}

#[test]
fn a_value_of_the_wrong_type_gives_its_line_and_its_fix() {
    assert_refused("  min_score: 0,3", &["line 6", "with a point"]);
    assert_refused("max_fps: fast", &["line 6", "with a point"]);
    assert_refused("  engine: {cache_mb: 1GB}", &["line 6", "whole number"]);
    assert_refused("outputs: {http: {max_clients: -1}}", &["line 6", "whole number"]);
    assert_refused("tracking: {enabled: maybe}", &["line 6", "write true or false"]);
    assert_refused("  backend: gpu", &["line 6", "write one of: auto, tensorrt, cpu\n"]);
    assert_refused("  classes: person", &["line 6", "must be a list"]);
    assert_refused("  engine: fast", &["line 6", "against configs/rig.yaml"]);
    assert_refused("name: &word gate\nmax_fps: *word", &["line 7", "with a point"]);
}

#[test]
fn a_syntax_error_gives_its_line_and_its_fix() {
    assert_refused("\tbackend: cpu", &["line 6", "does not allow tabs"]);
    assert_refused("fusion:\n\tmode: late", &["line 7", "does not allow tabs"]);
    assert_refused("  classes: [person]]", &["line 6", "Check the indentation"]);
}

#[test]
fn a_value_that_cannot_be_used_gives_its_line_and_its_fix() {
    assert_refused("  min_score: 25", &["line 6", "from 0 to 1"]);
    assert_refused("  min_score: .nan", &["line 6", "min_score"]);
    assert_refused("  labels: absent.txt", &["line 6", "cannot read"]);
    assert_refused("name: a/b", &["line 6", "without / + or #"]);
    assert_refused("version: 2", &["line 6", "reads version 1"]);
    assert_refused("fusion: {calibration: absent.yaml}", &["absent.yaml", "pitviper calibrate"]);

    let good_zone = "- {name: a, polygon: [[0, 0], [9, 0], [9, 9]]}";
    let bad_zone = "- name: b\n  polygon: [[0, 0], [0.5, 0], [1, 1]]";
    assert_refused(&format!("zones:\n{good_zone}\n{bad_zone}"), &["line 9", "`zones.1.polygon`", "write pixels"]);
}

#[test]
fn an_error_does_not_send_control_characters_to_the_terminal() {
    assert_refused(r#"  backend: "\e[2J""#, &["`***` is not a choice", "6 |   backend: ***"]);
}

#[test]
fn a_line_is_shown_as_far_as_it_can_hold_no_secret() {
    assert_refused("  backend: gpu # a remark", &["`gpu` is not a choice", "6 |   backend: gpu"]);
    assert_refused("  engine: {cache_mb: 1GB}", &["6 |   engine: {cache_mb: 1GB}"]);
    assert_refused("outputs: {http: {token: a}}", &["unknown key `token`", "6 | outputs: {http: {token: ***"]);
    assert_refused("outputs:\n  mqtt:\n    url: 'a'b", &["8 |     url: ***", "column", "`outputs.mqtt"]);
}

#[test]
fn seeded_damage_never_causes_a_panic() {
    const INSERTIONS: [&str; 12] = ["&a ", "*a", "[", "{", ": ", "-", "\n", "1e99", "\"", "!!", "~", "\0"];
    let mut refused = 0;
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = format!("{MINIMAL}max_fps: 9\nlines: [{{name: a, from: [1, 2], to: [30, 4]}}]\n");
        let insertion = INSERTIONS[random.usize(..INSERTIONS.len())];
        text.insert_str(random.usize(..text.len()), insertion);
        if load(&text).is_err_and(|error| error.exit_status() == 78) {
            refused += 1;
        }
    }
    assert!(refused > 300);
}

#[test]
fn an_alarm_that_could_never_work_is_refused_with_its_fix() {
    let yard = "zones: [{name: yard, polygon: [[0, 0], [9, 0], [9, 9]], classes: [car]}]\n";
    for (keys, words) in [
        ("zone: yarde", "write `yard`"),
        ("line: yard", "add it under `lines`"),
        ("zone: yard, classes: [person]", "ignores `person`"),
        ("direction: left_to_right", "add `line`"),
        ("above_c: 80", "add `cameras.infrared`"),
        ("above_c: 80, classes: [car]", "second alarm"),
        ("above_c: ", "is blank"),
        ("for_s: 3", "`min_duration_s`"),
        ("seen_by: both", "no infrared camera"),
        ("seen_by: radar", "any, both, visible, infrared"),
        ("schedule: {from: sunset}", "`location: {latitude"),
        ("schedule: {from: '25:00'}", "no time of day"),
        ("schedule: {from: '08:00', to: '8:00'}", "always or never"),
        ("schedule: {days: []}", "never armed"),
        ("schedule: {days: [sat]}, always_armed: true", "contradicts"),
        ("min_score: 50", "from 0 to 1"),
    ] {
        assert_refused(&format!("{yard}alarms: [{{name: a, {keys}}}]"), &[words]);
    }
    assert_refused("alarms: [{name: a}, {name: a}]", &["used twice"]);
    assert_refused("alarms: [{classes: [person]}]", &["needs a `name`"]);
    assert_refused("location: {latitude: 116.4, longitude: 48.2}", &["location.latitude"]);
    assert_refused("outputs: {rtsp: {listen: '0.0.0.0:8554'}}", &["add `password_file`"]);
    assert_refused("outputs: {webhook: {url: 'https://me:secret@example.org/'}}", &["name a `token_file`"]);
}

#[test]
fn a_time_needs_no_quotes_and_only_a_rig_of_heat_alarms_needs_no_model() {
    let scheduled = |times: &str| settings(&format!("{MINIMAL}alarms:\n- name: a\n  schedule: {times}\n"));
    assert_eq!(scheduled("{from: 22:00, to: 6:30}"), scheduled("{from: '22:00', to: '06:30'}"));
    let rig = |alarm: &str| load(&format!("cameras: {{infrared: {{source: 'simulated://'}}}}\nalarms: [{alarm}]"));
    assert!(!rig("{name: a, above_c: 80}").unwrap().has_model());
    for alarm in ["", "{name: a}"] {
        assert!(rig(alarm).unwrap_err().message.contains("`model`: this is missing"));
    }
}
