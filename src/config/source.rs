//! What a camera's `source` or `gstreamer` names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::pipeline_text;
use crate::domain::{HIDDEN, quotable};
use crate::error::{Blame, Error, Result, bad_input};

const UNKNOWN_SOURCE: &str = "write csi://N, a /dev/v4l/by-id path, rtsp://..., a video file or a folder of pictures; \
                              anything else can be a `gstreamer:` pipeline";
const BAD_ADDRESS: &str = "the address has no valid host and port; write rtsp://user@host:554/path, and put the \
                           password in a `password_file`";
const UNCLEAR_LOGIN: &str = "it is unclear at which @ the login ends; put the password in a `password_file`, or write \
                             any other @ as %40, / as %2F and ? as %3F";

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
    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self> {
        let text = text.trim();
        if text.contains('\0') {
            return Err(bad_input!("{UNKNOWN_SOURCE}"));
        }
        if text.contains(" ! ") {
            return Err(bad_input!("this is a pipeline; write it under `gstreamer:` in place of `source:`"));
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let scheme = scheme.to_lowercase();
        let is_device = rest.starts_with("/dev/") && !rest.starts_with("/dev/shm/");
        match scheme.as_str() {
            "csi" => match rest.parse() {
                Ok(sensor) => Ok(Self::Csi(sensor)),
                Err(_) => Err(bad_input!("write the sensor's number, as in csi://0")),
            },
            "rtsp" | "rtsps" | "rtspt" | "rtspu" if !rest.is_empty() => {
                let url = format!("{scheme}://{rest}");
                let address = Address::parse(&url).ok_or_else(|| bad_input!("{BAD_ADDRESS}"))?;
                if address.may_hide_another_host() {
                    return Err(bad_input!("{UNCLEAR_LOGIN}"));
                }
                Ok(Self::Rtsp(url))
            }
            "simulated" => Ok(Self::Simulated),
            // YAML joins a stray line to the value before it. udev puts no space in a device's name.
            _ if is_device && rest.contains(char::is_whitespace) && !Path::new(rest).exists() => {
                Err(bad_input!("there is more after the device's name; remove it"))
            }
            "" | "file" | "v4l2" if is_device => Ok(Self::V4l2(rest.into())),
            "" | "file" if !rest.is_empty() => Self::parse_recording(rest, folder),
            _ => Err(bad_input!("{UNKNOWN_SOURCE}")),
        }
    }

    /// Reads the path of a video, an image or a folder of images, which must exist.
    fn parse_recording(text: &str, folder: &Path) -> Result<Self> {
        let path = folder.join(text);
        let looks_like_camera_number = text.parse::<u8>().is_ok();
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() || Self::is_picture(&path) => Ok(Self::Pictures(path)),
            Ok(_) => Ok(Self::Video(path)),
            Err(_) if looks_like_camera_number => {
                Err(bad_input!("write csi://{text} or /dev/video{text}; `pitviper doctor` lists the cameras"))
            }
            Err(error) => {
                let cause = if looks_like_file_name(text) {
                    format!("cannot open {}: {error}", path.display())
                } else {
                    format!("this is no address that starts with rtsp://, and no file that can be opened: {error}")
                };
                let message = format!("{cause}. Relative paths start at the rig file's folder");
                Err(Error { blame: Blame::of_reading(&error), message })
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
        if pipeline.contains('\0') {
            return Err("the pipeline has a NUL character; remove it".into());
        }
        Ok(Self::Pipeline(pipeline.into()))
    }

    /// Whether this is an operator's pipeline with that element in it.
    pub fn names_element(&self, element: &str) -> bool {
        let Self::Pipeline(text) = self else { return false };
        text.split(|character: char| character.is_whitespace() || "!()".contains(character)).any(|word| word == element)
    }

    /// Whether the frames come through nvargus-daemon.
    pub fn uses_argus(&self) -> bool {
        matches!(self, Self::Csi(_)) || self.names_element("nvarguscamerasrc")
    }

    /// The error is the fix for a `password_file` that cannot apply.
    pub(super) fn check_takes_password(&self) -> Result<(), &'static str> {
        let address = match self {
            Self::Rtsp(url) => Address::parse(url).ok_or(BAD_ADDRESS)?,
            Self::Pipeline(_) => {
                return Err("a pipeline cannot take it; write `source: rtsp://user@host/path` instead");
            }
            _ => return Err("only an rtsp:// source has a password; remove this"),
        };
        if address.password.is_some() {
            return Err("the address has a password too; remove it there, as in rtsp://user@host/path");
        }
        if address.user.is_none_or(str::is_empty) {
            return Err("a password needs a user; name one in the address, as in rtsp://user@host/path");
        }
        Ok(())
    }

    /// A library's `message` about this source, without each word that holds something which `Display` leaves out.
    pub fn without_secrets(&self, message: &str) -> String {
        let (Self::Rtsp(text) | Self::Pipeline(text)) = self else { return message.to_owned() };
        let shown = self.to_string();
        let public = fragments(&shown);
        // GStreamer quotes values with their backslashes taken out.
        let both_forms = format!("{text} {}", text.replace('\\', ""));
        let private = fragments(&both_forms);
        let is_private = |fragment: &&str| private.contains(fragment) && !public.contains(fragment);
        let words = message.split(' ').map(|word| if fragments(word).iter().any(is_private) { HIDDEN } else { word });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// The runs of letters and digits in `text`, and those of its words that have neither.
fn fragments(text: &str) -> BTreeSet<&str> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    let words = text.split([' ', '"', '\'', '=']);
    let symbols = words.filter(|word| word.len() > 1 && !word.contains(char::is_alphanumeric));
    runs.chain(symbols).filter(|fragment| !fragment.is_empty()).collect()
}

/// Whether the value is not a mistyped address, nor has a stray line joined to it.
fn looks_like_file_name(text: &str) -> bool {
    let is_plain = text.split([' ', '(', ')']).all(|word| quotable(word) != HIDDEN);
    let has_extension = Path::new(text).extension().is_some_and(|extension| extension.len() <= 4);
    is_plain && !text.to_lowercase().starts_with("rtsp/") && (has_extension || !text.contains(' '))
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Csi(sensor) => write!(formatter, "csi://{sensor}"),
            Self::V4l2(path) | Self::Video(path) | Self::Pictures(path) => write!(formatter, "{}", path.display()),
            Self::Rtsp(url) => match Address::parse(url) {
                Some(address) => write!(formatter, "{address}"),
                None => formatter.write_str(HIDDEN),
            },
            Self::Pipeline(text) => formatter.write_str(&pipeline_text::shown(text)),
            Self::Simulated => formatter.write_str("the simulated rig"),
        }
    }
}
