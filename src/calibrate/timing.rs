//! The offset between the two cameras' clocks, from when things move.

use super::geometry::RasterSize;
use super::raster::Grey;
use crate::domain::{centred, dot};

/// Motion is measured between thumbnails of this size, where much of the noise has averaged out.
const THUMBNAIL: RasterSize = [160, 120];

/// The largest offset reported, in seconds.
const MAX_OFFSET: f64 = 1.0;
/// Offsets are tried this far, so that one out of range is recognised and not mistaken for a lesser peak within it.
const SEARCH: f64 = 2.0;
/// Seconds between the offsets tried.
const STEP: f64 = 0.005;
/// Longer series are cut to this many samples, which bounds the time taken.
const MAX_SAMPLES: usize = 20_000;
/// Samples nearer than this many seconds are taken for one.
const SAME_TIME: f64 = 1e-4;
/// Totals are interpolated toward the next sample, so they are known only up to just before the last. In seconds.
const END_MARGIN: f64 = 1e-5;
/// Frames are pooled into spans of about this many seconds, because from one frame to the next much of the change
/// is the rhythm of a video encoder.
const SHORTEST_SPAN: f64 = 0.125;
/// The fewest spans that an offset is judged on.
const MIN_SAMPLES: usize = 20;
/// The fewest in half of the footage.
const MIN_SAMPLES_IN_HALF: usize = MIN_SAMPLES / 2;
/// Each half of the footage must by itself give an offset within this many seconds of the whole's.
const HALVES_AGREE: f64 = 0.06;
/// Motion is compared with its own average this many seconds either side. Slow trends match at any offset.
const TREND: f64 = 0.5;
/// Offsets nearer than this many seconds belong to one peak.
const PEAK_WIDTH: f64 = 0.2;
/// The top of a peak is what stands above this share of its height.
const PEAK_TOP: f64 = 0.7;
/// In standard errors of a correlation between unrelated series.
const MIN_SIGNIFICANCE: f64 = 4.5;
/// The most that another peak may reach, as a share of the best. Footsteps repeat, and so do their peaks.
const MAX_RIVAL: f64 = 0.65;
/// Fisher's z of a perfect correlation would be infinite.
const MAX_CORRELATION: f64 = 0.9999;
/// An image with less power than this is flat. The floor keeps its gain finite.
const FLAT_POWER: f64 = 1e-12;
/// Motion, or variation in it, below this is none.
const NEGLIGIBLE: f64 = 1e-9;

/// How much moved up to one frame.
#[derive(Clone, Copy)]
pub struct MotionSample {
    /// The frame's time, in seconds.
    pub time: f64,
    /// The [`motion`] from the frame before it.
    pub motion: f32,
}

/// How much changed from one frame to the next: 0 for nothing, and otherwise the root mean square difference,
/// in which one small moving thing stands out from noise all over the image.
///
/// A change of gain or level over the whole image, as automatic exposure and contrast make, is not counted. Frames
/// that are malformed or differ in size give 0.
pub fn motion(previous: &Grey, current: &Grey) -> f32 {
    if !previous.is_well_formed() || !current.is_well_formed() || previous.size() != current.size() {
        return 0.0;
    }
    let before = centred_thumbnail(previous);
    let after = centred_thumbnail(current);
    let gain = (dot(&after, &after) / dot(&before, &before).max(FLAT_POWER)).sqrt();
    let sum_of_squares: f64 = before.iter().zip(&after).map(|(old, new)| (new - gain * old).powi(2)).sum();
    (sum_of_squares / after.len() as f64).sqrt() as f32
}

fn centred_thumbnail(frame: &Grey) -> Vec<f64> {
    let size = [THUMBNAIL[0].min(frame.width), THUMBNAIL[1].min(frame.height)];
    centred(frame.reduced(size).data.into_iter().map(f64::from).collect())
}

/// The seconds to add to infrared timestamps to bring them onto the visible camera's clock, within ±1 s.
///
/// The rates may differ and frames may be missing. Samples that are not finite are ignored, as are those after the
/// first 20,000.
///
/// `None` when motion does not tell: too little of it, too steady, too regular, not the same in both cameras or
/// in both halves of the footage, or further apart than a second.
/// Ten seconds or more of someone starting and stopping, or of the rig being shaken, tell.
pub fn time_offset(visible: &[MotionSample], infrared: &[MotionSample]) -> Option<f64> {
    let visible = MotionSeries::new(visible)?;
    let infrared = MotionSeries::new(infrared)?;
    if visible.interval() <= infrared.interval() {
        lag(&visible, &infrared)
    } else {
        lag(&infrared, &visible).map(|lag| -lag)
    }
}

/// Motion accumulated over time. A sample describes the whole interval since the frame before, so comparing samples
/// at their timestamps would be wrong by half the difference between the two cameras' intervals.
struct MotionSeries {
    /// In seconds, rising.
    times: Vec<f64>,
    /// The motion from the first time up to each.
    totals: Vec<f64>,
}

/// A [`MotionSeries::burst`], with the seconds between which it was measured.
struct MotionSpan {
    from: f64,
    to: f64,
    burst: f64,
}

impl MotionSeries {
    fn new(samples: &[MotionSample]) -> Option<Self> {
        let finite = samples.iter().filter(|sample| sample.time.is_finite() && sample.motion.is_finite());
        let mut samples: Vec<MotionSample> = finite.take(MAX_SAMPLES).copied().collect();
        samples.sort_by(|a, b| a.time.total_cmp(&b.time));
        samples.dedup_by(|later, earlier| later.time - earlier.time < SAME_TIME);
        if samples.len() <= MIN_SAMPLES {
            return None;
        }
        let mut totals = vec![0.0];
        let mut total = 0.0;
        for sample in &samples[1..] {
            total += f64::from(sample.motion);
            totals.push(total);
        }
        Some(Self { times: samples.iter().map(|sample| sample.time).collect(), totals })
    }

    /// The median of the seconds between samples.
    fn interval(&self) -> f64 {
        let mut intervals: Vec<f64> = self.times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let middle = intervals.len() / 2;
        let (_, median, _) = intervals.select_nth_unstable_by(middle, f64::total_cmp);
        *median
    }

    fn total_at(&self, time: f64) -> Option<f64> {
        let next = self.times.partition_point(|&other| other <= time);
        let previous = next.checked_sub(1)?;
        let start = self.times[previous];
        let end = self.times.get(next)?;
        let share = (time - start) / (end - start);
        Some(self.totals[previous] + share * (self.totals[next] - self.totals[previous]))
    }

    /// Motion for each second between two times.
    fn rate(&self, from: f64, to: f64) -> Option<f64> {
        Some((self.total_at(to)? - self.total_at(from)?) / (to - from))
    }

    /// How far the motion between two times stands above that around them, from −1 to 1. Being relative, it does not
    /// depend on the size or the contrast of what moves, which differ between the cameras.
    fn burst(&self, from: f64, to: f64) -> Option<f64> {
        let first = *self.times.first()?;
        let last = *self.times.last()? - END_MARGIN;
        let within = self.rate(from, to)?;
        let around = self.rate((from - TREND).max(first), (to + TREND).min(last))?;
        Some((within - around) / (within.abs() + around.abs()).max(NEGLIGIBLE))
    }

    /// The series cut at its own samples into spans of about [`SHORTEST_SPAN`], or of one interval if that is longer.
    fn spans(&self) -> Vec<MotionSpan> {
        let stride = ((SHORTEST_SPAN / self.interval()).round() as usize).max(1);
        let bounds: Vec<f64> = self.times.iter().copied().step_by(stride).collect();
        let mut spans = Vec::new();
        for ends in bounds.windows(2) {
            let from = ends[0];
            let to = ends[1];
            if let Some(burst) = self.burst(from, to) {
                spans.push(MotionSpan { from, to, burst });
            }
        }
        spans
    }
}

/// How well two series agree when one is moved by `offset` seconds.
struct OffsetTrial {
    offset: f64,
    significance: f64,
}

/// The seconds to add to the slow series' times.
fn lag(fast: &MotionSeries, slow: &MotionSeries) -> Option<f64> {
    let spans = slow.spans();
    let trials = try_offsets(fast, &spans, MIN_SAMPLES);
    let best = best_of(&trials)?;
    if best.significance < MIN_SIGNIFICANCE || highest_rival(&trials, best) > MAX_RIVAL * best.significance {
        return None;
    }
    let offset = peak_centre(&trials, best);
    let is_in_range = offset.abs() <= MAX_OFFSET + SHORTEST_SPAN / 2.0;
    let is_sure = is_in_range && halves_agree(fast, spans, offset);
    is_sure.then_some(offset.clamp(-MAX_OFFSET, MAX_OFFSET))
}

fn best_of(trials: &[OffsetTrial]) -> Option<&OffsetTrial> {
    trials.iter().max_by(|a, b| a.significance.total_cmp(&b.significance))
}

/// One coincidence, or a delay that changes, makes a clear peak too, but not the same one in both halves.
fn halves_agree(fast: &MotionSeries, mut spans: Vec<MotionSpan>, offset: f64) -> bool {
    spans.retain(|span| fast.burst(span.from + offset, span.to + offset).is_some());
    let (first, second) = spans.split_at(spans.len() / 2);
    [first, second].into_iter().all(|half| {
        let trials = try_offsets(fast, half, MIN_SAMPLES_IN_HALF);
        best_of(&trials).is_some_and(|best| (peak_centre(&trials, best) - offset).abs() <= HALVES_AGREE)
    })
}

/// Every offset that can be judged on at least `min_spans`, in rising order.
fn try_offsets(fast: &MotionSeries, slow_spans: &[MotionSpan], min_spans: usize) -> Vec<OffsetTrial> {
    let steps = (SEARCH / STEP).round() as i32;
    let mut trials = Vec::new();
    for step in -steps..=steps {
        let offset = f64::from(step) * STEP;
        let mut slow_bursts = Vec::new();
        let mut fast_bursts = Vec::new();
        for span in slow_spans {
            if let Some(burst) = fast.burst(span.from + offset, span.to + offset) {
                slow_bursts.push(span.burst);
                fast_bursts.push(burst);
            }
        }
        if slow_bursts.len() >= min_spans
            && let Some(significance) = significance(slow_bursts, fast_bursts)
        {
            trials.push(OffsetTrial { offset, significance });
        }
    }
    trials
}

/// The significance of the highest peak apart from the best one, or 0.
fn highest_rival(trials: &[OffsetTrial], best: &OffsetTrial) -> f64 {
    let mut highest = 0.0;
    for three in trials.windows(3) {
        let trial = &three[1];
        let is_peak = trial.significance >= three[0].significance.max(three[2].significance);
        if is_peak && (trial.offset - best.offset).abs() > PEAK_WIDTH {
            highest = trial.significance.max(highest);
        }
    }
    highest
}

/// The top of the peak is broad and rippled, so its centre of mass is steadier than its highest point.
fn peak_centre(trials: &[OffsetTrial], best: &OffsetTrial) -> f64 {
    let mut moment = 0.0;
    let mut mass = 0.0;
    for trial in trials {
        if (trial.offset - best.offset).abs() <= PEAK_WIDTH {
            let weight = (trial.significance - PEAK_TOP * best.significance).max(0.0);
            moment += weight * trial.offset;
            mass += weight;
        }
    }
    moment / mass
}

/// Fisher's z of the correlation, with Bartlett's allowance for neighbouring samples not being independent.
fn significance(a: Vec<f64>, b: Vec<f64>) -> Option<f64> {
    let a = centred(a);
    let b = centred(b);
    let power_a = dot(&a, &a);
    let power_b = dot(&b, &b);
    if power_a.min(power_b) < NEGLIGIBLE {
        return None;
    }
    let persistence = (dot(&a, &a[1..]) / power_a * dot(&b, &b[1..]) / power_b).max(0.0);
    let independent = a.len() as f64 * (1.0 - persistence) / (1.0 + persistence);
    let correlation = (dot(&a, &b) / (power_a * power_b).sqrt()).clamp(-MAX_CORRELATION, MAX_CORRELATION);
    let z = correlation.atanh() * (independent - 3.0).max(0.0).sqrt();
    z.is_finite().then_some(z)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fifteen seconds of a camera at `rate` whose clock is `behind`, watching motion of the given speed.
    fn record(speed: &dyn Fn(f64) -> f64, rate: u32, behind: f64) -> Vec<MotionSample> {
        let mut noise = fastrand::Rng::with_seed(rate.into());
        let interval = f64::from(rate).recip();
        let sample = |frame: u32| {
            let time = f64::from(frame) * interval;
            let moved: f64 = (0..10).map(|tenth| speed(time - interval * (f64::from(tenth) + 0.5) / 10.0)).sum();
            let motion = moved * interval * (0.95 + 0.1 * noise.f64());
            MotionSample { time: 1.7e9 + time - behind, motion: motion as f32 }
        };
        (0..15 * rate).map(sample).collect()
    }

    /// A speed that is low but for twenty short bursts at random times.
    fn bursts(seed: u64) -> impl Fn(f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let times: Vec<f64> = (0..20).map(|_| 15.0 * random.f64()).collect();
        let bell = |seconds: f64| (-(seconds / 0.15).powi(2)).exp();
        move |time| 0.1 + times.iter().map(|at| bell(time - at)).sum::<f64>()
    }

    #[test]
    fn finds_the_offset_whichever_camera_is_faster() {
        for (visible_rate, infrared_rate, behind) in [(30, 9, 0.237), (30, 25, -0.8), (10, 60, 0.05), (30, 9, -1.0)] {
            let visible = record(&bursts(1), visible_rate, 0.0);
            let infrared = record(&bursts(1), infrared_rate, behind);
            let found = time_offset(&visible, &infrared);
            assert!(found.is_some_and(|found| (found - behind).abs() < 0.01), "{found:?} for {behind}");
        }
    }

    #[test]
    fn is_silent_when_motion_does_not_tell() {
        let visible = record(&bursts(1), 30, 0.0);
        for seed in 2..12 {
            assert_eq!(time_offset(&visible, &record(&bursts(seed), 9, 0.0)), None, "unrelated {seed}");
        }
        assert_eq!(time_offset(&visible, &record(&bursts(1), 9, 1.4)), None, "out of range");
        assert_eq!(time_offset(&[], &visible), None);

        let offset_from = |speed: &dyn Fn(f64) -> f64| time_offset(&record(speed, 30, 0.0), &record(speed, 9, 0.2));
        assert_eq!(offset_from(&|_| 0.0), None, "still");
        assert_eq!(offset_from(&|_| 1.0), None, "steady");
        assert_eq!(offset_from(&|time| 1.1 + (9.0 * time).sin()), None, "regular");
        assert_eq!(offset_from(&|_| f64::NAN), None, "not a number");
    }

    #[test]
    fn is_silent_when_only_part_of_the_footage_tells() {
        let visible = record(&bursts(1), 30, 0.0);
        let mut infrared = record(&bursts(1), 30, 0.3);
        infrared.truncate(270);
        infrared.extend(&record(&bursts(1), 30, 0.15)[270..]);
        assert_eq!(time_offset(&visible, &infrared), None);
    }

    #[test]
    fn motion_counts_movement_but_not_exposure() {
        let bar = |left: usize, level: f32, gain: f32| {
            Grey::from_fn([100, 50], |x, _| if (left..left + 10).contains(&x) { level + gain } else { level })
        };
        assert!((motion(&bar(20, 0.1, 0.5), &bar(22, 0.1, 0.5)) - 0.1).abs() < 1e-4);
        assert!(motion(&bar(20, 0.1, 0.5), &bar(20, 0.2, 0.7)) < 1e-5);
        assert_eq!(motion(&bar(20, 0.1, 0.5), &Grey::default()), 0.0);
    }
}
