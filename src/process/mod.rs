//! What the process arranges for the sake of NVIDIA's libraries: before they are loaded, and to be rid of them.

mod display;
mod preload;
mod replace;
pub mod stdout;

pub use display::forget_display;
pub use preload::preload_libraries;
pub use replace::replace_with_fresh_copy;
