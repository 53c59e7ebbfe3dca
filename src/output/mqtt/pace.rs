//! How fast the broker may be given publications. It takes the time as an argument.
//!
//! Some brokers silently discard what passes a rate; AWS IoT Core's is 100 a second. Were a later publication taken
//! after a discarded one, the order would be broken. So only an allowance, which starts below that rate, goes out
//! without waiting. Beyond it each publication is a probe, which travels alone and raises the allowance if it is taken.

use std::collections::VecDeque;
use std::time::Duration;

use crate::domain::Timestamp;

/// The allowance is for this long. It counts from the acknowledgements, so no delay on the way can squeeze more
/// publications into one of the broker's seconds.
const PERIOD: Duration = Duration::from_secs(1);
const FIRST_ALLOWANCE: usize = 90;
const MIN_ALLOWANCE: usize = 5;
const MAX_ALLOWANCE: usize = 20_000;
/// After a discard there are no probes for the first of these. It doubles with each discard, up to the second.
const FIRST_REST: Duration = Duration::from_mins(5);
const LONGEST_REST: Duration = Duration::from_hours(24);

/// On what terms a publication goes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    Allowed,
    /// Nothing may follow it until it is acknowledged.
    Probe,
}

/// What has been learnt of one broker's rate.
pub struct ReplayPace {
    allowance: usize,
    /// The times of the last acknowledgements, oldest first, and no more of them than the allowance.
    acknowledged: VecDeque<Timestamp>,
    next_probe: Timestamp,
    next_rest: Duration,
}

impl Default for ReplayPace {
    fn default() -> Self {
        let next_probe = Timestamp::default();
        Self { allowance: FIRST_ALLOWANCE, acknowledged: VecDeque::new(), next_probe, next_rest: FIRST_REST }
    }
}

impl ReplayPace {
    /// `None` if the next publication must wait.
    pub fn permit(&mut self, in_flight: usize, now: Timestamp) -> Option<Permit> {
        while self.acknowledged.front().is_some_and(|&time| now.since(time) > PERIOD) {
            self.acknowledged.pop_front();
        }
        if self.acknowledged.len() + in_flight < self.allowance {
            return Some(Permit::Allowed);
        }
        (in_flight == 0 && now >= self.next_probe).then_some(Permit::Probe)
    }

    pub fn taken(&mut self, permit: Permit, now: Timestamp) {
        if permit == Permit::Probe {
            self.allowance = (self.allowance + 1).min(MAX_ALLOWANCE);
        }
        self.acknowledged.push_back(now);
        if self.acknowledged.len() > self.allowance {
            self.acknowledged.pop_front();
        }
    }

    /// The broker took some publications, and then never acknowledged this one.
    pub fn discarded(&mut self, permit: Permit, now: Timestamp) {
        let lowered = match permit {
            Permit::Probe => self.allowance * 9 / 10,
            Permit::Allowed => self.allowance / 2,
        };
        self.allowance = lowered.clamp(MIN_ALLOWANCE, FIRST_ALLOWANCE);
        self.next_probe = now + self.next_rest;
        self.next_rest = (self.next_rest * 2).min(LONGEST_REST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::from_nanos(0);

    /// How many publications go out at one moment, up to 5000, if each is acknowledged at once.
    fn burst(pace: &mut ReplayPace, now: Timestamp) -> usize {
        (0..5000).map_while(|_| pace.permit(0, now).map(|permit| pace.taken(permit, now))).count()
    }

    #[test]
    fn beyond_the_allowance_publications_travel_alone_and_raise_it() {
        let mut pace = ReplayPace::default();
        assert_eq!(pace.permit(FIRST_ALLOWANCE - 1, START), Some(Permit::Allowed));
        assert_eq!(burst(&mut pace, START), 5000);
        assert_eq!(pace.permit(1, START), None);
        assert_eq!(pace.permit(4999, START + 2 * PERIOD), Some(Permit::Allowed));
    }

    #[test]
    fn each_discard_lowers_the_pace_until_a_rest_is_over() {
        let mut pace = ReplayPace::default();
        burst(&mut pace, START);
        pace.discarded(Permit::Probe, START);
        assert_eq!(burst(&mut pace, START + 2 * PERIOD), 90);
        assert_eq!(burst(&mut pace, START + 3 * PERIOD), 0);
        pace.discarded(Permit::Allowed, START);
        assert_eq!(burst(&mut pace, START + FIRST_REST), 45);
        assert_eq!(burst(&mut pace, START + 2 * FIRST_REST), 5000);
    }
}
