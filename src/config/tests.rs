use super::*;

const MINIMAL: &str = "cameras:\n  visible:\n    source: csi://0\nmodel:\n  path: m.onnx\n";

fn load(text: &str) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("gate.yaml"), text).unwrap();
    Config::load(&folder.path().join("gate.yaml"))
}

/// The settings, without what depends on the temporary folder.
fn settings(text: &str) -> String {
    let config = load(text).unwrap();
    serde_json::to_string(&config).unwrap().replace(config.path.parent().unwrap().to_str().unwrap(), "")
}

#[test]
fn the_samples_commented_values_are_the_defaults() {
    let sample = include_str!("../../configs/rig.yaml");
    // `#key: value` is a default, and `# key: value` an example.
    let uncommented = |line: &str| {
        if line.trim_start().strip_prefix('#').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            line.replacen('#', "", 1)
        } else {
            line.into()
        }
    };
    let all = sample.lines().map(uncommented).collect::<Vec<_>>().join("\n");
    assert!(all.len() + 15 < sample.len());
    assert_eq!(settings(&all), settings(sample));
}

#[test]
fn a_bom_crlf_and_other_letter_case_change_nothing() {
    let plain = format!("{MINIMAL}  backend: cpu\n  engine: {{overlap: false}}\n");
    let windows = format!("\u{feff}{}", plain.replace("cpu", "CPU").replace("false", "FALSE").replace('\n', "\r\n"));
    assert_eq!(settings(&windows), settings(&plain));
    assert_eq!(load(&MINIMAL.replace("csi://0", "CSI://1")).unwrap().cameras.visible.unwrap().resolved, Source::Csi(1));
}

#[test]
fn an_empty_section_has_its_defaults() {
    assert_eq!(
        settings(&format!("{MINIMAL}  engine:\n  classes:\nfusion:\n  # mode: blend\nzones:\noutputs:\n")),
        settings(MINIMAL)
    );
}

#[test]
fn each_mistake_gives_its_line_and_its_fix() {
    for (addition, words) in [
        ("  min_scor: 0.3", ["line 6", "did you mean `min_score`"]),
        ("  min_score: 25", ["line 6", "from 0 to 1"]),
        ("  min_score: .nan", ["line 6", "min_score"]),
        ("  min_score: 0,3", ["line 6", "with a point"]),
        ("  backend: gpu", ["line 6", "auto, tensorrt, cpu"]),
        ("  path: again.onnx", ["line 6", "path"]),
        ("  labels: absent.txt", ["line 6", "cannot read"]),
        ("\tbackend: cpu", ["line 6", "tab"]),
        ("name: a/b", ["line 6", "without / + or #"]),
        ("version: 2", ["line 6", "reads version 1"]),
        ("outputs:\n  journal:\n    max_per_secnd: 1", ["line 8", "max_per_second"]),
        (
            "zones:\n- {name: a, polygon: [[0, 0], [9, 0], [9, 9]]}\n- name: b\n  polygon: [[0, 0], [0.5, 0], [1, 1]]",
            ["line 9", "write pixels"],
        ),
        ("fusion: {calibration: absent.yaml}", ["absent.yaml", "pitviper calibrate"]),
    ] {
        let error = load(&format!("{MINIMAL}{addition}\n")).unwrap_err();
        assert!(
            error.exit_status() == 78 && words.iter().all(|word| error.message.contains(word)),
            "{addition}: {error}"
        );
    }
}

#[test]
fn seeded_damage_never_causes_a_panic() {
    let mut refused = 0;
    for seed in 0..500 {
        let (mut random, mut text) = (
            fastrand::Rng::with_seed(seed),
            format!("{MINIMAL}max_fps: 9\nlines: [{{name: a, from: [1, 2], to: [30, 4]}}]\n"),
        );
        let piece = ["&a ", "*a", "[", "{", ": ", "-", "\n", "1e99", "\"", "!!", "~", "\0"][random.usize(..12)];
        text.insert_str(random.usize(..text.len()), piece);
        refused += load(&text).map_or_else(|error| u32::from(error.exit_status() == 78), |_| 0);
    }
    assert!(refused > 300);
}
