//! Decides which pairs of a stream of unknown length are kept. Pure.
//!
//! Until a limit is reached, all are. After that the pair that is worth least goes: one of little interest, close
//! between its neighbours. So the choice stays spread over the whole stream, and is densest where the interest is high.

use super::likeness::Likeness;

/// The most that one recording keeps.
#[derive(Clone, Copy)]
pub struct Limits {
    pub pairs: usize,
    pub bytes: u64,
}

/// What the choice knows of a pair.
pub struct Candidate {
    pub stem: String,
    /// Counts the pairs that were no repeats.
    pub place: usize,
    /// Above 0.
    pub interest: f32,
    pub bytes: u64,
    pub likeness: Likeness,
}

/// The pairs that are kept so far, in their order.
pub struct Choice {
    limits: Limits,
    kept: Vec<Candidate>,
}

impl Choice {
    pub fn new(limits: Limits) -> Self {
        Self { limits, kept: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.kept.len()
    }

    pub fn bytes(&self) -> u64 {
        self.kept.iter().map(|pair| pair.bytes).sum()
    }

    /// Whether there is no room for another pair like the last.
    pub fn is_full(&self) -> bool {
        let next_bytes = self.kept.last().map_or(0, |last| last.bytes);
        self.count() >= self.limits.pairs || self.bytes() + next_bytes > self.limits.bytes
    }

    /// Whether a pair of that size could be kept, if all others went.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        bytes <= self.limits.bytes
    }

    pub fn has_like(&self, likeness: &Likeness) -> bool {
        self.kept.iter().rev().any(|pair| likeness.repeats(&pair.likeness))
    }

    /// Whether a newer pair would be kept, which is asked before the work of storing it.
    pub fn wants(&self, place: usize, interest: f32) -> bool {
        let mut standings = self.standings();
        standings.push(Standing { place, interest });
        !self.is_full() || least_worth(&standings) != self.count()
    }

    /// Gives the stems of the pairs that have to go, among which the new one may be.
    pub fn add(&mut self, pair: Candidate) -> Vec<String> {
        self.kept.push(pair);
        let mut given_up = Vec::new();
        while self.count() > self.limits.pairs || self.bytes() > self.limits.bytes {
            let index = least_worth(&self.standings());
            given_up.push(self.kept.remove(index).stem);
        }
        given_up
    }

    fn standings(&self) -> Vec<Standing> {
        self.kept.iter().map(|pair| Standing { place: pair.place, interest: pair.interest }).collect()
    }
}

struct Standing {
    place: usize,
    interest: f32,
}

/// The index of the pair that would be missed least; of equals, the latest.
fn least_worth(pairs: &[Standing]) -> usize {
    let worth = |index: usize| {
        let before = pairs[index.saturating_sub(1)].place;
        let after = pairs[(index + 1).min(pairs.len() - 1)].place;
        let is_at_an_end = index == 0 || index == pairs.len() - 1;
        let gap = (after - before) * if is_at_an_end { 2 } else { 1 };
        // The root lets a short event keep several pairs beside hours of swaying trees.
        pairs[index].interest * (gap as f32).sqrt()
    };
    (0..pairs.len()).rev().min_by(|&one, &other| worth(one).total_cmp(&worth(other))).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::super::likeness::tests::blank;
    use super::*;

    /// The places that are kept of 1,000.
    fn chosen(limits: Limits, interest: impl Fn(usize) -> f32, mut bytes: impl FnMut() -> u64) -> Vec<usize> {
        let mut choice = Choice::new(limits);
        for place in 0..1000 {
            let interest = interest(place);
            if choice.wants(place, interest) {
                choice.add(Candidate { stem: place.to_string(), place, interest, bytes: bytes(), likeness: blank() });
            }
            assert!(choice.count() <= limits.pairs && choice.bytes() <= limits.bytes);
        }
        choice.kept.iter().map(|pair| pair.place).collect()
    }

    #[test]
    fn pairs_of_equal_interest_are_spread_over_the_whole_stream() {
        let places = chosen(Limits { pairs: 20, bytes: u64::MAX }, |_| 1.0, || 1);
        assert_eq!(places.len(), 20);
        assert!(places[0] < 100 && places[19] > 900, "{places:?}");
        assert!(places.windows(2).all(|pair| pair[1] - pair[0] < 120), "{places:?}");
    }

    #[test]
    fn a_fifth_of_the_stream_in_which_the_cameras_disagree_gets_twice_its_share() {
        let disagree = 400..600;
        let interest = |place| if disagree.contains(&place) { 1.75 } else { 1.0 };
        let places = chosen(Limits { pairs: 20, bytes: u64::MAX }, interest, || 1);
        assert!((7..12).contains(&places.iter().filter(|&place| disagree.contains(place)).count()), "{places:?}");
    }

    #[test]
    fn the_size_limit_holds_for_pairs_of_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let places = chosen(Limits { pairs: 500, bytes: 1000 }, |_| 1.0, || random.u64(1..100));
        assert!(places.len() >= 10, "{places:?}");
        assert!(chosen(Limits { pairs: 5, bytes: 10 }, |_| 1.0, || 11).is_empty());
    }
}
