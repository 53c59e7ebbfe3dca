//! What a rig keeps of its alarms in the state folder: each one's record, picture and clip, its near misses, and its
//! arming.
//!
//! Anyone may read the `shelf`. Only the daemon's `archive` adds to it, and keeps it within its limits.

mod archive;
mod arming;
mod record;
mod shelf;
mod since;

pub use archive::{Archive, Limits};
pub use arming::{read_arming, write_arming};
pub use record::Record;
pub use shelf::{CLIP, Entry, SNAPSHOT, Selection, Shelf};
pub use since::parse_since;
