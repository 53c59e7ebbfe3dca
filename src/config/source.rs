//! What a camera's `source` or `gstreamer` names.

use std::path::{Path, PathBuf};

const UNKNOWN_SOURCE: &str = "write csi://N, a /dev/v4l/by-id path, rtsp://..., a video file or a folder of pictures; \
                              anything else can be a `gstreamer:` pipeline";

/// Where a camera's frames come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Source {
    /// A CSI camera, by its sensor number.
    Csi(u32),
    V4l2(PathBuf),
    /// The URL, with its scheme in lower case. It may hold a password, which `Display` hides.
    Rtsp(String),
    /// A GStreamer pipeline without a sink.
    Pipeline(String),
    Video(PathBuf),
    /// A folder of images, or one image.
    Pictures(PathBuf),
    #[default]
    Simulated,
}

impl Source {
    /// The file extensions that are read as images.
    pub const PICTURE_TYPES: [&str; 8] = ["jpg", "jpeg", "png", "tif", "tiff", "bmp", "pgm", "ppm"];

    pub fn is_picture(path: &Path) -> bool {
        let Some(extension) = path.extension() else {
            return false;
        };
        Self::PICTURE_TYPES.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }

    /// Reads the value of `source`. Relative paths start at `folder`.
    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let text = text.trim();
        if text.contains(" ! ") {
            return Err("this is a pipeline; write it under `gstreamer:` in place of `source:`".into());
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let scheme = scheme.to_lowercase();
        let is_device = rest.starts_with("/dev/") && !rest.starts_with("/dev/shm/");
        match scheme.as_str() {
            "csi" => match rest.parse() {
                Ok(sensor) => Ok(Self::Csi(sensor)),
                Err(_) => Err("write the sensor's number, as in csi://0".into()),
            },
            "rtsp" | "rtsps" | "rtspt" | "rtspu" if !rest.is_empty() => Ok(Self::Rtsp(format!("{scheme}://{rest}"))),
            "simulated" => Ok(Self::Simulated),
            "" | "file" | "v4l2" if is_device => Ok(Self::V4l2(rest.into())),
            "" | "file" if !rest.is_empty() => Self::parse_recording(rest, folder),
            _ => Err(UNKNOWN_SOURCE.into()),
        }
    }

    /// Reads the path of a video, an image or a folder of images, which must exist.
    fn parse_recording(text: &str, folder: &Path) -> Result<Self, String> {
        let path = folder.join(text);
        let looks_like_camera_number = text.parse::<u8>().is_ok();
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() || Self::is_picture(&path) => Ok(Self::Pictures(path)),
            Ok(_) => Ok(Self::Video(path)),
            Err(_) if looks_like_camera_number => {
                Err(format!("write csi://{text} or /dev/video{text}; `pitviper doctor` lists the cameras"))
            }
            Err(error) => {
                Err(format!("cannot open {}: {error}. Relative paths start at the rig file's folder", path.display()))
            }
        }
    }

    /// Reads the value of `gstreamer`.
    pub(super) fn parse_pipeline(text: &str) -> Result<Self, String> {
        let pipeline = text.trim();
        let last_stage = pipeline.rsplit('!').next().unwrap_or_default();
        let last_element = last_stage.split_whitespace().next().unwrap_or_default();
        if last_element.is_empty() || last_element.ends_with("sink") {
            return Err("end the pipeline with the element that gives the frames; pitviper adds the sink".into());
        }
        Ok(Self::Pipeline(pipeline.into()))
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Csi(sensor) => write!(formatter, "csi://{sensor}"),
            Self::V4l2(path) | Self::Video(path) | Self::Pictures(path) => write!(formatter, "{}", path.display()),
            Self::Rtsp(text) | Self::Pipeline(text) => formatter.write_str(&crate::domain::redact(text)),
            Self::Simulated => formatter.write_str("the simulated rig"),
        }
    }
}
