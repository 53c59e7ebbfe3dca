//! The demo's real model and footage: from a local folder, or downloaded once and checked.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::store;

const MAX_BYTES: u64 = 64 << 20;
const CLIPS: &str =
    "https://raw.githubusercontent.com/Linfeng-Tang/M3SVD/f0c7b1c0baf0fe64445f1185aef74d82f75c905d/Video/test";
const RELEASE: &str = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0";

/// Each file's place in a data folder, its address in two parts, and its SHA-256.
const FILES: [(&str, &str, &str, &str); 3] = [
    (
        "models/yolox_nano.onnx",
        RELEASE,
        "yolox_nano.onnx",
        "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    ),
    (
        "video/smoke-visible.mp4",
        CLIPS,
        "visible/0117_1620.mp4",
        "11b089ad7ed564486b2f60252b256cbb0e21b9e9092e354e65f0953c8f1c0e60",
    ),
    (
        "video/smoke-infrared.mp4",
        CLIPS,
        "infrared/0117_1620.mp4",
        "bd1bd4add2cb0fac53bbd41e1ccfd67c873053ed29e6343571800d418a830e32",
    ),
];

/// A folder that holds all the files.
pub struct Footage(PathBuf);

impl Footage {
    pub fn rig(&self, repeat: bool) -> String {
        let [model, visible, infrared] =
            FILES.map(|(file, ..)| serde_json::Value::from(self.0.join(file).to_string_lossy()));
        format!(
            "name: demo\ncameras:\n  visible: {{source: {visible}, loop: {repeat}}}\n  infrared: {{source: {infrared}, loop: {repeat}}}\n\
             model: {{path: {model}, classes: [person]}}\n"
        )
    }
}

pub fn find() -> Result<Footage, String> {
    if !["avdec_mpeg4", "nvv4l2decoder"].into_iter().any(crate::capture::has_element) {
        return Err("GStreamer has no MPEG-4 decoder; install gstreamer1.0-libav".into());
    }
    obtain(&FILES).map(Footage)
}

/// Puts the demo's model into `folder`: the real one if it is `wanted` and can be had, else the simulated rig's.
pub fn install_model(folder: &Path, wanted: bool) -> std::io::Result<PathBuf> {
    let (name, bytes) = match wanted.then(|| obtain(&FILES[..1])) {
        Some(Ok(data)) => ("yolox_nano.onnx", store::read(&data.join(FILES[0].0), MAX_BYTES)?),
        missing => {
            if let Some(Err(why)) = missing {
                log::warn!(
                    "the demo's real model is not at hand: {why}. The simulated rig's model is used, which FINDS NOTHING REAL; give yours with --model"
                );
            }
            ("simulated.onnx", crate::capture::simulated::MODEL.to_vec())
        }
    };
    let path = folder.join(name);
    if path.exists() { Ok(path) } else { store::write(&path, &[&bytes]).map(|()| path) }
}

/// A folder that holds `files`.
fn obtain(files: &[(&str, &str, &str, &str)]) -> Result<PathBuf, String> {
    let local = std::env::var_os("PITVIPER_TEST_DATA").map_or_else(|| "../shared/data".into(), PathBuf::from);
    if let Some(folder) =
        local.canonicalize().ok().filter(|folder| files.iter().all(|(file, ..)| folder.join(file).is_file()))
    {
        return Ok(folder);
    }
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = cache
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .unwrap_or_else(std::env::temp_dir)
        .join("pitviper/demo");
    for (file, base, name, sha256) in files {
        download(&format!("{base}/{name}"), sha256, &folder.join(file))
            .map_err(|why| format!("{} does not hold them, and {why}", local.display()))?;
    }
    Ok(folder)
}

/// curl knows the machine's proxies and certificates, which spares the daemon an HTTP client.
fn download(address: &str, sha256: &str, to: &Path) -> Result<(), String> {
    if store::read(to, MAX_BYTES).is_ok_and(|bytes| store::sha256_hex(&bytes) == sha256) {
        return Ok(());
    }
    log::info!("downloading {address}");
    let limits = [
        "--connect-timeout",
        "4",
        "--speed-limit",
        "10000",
        "--speed-time",
        "15",
        "--max-filesize",
        &MAX_BYTES.to_string(),
    ];
    let output = Command::new("curl")
        .args(["--fail", "--silent", "--show-error", "--location"])
        .args(limits)
        .arg(address)
        .output();
    let output = output.map_err(|error| format!("curl cannot be run: {error}"))?;
    match () {
        () if !output.status.success() => {
            Err(format!("the download failed: {}", String::from_utf8_lossy(&output.stderr).trim()))
        }
        () if store::sha256_hex(&output.stdout) != sha256 => {
            Err(format!("{address} does not have the expected checksum"))
        }
        () => {
            store::write(to, &[&output.stdout]).map_err(|error| format!("{} cannot be written: {error}", to.display()))
        }
    }
}
