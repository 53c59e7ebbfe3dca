//! The durable backlog of MQTT and the webhook: what waits for a destination, in memory and in a `spool` on disk.

mod destination;
mod losses;
mod queue;
mod spool;
mod topic;

pub use destination::Destination;
pub use losses::Loss;
pub use queue::{Backlog, Depth, SAVE_AFTER, SAVE_ALARMS_AFTER};
pub use topic::Topic;
