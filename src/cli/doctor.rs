use std::path::Path;

use serde::Serialize;

use super::{RigReport, terminal};
use crate::capture;
use crate::config::{Backend, Config, Source};
use crate::domain::word_enum;
use crate::error::{Result, failure};
use crate::gpu::Gpu;
use crate::gpu::tensorrt::Library;
use crate::telemetry::jetson;

const MIN_DISK_MB: u64 = 512;

word_enum! {
    Level {
        Ok = "ok",
        Warning = "warning",
        Failure = "failure",
    }
}

#[derive(Serialize)]
struct Finding {
    subject: &'static str,
    level: Level,
    /// For anything but `ok`, it ends with the fix.
    text: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// An error counts at level `otherwise`.
    fn add(&mut self, subject: &'static str, otherwise: Level, result: Result<String>) {
        let (level, text) = result.map_or_else(|error| (otherwise, error.message), |text| (Level::Ok, text));
        self.0.push(Finding { subject, level, text: crate::domain::redact(&text) });
    }
}

pub fn run(arguments: &RigReport) -> Result<()> {
    let (mut findings, path) = (Findings::default(), &arguments.rig.config);
    let config = arguments.rig.load();
    let missing = !path.exists() && path == Path::new(crate::config::DEFAULT_PATH);
    findings.add(
        "rig file",
        if missing { Level::Warning } else { Level::Failure },
        config.as_ref().map(|_| path.display().to_string()).map_err(Clone::clone),
    );
    let config = config.ok();
    board(&mut findings);
    gpu(&mut findings, config.as_ref().map_or(Backend::Auto, |config| config.model.backend));
    plugins(&mut findings, config.as_ref());
    cameras(&mut findings, config.as_ref());
    storage(&mut findings, config.as_ref());
    let failures = findings.0.iter().filter(|finding| finding.level == Level::Failure).count();
    terminal::report(arguments.json, &serde_json::json!({ "ok": failures == 0, "findings": findings.0 }), || {
        findings
            .0
            .iter()
            .map(|Finding { subject, level, text }| {
                format!("{level:<8} {subject:<11} {}\n", text.replace('\n', "\n                     "))
            })
            .collect()
    })?;
    if failures == 0 {
        Ok(())
    } else {
        Err(failure!("{failures} of the findings must be fixed before the rig can run"))
    }
}

fn board(findings: &mut Findings) {
    let ((name, release), root) = (jetson::board(), jetson::root());
    let name = name.unwrap_or_else(|| "a Jetson".into());
    let board = match release {
        _ if !jetson::is_jetson() => {
            return findings.add("machine", Level::Ok, Ok(format!("not a Jetson ({})", std::env::consts::ARCH)));
        }
        Some(release @ ..35) => Err(failure!(
            "{name} runs Jetson Linux {release}, which is JetPack 4 or an early 5. Flash JetPack 5.1 or later"
        )),
        _ => Ok(format!(
            "{name}, Jetson Linux {}",
            release.map_or("of unknown release".into(), |release| release.to_string())
        )),
    };
    findings.add("machine", Level::Failure, board);
    let sensors = jetson::Sensors::read(&root);
    // Mode 0 is not the fastest on a Xavier NX, so the modes are ranked by what their names say.
    let number = |name: &str, unit: &str| name.split('_').find_map(|part| part.strip_suffix(unit)?.parse::<u32>().ok());
    let rank = |name: &str| (name.contains("MAXN"), number(name, "W"), number(name, "CORE"), name.contains("SUPER"));
    if let (Some(mode), Some((id, best))) =
        (&sensors.power_mode, jetson::power_modes(&root).into_iter().max_by_key(|(_, name)| rank(name)))
    {
        let slower = failure!(
            "{mode} is not the fastest mode; if the power supply and cooling allow, `sudo nvpmodel -m {id}` selects {best}"
        );
        findings.add(
            "power mode",
            Level::Warning,
            if rank(mode) < rank(&best) { Err(slower) } else { Ok(mode.clone()) },
        );
    }
    findings.add(
        "sensors",
        Level::Warning,
        if sensors.throttled {
            Err(failure!("{sensors}; check the fan and the airflow"))
        } else {
            Ok(sensors.to_string())
        },
    );
}

fn gpu(findings: &mut Findings, backend: Backend) {
    let needed = backend == Backend::Tensorrt || (backend == Backend::Auto && jetson::is_jetson());
    let level = if needed { Level::Failure } else { Level::Warning };
    for device in ["/dev/nvmap", "/dev/nvhost-ctrl", "/dev/nvhost-gpu", "/dev/nvgpu/igpu0/ctrl", "/dev/nvidiactl"]
        .map(Path::new)
        .into_iter()
        .filter(|device| device.exists())
    {
        capture::explain_device(device)
            .err()
            .into_iter()
            .for_each(|error| findings.add("permissions", level, Err(error)));
    }
    findings.add(
        "CUDA",
        level,
        Gpu::get().map(|gpu| format!("{}, CUDA {}.{}", gpu.identity(), gpu.driver / 1000, gpu.driver % 1000 / 10)),
    );
    findings.add(
        "TensorRT",
        level,
        Library::get()
            .and_then(|library| library.check_parser().map(|()| format!("{}, with its ONNX parser", library.version))),
    );
}

fn plugins(findings: &mut Findings, config: Option<&Config>) {
    findings.add("GStreamer", Level::Failure, capture::gstreamer_version());
    let packages: [(&str, &[&str]); 5] = [
        ("gstreamer1.0-plugins-base", &["appsink", "videoconvert", "decodebin"]),
        ("gstreamer1.0-plugins-good", &["v4l2src", "rtspsrc", "jpegdec", "qtdemux"]),
        ("gstreamer1.0-plugins-bad", &["h264parse", "jpegparse"]),
        ("gstreamer1.0-libav", &["avdec_h264"]),
        ("nvidia-l4t-gstreamer", &["nvarguscamerasrc", "nvv4l2decoder", "nvvidconv"]),
    ];
    for (package, elements) in
        packages.into_iter().filter(|(package, _)| jetson::is_jetson() || !package.starts_with("nvidia"))
    {
        let missing: Vec<&str> = elements.iter().copied().filter(|element| !capture::has_element(element)).collect();
        let found = if missing.is_empty() {
            Ok(package.into())
        } else {
            Err(failure!("{} missing; `sudo apt install {package}`", missing.join(", ")))
        };
        findings.add("plugins", Level::Warning, found);
    }
    for (camera, settings) in config
        .iter()
        .flat_map(|config| config.cameras())
        .filter(|(_, settings)| !matches!(settings.resolved, Source::Pictures(_) | Source::Simulated))
    {
        let checked = capture::check_pipeline(camera, settings).map_err(|error| error.about(camera));
        findings.add("pipeline", Level::Failure, checked.map(|()| format!("{camera}: every element is installed")));
    }
}

fn cameras(findings: &mut Findings, config: Option<&Config>) {
    let found = capture::discover();
    if found.is_empty() {
        findings.add(
            "cameras",
            Level::Warning,
            Err(failure!("no CSI or USB camera was found; check the cables, unless the rig uses RTSP or files")),
        );
    }
    for camera in found {
        let sensor = camera.sensor.map(|sensor| format!(" ({sensor})")).unwrap_or_default();
        findings.add(
            "cameras",
            Level::Warning,
            capture::explain_device(&camera.device).map(|()| format!("{}{sensor}: {}", camera.name, camera.source)),
        );
    }
    for (camera, settings) in config.iter().flat_map(|config| config.cameras()) {
        match &settings.resolved {
            Source::V4l2(device) => {
                findings.add(
                    "cameras",
                    Level::Failure,
                    capture::explain_device(device).map(|()| format!("{camera}: {}", device.display())),
                );
                if !device.starts_with("/dev/v4l") {
                    findings.add(
                        "cameras",
                        Level::Warning,
                        Err(failure!(
                            "{} may be another camera after a reboot; use its /dev/v4l/by-id name",
                            device.display()
                        )),
                    );
                }
            }
            Source::Csi(_) if !Path::new("/tmp/argus_socket").exists() => {
                findings.add(
                    "cameras",
                    Level::Failure,
                    Err(failure!("nvargus-daemon is not running; `sudo systemctl restart nvargus-daemon`")),
                );
            }
            _ => {}
        }
    }
}

fn storage(findings: &mut Findings, config: Option<&Config>) {
    let folder = config.map_or(Path::new("/var/lib/pitviper"), |config| &config.state_dir);
    let (existing, name) =
        (folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/")), folder.display());
    let free = rustix::fs::statvfs(existing).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20);
    let disk = match rustix::fs::access(existing, rustix::fs::Access::WRITE_OK) {
        _ if free < MIN_DISK_MB => {
            Err(failure!("only {free} MB are free for {name}; free {MIN_DISK_MB} MB, or change `state_dir`"))
        }
        Err(error) => Err(failure!(
            "this user cannot write in {name}: {error}. For the service's view, run `sudo -u pitviper pitviper doctor`"
        )),
        Ok(()) => Ok(format!("{free} MB free for {name}")),
    };
    findings.add("disk", Level::Warning, disk);
    let needed = config.map(|config| config.model.engine.clone()).unwrap_or_default().build_memory_mb as f32;
    let memory = |free: f32| {
        if free < needed {
            Err(failure!("{free:.0} MB are available, and a build may take {needed}; stop the desktop or add swap"))
        } else {
            Ok(format!("{free:.0} MB available"))
        }
    };
    jetson::available_mb().into_iter().for_each(|free| findings.add("memory", Level::Warning, memory(free)));
}
