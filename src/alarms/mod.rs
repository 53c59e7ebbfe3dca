//! From messages to alarms: one for each real event, with one start and one end.
//!
//! The `judge` has a watch for each rule, on `objects` or on `heat`. A watch decides when something deserves an alarm,
//! and goes to the `desk`, which knows the arming and the cooldown and gives the ids. Nothing here reads a clock.

mod desk;
mod heat;
mod hours;
mod judge;
mod objects;
mod observation;
mod place;
mod rise;
mod stay;
mod subject;
mod symptoms;
#[cfg(test)]
mod tests;
mod travel;

pub use hours::{Almanac, is_clock_set};
pub use judge::Judge;
pub use observation::{Infrared, Observation};
