//! Calls on TensorRT's C++ objects.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use super::slots::{self, Abi, Slot};

/// A pointer to an object that TensorRT or its parser made.
#[derive(Clone, Copy)]
pub struct Object {
    pub pointer: *mut c_void,
    /// The object whose table has the methods. A public class is a table pointer and then a pointer to this one; the
    /// parser's classes have the methods themselves.
    this: *mut c_void,
    abi: Abi,
}

impl Object {
    /// # Safety
    /// `pointer` must be null or a live object of one of TensorRT's public classes.
    pub unsafe fn public(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        // SAFETY: such an object's second word points to its implementation.
        NonNull::new(pointer).map(|_| Self { pointer, this: unsafe { *pointer.cast::<*mut c_void>().add(1) }, abi })
    }

    pub fn direct(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        NonNull::new(pointer).map(|_| Self { pointer, this: pointer, abi })
    }

    /// The receiver and the code of a method.
    ///
    /// # Safety
    /// The object must be alive and `slot` must belong to its class.
    pub unsafe fn method(&self, slot: Slot) -> (*mut c_void, *const c_void) {
        // SAFETY: an object starts with a pointer to its table, and the caller vouches for the slot.
        (self.this, unsafe { *(*self.this.cast::<*const *const c_void>()).add(slot.of(self.abi)) })
    }
}

/// `call!(object, SLOT, (value => Type, ...) -> Return)`. The caller vouches that the signature is the header's.
///
/// A struct is returned as a C struct and never through a hand-written first argument, because aarch64 passes the
/// result's address in a register of its own.
macro_rules! call {
    ($object:expr, $slot:ident, ($($value:expr => $kind:ty),*) $(-> $result:ty)?) => {{
        let (this, code) = $object.method($crate::gpu::tensorrt::slots::$slot);
        type Method = unsafe extern "C" fn(*mut std::ffi::c_void $(, $kind)*) $(-> $result)?;
        std::mem::transmute::<*const std::ffi::c_void, Method>(code)(this $(, $value)*)
    }};
}
pub(super) use call;

/// An object that is deleted on drop.
pub struct Owned(Object);

// SAFETY: TensorRT's objects are not tied to a thread.
unsafe impl Send for Owned {}

impl Owned {
    /// # Safety
    /// As for [`Object::public`], and the caller must own the object.
    pub unsafe fn new(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        // SAFETY: passed on to the caller.
        unsafe { Object::public(pointer, abi) }.map(Self)
    }

    /// # Safety
    /// `pointer` must be null or a parser that the caller owns.
    pub unsafe fn parser(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        Object::direct(pointer, abi).map(Self)
    }
}

impl std::ops::Deref for Owned {
    type Target = Object;
    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let slot = if self.0.this == self.0.pointer { slots::PARSER_DELETE } else { slots::DELETE };
        // SAFETY: the object is owned, and this slot of its outer table is the deleting destructor.
        unsafe {
            let (this, code) = Object { this: self.0.pointer, ..self.0 }.method(slot);
            std::mem::transmute::<*const c_void, unsafe extern "C" fn(*mut c_void)>(code)(this);
        }
    }
}

/// # Safety
/// `pointer` must be null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}
