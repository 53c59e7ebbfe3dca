//! Recognises a detector's outputs, from their shapes first and then from their values on a test image.
//!
//! `dense`, `per_stride`, `lists` and `queries` each know one form of head, and `search` tries them in turn. A form's
//! function gives `None` if the outputs are not of that form, and an error if they are but cannot be read.
//!
//! A head is raw if its box values are offsets from a cell or an anchor, and decoded if the graph turns them into
//! coordinates.

mod anchors;
mod dense;
mod head;
mod hints;
mod lists;
mod matrix;
mod objectness;
mod per_stride;
mod queries;
mod search;
mod strides;
mod values;

pub use head::RecognisedHead;
pub use hints::ModelHints;
pub use search::recognise;
