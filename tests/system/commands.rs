//! The smaller commands.

use crate::support::daemon::Daemon;
use crate::support::*;

#[test]
fn bad_usage_exits_2_and_a_missing_rig_file_78() {
    let rig = Rig::new("");
    Outcome::of(rig.program().arg("fly")).fails(2, &["fly"]);
    Outcome::of(rig.program().args(["run", "--config", "absent.yaml"])).fails(78, &["absent.yaml", "pitviper init"]);
}

#[test]
fn every_sample_rig_file_passes_check() {
    let rig = Rig::simulated_once();
    let files = std::fs::read_dir(repository("configs")).unwrap().map(|entry| entry.unwrap().path());
    let samples: Vec<_> = files.filter(|path| path.extension().unwrap() == "yaml").collect();
    assert_eq!(samples.len(), 5);
    for sample in samples {
        rig.write("rig.yaml", std::fs::read_to_string(sample).unwrap().replace("yolox_nano.onnx", "simulated.onnx"));
        rig.run("check").ok();
    }
}

#[test]
fn the_schemas_are_current() {
    for name in ["rig", "message"] {
        let made = Outcome::of(Rig::new("").program().args(["generate", &format!("{name}-schema")])).ok().stdout;
        let file = format!("configs/{name}.schema.json");
        assert!(
            made == std::fs::read_to_string(repository(&file)).unwrap(),
            "run `pitviper generate {name}-schema >{file}`"
        );
    }
}

#[test]
fn without_footage_the_demo_says_so_and_runs_the_simulated_rig() {
    let rig = Rig::new("");
    // With no PATH there is no curl, so nothing is downloaded.
    let mut demo = Daemon::spawn(
        rig.program()
            .args(["demo", "--json"])
            .env("PITVIPER_TEST_DATA", "absent")
            .env("XDG_CACHE_HOME", rig.path("cache"))
            .env("PATH", "/absent"),
    );
    demo.next(|message| message["detections"][0]["label"] == "person");
    demo.stop();
    assert!(demo.log().contains("not at hand"));
    assert!(demo.log().contains("knows only"));
}

#[test]
fn init_writes_a_working_rig_and_replaces_none_unasked() {
    let rig = Rig::new("mine");
    rig.run("init").fails(1, &["--force"]);
    rig.run("init --force").ok();
    rig.run("check").ok();
    assert_eq!(rig.read("rig.yaml.old"), "mine");
}

#[test]
fn writing_the_demo_keeps_what_was_there() {
    let rig = Rig::new("first");
    let write = |flags: &[&str]| Outcome::of(rig.program().args(["demo", "--write", "."]).args(flags)).ok().stderr;
    assert!(write(&[]).contains("rig.yaml.old"));
    assert!(write(&["--loop"]).is_empty());
    rig.write("rig.yaml", "second");
    write(&[]);
    assert_eq!([rig.read("rig.yaml.old"), rig.read("rig.yaml.old2")], ["first", "second"]);
}

#[test]
fn check_warns_of_a_missing_timing_cache() {
    let rig = Rig::simulated_once();
    rig.append("  engine: {timing_cache: absent.timing}\noutputs: {mqtt: {url: 'MQTT://localhost'}}");
    assert!(rig.run("check --json").json()["warnings"].to_string().contains("absent.timing"));
}

#[test]
fn doctor_names_jetpack_4_and_a_slow_power_mode() {
    let mut rig = Rig::simulated_once();
    rig.write("root/etc/nv_tegra_release", "# R32 (release), REVISION: 7.1");
    let power_modes = "< POWER_MODEL ID=0 NAME=MODE_15W_2CORE >\n\
                       < POWER_MODEL ID=8 NAME=MODE_20W_6CORE >\n\
                       < POWER_MODEL ID=6 NAME=MODE_20W_2CORE >";
    rig.write("root/etc/nvpmodel.conf", power_modes);
    rig.write("root/var/lib/nvpmodel/status", "pmode:0000");
    rig.env.push(("PITVIPER_SYSROOT", rig.path("root")));
    let outcome = rig.run("doctor");
    assert_eq!(outcome.status, 1, "{}", outcome.stdout);
    assert!(outcome.stdout.contains("JetPack 4"), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("nvpmodel -m 8"), "{}", outcome.stdout);
}

#[test]
fn bench_reports_the_pair_beside_the_engine() {
    let report = Rig::simulated_once().run("bench --json --seconds 1").json();
    assert_eq!(report["backend"], "cpu", "{report}");
    assert!(number(&report["detections_per_pair"]) >= 1.0, "{report}");
    for key in ["pair_ms", "engine_ms"] {
        let median = number(&report[key]["p50"]);
        assert!(median > 0.0, "{report}");
        assert!(number(&report[key]["p99"]) >= median, "{report}");
    }
}

#[test]
fn bench_divides_by_the_runs_that_a_pair_needs() {
    for (setting, runs) in [("mode: late", 2.0), ("mode: blend", 1.0), ("infrared_model: {path: simulated.onnx}", 1.0)]
    {
        let rig = Rig::simulated_once();
        rig.edit("fusion:", &format!("fusion:\n  {setting}"));
        let report = rig.run("bench --json --seconds 1").json();
        let p50 = |key: &str| report[key]["p50"].as_f64();
        assert_eq!(p50("infrared_engine_ms").is_some(), setting.starts_with("infrared"));
        let bare = runs * p50("engine_ms").unwrap() + p50("infrared_engine_ms").unwrap_or(0.0);
        assert!((number(&report["ratio"]) - p50("pair_ms").unwrap() / bare).abs() < 1e-3, "{report}");
    }
}

#[test]
fn bench_says_what_it_made_up() {
    let rig = Rig::simulated_once();
    rig.write("rig.yaml", "cameras: {visible: {source: bad.jpg}}\nmodel: {path: simulated.onnx}");
    rig.write("bad.jpg", "no picture");
    let log = rig.run("bench --seconds 1").ok().stderr;
    assert!(log.contains("bad.jpg"), "{log}");
    assert!(log.contains("this rig has one camera"), "{log}");
}

#[test]
fn eval_reads_yolo_labels_and_names_a_wrong_line() {
    let rig =
        Rig::new("cameras: {visible: {source: pictures}}\nmodel: {path: model.onnx, labels: [bat], min_score: 0.05}");
    let bat = [48.0, 48.0, 24.0, 48.0, 0.9];
    let net = onnx::Net::giving(96, &[1, 5, 189], |at| if at % 189 == 0 { bat[at as usize / 189] } else { 0.0 });
    rig.write("model.onnx", net.bytes());
    rig.write("pictures/.hidden.png", "");
    for file in ["pictures/a.png", "pictures/b.png"] {
        image::GrayImage::new(96, 96).save(rig.path(file)).unwrap();
    }
    rig.write("labels/a.txt", "\u{feff}0 0.5 0.5 0.25 0.5\r\n");
    rig.write("labels/b.txt", "0 0.1 0.1 0.1 0.1\n");
    assert!((number(&rig.run("eval --json --labels labels").json()["visible"]["map50"]) - 51.0 / 1.01).abs() < 0.01);
    rig.write("labels/b.txt", "\n0 48 48 24 48\n");
    rig.run("eval --labels labels").fails(78, &["b.txt, line 2"]);
}
