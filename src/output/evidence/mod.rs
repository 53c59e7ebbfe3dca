//! Keeps each alarm's record, picture and clip.
//!
//! Two outputs share the work, so that a slow disk costs no frame. The `pre_roll` encodes all the time and leaves its
//! packets in the `footage`, in memory. The `keeper` does all that touches the disk, and makes each `clip` from there.

mod clip;
mod footage;
mod keeper;
mod pre_roll;

pub use footage::Footage;
pub use keeper::Keeper;
pub use pre_roll::PreRoll;
