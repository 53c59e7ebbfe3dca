//! What a camera's `source` or `gstreamer` names.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Source {
    Csi(u32),
    V4l2(PathBuf),
    Rtsp(String),
    Pipeline(String),
    Video(PathBuf),
    /// A folder of pictures, or one picture.
    Pictures(PathBuf),
    #[default]
    Simulated,
}

impl Source {
    pub const PICTURE_TYPES: [&str; 8] = ["jpg", "jpeg", "png", "tif", "tiff", "bmp", "pgm", "ppm"];

    pub fn is_picture(path: &Path) -> bool {
        path.extension().is_some_and(|kind| Self::PICTURE_TYPES.iter().any(|known| kind.eq_ignore_ascii_case(known)))
    }

    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let text = text.trim();
        let (scheme, rest) =
            text.split_once("://").map_or((String::new(), text), |(scheme, rest)| (scheme.to_lowercase(), rest));
        match &*scheme {
            _ if text.contains(" ! ") => Err("this is a pipeline; write it under `gstreamer:` in place of `source:`".into()),
            "csi" => rest.parse().map(Self::Csi).map_err(|_| "write the sensor's number, as in csi://0".into()),
            "rtsp" | "rtsps" | "rtspt" | "rtspu" if !rest.is_empty() => Ok(Self::Rtsp(format!("{scheme}://{rest}"))),
            "simulated" => Ok(Self::Simulated),
            "" | "file" | "v4l2" if rest.starts_with("/dev/") && !rest.starts_with("/dev/shm/") => Ok(Self::V4l2(rest.into())),
            "" | "file" if !rest.is_empty() => {
                let path = folder.join(rest);
                match path.metadata() {
                    Ok(about) if about.is_dir() || Self::is_picture(&path) => Ok(Self::Pictures(path)),
                    Ok(_) => Ok(Self::Video(path)),
                    Err(_) if rest.parse::<u8>().is_ok() => Err(format!("write csi://{rest} or /dev/video{rest}; `pitviper doctor` lists the cameras")),
                    Err(error) => Err(format!("cannot open {}: {error}. Relative paths start at the rig file's folder", path.display())),
                }
            }
            _ => Err("write csi://N, a /dev/v4l/by-id path, rtsp://..., a video file or a folder of pictures; anything else \
                      can be a `gstreamer:` pipeline"
                .into()),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Csi(sensor) => write!(f, "csi://{sensor}"),
            Self::V4l2(path) | Self::Video(path) | Self::Pictures(path) => write!(f, "{}", path.display()),
            Self::Rtsp(text) | Self::Pipeline(text) => f.write_str(&crate::domain::redact(text)),
            Self::Simulated => f.write_str("the simulated rig"),
        }
    }
}
