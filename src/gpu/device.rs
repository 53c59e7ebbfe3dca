//! Finding the CUDA driver and the GPU.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::cuda::checked::{check, create};
use crate::error::{Result, failure};

/// CUDA 11.4, in the form of [`Gpu::driver`].
const OLDEST_DRIVER: i32 = 11_040;
const MAX_NAME_BYTES: usize = 255;

/// The first GPU and its primary context, which TensorRT shares. It lives until the process ends.
#[derive(Debug)]
pub struct Gpu {
    /// The `CUcontext`, kept as a number so that threads can share it.
    context: usize,
    pub name: String,
    /// The compute capability: 8 and 7 on an Orin.
    capability_major: i32,
    capability_minor: i32,
    pub multiprocessors: i32,
    /// It shares its memory with the CPU, as on a Jetson.
    pub integrated: bool,
    /// The newest CUDA that the driver supports, as 1000 × major + 10 × minor.
    pub driver: i32,
}

impl Gpu {
    /// Opens the GPU on the first call. Later calls give the same GPU, or the same error.
    pub fn get() -> Result<&'static Self> {
        static GPU: OnceLock<Result<Gpu>> = OnceLock::new();
        GPU.get_or_init(Self::open).as_ref().map_err(Clone::clone)
    }

    fn open() -> Result<Self> {
        let driver = load_driver()?;
        // SAFETY: cuInit has no preconditions.
        let started = unsafe { sys::cuInit(0) };
        check("starting CUDA", started).map_err(|error| failure!("{error}. {}", start_advice(started)))?;
        // SAFETY: CUDA is initialised, every pointer is valid for its call, and the name buffer's last byte stays 0.
        unsafe {
            let device = create("finding the GPU", |out| sys::cuDeviceGet(out, 0))?;
            let attribute = |which| create("describing the GPU", |out| sys::cuDeviceGetAttribute(out, which, device));
            let mut name = [0 as c_char; MAX_NAME_BYTES + 1];
            check("naming the GPU", sys::cuDeviceGetName(name.as_mut_ptr(), MAX_NAME_BYTES as i32, device))?;
            let context = create("opening the GPU", |out| sys::cuDevicePrimaryCtxRetain(out, device))?;
            Ok(Self {
                context: context as usize,
                name: CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned(),
                capability_major: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                capability_minor: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
                multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                integrated: attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
                driver,
            })
        }
    }

    /// Makes the context current on this thread.
    pub(super) fn bind(&self) -> Result<()> {
        // SAFETY: the context was retained in `open` and is never released.
        check("selecting the GPU", unsafe { sys::cuCtxSetCurrent(self.context as sys::CUcontext) })
    }

    /// What an engine depends on. All Xaviers share a name, so the multiprocessor count is part of it.
    pub fn identity(&self) -> String {
        format!("{} (sm_{}{}, {} SMs)", self.name, self.capability_major, self.capability_minor, self.multiprocessors)
    }
}

/// Loads the driver and returns its version. One that is too old is refused.
fn load_driver() -> Result<i32> {
    // SAFETY: this only loads the driver's library, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(failure!(
            "the CUDA driver (libcuda.so.1) was not found. On a Jetson, install it with `sudo apt install \
             nvidia-l4t-cuda`; elsewhere, install NVIDIA's driver or set `model.backend: cpu`"
        ));
    }
    // cudarc panics on a missing symbol, so the version is checked before any call newer than CUDA 2.
    // SAFETY: the library is present and the pointer is valid for the call.
    let driver = unsafe { create("reading the CUDA version", |out| sys::cuDriverGetVersion(out)) }?;
    if driver < OLDEST_DRIVER {
        return Err(failure!(
            "the driver supports CUDA {}.{}, and 11.4 is the oldest that works. JetPack 4 is not supported: flash \
             JetPack 5.1 or later",
            driver / 1000,
            driver % 1000 / 10
        ));
    }
    Ok(driver)
}

/// What the operator can do when `cuInit` fails.
fn start_advice(result: CUresult) -> &'static str {
    match result {
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "The toolkit's stub was loaded: take its `stubs` folder out of LD_LIBRARY_PATH"
        }
        CUresult::CUDA_ERROR_NOT_SUPPORTED => {
            "On JetPack 6 the user must be in the group `render`: `sudo usermod -aG render USER`"
        }
        _ => "There is no GPU, or this user may not open it. On a Jetson: `sudo usermod -aG video USER`",
    }
}
