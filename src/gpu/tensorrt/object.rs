//! Calls on TensorRT's C++ objects.

use std::ffi::{CStr, c_char, c_void};

use super::slots::{self, Abi, VtableSlot};

/// A pointer to an object that TensorRT or its parser made.
#[derive(Clone, Copy)]
pub struct CppObject {
    pub pointer: *mut c_void,
    /// The object whose table has the methods. A public class is a table pointer and then a pointer to this one; the
    /// parser's classes have the methods themselves.
    this: *mut c_void,
    abi: Abi,
}

impl CppObject {
    /// # Safety
    /// `pointer` must be null or a live object of one of TensorRT's public classes.
    pub unsafe fn public(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        if pointer.is_null() {
            return None;
        }
        // SAFETY: such an object's second word points to its implementation.
        let this = unsafe { *pointer.cast::<*mut c_void>().add(1) };
        Some(Self { pointer, this, abi })
    }

    /// An object of one of the parser's classes, or `None` for null.
    pub fn direct(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        if pointer.is_null() {
            return None;
        }
        Some(Self { pointer, this: pointer, abi })
    }

    /// # Safety
    /// The object must be alive and `slot` must belong to its class.
    pub unsafe fn method(&self, slot: VtableSlot) -> BoundMethod {
        // SAFETY: an object starts with a pointer to its table, and the caller vouches for the slot.
        let code = unsafe {
            let table = *self.this.cast::<*const *const c_void>();
            *table.add(slot.of(self.abi))
        };
        BoundMethod { this: self.this, code }
    }
}

/// The address of a method's code, and the object to pass as its first argument.
pub struct BoundMethod {
    pub this: *mut c_void,
    pub code: *const c_void,
}

/// `call!(object, SLOT, (value => Type, ...) -> Return)`. The caller vouches that the signature is the header's.
///
/// A struct is returned as a C struct and never through a hand-written first argument, because aarch64 passes the
/// result's address in a register of its own.
macro_rules! call {
    ($object:expr, $slot:ident, ($($value:expr => $kind:ty),*) $(-> $result:ty)?) => {{
        let method = $object.method($crate::gpu::tensorrt::slots::$slot);
        type Method = unsafe extern "C" fn(*mut std::ffi::c_void $(, $kind)*) $(-> $result)?;
        std::mem::transmute::<*const std::ffi::c_void, Method>(method.code)(method.this $(, $value)*)
    }};
}
pub(super) use call;

/// An object that is deleted on drop.
pub struct OwnedObject {
    object: CppObject,
}

// SAFETY: TensorRT's objects are not tied to a thread.
unsafe impl Send for OwnedObject {}

impl OwnedObject {
    /// # Safety
    /// As for [`CppObject::public`], and the caller must own the object.
    pub unsafe fn new(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        // SAFETY: passed on to the caller.
        let object = unsafe { CppObject::public(pointer, abi) }?;
        Some(Self { object })
    }

    /// # Safety
    /// `pointer` must be null or a parser that the caller owns.
    pub unsafe fn parser(pointer: *mut c_void, abi: Abi) -> Option<Self> {
        let object = CppObject::direct(pointer, abi)?;
        Some(Self { object })
    }
}

impl std::ops::Deref for OwnedObject {
    type Target = CppObject;
    fn deref(&self) -> &CppObject {
        &self.object
    }
}

impl Drop for OwnedObject {
    fn drop(&mut self) {
        let is_parser = self.object.this == self.object.pointer;
        let slot = if is_parser { slots::PARSER_DELETE } else { slots::DELETE };
        let outer = CppObject { this: self.object.pointer, ..self.object };
        // SAFETY: the object is owned, and this slot of its outer table is the deleting destructor.
        unsafe {
            let delete = outer.method(slot);
            std::mem::transmute::<*const c_void, unsafe extern "C" fn(*mut c_void)>(delete.code)(delete.this);
        }
    }
}

/// A copy of a C string. Null gives an empty one.
///
/// # Safety
/// `pointer` must be null or a C string.
pub unsafe fn string_from_c(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: passed on to the caller.
    let string = unsafe { CStr::from_ptr(pointer) };
    string.to_string_lossy().into_owned()
}
