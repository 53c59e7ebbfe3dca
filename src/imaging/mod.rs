//! Scaling and converting images on the CPU: for the CPU back end, for people, and for calibration.

mod annotate;
mod preprocess;
mod render;
mod sample;
mod scale;

#[cfg(test)]
pub mod tests;

pub use annotate::{ALARM_COLOUR, PLAIN_COLOUR, draw_box, draw_box_in, draw_caption, draw_notice};
pub use preprocess::{fill_tensor, input_tensors};
pub use render::{render, render_at, render_fitted, render_grey};
