//! Loads the embedded PTX and launches its two kernels.

use std::ffi::{CStr, CString, c_void};

use cudarc::driver::sys::{self, CUdeviceptr};

use super::Gpu;
use super::bindings::DeviceTensor;
use super::cuda::{Module, Stream, check, create};
use super::params::{InputParams, OutputParams};
use crate::error::{Result, failure};
use crate::netspec::{InputLayout, OutputLayout};

const PTX: &str = include_str!("kernels.ptx");
/// Threads in each block.
const BLOCK: u32 = 256;

/// The `preprocess` and `filter` kernels, loaded on the GPU.
pub struct Kernels {
    pub(super) gpu: &'static Gpu,
    preprocess: sys::CUfunction,
    filter: sys::CUfunction,
    _module: Module,
}

// SAFETY: the functions belong to the module, which any thread may use.
unsafe impl Send for Kernels {}
// SAFETY: launching a kernel does not change its handle.
unsafe impl Sync for Kernels {}

fn argument<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl Kernels {
    pub fn load(gpu: &'static Gpu) -> Result<Self> {
        let module = Module::from_ptx(gpu, &CString::new(PTX).map_err(|error| failure!("{error}"))?)?;
        let function = |name: &CStr| {
            // SAFETY: the module is alive, and the call writes the handle on success.
            unsafe { create("finding a kernel", |out| sys::cuModuleGetFunction(out, module.raw, name.as_ptr())) }
        };
        Ok(Self { gpu, preprocess: function(c"preprocess")?, filter: function(c"filter")?, _module: module })
    }

    /// # Safety
    /// `header` and `pixels` must hold packed images, and `tensor` the elements that `layout` describes.
    pub(super) unsafe fn preprocess(
        &self,
        stream: &Stream,
        layout: &InputLayout,
        header: CUdeviceptr,
        pixels: CUdeviceptr,
        tensor: &DeviceTensor,
    ) -> Result<()> {
        let params = InputParams::new(layout, &tensor.form);
        let mut arguments = [argument(&params), argument(&header), argument(&pixels), argument(&tensor.memory.raw)];
        let threads = layout.size.width * layout.size.height;
        // SAFETY: the arguments match the kernel's signature, and the caller vouches for the memory.
        unsafe { launch(self.preprocess, stream, threads, &mut arguments) }
    }

    /// `index` is what the candidates will name as their layout.
    ///
    /// # Safety
    /// `layout` must fit `outputs`, with types that the kernel reads, and `candidates` must have room for the most
    /// candidates of all the run's layouts.
    pub(super) unsafe fn filter(
        &self,
        stream: &Stream,
        index: u32,
        layout: &OutputLayout,
        outputs: &[DeviceTensor],
        header: CUdeviceptr,
        candidates: CUdeviceptr,
    ) -> Result<()> {
        let params = OutputParams::new(layout, outputs);
        let mut arguments = [argument(&params), argument(&index), argument(&header), argument(&candidates)];
        // SAFETY: the arguments match the kernel's signature, and the caller vouches for the memory.
        unsafe { launch(self.filter, stream, layout.rows, &mut arguments) }
    }
}

/// # Safety
/// `arguments` must point to values of the kernel's parameter types, naming memory that it may use.
unsafe fn launch(kernel: sys::CUfunction, stream: &Stream, threads: u32, arguments: &mut [*mut c_void]) -> Result<()> {
    let blocks = threads.div_ceil(BLOCK);
    let arguments = arguments.as_mut_ptr();
    // SAFETY: passed on to the caller. The driver copies the arguments before it returns.
    let result = unsafe {
        sys::cuLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, 0, stream.raw, arguments, std::ptr::null_mut())
    };
    check("launching a kernel", result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ptx_was_made_from_the_current_source() {
        let hash = crate::store::sha256_hex(include_bytes!("kernels.cu"));
        assert!(PTX.lines().next().unwrap().ends_with(&hash), "run scripts/build-kernels.sh");
    }

    #[test]
    fn the_ptx_suits_cuda_11_4_on_xavier() {
        let version = PTX.lines().find_map(|line| line.strip_prefix(".version ")).unwrap();
        assert!(version.parse::<f32>().unwrap() <= 7.4);
        assert!(PTX.contains(".target sm_72"));
    }

    #[test]
    fn the_parameter_structs_have_the_sizes_the_kernels_expect() {
        assert!(PTX.contains(&format!("preprocess_param_0[{}]", size_of::<InputParams>())));
        assert!(PTX.contains(&format!("filter_param_0[{}]", size_of::<OutputParams>())));
    }
}
