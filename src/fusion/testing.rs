//! What fusion's tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::domain::Timestamp;

/// Settings for a property test that tries the same cases on every run, and writes no files.
pub fn repeatable(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The time that is `seconds` into a test.
pub fn at(seconds: f32) -> Timestamp {
    Timestamp::from_nanos(0).shifted(seconds.into())
}
