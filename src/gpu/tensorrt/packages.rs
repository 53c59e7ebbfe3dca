//! What to do about a library that does not load: which of JetPack's packages provides what it lacks.
//!
//! `dlopen` has no error codes, so this reads its message. That only chooses the words of an error.

use crate::domain::quotable;

const NOT_FOUND: &str = ": cannot open shared object file";
const NO_STATIC_TLS: &str = ": cannot allocate memory in static TLS block";
/// JetPack 5 has no such package, since its compiler comes with the system.
const DLA_COMPILER: &str = "nvidia-l4t-dla-compiler";

/// The library that was not found, which may be one that the library asked for needs.
pub fn missing_library(loader_message: &str) -> Option<&str> {
    loader_message.split_once(NOT_FOUND).map(|(name, _)| name)
}

/// The fix for the dynamic loader's message, if it is a known one.
pub fn fix_for(loader_message: &str) -> Option<String> {
    if let Some((library, _)) = loader_message.split_once(NO_STATIC_TLS) {
        let setting = format!("LD_PRELOAD={}", quotable(library));
        return Some(format!(
            "Memory is not short: that library must be loaded first. Put `{setting}` before the command or, for the \
             service, add `Environment={setting}` with `sudo systemctl edit pitviper`"
        ));
    }
    let packages = packages_for(missing_library(loader_message)?)?;
    let mut fix = format!("On a Jetson, install it with `sudo apt install {packages} && sudo ldconfig`");
    if packages.ends_with("-12-6") {
        fix += ". In place of 12-6, write 12-2 on JetPack 6.0 and 11-4 on JetPack 5";
    }
    if packages.contains(DLA_COMPILER) {
        fix += &format!(", where {DLA_COMPILER} is to be left out");
    }
    Some(fix)
}

fn packages_for(library: &str) -> Option<String> {
    let (name, version) = library.split_once(".so")?;
    let major = version.split('.').nth(1).unwrap_or_default();
    let cuda = if major == "11" { "11-4" } else { "12-6" };
    Some(match name {
        // TensorRT's package depends on neither, so a board that lacks one lacks both.
        "libnvdla_compiler" | "libcudla" => format!("{DLA_COMPILER} libcudla-12-6"),
        "libcublas" | "libcublasLt" if matches!(major, "11" | "12") => format!("libcublas-{cuda}"),
        "libcudart" if matches!(major, "11" | "12") => format!("cuda-cudart-{cuda}"),
        "libcudnn" if major == "8" => "libcudnn8".into(),
        "libcuda" => "nvidia-l4t-cuda".into(),
        "libnvinfer_plugin" => format!("libnvinfer-plugin{major}"),
        "libnvonnxparser" => format!("libnvonnxparsers{major}"),
        _ => return None,
    })
}
