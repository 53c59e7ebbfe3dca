//! Works out how a model is fed and read, and proves it on the model's own values.
//!
//! A reading is one way to understand a head: which tensors and columns, which box coding, which activation. The
//! `catalogue` holds the known forms as data, in the words of the rig file's `model.output.head`. Shapes suggest
//! readings (`search`, `binding`), and values decide between them: what the numbers look like (`faults`), and whether
//! the boxes follow the picture (`motion`). `feed` chooses the normalisation in the same way. Whatever is left open
//! goes into the description as a guess, with the key that settles it.

mod axes;
mod binding;
mod candidates;
mod catalogue;
mod choice;
mod convention;
mod describe;
mod expectations;
mod faults;
mod feed;
mod merit;
mod motion;
mod names;
mod picture;
mod placement;
mod refusal;
mod rendered;
mod search;
mod signs;
mod strides;
mod table;
mod tensors;
mod trial;

pub use describe::describe;
pub use picture::{Evidence, KnownPicture, Picture};
pub use rendered::clear_frame;
