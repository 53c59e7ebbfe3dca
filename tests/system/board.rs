//! What a Jetson's system does to the process: libraries that print or do not load, and sensors that only root reads.
//!
//! The libraries here are a few lines of C each, under the names of the real ones, and the real dynamic loader loads them.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::*;

const VERSION_10_3: &str = "int getInferLibVersion(void) { return 100300; }";

/// Compiles `lib/NAME` in the rig's folder, linked to the libraries there that it `needs`.
pub fn compile_library(rig: &Rig, name: &str, code: &str, needs: &[&str]) {
    rig.write("lib/source.c", code);
    let mut compiler = Command::new("cc");
    compiler.current_dir(rig.path("lib")).args(["-shared", "-fPIC", "source.c", "-o", name]);
    Outcome::of(compiler.arg(format!("-Wl,--no-as-needed,-soname,{name}")).args(needs)).ok();
}

fn with_own_libraries(mut rig: Rig) -> Rig {
    rig.env.push(("LD_LIBRARY_PATH", rig.path("lib")));
    rig
}

fn tensorrt_finding(rig: &Rig) -> String {
    let report: serde_json::Value = serde_json::from_str(&rig.run("doctor --json").stdout).unwrap();
    let finding = list(&report["findings"]).iter().find(|finding| finding["subject"] == "TensorRT").unwrap();
    finding["text"].as_str().unwrap().into()
}

/// `None` where a real TensorRT would be found in place of the test's.
fn rig_without_tensorrt() -> Option<Rig> {
    let rig = with_own_libraries(Rig::simulated_once());
    tensorrt_finding(&rig).contains("was not found").then_some(rig).or_else(|| skip("a machine without TensorRT"))
}

#[test]
fn a_library_that_tensorrt_lacks_is_explained_by_its_package() {
    let Some(rig) = rig_without_tensorrt() else { return };
    for (library, needed, package) in [
        ("libnvinfer.so.10", "libnvdla_compiler.so", "install nvidia-l4t-dla-compiler"),
        ("libnvinfer.so.10", "libcudla.so.1", "libcudla-12-6 && sudo ldconfig"),
        ("libnvinfer.so.10", "libcudla.so.1", "JetPack 5, where nvidia-l4t-dla-compiler is to be left out"),
        ("libnvonnxparser.so.10", "libnvinfer_plugin.so.10", "install libnvinfer-plugin10 "),
    ] {
        compile_library(&rig, needed, "", &[]);
        compile_library(&rig, library, VERSION_10_3, &[needed]);
        std::fs::remove_file(rig.path("lib").join(needed)).unwrap();
        let finding = tensorrt_finding(&rig);
        assert!(finding.contains(needed) && finding.contains(package), "{finding}");

        compile_library(&rig, needed, "", &[]);
        let finding = tensorrt_finding(&rig);
        let is_past_it = finding.contains("install libnvonnxparsers10 ") || finding.contains("with its ONNX parser");
        assert!(is_past_it, "{finding}");
    }
}

#[test]
fn following_the_advice_on_static_tls_loads_the_library() {
    let Some(mut rig) = rig_without_tensorrt() else { return };
    let greedy = "__thread char block[65536] __attribute__((tls_model(\"initial-exec\")));\n\
                  char *address(void) { return block; }";
    compile_library(&rig, "libgreedy.so", greedy, &[]);
    compile_library(&rig, "libnvinfer.so.10", VERSION_10_3, &["libgreedy.so"]);
    compile_library(&rig, "libnvonnxparser.so.10", "", &[]);
    let finding = tensorrt_finding(&rig);
    assert!(finding.contains("static TLS block"), "{finding}");

    let (_, advised) = finding.split_once("`LD_PRELOAD=").unwrap();
    rig.env.push(("LD_PRELOAD", advised.split('`').next().unwrap().into()));
    assert!(tensorrt_finding(&rig).contains("TensorRT 10.3.0, with its ONNX parser"));
}

/// On being loaded, it notes the process's arguments and its number of threads in the file `loads`.
const WITNESS: &str = r#"
    #include <stdio.h>
    #include <sys/stat.h>
    __attribute__((constructor)) static void note(int count, char **arguments) {
        struct stat tasks;
        stat("/proc/self/task", &tasks);
        FILE *file = fopen("loads", "a");
        fprintf(file, "NAME in %s %s with %d\n", arguments[0], count > 1 ? arguments[1] : "", (int)tasks.st_nlink - 2);
        fclose(file);
    }"#;

#[test]
fn libraries_that_need_static_tls_are_loaded_before_any_thread_in_every_process() {
    let mut rig = with_own_libraries(live_rig(&pipeline(MOVING), &pipeline(MOVING)));
    let libraries = ["libgomp.so.1", "libGLdispatch.so.0"];
    for name in libraries {
        compile_library(&rig, name, &WITNESS.replace("NAME", name), &[]);
    }
    // The scanner has to run, and finds one plugin, which needs neither library.
    rig.env.push(("GST_REGISTRY", rig.path("registry")));
    rig.env.push(("GST_PLUGIN_SYSTEM_PATH_1_0", rig.path("plugins")));
    compile_library(&rig, "libgstnothing.so", "", &[]);
    rig.write("plugins/libgstnothing.so", std::fs::read(rig.path("lib/libgstnothing.so")).unwrap());
    rig.run("doctor");
    Outcome::of(rig.program().args(["inspect", "simulated.onnx"])).ok();

    let loads = rig.read("loads");
    assert!(loads.lines().all(|line| line.ends_with(" with 1")), "{loads}");
    for name in libraries {
        for process in ["pitviper doctor", "pitviper worker", "gst-plugin-scanner"] {
            assert!(loads.lines().any(|line| line.starts_with(name) && line.contains(process)), "{loads}");
        }
    }
}

/// Prints whenever a thread is started, which all commands do: half lines into C's buffer, and straight to descriptor 1.
const CHATTERBOX: &str = r#"
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    #include <unistd.h>
    int pthread_create(void *thread, void *attributes, void *start, void *argument) {
        printf("buffered chatter ");
        write(1, "raw chatter\n", 12);
        int (*real)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "pthread_create");
        return real(thread, attributes, start, argument);
    }"#;

#[test]
fn what_a_library_prints_goes_to_standard_error() {
    let video = "videotestsrc num-buffers=5 ! video/x-raw,width=160,height=120";
    let recording = format!("{}, live: false", pipeline(video));
    let mut rig = live_rig(&recording, &recording);
    compile_library(&rig, "libchatter.so", CHATTERBOX, &[]);
    rig.env.push(("LD_PRELOAD", rig.path("lib/libchatter.so")));
    for command in ["replay", "run", "check --json", "bench --json --seconds 1"] {
        let outcome = rig.run(command).ok();
        assert!(outcome.stderr.contains("buffered chatter") && outcome.stderr.contains("raw chatter"), "{command}");
        let values = serde_json::Deserializer::from_str(&outcome.stdout).into_iter::<serde_json::Value>();
        let values: Vec<_> = values.map(|value| value.unwrap()).collect();
        assert!(!values.is_empty(), "{command}");
    }
}

const NOBODY: u32 = 65_534;

/// The shell command that the unit runs as root before the service, for a made-up /sys and another group.
fn command_before_start(rig: &Rig) -> Command {
    let unit = std::fs::read_to_string(repository("systemd/pitviper.service")).unwrap().replace("\\\n", " ");
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStartPre=-+/bin/sh -c '")).unwrap();
    let script = line.trim_end_matches('\'').replace("/sys/", "root/sys/").replace("pitviper", &NOBODY.to_string());
    let mut command = Command::new("sh");
    command.current_dir(rig.path("")).args(["-c", &script]);
    command
}

#[test]
fn the_unit_lets_the_service_read_power_rails_that_doctor_finds_forbidden() {
    if !rustix::process::geteuid().is_root() {
        return skip("root, to act as two users").unwrap_or(());
    }
    let mut rig = Rig::simulated_once();
    let set_mode =
        |file: &str, mode| std::fs::set_permissions(rig.path(file), PermissionsExt::from_mode(mode)).unwrap();
    set_mode("", 0o755);
    // With no such chip, the command does nothing and says nothing.
    assert_eq!(Outcome::of(&mut command_before_start(&rig)).ok().stderr, "");

    let monitor = "root/sys/bus/i2c/drivers/ina3221/7-0040/hwmon/hwmon4";
    for (file, content) in [("in1_label", "VDD_IN"), ("in1_input", "5000"), ("curr1_input", "2200"), ("other", "")] {
        rig.write(&format!("{monitor}/{file}"), content);
        set_mode(&format!("{monitor}/{file}"), 0o400);
    }
    rig.write(&format!("{monitor}/name"), "ina3221");
    rig.write("root/etc/nv_tegra_release", "# R35 (release), REVISION: 4.1");
    std::fs::create_dir_all(rig.path("root/sys/class/hwmon")).unwrap();
    std::os::unix::fs::symlink(rig.path(monitor), rig.path("root/sys/class/hwmon/hwmon4")).unwrap();
    rig.env.push(("PITVIPER_SYSROOT", rig.path("root")));
    // Another user may have no way into the folder where the program was built.
    std::fs::copy(rig.program().get_program(), rig.path("pitviper")).unwrap();
    let doctor = || {
        let mut command = Command::new("sh");
        command.args(["-c", "./pitviper doctor --config rig.yaml"]).current_dir(rig.path("")).envs(rig.env.clone());
        Outcome::of(command.uid(NOBODY).gid(NOBODY)).stdout
    };

    assert!(doctor().contains("may not read the power rails"));
    Outcome::of(&mut command_before_start(&rig)).ok();
    let findings = doctor();
    assert!(findings.contains("11.0 W") && !findings.contains("power rails"), "{findings}");
    assert_eq!(rig.path(monitor).join("other").metadata().unwrap().permissions().mode() & 0o777, 0o400);
}
