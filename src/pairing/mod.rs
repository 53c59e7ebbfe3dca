//! Matches the two cameras' frames by capture time. Pure: the time is always an argument.

mod lag;
mod live;
mod queue;
mod recorded;
mod settings;

#[cfg(test)]
mod tests;

pub use live::{Pairer, Poll};
pub use recorded::Merger;
pub use settings::PairingSettings;
