//! Reads the weights that a model keeps in files beside it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path};

use tract_onnx::pb::TensorProto;
use tract_onnx::pb::tensor_proto::DataLocation;

use crate::error::{Error, Result, bad_input};

/// The limit for a model and its external weights together.
pub const MAX_MODEL_BYTES: u64 = 1 << 30;

pub fn is_external(tensor: &TensorProto) -> bool {
    tensor.data_location == Some(DataLocation::External as i32)
}

/// Reads one model's external weights, and holds them to the size limit.
pub struct WeightsReader<'a> {
    /// The model's folder. Each file of weights must lie in it or below.
    folder: &'a Path,
    /// What is left of [`MAX_MODEL_BYTES`].
    bytes_left: u64,
}

impl<'a> WeightsReader<'a> {
    /// `model_bytes` is the size of the model's own file.
    pub fn new(folder: &'a Path, model_bytes: usize) -> Self {
        Self { folder, bytes_left: MAX_MODEL_BYTES.saturating_sub(model_bytes as u64) }
    }

    /// Moves an external tensor's bytes into it.
    pub fn inline(&mut self, tensor: &mut TensorProto) -> Result<()> {
        tensor.raw_data = self.read(tensor)?;
        tensor.data_location = None;
        tensor.external_data = Vec::new();
        Ok(())
    }

    fn read(&mut self, tensor: &TensorProto) -> Result<Vec<u8>> {
        let location = text_field(tensor, "location").unwrap_or_default();
        let mut file = self.open(location)?;
        let file_size = file.metadata().map_err(|error| self.unreadable(location, error))?.len();
        let offset = number_field(tensor, "offset")?.unwrap_or(0);
        let length = number_field(tensor, "length")?.unwrap_or(file_size.saturating_sub(offset));

        let end = offset.saturating_add(length);
        if end > file_size {
            return Err(bad_input!(
                "the external weights `{location}` are cut short: `{}` ends at byte {end} of {file_size}. Copy that \
                 file again",
                tensor.name
            ));
        }
        if length > self.bytes_left {
            return Err(bad_input!(
                "the model is too large: with its external weights it is over {MAX_MODEL_BYTES} bytes. Use a smaller \
                 model"
            ));
        }
        self.bytes_left -= length;

        let mut data = vec![0; length as usize];
        file.seek(SeekFrom::Start(offset)).map_err(|error| self.unreadable(location, error))?;
        file.read_exact(&mut data).map_err(|error| self.unreadable(location, error))?;
        Ok(data)
    }

    /// Opens a file of weights, unless its name or a link leads out of the model's folder.
    fn open(&self, location: &str) -> Result<File> {
        let stays_inside = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(stays_inside) {
            return Err(outside_the_folder(location));
        }
        let unreadable = |error| self.unreadable(location, error);
        let path = self.folder.join(location).canonicalize().map_err(unreadable)?;
        let folder = self.folder.canonicalize().map_err(unreadable)?;
        if !path.starts_with(folder) || !path.is_file() {
            return Err(outside_the_folder(location));
        }
        File::open(path).map_err(unreadable)
    }

    fn unreadable(&self, location: &str, error: io::Error) -> Error {
        let folder = self.folder.display();
        Error::unreadable(
            format!("the external weights `{location}`"),
            &error,
            &format!("Copy that file into {folder}"),
        )
    }
}

fn outside_the_folder(location: &str) -> Error {
    bad_input!(
        "the external weights `{location}` lie outside the model's folder; put them beside it, or export one file"
    )
}

fn text_field<'a>(tensor: &'a TensorProto, key: &str) -> Option<&'a str> {
    let entry = tensor.external_data.iter().find(|entry| entry.key == key)?;
    Some(&entry.value)
}

fn number_field(tensor: &TensorProto, key: &str) -> Result<Option<u64>> {
    let Some(text) = text_field(tensor, key) else { return Ok(None) };
    let name = &tensor.name;
    match text.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(bad_input!("the {key} of the external weights `{name}` is not a number; export the model again")),
    }
}
