//! Names the files that are often given in place of an ONNX model, and says how to get the model.

/// How to export a model, for the end of a message.
pub const EXPORT_ADVICE: &str = "`yolo export model=best.pt format=onnx opset=17` for Ultralytics models; \
                                 docs/models.md has the command for each family";

const LFS_POINTER: &str =
    "a Git LFS pointer, not the model itself. Run `git lfs pull` in its repository and copy the file again";
const TENSORFLOW: &str =
    "a TensorFlow model, not an ONNX model. Convert it with `python -m tf2onnx.convert --opset 17`";

/// What the file is and what to do about it, if its first bytes show that it is not ONNX.
pub fn identify(bytes: &[u8]) -> Option<String> {
    let has_at = |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    if bytes.is_empty() {
        return Some("an empty file. Copy the model again".into());
    }
    if bytes.starts_with(b"version https://git-lfs") {
        return Some(LFS_POINTER.into());
    }
    // Ultralytics puts a four-byte length and its metadata, as JSON, before the engine.
    if has_at(4, b"{\"") {
        return Some(built_engine("an Ultralytics TensorRT engine"));
    }
    if bytes.starts_with(b"ptrt") || bytes.starts_with(b"ftrt") || bytes.starts_with(b"PITVIPER") {
        return Some(built_engine("a TensorRT engine"));
    }
    // A checkpoint is a ZIP archive, or a bare pickle if it is an old one.
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\x80\x02") {
        return Some(needs_export("a PyTorch checkpoint or a ZIP archive"));
    }
    // A safetensors file starts with an eight-byte length and a JSON header.
    if has_at(8, b"{\"") {
        return Some(needs_export("a safetensors file"));
    }
    // TensorFlow Lite, or Keras's HDF5.
    if has_at(4, b"TFL3") || bytes.starts_with(b"\x89HDF") {
        return Some(TENSORFLOW.into());
    }
    if bytes.starts_with(b"\x1f\x8b") {
        return Some("a gzip archive. Unpack it and give the ONNX file inside".into());
    }
    let text = bytes.trim_ascii_start();
    if text.starts_with(b"<!") || text.starts_with(b"<html") {
        return Some("a web page, not a model. Download the file from its raw or release address".into());
    }
    None
}

fn needs_export(what: &str) -> String {
    format!("{what}, not an ONNX model. Export one from the trained weights: {EXPORT_ADVICE}")
}

fn built_engine(what: &str) -> String {
    needs_export(&format!("{what}, which fits only the machine that built it"))
}
