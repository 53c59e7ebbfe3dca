//! The build process and the cache, with the real TensorRT-RTX library, which builds without a GPU.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::board::compile_library;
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
fn each_cameras_input_gets_an_engine_unless_tailoring_is_off() {
    let Some(library) = tool("PITVIPER_TEST_RTX") else { return };
    let Some(data) = data() else { return };
    let mut rig = Rig::msrs(&data, 2, &format!("model:\n  path: {}/models/yolov5n.onnx", data.display()));
    rig.env.push(("LD_LIBRARY_PATH", library));
    rig.resize_pictures("visible", [1280, 720]);
    let inputs = || -> Value {
        let built = rig.run("build --json").json();
        list(&built["engines"]).iter().map(|engine| json!([engine["input"], engine["tailored"]])).collect()
    };
    assert_eq!(inputs(), json!([[[640, 384], true], [[640, 512], true]]));
    rig.append("  tailor: false");
    assert_eq!(inputs(), json!([[[640, 640], false]]));
}

/// TensorRT-RTX keeps all of a network's intermediate tensors in the workspace, and this one's take 20 MB.
#[test]
fn too_small_a_workspace_fails_the_build_and_the_advised_larger_one_builds() {
    let Some(rig) = rig() else { return };
    let Some(data) = data() else { return };
    rig.edit("simulated.onnx", &format!("{}/models/yolov5n.onnx", data.display()));
    rig.append("  engine: {workspace_mb: 16}");
    rig.run("build").fails(1, &["raise `model.engine.workspace_mb` from 16"]);
    rig.edit("workspace_mb: 16", "workspace_mb: 64");
    assert_eq!(build(&rig)["precision"], "fp16");
}

#[test]
fn the_cache_is_brought_down_to_cache_mb_and_the_engine_in_use_stays() {
    let Some(rig) = rig() else { return };
    rig.write("state/pitviper/engines/unused.engine", vec![0; 3 << 20]);
    let in_use = std::path::PathBuf::from(build(&rig)["file"].as_str().unwrap());
    assert_eq!(rig.cached("engine").len(), 2);
    rig.append("  engine: {cache_mb: 2}");
    build(&rig);
    assert_eq!(rig.cached("engine"), [in_use]);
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
fn nvidias_plugins_are_registered_before_the_model_is_parsed() {
    let Some(mut rig) = rig() else { return };
    let plugins = "#include <stdio.h>\n\
                   _Bool initLibNvInferPlugins(void *logger, char *space) { return fopen(\"registered\", \"w\"); }";
    compile_library(&rig, "libnvinfer_plugin.so.1", plugins, &[]);
    let folders = std::env::join_paths([&rig.env[0].1, &rig.path("lib")]).unwrap();
    rig.env[0].1 = folders.into();
    // Nothing that comes after parsing is reached.
    refused_by_the_parser(&rig);
    rig.run("build").fails(78, &["could not parse"]);
    assert!(rig.path("registered").exists());
}

/// Stands before the real worker. It notes each build's recipe and workspace in `builds`, and fails those that match a
/// line of `failing`, in the words of the file `error`.
const FAULTY_WORKER: &str = r#"#!/bin/sh
cat >job
if grep -o '"recipe":"[a-z0-9]*","workspace_mb":[0-9]*' job >>builds && grep -q -f failing job; then
    printf '\001pitviper {"Done":{"Err":{"blame":"System","message":"%s"}}}\n' "$(cat error)"
    exit
fi
exec "$REAL_WORKER" "$@" <job
"#;

/// A rig with a small FP16 model and [`FAULTY_WORKER`].
fn faulty_rig(failing: &str, error: &str) -> Option<Rig> {
    let mut rig = rig()?;
    let mut net = Net::new(17);
    net.input("images", HALF, &[1, 3, 96, 96]);
    let mean = net.op("ReduceMean", &["images"], &[I("keepdims", 0)]);
    let one = net.halves(&[1, 1, 189], (0..189).map(|row| if row == 7 { 0.9 } else { 0.0 }));
    let scores = net.op("Mul", &[&one, &mean], &[]);
    let boxes = net.halves(&[1, 4, 189], [40.0; 4 * 189]);
    let all = net.concat(&[&boxes, &scores], 1);
    net.output("output", &all, HALF, &[1, 5, 189]);
    rig.write("model.onnx", net.bytes());
    rig.write("rig.yaml", "cameras: {visible: {source: 'simulated://'}}\nmodel:\n  path: model.onnx\n  labels: [a]\n");

    rig.write("worker", FAULTY_WORKER);
    std::fs::set_permissions(rig.path("worker"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.write("failing", failing);
    rig.write("error", error);
    rig.env.push(("REAL_WORKER", rig.program().get_program().into()));
    rig.env.push(("PITVIPER_WORKER", rig.path("worker")));
    Some(rig)
}

/// The builds since the last call, such as `fp16 1024`.
fn take_builds(rig: &Rig) -> Vec<String> {
    let builds = rig.read("builds").replace("\"recipe\":\"", "").replace("\",\"workspace_mb\":", " ");
    rig.write("builds", "");
    builds.lines().map(String::from).collect()
}

#[test]
fn a_shortage_of_gpu_memory_shrinks_the_workspace_until_a_later_build_has_room() {
    let Some(rig) = faulty_rig("\"workspace_mb\":512", "Cuda Runtime (out of memory)") else { return };
    rig.append("  engine: {workspace_mb: 512}");
    let shrunk = build(&rig);
    assert_eq!(take_builds(&rig), ["fp16 512", "fp16 128"]);
    assert_eq!(shrunk["provisional"]["retries"], 0, "{shrunk}");
    assert!(rig.cached("timing").is_empty());

    rig.write("failing", "");
    let whole = build(&rig);
    assert_eq!(take_builds(&rig), ["fp16 512"]);
    assert_eq!(whole.get("provisional"), None, "{whole}");
    assert_eq!(rig.cached("timing").len(), 1);
    assert_eq!(build(&rig)["built"], false);
}

#[test]
fn fp32_that_the_machine_caused_is_kept_for_starts_and_replaced_when_fp16_builds() {
    let Some(rig) = faulty_rig("\"recipe\":\"fp16\"", "Cuda Runtime (unknown error)") else { return };
    assert!(rig.run("build").ok().stdout.contains("Provisional"));
    assert_eq!(take_builds(&rig), ["fp16 1024", "fp32 1024"]);

    // A start takes the stored engine as it is, and then fails for want of a GPU.
    rig.append("  backend: tensorrt");
    rig.run("run").fails(1, &["PROVISIONAL", "CUDA"]);
    assert!(take_builds(&rig).is_empty());

    let kept = build(&rig);
    assert_eq!(take_builds(&rig), ["fp16 1024"]);
    assert_eq!(kept["precision"], "fp32", "{kept}");
    assert_eq!(kept["provisional"]["retries"], 1, "{kept}");

    rig.write("failing", "");
    let better = build(&rig);
    assert_eq!(better["precision"], "fp16", "{better}");
    assert_eq!(better.get("provisional"), None, "{better}");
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
