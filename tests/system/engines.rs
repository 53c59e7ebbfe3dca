//! The build process and the cache, with the real TensorRT-RTX library, which builds without a GPU.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::daemon::{Daemon, wait_until};
use crate::support::onnx::*;
use crate::support::*;

fn rig() -> Option<Rig> {
    let mut rig = Rig::simulated_once();
    rig.env.push(("LD_LIBRARY_PATH", tool("PITVIPER_TEST_RTX")?));
    Some(rig)
}

#[track_caller]
fn build(rig: &Rig) -> Value {
    rig.run("build --json").json()["engines"][0].clone()
}

#[test]
fn an_engine_is_built_once_for_each_content_and_option() {
    let Some(rig) = rig() else { return };
    let first = build(&rig);
    assert_eq!(first["built"], true, "{first}");
    assert_eq!(first["precision"], "fp32", "{first}");
    assert_eq!(first["verdict"]["check"], "unverified", "{first}");
    assert!(first["remarks"][0].as_str().unwrap().contains("no FP16 switch"));
    assert_eq!(build(&rig)["built"], false);

    let path = rig.path("simulated.onnx");
    let written = path.metadata().unwrap().modified().unwrap();
    rig.write("simulated.onnx", Net::load(&path).metadata("version", "2").bytes());
    std::fs::File::open(&path).unwrap().set_modified(written).unwrap();
    assert_eq!(build(&rig)["built"], true);
    rig.append("  engine: {precision: FP32}");
    assert_eq!(build(&rig)["built"], true);
    assert_eq!(rig.cached("engine").len(), 3);
}

#[test]
fn the_shared_fp16_model_builds_in_fp16() {
    let Some(rig) = rig() else { return };
    let Some(data) = data() else { return };
    rig.edit("simulated.onnx", &format!("{}/models/yolov5n.onnx", data.display()));
    assert_eq!(build(&rig)["precision"], "fp16");
}

#[test]
fn an_empty_cut_or_altered_engine_is_built_again_once() {
    let Some(rig) = rig() else { return };
    let path = build(&rig)["file"].as_str().unwrap().to_owned();
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[2000] ^= 1];
    for damage in damages {
        let mut bytes = std::fs::read(&path).unwrap();
        damage(&mut bytes);
        std::fs::write(&path, bytes).unwrap();
        assert!(rig.run("build").ok().stderr.contains("damaged"));
        assert_eq!(build(&rig)["built"], false);
    }
}

#[test]
fn a_kill_at_any_point_ends_in_a_working_build() {
    let Some(rig) = rig() else { return };
    let started = std::time::Instant::now();
    build(&rig);
    let length = started.elapsed();
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..8 {
        std::fs::remove_dir_all(rig.path("state")).unwrap();
        let mut process = Daemon::spawn(&mut rig.command("build"));
        std::thread::sleep(length.mul_f64(random.f64()).max(Duration::from_millis(5)));
        if round % 2 == 0 {
            process.signal(Signal::KILL);
            process.exit();
        } else {
            process.kill_workers();
            assert_eq!(process.exit(), Some(0), "{}", process.log());
        }
        build(&rig);
        assert_eq!(rig.cached("engine").len(), 1);
        assert!(rig.cached("untested").is_empty());
    }
}

/// The CPU back end takes a pooling of this kind, and TensorRT does not.
fn refused_by_the_parser(rig: &Rig) {
    let mut net = Net::giving(96, &[1, 84, 189], |_| 0.0);
    net.named("MaxPool", &["images"], &[Ints("kernel_shape", vec![2, 2]), Ints("dilations", vec![2, 2])], &["dilated"]);
    net.graph().node[0].input[0] = "dilated".into();
    rig.write("simulated.onnx", net.bytes());
}

#[test]
fn the_real_parsers_error_is_shown_and_remembered() {
    let Some(rig) = rig() else { return };
    refused_by_the_parser(&rig);
    let words = ["TensorRT-RTX 1.7", "could not parse", "node_dilated", "dilation"];
    Outcome::of(rig.program().args(["inspect", "simulated.onnx"])).fails(78, &words);
    rig.run("check").fails(78, &words);
    rig.run("build").fails(78, &words);
    rig.append("  backend: tensorrt");
    rig.run("run").fails(78, &["remembered", "node_dilated"]);
}

#[test]
fn a_cache_that_cannot_be_written_is_found_before_building() {
    let Some(rig) = rig() else { return };
    rig.write("state/pitviper/engines", "a file is in the way");
    let outcome = rig.run("build");
    assert!(!outcome.stderr.contains("building"));
    outcome.fails(1, &["cannot be stored", "state_dir"]);
}

#[test]
fn a_second_build_waits_for_the_lock() {
    let Some(rig) = rig() else { return };
    std::fs::create_dir_all(rig.path("state/pitviper/engines")).unwrap();
    let lock = std::fs::File::open(rig.path("state/pitviper/engines")).unwrap();
    lock.lock().unwrap();
    rig.append("  backend: tensorrt");
    let mut daemon = Daemon::start(&rig);
    wait_until(|| daemon.log(), || rig.run("status").stdout.contains("waiting for another"));
    assert!(daemon.stop().is_empty());
    assert!(rig.cached("engine").is_empty());
}

/// The status has these objects only with TensorRT, so the listings in tests/stored/release-1 lack their fields.
#[test]
fn work_and_the_verdict_keep_their_released_fields() {
    let Some(rig) = rig() else { return };
    let verdict = &build(&rig)["verdict"];
    for field in ["check", "reason"] {
        assert!(verdict[field].is_string(), "{field} in {verdict}");
    }
    for field in ["pictures", "objects", "compared", "matched"] {
        assert!(verdict[field].is_u64(), "{field} in {verdict}");
    }
    for field in ["mean_iou", "max_score_error"] {
        assert!(verdict[field].is_f64(), "{field} in {verdict}");
    }

    // The daemon's work lasts for as long as it waits for the lock.
    std::fs::remove_file(rig.cached("engine").remove(0)).unwrap();
    let lock = std::fs::File::open(rig.path("state/pitviper/engines")).unwrap();
    lock.lock().unwrap();
    rig.append("  backend: tensorrt");
    let daemon = Daemon::start(&rig);
    wait_until(|| daemon.log(), || rig.run("status").stdout.contains("waiting for another"));
    let work = &rig.run("status --json").json()["work"];
    assert!(work["doing"].is_string(), "{work}");
    assert!(work["seconds"].is_u64(), "{work}");
    assert_eq!(work.get("fraction"), Some(&Value::Null), "{work}");
}

#[test]
fn without_memory_for_both_detection_pauses_and_resumes_when_the_new_engine_fails() {
    let Some(rig) = rig() else { return };
    rig.write("rig.yaml", rig.read("rig.yaml").replace("loop: false", "loop: true"));
    rig.append("  backend: cpu\n  engine: {build_memory_mb: 100000000}");
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    // The engine builds, and then cannot be loaded for want of a GPU.
    rig.edit("backend: cpu", "backend: tensorrt");
    daemon.signal(Signal::HUP);
    daemon.logs("detection PAUSES");
    daemon.logs("REJECTED");
    assert_eq!(daemon.in_mode("fused")["model"]["check"], "reference");
    daemon.stop();
}

#[test]
fn a_missing_library_or_gpu_is_a_message() {
    let mut jetson = Rig::simulated_once();
    if jetson.run("doctor").stdout.contains("with its ONNX parser") {
        return skip("a machine without TensorRT").unwrap_or(());
    }
    jetson.write("root/etc/nv_tegra_release", "# R35 (release), REVISION: 4.1");
    jetson.env.push(("PITVIPER_SYSROOT", jetson.path("root")));
    jetson.run("run").fails(1, &["TensorRT", "was not found", "apt install"]);
    let Some(rig) = rig() else { return };
    rig.append("  backend: tensorrt");
    rig.run("run").fails(1, &["CUDA"]);
}
