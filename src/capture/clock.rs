//! Maps a camera's own time stamps to the monotonic clock, and learns its frame interval.

use std::collections::VecDeque;
use std::time::Duration;

use crate::domain::Timestamp;

/// Stamps that put capture between this long before arrival and arrival itself are believed.
const PLAUSIBLE_LAG: f64 = 1.0;
/// The smallest lag is remembered for one to two such periods, so that a drifting clock is followed.
const PERIOD: Duration = Duration::from_secs(5);
const GAPS: usize = 15;

#[derive(Default)]
pub struct ClockMap {
    /// The smallest lags of the last and the current period, and when the current one began.
    floor: Option<([f64; 2], Timestamp)>,
    last: Timestamp,
}

impl ClockMap {
    /// The capture time: never after `arrival`, and always after the one before.
    pub fn map(&mut self, stamp: Option<Timestamp>, arrival: Timestamp) -> Timestamp {
        let lag = stamp.map_or(0.0, |stamp| arrival.seconds_after(stamp));
        let ([before, current], began) = match self.floor {
            // The source's clock stepped back.
            Some(([a, b], _)) if lag > a.min(b) + 2.0 * PLAUSIBLE_LAG => ([lag; 2], arrival),
            Some(([_, current], began)) if arrival.since(began) > PERIOD => ([current, lag], arrival),
            Some(([before, current], began)) => ([before, current.min(lag)], began),
            None => ([lag; 2], arrival),
        };
        self.floor = Some(([before, current], began));
        // On a foreign clock, the frame that came quickest is taken to have come at once.
        let floor = before.min(current);
        let delay = if (0.0..=PLAUSIBLE_LAG).contains(&floor) { lag } else { lag - floor };
        self.last = arrival.shifted(-delay).max(self.last + Duration::from_nanos(1));
        self.last
    }
}

/// The median of the latest gaps between frames, since the rate that a source announces is often wrong or missing.
#[derive(Default)]
pub struct Cadence {
    last: Option<Timestamp>,
    gaps: VecDeque<Duration>,
}

impl Cadence {
    pub fn interval(&mut self, captured: Timestamp, announced: Option<Duration>) -> Duration {
        self.gaps.extend(self.last.replace(captured).map(|last| captured.since(last)));
        self.gaps.drain(..self.gaps.len().saturating_sub(GAPS));
        let mut gaps = [Duration::MAX; GAPS];
        gaps.iter_mut().zip(&self.gaps).for_each(|(slot, gap)| *slot = *gap);
        gaps.sort_unstable();
        let measured = (!self.gaps.is_empty()).then(|| gaps[self.gaps.len() / 2]);
        let best = if self.gaps.len() < 3 { announced.or(measured) } else { measured };
        best.unwrap_or(Duration::from_millis(100)).clamp(Duration::from_millis(1), Duration::from_secs(100))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest error, in seconds, over ten minutes of frames that take 20 to 35 ms to arrive.
    fn worst_error(stamp: impl Fn(f64) -> f64, expected_delay: f64) -> f64 {
        let (mut map, mut random, at) = (ClockMap::default(), fastrand::Rng::with_seed(3), |seconds| {
            Timestamp::from_nanos(0).shifted(1000.0 + seconds)
        });
        let error = |time: f64| {
            map.map(Some(at(stamp(time))), at(time + 0.020 + 0.015 * random.f64()))
                .seconds_after(at(time + expected_delay))
                .abs()
        };
        (0..18_000)
            .map(|frame| f64::from(frame) / 30.0)
            .map(error)
            .enumerate()
            .filter(|(frame, _)| frame % 9000 > 60)
            .fold(0.0, |worst, (_, error)| error.max(worst))
    }

    #[test]
    fn true_stamps_are_kept() {
        assert!(worst_error(|time| time, 0.0) < 1e-6);
    }

    #[test]
    fn stamps_that_are_ahead_drift_or_step_are_mapped_without_jitter() {
        assert!(worst_error(|time| time + 20.0, 0.020) < 0.002);
        assert!(worst_error(|time| time * 1.0001 - 500.0, 0.020) < 0.003);
        assert!(worst_error(|time| if time < 300.0 { time + 20.0 } else { time - 40.0 }, 0.020) < 0.002);
    }

    #[test]
    fn the_measured_interval_replaces_a_wrong_announcement() {
        let mut cadence = Cadence::default();
        let interval = (0..10)
            .map(|frame| cadence.interval(Timestamp::from_nanos(frame * 115_000_000), Some(Duration::from_millis(16))))
            .last();
        assert_eq!(interval, Some(Duration::from_millis(115)));
    }
}
