//! A camera's timing: maps its own time stamps to the monotonic clock, and learns its frame interval.

use std::collections::VecDeque;
use std::time::Duration;

use crate::domain::Timestamp;

/// Stamps within this many seconds of their frames' arrival are on this machine's clock.
const PLAUSIBLE_LAG: f64 = 5.0;
/// The smallest lag is remembered for one to two such periods, so that a clock that drifts or steps is followed.
const PERIOD: Duration = Duration::from_millis(900);

/// The frame interval is the median of this many gaps between frames.
const MAX_GAPS: usize = 15;
/// With fewer gaps than this, the interval that the source announces is preferred.
const MIN_GAPS: usize = 3;
/// The interval to assume while none is announced or measured.
const DEFAULT_INTERVAL: Duration = Duration::from_millis(100);
const MIN_INTERVAL: Duration = Duration::from_millis(1);
const MAX_INTERVAL: Duration = Duration::from_secs(100);

/// The smallest recent lag from a frame's stamp to its arrival, in seconds. It is negative if the stamps are ahead.
#[derive(Clone, Copy)]
struct SmallestLag {
    previous_period: f64,
    current_period: f64,
    period_start: Timestamp,
}

impl SmallestLag {
    fn new(lag: f64, now: Timestamp) -> Self {
        Self { previous_period: lag, current_period: lag, period_start: now }
    }

    fn seconds(&self) -> f64 {
        self.previous_period.min(self.current_period)
    }

    fn update(self, lag: f64, now: Timestamp) -> Self {
        if now.since(self.period_start) > PERIOD {
            return Self { previous_period: self.current_period, current_period: lag, period_start: now };
        }
        Self { current_period: self.current_period.min(lag), ..self }
    }
}

/// Turns one camera's time stamps into capture times on the monotonic clock.
#[derive(Default)]
pub struct ClockMap {
    smallest_lag: Option<SmallestLag>,
    last_capture: Timestamp,
}

impl ClockMap {
    /// The capture time: never after `arrival`, and always after the one before.
    pub fn capture_time(&mut self, stamp: Option<Timestamp>, arrival: Timestamp) -> Timestamp {
        let lag = stamp.map_or(0.0, |stamp| arrival.seconds_after(stamp));
        let smallest = match self.smallest_lag {
            Some(smallest) => smallest.update(lag, arrival),
            None => SmallestLag::new(lag, arrival),
        };
        self.smallest_lag = Some(smallest);
        let delay = if smallest.seconds().abs() <= PLAUSIBLE_LAG {
            // An RTSP stream that starts with a burst has stamps that are ahead, until GStreamer has learnt its clock.
            lag.max(0.0)
        } else {
            // Stamps from another clock only show how much later one frame came than another. The frame that came
            // quickest is then taken to have had no delay.
            lag - smallest.seconds()
        };
        let earliest = self.last_capture + Duration::from_nanos(1);
        self.last_capture = arrival.shifted(-delay).max(earliest);
        self.last_capture
    }
}

/// Measures the time between frames, since the rate that a source announces is often wrong or missing.
#[derive(Default)]
pub struct IntervalEstimator {
    last_capture: Option<Timestamp>,
    /// The latest gaps between frames, oldest first.
    gaps: VecDeque<Duration>,
}

impl IntervalEstimator {
    /// Takes note of a frame, and gives the best estimate of the interval.
    pub fn update(&mut self, captured: Timestamp, announced: Option<Duration>) -> Duration {
        if let Some(last_capture) = self.last_capture {
            self.gaps.push_back(captured.since(last_capture));
        }
        self.last_capture = Some(captured);
        if self.gaps.len() > MAX_GAPS {
            self.gaps.pop_front();
        }
        let measured = self.median_gap();
        let best = if self.gaps.len() < MIN_GAPS { announced.or(measured) } else { measured };
        best.unwrap_or(DEFAULT_INTERVAL).clamp(MIN_INTERVAL, MAX_INTERVAL)
    }

    fn median_gap(&self) -> Option<Duration> {
        // The copy is on the stack, because this runs for every frame.
        let mut buffer = [Duration::ZERO; MAX_GAPS];
        let sorted = &mut buffer[..self.gaps.len()];
        for (copy, gap) in sorted.iter_mut().zip(&self.gaps) {
            *copy = *gap;
        }
        sorted.sort_unstable();
        sorted.get(sorted.len() / 2).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: f64) -> Timestamp {
        Timestamp::from_nanos(0).shifted(1000.0 + seconds)
    }

    /// The largest error, in seconds, over ten minutes of frames that take 20 to 35 ms to arrive. The map has two
    /// seconds to settle at the start, and again halfway, where a clock may step.
    fn worst_error(stamp: impl Fn(f64) -> f64, expected_delay: f64) -> f64 {
        let mut clock = ClockMap::default();
        let mut random = fastrand::Rng::with_seed(3);
        let mut worst = 0.0;
        for frame in 0..18_000 {
            let time = f64::from(frame) / 30.0;
            let arrival = at(time + 0.020 + 0.015 * random.f64());
            let captured = clock.capture_time(Some(at(stamp(time))), arrival);
            let error = captured.seconds_after(at(time + expected_delay)).abs();
            let has_settled = frame % 9000 > 60;
            if has_settled {
                worst = error.max(worst);
            }
        }
        worst
    }

    #[test]
    fn true_stamps_are_kept() {
        assert!(worst_error(|time| time, 0.0) < 1e-6);
    }

    #[test]
    fn stamps_that_are_ahead_drift_or_step_are_mapped_with_under_half_the_jitter() {
        const ALLOWED_S: f64 = 0.007;
        assert!(worst_error(|time| time + 20.0, 0.020) < ALLOWED_S);
        assert!(worst_error(|time| time * 1.0001 - 500.0, 0.020) < ALLOWED_S);
        assert!(worst_error(|time| if time < 300.0 { time + 20.0 } else { time - 40.0 }, 0.020) < ALLOWED_S);
    }

    #[test]
    fn stamps_that_start_ahead_and_are_drawn_back_never_put_a_frame_in_the_past() {
        let drawn_back = |time: f64| time + (1.5 - 0.3 * time).max(0.0);
        assert!(worst_error(drawn_back, 0.0) < 0.036);
    }

    #[test]
    fn the_measured_interval_replaces_a_wrong_announcement() {
        let mut estimator = IntervalEstimator::default();
        let announced = Some(Duration::from_millis(16));
        let mut interval = Duration::ZERO;
        for frame in 0..10 {
            interval = estimator.update(Timestamp::from_nanos(frame * 115_000_000), announced);
        }
        assert_eq!(interval, Duration::from_millis(115));
    }
}
