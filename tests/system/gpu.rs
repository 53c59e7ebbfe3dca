//! The main path, on a real GPU with TensorRT. scripts/test-gpu.sh runs these.

use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, children, wait_until};
use crate::support::forms::{self, wrap};
use crate::support::onnx::*;
use crate::support::turn::{Turn, timing_cache};
use crate::support::*;

/// Two seconds of a clip. A build takes many times as long, so a swap that held up detection would exceed this.
const MAX_STEP_FRAMES: f64 = 60.0;

/// The `model` section, for the graph as exported. The timing cache is used where it suits the GPU.
fn model(data: &Path, path: &str, cache: &str) -> String {
    format!(
        "model:\n  path: {path}\n  backend: tensorrt\n  tailor: false\n  engine:\n    \
         timing_cache: {}",
        timing_cache(data, cache).display()
    )
}

fn shared(data: &Path, name: &str) -> String {
    model(data, &format!("{}/models/{name}.onnx", data.display()), name)
}

/// Replays on both back ends, and returns the GPU's messages.
#[track_caller]
fn assert_agrees_with_the_cpu(rig: &Rig, what: &str) -> Vec<Value> {
    let gpu = rig.replay();
    rig.edit("backend: tensorrt", "backend: cpu");
    let share = agreement(&gpu, &rig.replay(), 0.85);
    rig.edit("backend: cpu", "backend: tensorrt");
    figure(format_args!("{what}: {:.1}% agree with the CPU at IoU 0.85; {}", 100.0 * share, gpu[0]["model"]));
    assert!(share >= 0.95, "{what}: {share}");
    assert_eq!(gpu[0]["model"]["check"], "passed", "{what}: {share}");
    gpu
}

fn first_and_second_start(name: &str) {
    let data = data().unwrap();
    let rig = Rig::clip(&data, "smoke", &shared(&data, name));
    let mut turn = Turn::take();
    let first = rig.run("run").ok();
    turn.pass_on(&rig);
    drop(turn);
    figure(format_args!("{name}, first start:\n{}", first.stderr));
    assert!(first.stderr.contains("building a TensorRT engine"));
    let mut second = Daemon::start(&rig);
    second.in_mode("fused");
    let libraries = std::fs::read_to_string(format!("/proc/{}/maps", second.pid())).unwrap();
    assert!(libraries.contains("libnvinfer.so"));
    assert!(!libraries.contains("builder_resource"));
    assert!(!libraries.contains("onnxparser"));
    second.next(|message| number(&message["seq"]) > 300.0);
    figure(format_args!("{name}: the daemon holds {} MB", rig.run("status --json").json()["memory_mb"]));
    assert_eq!(second.exit(), Some(0));
    assert!(!second.log().contains("building"), "{}", second.log());
    assert_eq!(rig.cached("engine").len(), 1, "{}", second.log());
    let messages = second.messages();
    let fused = messages
        .iter()
        .filter(|message| message["mode"] == "fused" && !list(&message["detections"]).is_empty())
        .count();
    assert!(fused > 400, "{fused} of {}", messages.len());
    assert_eq!(messages[0]["model"]["precision"], "fp16", "{fused} of {}", messages.len());
    assert_agrees_with_the_cpu(&rig, name);
}

#[test]
#[ignore = "needs a GPU"]
fn yolov5n_is_built_at_the_first_start_and_reused_at_the_second() {
    first_and_second_start("yolov5n");
}

#[test]
#[ignore = "needs a GPU"]
fn yolox_is_built_at_the_first_start_and_reused_at_the_second() {
    first_and_second_start("yolox_nano");
}

#[test]
#[ignore = "needs a GPU"]
fn late_and_blend_agree_with_the_cpu_and_no_switch_changes_a_detection() {
    let data = data().unwrap();
    let rig = Rig::msrs(&data, 60, &format!("fusion: {{mode: late}}\n{}", shared(&data, "yolov5n")));
    Turn::take().provide_engines(&rig);
    let detections =
        |messages: Vec<Value>| messages.iter().map(|message| message["detections"].clone()).collect::<Vec<_>>();
    let late = detections(assert_agrees_with_the_cpu(&rig, "late"));
    for switch in ["    favour: cpu", "    memory: mapped", "    overlap: false"] {
        rig.append(switch);
        assert!(detections(rig.replay()) == late, "{switch}");
    }
    rig.edit("mode: late", "mode: blend");
    assert_agrees_with_the_cpu(&rig, "blend");
}

#[test]
#[ignore = "needs a GPU"]
fn a_hidden_gpu_is_named_as_the_reason_for_the_cpu() {
    let data = data().unwrap();
    let rig = Rig::msrs(&data, 1, &format!("model: {{path: {}/models/yolov5n.onnx}}", data.display()));
    let log = Outcome::of(rig.command("replay").env("CUDA_VISIBLE_DEVICES", "")).ok().stderr;
    assert!(log.contains("CUDA_VISIBLE_DEVICES") && !log.contains("building"), "{log}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_separate_infrared_model_agrees_with_the_cpu() {
    let data = data().unwrap();
    let second = shared(&data, "yolox_nano").replace("\n  backend: tensorrt", "").replace('\n', "\n  ");
    let rig = Rig::msrs(&data, 60, &format!("{}\nfusion:\n  infrared_{second}", shared(&data, "yolov5n")));
    assert_eq!(Turn::take().provide_engines(&rig), 2);
    assert_agrees_with_the_cpu(&rig, "late with two models");
}

#[test]
#[ignore = "needs a GPU"]
fn closer_looks_agree_with_the_cpu() {
    let data = data().unwrap();
    let rig = Rig::msrs(&data, 30, &format!("fusion: {{mode: late}}\n{}", shared(&data, "yolov5n")));
    rig.append("    memory: mapped");
    for camera in ["visible", "infrared"] {
        rig.edit(&format!("source: {camera}"), &format!("source: {camera}, zoom: {{tiles: [2, 2]}}"));
    }
    Turn::take().provide_engines(&rig);
    assert_agrees_with_the_cpu(&rig, "late, with zoom");
    rig.edit("mode: late", "mode: blend");
    assert_agrees_with_the_cpu(&rig, "blend, with zoom");
}

/// A rig whose frames are 640x480, so that its engine has a shape which the test data's timing cache lacks.
fn tailored_rig(data: &Path, pairs: usize) -> Rig {
    let section = shared(data, "yolov5n");
    let rig = Rig::msrs(data, pairs, &format!("fusion: {{mode: late}}\n{section}"));
    rig.edit("tailor: false", "tailor: true");
    rig
}

#[test]
#[ignore = "needs a GPU"]
fn tailored_engines_agree_with_the_cpu() {
    let rig = tailored_rig(&data().unwrap(), 60);
    rig.append("    memory: mapped");
    assert_eq!(Turn::take().provide_engines(&rig), 1);
    let provided = rig.cached("engine").len();
    assert_agrees_with_the_cpu(&rig, "tailored, late");
    rig.edit("mode: late", "mode: blend");
    assert_agrees_with_the_cpu(&rig, "tailored, blend");
    rig.edit("mode: blend", "mode: late");
    rig.edit("source: visible", "source: visible, zoom: {tiles: [2, 2]}");
    assert_agrees_with_the_cpu(&rig, "tailored, with zoom");
    assert_eq!(rig.cached("engine").len(), provided);
}

#[test]
#[ignore = "needs a GPU"]
fn two_tailored_engines_agree_with_the_cpu() {
    let rig = tailored_rig(&data().unwrap(), 60);
    rig.append("    memory: mapped");
    rig.resize_pictures("infrared", [640, 640]);
    assert_eq!(Turn::take().provide_engines(&rig), 2);
    let provided = rig.cached("engine").len();
    assert_agrees_with_the_cpu(&rig, "tailored, with an engine for each camera");
    assert_eq!(rig.cached("engine").len(), provided);
}

#[test]
#[ignore = "needs a GPU"]
fn the_exported_graphs_engine_serves_until_the_tailored_ones_are_built() {
    let rig = tailored_rig(&data().unwrap(), 10);
    // Without a rate the stills would come as fast as they are detected, and starve the build.
    rig.edit("source: visible", "source: visible, loop: true, fps: 10");
    rig.edit("source: infrared", "source: infrared, loop: true, fps: 10");
    let tailored = rig.read("rig.yaml");
    rig.edit("tailor: true", "tailor: false");
    let mut turn = Turn::take();
    rig.run("build").ok();

    rig.write("rig.yaml", tailored);
    let mut daemon = Daemon::start(&rig);
    let inputs = || rig.run("status --json").json()["model"]["tailored_to"].clone();
    daemon.in_mode("fused");
    assert!(optional_list(&inputs()).is_empty(), "{}", daemon.log());
    let missed_at_the_start = frames_without_a_model(&rig);
    wait_until(|| daemon.log(), || inputs() == json!([[640, 512]]));
    assert_eq!(daemon.in_mode("fused")["model"]["check"], "passed");
    assert_eq!(frames_without_a_model(&rig), missed_at_the_start);
    daemon.stop();
    turn.pass_on(&rig);
    figure(format_args!("upgrade:\n{}", daemon.log()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_model_trained_on_msrs_beats_late_fusion_and_passes_the_acceptance_test() {
    let data = data().unwrap();
    let rig = tailored_rig(&data, 181);
    rig.edit("backend: tensorrt", "backend: auto");
    let mut turn = Turn::take();
    let mut train = recorded::training_tool(&rig).unwrap();
    train.arg(data.join("models/yolov5n.onnx")).args([".", "--fold", "2", "--output", "trained.onnx", "--labels"]);
    figure(Outcome::of(train.arg(data.join("msrs/labels.json"))).ok().stdout);
    // A rig has built its first model before it gets a trained one, whose build then has most of its timings.
    rig.run("build").ok();
    turn.pass_on(&rig);

    let cameras = "cameras: {visible: {source: visible}, infrared: {source: infrared}}";
    let first_model = rig.read("rig.yaml");
    rig.write("rig.yaml", format!("{cameras}\nmodel:\n  path: trained.onnx\n"));
    let built = rig.run("build").ok();
    drop(turn);
    figure(format_args!("trained:\n{}{}", built.stderr, built.stdout));
    assert!(!built.stderr.contains("guess"), "{}", built.stderr);
    rig.append("  backend: tensorrt");
    assert_eq!(assert_agrees_with_the_cpu(&rig, "trained")[0]["model"]["precision"], "fp16");

    rig.write("rig.yaml", first_model);
    let report = rig.run("eval --json --full-curve --labels trained.held-back.json --model trained.onnx").json();
    let [before, after] = [0, 1].map(|model| number(&report["models"][model]["fused"]["map50"]));
    figure(format_args!("trained: mAP50 on the GPU is {before:.1} before, and {after:.1} after"));
    assert!(after >= before + 10.0);
}

fn form_agrees(input: &str, output: &str) {
    let data = data().unwrap();
    let rig =
        Rig::msrs(&data, 60, &format!("fusion: {{calibration: warp.yaml}}\n{}", model(&data, "model.onnx", "yolov5n")));
    let calibration = "version: 1\nvisible_size: [640, 480]\ninfrared_size: [640, 480]\n\
                       infrared_to_visible: [[1.01, 0.01, -3], [-0.01, 1, 2], [0.00001, 0, 1]]";
    rig.write("warp.yaml", calibration);
    wrap(&data, &rig, input, output);
    if input == "two inputs" || forms::STACKED.contains(&input) {
        forms::weigh_both(&rig);
    }
    Turn::take().provide_engines(&rig);
    assert_agrees_with_the_cpu(&rig, &format!("{input} in, {output} out"));
}

#[test]
#[ignore = "needs a GPU"]
fn two_nhwc_inputs_and_three_heads() {
    form_agrees("two inputs", "tensorflow heads");
}

#[test]
#[ignore = "needs a GPU"]
fn four_channels_and_raw_heads() {
    form_agrees("4 channels", "raw nchw");
}

#[test]
#[ignore = "needs a GPU"]
fn six_channels_and_a_graph_that_ends_in_nms() {
    form_agrees("6 channels", "onnx nms with offsets");
}

#[test]
#[ignore = "needs a GPU"]
fn a_uint8_input_a_size_input_and_a_list() {
    form_agrees("uint8 nhwc", "list with a size input");
}

/// With no timing cache for it, such a model takes minutes to build.
fn third_party_agrees(name: &str, min_score: f64) {
    let data = data().unwrap();
    let path = data.join(format!("third-party/{name}.onnx"));
    let section = format!("model: {{path: {}, backend: tensorrt, min_score: {min_score}}}", path.display());
    let rig = Rig::msrs(&data, 181, &section);
    Turn::take().provide_engines(&rig);
    assert_agrees_with_the_cpu(&rig, name);
}

#[test]
#[ignore = "needs a GPU"]
fn an_ssd_agrees_with_the_cpu() {
    third_party_agrees("ultraface_rfb_320", 0.25);
}

#[test]
#[ignore = "needs a GPU"]
fn a_picodet_agrees_with_the_cpu() {
    third_party_agrees("picodet_s_320", 0.4);
}

/// A decomposed normalisation, whose squares overflow FP16 and then give zeros, not NaN.
/// Its mean is one object's score.
fn overflowing() -> Vec<u8> {
    let mut net = Net::new(17);
    let images = net.input("images", HALF, &[1, 3, 640, 640]);
    let gain = net.halves(&[], [600.0]);
    let one = net.halves(&[], [1.0]);
    let large = net.op("Mul", &[&images, &gain], &[]);
    let square = net.op("Mul", &[&large, &large], &[]);
    let mean = net.op("ReduceMean", &[&square], &[Ints("axes", vec![1])]);
    let mean = net.op("Add", &[&mean, &one], &[]);
    let spread = net.op("Sqrt", &[&mean], &[]);
    let unit = net.op("Div", &[&large, &spread], &[]);
    let score = net.op("ReduceMean", &[&unit], &[I("keepdims", 0)]);
    let row = net.halves(&[1, 1, 8400], (0..8400).map(|row| if row == 7 { 0.8 } else { 0.0 }));
    let boxes = net.halves(&[1, 4, 8400], [100.0; 4 * 8400]);
    let scores = net.op("Mul", &[&row, &score], &[]);
    let all = net.concat(&[&boxes, &scores], 1);
    net.output("output", &all, HALF, &[1, 5, 8400]);
    net.bytes()
}

#[test]
#[ignore = "needs a GPU"]
fn an_overflow_in_fp16_is_caught_and_repaired() {
    let rig = Rig::msrs(&data().unwrap(), 10, "model: {path: model.onnx, backend: tensorrt, labels: [thing]}");
    rig.write("model.onnx", overflowing());
    let _turn = Turn::take();
    let built = rig.run("build").ok();
    figure(format_args!("overflow:\n{}{}", built.stderr, built.stdout));
    assert!(built.stderr.contains("the FP16 engine's acceptance test failed"));
    assert_eq!(assert_agrees_with_the_cpu(&rig, "repaired")[0]["model"]["precision"], "mixed");
}

#[test]
#[ignore = "needs a GPU"]
fn kills_and_a_damaged_engine_end_in_a_working_start() {
    let data = data().unwrap();
    let rig = Rig::clip(&data, "stairs", &shared(&data, "yolov5n"));
    let _turn = Turn::take();
    let mut daemon = Daemon::start(&rig);
    daemon.logs("INT64");
    let workers = children(daemon.pid());
    daemon.signal(Signal::KILL);
    daemon.exit();
    let is_gone = |pid: &u32| match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        // A zombie has ended too.
        Ok(stat) => stat.contains(") Z"),
        Err(_) => true,
    };
    wait_until(|| "the builder to end with its parent".into(), || workers.iter().all(is_gone));

    let daemon = Daemon::start(&rig);
    daemon.logs("INT64");
    daemon.kill_workers();
    daemon.logs("workspace of 256 MB");
    daemon.in_mode("fused");
    drop(daemon);

    let engine = rig.cached("engine").remove(0);
    let mut bytes = std::fs::read(&engine).unwrap();
    bytes[1_000_000] ^= 1;
    std::fs::write(engine, bytes).unwrap();
    let daemon = Daemon::start(&rig);
    daemon.logs("damaged");
    assert_eq!(daemon.in_mode("fused")["model"]["check"], "passed");
}

#[test]
#[ignore = "needs a GPU"]
fn a_swap_under_load_leaves_no_gap_and_a_broken_model_leaves_the_old_one() {
    let data = data().unwrap();
    let rig = Rig::clip(&data, "stairs", &model(&data, "model.onnx", "yolov5n"));
    rig.write("rig.yaml", rig.read("rig.yaml").replace(".mp4}", ".mp4, loop: true}"));
    wrap(&data, &rig, "", "");
    let _turn = Turn::take();
    let mut daemon = Daemon::start(&rig);
    let first = daemon.in_mode("fused")["model"]["id"].clone();
    let missed_at_the_start = frames_without_a_model(&rig);
    rig.write("model.onnx", Net::load(&rig.path("model.onnx")).metadata("version", "2").bytes());
    daemon.signal(Signal::HUP);
    let second = daemon.next(|message| message["model"]["id"] != first)["model"].clone();
    rig.write("model.onnx", &std::fs::read(rig.path("model.onnx")).unwrap()[..100_000]);
    daemon.signal(Signal::HUP);
    daemon.logs("REJECTED");
    assert_eq!(daemon.in_mode("fused")["model"], second);
    assert_eq!(frames_without_a_model(&rig), missed_at_the_start);
    let messages = daemon.stop();
    let step = longest_step(&messages);
    figure(format_args!("swap: {} messages; the longest step is {step} frames", messages.len()));
    assert!(step <= MAX_STEP_FRAMES, "detection paused for {step} frames");
    assert_eq!(Daemon::start(&rig).in_mode("fused")["model"], second);
}

#[test]
#[ignore = "needs a GPU"]
fn an_inconclusive_engine_serves_marked_until_live_frames_settle_it() {
    // It finds one object, and only in a picture that is almost white, which no rendered one is.
    let mut net = Net::new(17);
    net.input("images", FLOAT, &[1, 3, 96, 96]);
    let mean = net.op("ReduceMean", &["images"], &[I("keepdims", 0)]);
    let bright = net.by("Sub", &mean, 0.8);
    let bright = net.by("Mul", &bright, 30.0);
    let score = net.op("Sigmoid", &[&bright], &[]);
    let one = net.floats(&[1, 1, 189], (0..189).map(|row| if row == 7 { 1.0 } else { 0.0 }));
    let boxes = net.floats(&[1, 4, 189], (0..756).map(|at| if at < 378 { 48.0 } else { 20.0 }));
    let scores = net.op("Mul", &[&one, &score], &[]);
    let all = net.concat(&[&boxes, &scores], 1);
    net.output("output", &all, FLOAT, &[1, 5, 189]);
    let source = "videotestsrc is-live=true pattern=black ! video/x-raw,width=96,height=96";
    let rig = Rig::new(&format!(
        "cameras: {{visible: {{gstreamer: '{source}', frozen_s: 0}}}}\n\
         model: {{path: model.onnx, backend: tensorrt, labels: [lamp]}}"
    ));
    rig.write("model.onnx", net.bytes());
    let _turn = Turn::take();
    let mut daemon = Daemon::start(&rig);
    assert_eq!(daemon.in_mode("visible_only")["model"]["check"], "inconclusive");
    rig.edit("black", "white");
    daemon.signal(Signal::HUP);
    daemon.next(|message| message["model"]["check"] == "passed");
    daemon.stop();
}

/// One build serves for both.
#[test]
#[ignore = "needs a GPU"]
fn progress_rises_through_a_build_and_the_cache_is_capped_after_it() {
    let data = data().unwrap();
    let rig = Rig::msrs(&data, 10, &shared(&data, "yolox_nano"));
    rig.write("rig.yaml", rig.read("rig.yaml").replace('}', ", loop: true}"));
    rig.append("    cache_mb: 1");
    rig.write("state/pitviper/engines/unused.engine", vec![0; 2 << 20]);
    let _turn = Turn::take();
    let mut daemon = Daemon::start(&rig);
    daemon.logs("building a TensorRT engine");
    let mut fractions: Vec<f64> = Vec::new();
    wait_until(
        || daemon.log(),
        || {
            let status = rig.run("status --json").json();
            if status["work"]["doing"] == "building the FP16 engine" {
                fractions.extend(status["work"]["fraction"].as_f64());
            }
            !status["model"].is_null()
        },
    );
    fractions.dedup();
    figure(format_args!("progress: {fractions:.2?}"));
    assert!(fractions.is_sorted() && fractions.len() >= 10, "{fractions:?}");
    assert!(fractions[0] < 0.3 && fractions[fractions.len() - 1] > 0.8, "{fractions:?}");

    daemon.in_mode("fused");
    daemon.stop();
    assert_eq!(rig.cached("engine").len(), 1);
    assert!(!rig.path("state/pitviper/engines/unused.engine").exists());
}

/// Takes all of the GPU's free memory, as another program might.
#[allow(unsafe_code)]
mod hog {
    use cudarc::driver::sys::{self, CUresult::CUDA_SUCCESS};

    #[derive(Default)]
    pub struct Hog {
        blocks: Vec<sys::CUdeviceptr>,
    }

    impl Hog {
        /// It must stay on this thread.
        pub fn new() -> Self {
            let mut context = std::ptr::null_mut();
            // SAFETY: the pointer is valid for the call, and the context is never released.
            unsafe {
                assert_eq!(sys::cuInit(0), CUDA_SUCCESS);
                assert_eq!(sys::cuDevicePrimaryCtxRetain(&mut context, 0), CUDA_SUCCESS);
                assert_eq!(sys::cuCtxSetCurrent(context), CUDA_SUCCESS);
            }
            Self::default()
        }

        pub fn take_the_rest(&mut self) {
            for bytes in [8 << 30, 512 << 20, 32 << 20, 2 << 20] {
                let mut block = 0;
                // SAFETY: the context is current, and the pointer is valid for the call.
                while unsafe { sys::cuMemAlloc_v2(&mut block, bytes) } == CUDA_SUCCESS {
                    self.blocks.push(block);
                }
            }
        }
    }

    impl Drop for Hog {
        fn drop(&mut self) {
            for &block in &self.blocks {
                // SAFETY: each block was allocated once, and is freed once.
                unsafe { sys::cuMemFree_v2(block) };
            }
        }
    }
}

/// Two whole builds. It would starve any test beside it, and a Jetson's whole system, so it runs only when asked.
#[test]
#[ignore = "needs a GPU"]
fn a_real_shortage_shrinks_the_workspace_and_a_later_build_makes_up_for_it() {
    if std::env::var_os("PITVIPER_TEST_FILL_GPU").is_none() {
        return figure("SKIPPED a real shortage: run this test alone, with PITVIPER_TEST_FILL_GPU=1");
    }
    let data = data().unwrap();
    let rig = Rig::msrs(&data, 10, &shared(&data, "yolov5n"));
    rig.append("    workspace_mb: 2048");
    let mut hog = hog::Hog::new();
    let mut build = Daemon::spawn(&mut rig.command("build"));
    // By now the builder has started, and it has yet to allocate what it times kernels with.
    build.logs("INT64");
    wait_until(
        || build.log(),
        || {
            hog.take_the_rest();
            ["trying again", "engine instead", "\nerror:"].iter().any(|words| build.log().contains(words))
        },
    );
    drop(hog);
    let status = build.exit();
    let log = build.log();
    figure(format_args!("shortage:\n{log}"));
    assert_eq!(status, Some(0));
    assert!(log.contains("trying again with a workspace of 512 MB"));
    assert!(log.contains("the engine is fp16: for want of memory") && log.contains("PROVISIONAL"));

    let engine = &rig.run("build --json").json()["engines"][0];
    assert_eq!(engine["built"], true, "{engine}");
    assert_eq!(engine.get("provisional"), None, "{engine}");
}
