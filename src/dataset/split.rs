//! Holds back a fifth of the pairs to judge a trained model by. Pure.
//!
//! Neighbouring frames are nearly the same picture, so a model that was trained on one would be praised for finding
//! the other. Whole stretches are held back instead, and the pairs next to them are not used at all.

/// There are this many ways to choose the fifth, which have no pair in common.
pub const FOLDS: usize = 5;
/// From this many pairs on, two stretches are held back, so that they can be of a day and of a night.
const PAIRS_FOR_TWO_STRETCHES: usize = 100;
/// The gap on each side of a stretch is this share of the pairs, and of the time that they cover.
const GAP_SHARE: f64 = 0.01;
const MIN_GAP_S: f64 = 2.0;
/// Pairs that are further apart than this are of different events.
const MAX_GAP_S: f64 = 60.0;

/// What a pair is used for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Training,
    HeldBack,
    Gap,
}

/// `times` has each pair's time in seconds, where that is known, in the pairs' order. `fold` counts from 0.
pub fn split(times: &[Option<f64>], fold: usize) -> Vec<Part> {
    let count = times.len();
    let stretches = if count < PAIRS_FOR_TWO_STRETCHES { FOLDS } else { 2 * FOLDS };
    let is_held_back = |index: usize| (index * stretches / count) % FOLDS == fold;
    let held_back: Vec<usize> = (0..count).filter(|&index| is_held_back(index)).collect();

    let apart = |one: usize, other: usize| Some((times[one]? - times[other]?).abs());
    let covered_s: f64 = (1..count).filter_map(|index| apart(index - 1, index)).map(|step| step.min(MAX_GAP_S)).sum();
    let gap_s = (GAP_SHARE * covered_s).clamp(MIN_GAP_S, MAX_GAP_S);
    let gap_pairs = (GAP_SHARE * count as f64).ceil() as usize;
    let is_near = |one: usize, other: usize| {
        one.abs_diff(other) <= gap_pairs || apart(one, other).is_some_and(|seconds| seconds <= gap_s)
    };

    let part_of = |index: usize| {
        if is_held_back(index) {
            Part::HeldBack
        } else if held_back.iter().any(|&held| is_near(index, held)) {
            Part::Gap
        } else {
            Part::Training
        }
    };
    (0..count).map(part_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(times: &[Option<f64>], fold: usize) -> String {
        let letter = |part| match part {
            Part::Training => 't',
            Part::HeldBack => 'H',
            Part::Gap => '.',
        };
        split(times, fold).into_iter().map(letter).collect()
    }

    #[test]
    fn the_gap_is_a_pair_without_times_and_two_seconds_with_them() {
        assert_eq!(drawn(&[None; 20], 2), "ttttttt.HHHH.ttttttt");
        assert_eq!(drawn(&[None; 20], 0), "HHHH.ttttttttttttttt");
        let twice_a_second: Vec<_> = (0..20).map(|index| Some(f64::from(index) / 2.0)).collect();
        assert_eq!(drawn(&twice_a_second, 2), "tttt....HHHH....tttt");
    }

    #[test]
    fn each_pair_is_held_back_in_one_fold_and_none_is_trained_on_beside_one_that_is() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (0..300).step_by(7) {
            let mut time = 0.0;
            let mut next_time = || {
                time += if random.u8(..20) == 0 { 86_400.0 } else { random.f64() };
                Some(time)
            };
            let times: Vec<Option<f64>> = std::iter::repeat_with(&mut next_time).take(count).collect();
            let folds: Vec<Vec<Part>> = (0..FOLDS).map(|fold| split(&times, fold)).collect();
            for index in 0..count {
                let [parts] = folds.iter().filter(|parts| parts[index] == Part::HeldBack).collect::<Vec<_>>()[..]
                else {
                    panic!("pair {index} of {count} is not held back once");
                };
                for other in (0..count).filter(|&other| parts[other] == Part::Training) {
                    let seconds = (times[index].unwrap() - times[other].unwrap()).abs();
                    assert!(index.abs_diff(other) > 1 && seconds > MIN_GAP_S, "{index} and {other} of {count}");
                }
            }
        }
    }
}
