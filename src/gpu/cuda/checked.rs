//! Turns the CUDA driver's result codes into errors.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use cudarc::driver::sys::{self, CUresult};

use crate::error::{Result, failure};

/// `doing` completes "CUDA failed while ...".
pub fn check(doing: &str, result: CUresult) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Err(failure!("the GPU ran out of memory while {doing}; stop other programs or use a smaller model"))
        }
        // The enum may not list a newer driver's codes, so the name comes from the driver.
        error => {
            let mut name = std::ptr::null();
            // SAFETY: the driver writes a pointer to a static C string, or leaves it null.
            let name = unsafe {
                sys::cuGetErrorName(error, &mut name);
                if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
            };
            Err(failure!("CUDA failed while {doing}: {}", name.to_string_lossy()))
        }
    }
}

/// Runs a driver call that returns its value through a pointer.
///
/// # Safety
/// `call` must write the value whenever it reports success.
pub unsafe fn create<T>(doing: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    check(doing, call(value.as_mut_ptr()))?;
    // SAFETY: the call succeeded, so by this function's contract it wrote the value.
    Ok(unsafe { value.assume_init() })
}
