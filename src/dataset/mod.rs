//! A rig's own footage as data to measure and train with.
//!
//! `recording` chooses pairs, labels them with the rig's model and keeps them in a folder. `labels` reads that folder's
//! boxes back, or those that a labelling tool has corrected. `export` prepares labelled pairs for training, and `split`
//! holds some of them back.

mod export;
mod labels;
mod recording;
mod split;

pub use export::{Export, ExportSettings, ExportSummary, Pictures};
pub use labels::{GroundTruth, LabelledImage, Matcher, Truth, read_labels};
pub use recording::{Limits, Recorder, RecordingSummary, check_destination};
pub use split::FOLDS;
