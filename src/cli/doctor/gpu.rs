//! Checks the GPU's device files, CUDA and TensorRT.

use std::path::Path;

use super::findings::{Findings, Level};
use crate::capture;
use crate::config::Backend;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::gpu::tensorrt::Library;
use crate::telemetry::jetson;

/// The device files that CUDA opens. A machine has only some of them.
const DEVICE_FILES: [&str; 5] =
    ["/dev/nvmap", "/dev/nvhost-ctrl", "/dev/nvhost-gpu", "/dev/nvgpu/igpu0/ctrl", "/dev/nvidiactl"];

pub fn check(findings: &mut Findings, backend: Backend) {
    let needs_gpu = match backend {
        Backend::Tensorrt => true,
        Backend::Auto => jetson::is_jetson(),
        Backend::Cpu => false,
    };
    let error_level = if needs_gpu { Level::Failure } else { Level::Warning };
    for device in DEVICE_FILES.map(Path::new) {
        if device.exists()
            && let Err(error) = capture::explain_device(device)
        {
            findings.add("permissions", error_level, error);
        }
    }
    findings.add_result("CUDA", error_level, describe_cuda());
    findings.add_result("TensorRT", error_level, describe_tensorrt());
}

fn describe_cuda() -> Result<String> {
    let gpu = Gpu::get()?;
    // The driver gives 11040 for CUDA 11.4.
    let major = gpu.driver / 1000;
    let minor = gpu.driver % 1000 / 10;
    Ok(format!("{}, CUDA {major}.{minor}", gpu.identity()))
}

fn describe_tensorrt() -> Result<String> {
    let library = Library::get()?;
    library.check_parser()?;
    Ok(format!("{}, with its ONNX parser", library.version))
}
