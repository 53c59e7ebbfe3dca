//! The clock.

use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

/// An instant on `CLOCK_MONOTONIC`: the program's one clock, to which every camera is mapped.
///
/// Logic takes the time as an argument, so that its tests choose it. Only the code that drives it calls [`Self::now`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    pub nanos: i64,
}

impl Timestamp {
    pub const fn from_nanos(nanos: i64) -> Self {
        Self { nanos }
    }

    pub fn now() -> Self {
        let now = clock_gettime(ClockId::Monotonic);
        Self::from_nanos(now.tv_sec * 1_000_000_000 + now.tv_nsec)
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        let nanos = self.nanos.saturating_sub(earlier.nanos).max(0);
        Duration::from_nanos(nanos.unsigned_abs())
    }

    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }

    /// The time between the two, whichever is earlier.
    pub fn distance(self, other: Self) -> Duration {
        Duration::from_nanos(self.nanos.abs_diff(other.nanos))
    }

    /// Signed seconds after `other`.
    pub fn seconds_after(self, other: Self) -> f64 {
        self.nanos.saturating_sub(other.nanos) as f64 / 1e9
    }

    /// Later by `seconds`, or earlier if that is negative.
    pub fn shifted(self, seconds: f64) -> Self {
        Self::from_nanos(self.nanos.saturating_add((seconds * 1e9) as i64))
    }

    /// What the wall clock, as it is set now, showed at this instant.
    pub fn wall(self) -> SystemTime {
        let wall_now = SystemTime::now();
        let now = Self::now();
        // At least one of these is zero.
        let ahead = self.since(now);
        let behind = now.since(self);
        let wall = (wall_now + ahead).checked_sub(behind).unwrap_or(wall_now);
        wall.max(SystemTime::UNIX_EPOCH)
    }
}

fn nanoseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_add(nanoseconds(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_sub(nanoseconds(duration)))
    }
}
