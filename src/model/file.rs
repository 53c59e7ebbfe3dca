//! Reads a model file and its external weights, and names the files that are often given in its place.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use prost::Message;
use tract_onnx::pb::{ModelProto, TensorProto};

use super::graph::{Graph, for_each_tensor};
use crate::error::{Result, bad_input};
use crate::store;

/// The limit for a model and its external weights together.
pub const MAX_BYTES: u64 = 1 << 30;

const EXPORT: &str = "`yolo export model=best.pt format=onnx opset=17` for Ultralytics models; docs/models.md has the \
                      command for each family";

pub struct ModelFile {
    /// A self-contained ONNX file: the file itself, unless it had external weights.
    pub bytes: Vec<u8>,
    pub sha256: String,
    pub graph: Graph,
}

impl ModelFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = store::read(path, MAX_BYTES).map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => bad_input!("the model is too large: {error}. Use a smaller model"),
            _ => bad_input!("cannot read the model: {error}. Give the path of an ONNX file that this user may read"),
        })?;
        Self::parse(bytes, store::parent(path))
    }

    /// Reads the file that `description` was made from.
    pub fn read_as(path: &Path, description: &super::Description) -> Result<Self> {
        let file = Some(Self::read(path)?).filter(|file| file.sha256 == description.sha256);
        file.ok_or_else(|| crate::error::failure!("{} changed while it was being loaded; try again", path.display()))
    }

    pub fn parse(mut bytes: Vec<u8>, folder: &Path) -> Result<Self> {
        if let Some(what) = other_format(&bytes) {
            return Err(bad_input!("this is {what}"));
        }
        let damaged = |why: &dyn std::fmt::Display| {
            bad_input!(
                "this is not an ONNX model, or it is cut short ({why}). Copy it again, or export it with {EXPORT}"
            )
        };
        let mut proto = ModelProto::decode(&bytes[..]).map_err(|error| damaged(&error))?;
        let graph = proto.graph.as_mut().ok_or_else(|| damaged(&"it has no graph"))?;
        let (mut room, mut inlined) = (MAX_BYTES.saturating_sub(bytes.len() as u64), false);
        for_each_tensor(graph, &mut |tensor| {
            if tensor.data_location == Some(1) {
                inline(tensor, folder, &mut room)?;
                inlined = true;
            }
            check_length(tensor)
        })?;
        if inlined {
            bytes = proto.encode_to_vec();
        }
        Ok(Self { sha256: store::sha256_hex(&bytes), bytes, graph: Graph::new(proto)? })
    }
}

fn other_format(bytes: &[u8]) -> Option<String> {
    let at = |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    let source = |what: &str| format!("{what}, not an ONNX model. Export one from the trained weights: {EXPORT}");
    let engine = |what: &str| source(&format!("{what}, which fits only the machine that built it"));
    Some(if bytes.is_empty() {
        "an empty file. Copy the model again".into()
    } else if at(0, b"version https://git-lfs") {
        "a Git LFS pointer, not the model itself. Run `git lfs pull` in its repository and copy the file again".into()
    } else if at(4, b"{\"") {
        engine("an Ultralytics TensorRT engine")
    } else if at(0, b"ptrt") || at(0, b"ftrt") || at(0, b"PITVIPER") {
        engine("a TensorRT engine")
    } else if at(0, b"PK\x03\x04") || at(0, b"\x80\x02") {
        source("a PyTorch checkpoint or a ZIP archive")
    } else if at(8, b"{\"") {
        source("a safetensors file")
    } else if at(4, b"TFL3") || at(0, b"\x89HDF") {
        "a TensorFlow model, not an ONNX model. Convert it with `python -m tf2onnx.convert --opset 17`".into()
    } else if at(0, b"\x1f\x8b") {
        "a gzip archive. Unpack it and give the ONNX file inside".into()
    } else if bytes.trim_ascii_start().starts_with(b"<!") || bytes.trim_ascii_start().starts_with(b"<html") {
        "a web page, not a model. Download the file from its raw or release address".into()
    } else {
        return None;
    })
}

/// Moves an external tensor's bytes into it. Its file must lie in the model's folder or below.
fn inline(tensor: &mut TensorProto, folder: &Path, room: &mut u64) -> Result<()> {
    let field = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
    let (name, location) = (&tensor.name, field("location").unwrap_or_default());
    let number = |key: &str| {
        let parsed = field(key).map(str::parse::<u64>).transpose();
        parsed.map_err(|_| {
            bad_input!("the {key} of the external weights `{name}` is not a number; export the model again")
        })
    };
    let outside = || {
        bad_input!(
            "the external weights `{location}` lie outside the model's folder; put them beside it, or export one file"
        )
    };
    let unreadable = |error: std::io::Error| {
        bad_input!("cannot read the external weights `{location}`: {error}. Copy that file into {}", folder.display())
    };
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) || !path.is_file() {
        return Err(outside());
    }
    let mut file = std::fs::File::open(path).map_err(unreadable)?;
    let (size, offset) = (file.metadata().map_err(unreadable)?.len(), number("offset")?.unwrap_or(0));
    let length = number("length")?.unwrap_or(size.saturating_sub(offset));
    let end = offset.saturating_add(length);
    if end > size {
        return Err(bad_input!(
            "the external weights `{location}` are cut short: `{name}` ends at byte {end} of {size}. Copy that file again"
        ));
    }
    *room = room.checked_sub(length).ok_or_else(|| {
        bad_input!(
            "the model is too large: with its external weights it is over {MAX_BYTES} bytes. Use a smaller model"
        )
    })?;
    let mut data = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut data)).map_err(unreadable)?;
    (tensor.raw_data, tensor.data_location, tensor.external_data) = (data, None, Vec::new());
    Ok(())
}

/// Native parsers trust a tensor's shape, so it must agree with its data.
fn check_length(tensor: &TensorProto) -> Result<()> {
    let (width, listed) = match tensor.data_type {
        1 => (4, tensor.float_data.len()),
        2 | 3 | 9 => (1, tensor.int32_data.len()),
        4 | 5 | 10 | 16 => (2, tensor.int32_data.len()),
        6 => (4, tensor.int32_data.len()),
        7 => (8, tensor.int64_data.len()),
        11 => (8, tensor.double_data.len()),
        _ => return Ok(()),
    };
    let bytes = if tensor.raw_data.is_empty() { listed * width } else { tensor.raw_data.len() };
    let wanted = tensor.dims.iter().try_fold(width, |all, &side| all.checked_mul(usize::try_from(side).ok()?));
    if wanted == Some(bytes) {
        return Ok(());
    }
    let (name, dims) = (&tensor.name, &tensor.dims);
    Err(bad_input!("the weights `{name}` have shape {dims:?} but {bytes} bytes. The file is damaged: copy it again"))
}
