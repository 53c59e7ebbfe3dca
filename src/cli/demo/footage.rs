//! The demo's real model and footage.

use std::io;
use std::path::{Path, PathBuf};

use super::at_end::AtEnd;
use super::download::{self, MAX_FILE_BYTES, RemoteFile};
use crate::{capture, store};

const MODEL: RemoteFile = RemoteFile {
    path: "models/yolox_nano.onnx",
    url: "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    sha256: "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
};
const VISIBLE_CLIP: RemoteFile = RemoteFile {
    path: "video/smoke-visible.mp4",
    url: "https://raw.githubusercontent.com/Linfeng-Tang/M3SVD/f0c7b1c0baf0fe64445f1185aef74d82f75c905d\
          /Video/test/visible/0117_1620.mp4",
    sha256: "11b089ad7ed564486b2f60252b256cbb0e21b9e9092e354e65f0953c8f1c0e60",
};
const INFRARED_CLIP: RemoteFile = RemoteFile {
    path: "video/smoke-infrared.mp4",
    url: "https://raw.githubusercontent.com/Linfeng-Tang/M3SVD/f0c7b1c0baf0fe64445f1185aef74d82f75c905d\
          /Video/test/infrared/0117_1620.mp4",
    sha256: "bd1bd4add2cb0fac53bbd41e1ccfd67c873053ed29e6343571800d418a830e32",
};

/// The GStreamer elements that can decode the clips. One is enough.
const DECODERS: [&str; 2] = ["avdec_mpeg4", "nvv4l2decoder"];

/// The model and both clips, on disk.
pub struct Footage {
    folder: PathBuf,
}

impl Footage {
    /// Downloads the files if need be. The error says why the footage cannot be had or cannot be played.
    pub fn find() -> Result<Self, String> {
        if !DECODERS.into_iter().any(capture::has_element) {
            return Err("GStreamer has no MPEG-4 decoder; install gstreamer1.0-libav".into());
        }
        let folder = download::folder_with(&[MODEL, VISIBLE_CLIP, INFRARED_CLIP])?;
        Ok(Self { folder })
    }

    /// The text of a rig file that plays the clips.
    pub fn rig_file(&self, at_end: AtEnd) -> String {
        let repeat = at_end.loop_value();
        let mut text = String::from("name: demo\ncameras:\n");
        text += &format!("  visible: {{source: {}, loop: {repeat}}}\n", self.quoted_path(&VISIBLE_CLIP));
        text += &format!("  infrared: {{source: {}, loop: {repeat}}}\n", self.quoted_path(&INFRARED_CLIP));
        text += "alarms: [{name: intruder}]\nevidence: {max_mb: 100}\n";
        text += &format!("model: {{path: {}, classes: [person]}}\n", self.quoted_path(&MODEL));
        text
    }

    /// The file's path as a JSON string, which is also a valid YAML string.
    fn quoted_path(&self, file: &RemoteFile) -> String {
        let path = self.folder.join(file.path);
        serde_json::Value::from(path.to_string_lossy()).to_string()
    }
}

/// Puts the demo's real model into `folder`, and returns its path. If that model cannot be had, this warns and installs
/// the simulated rig's.
pub fn install_real_model(folder: &Path) -> io::Result<PathBuf> {
    match download::folder_with(&[MODEL]) {
        Ok(data_folder) => {
            let bytes = store::read(&data_folder.join(MODEL.path), MAX_FILE_BYTES)?;
            write_unless_present(folder.join("yolox_nano.onnx"), &bytes)
        }
        Err(why) => {
            log::warn!(
                "the demo's real model is not at hand: {why}. The simulated rig's model is used, which FINDS NOTHING \
                 REAL; give yours with --model"
            );
            install_simulated_model(folder)
        }
    }
}

/// Puts the simulated rig's model into `folder`, and returns its path.
pub fn install_simulated_model(folder: &Path) -> io::Result<PathBuf> {
    write_unless_present(folder.join("simulated.onnx"), capture::simulated::MODEL)
}

fn write_unless_present(path: PathBuf, bytes: &[u8]) -> io::Result<PathBuf> {
    if !path.exists() {
        store::write(&path, &[bytes])?;
    }
    Ok(path)
}
