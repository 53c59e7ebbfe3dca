//! The offset between the two cameras' clocks, from when things move.

use super::raster::Grey;

/// Motion is measured between thumbnails of this size, where much of the noise has averaged out.
const THUMBNAIL: [usize; 2] = [160, 120];

/// The largest offset reported, in seconds.
const MAX_OFFSET: f64 = 1.0;
/// Offsets are tried this far, so that one out of range is recognised and not mistaken for a lesser peak within it.
const SEARCH: f64 = 2.0;
const STEP: f64 = 0.005;
/// Longer series are cut to this many samples, which bounds the time taken.
const MAX_SAMPLES: usize = 20_000;
/// Frames are pooled into spans of about this many seconds, because from one frame to the next much of the change
/// is the rhythm of a video encoder.
const SHORTEST_SPAN: f64 = 0.125;
/// The fewest spans that an offset is judged on.
const MIN_SAMPLES: usize = 20;
/// Motion is compared with its own average this many seconds either side. Slow trends match at any offset.
const TREND: f64 = 0.5;
/// Offsets nearer than this many seconds belong to one peak.
const PEAK_WIDTH: f64 = 0.2;
/// In standard errors of a correlation between unrelated series.
const MIN_SIGNIFICANCE: f64 = 4.5;
/// The most that another peak may reach, as a share of the best. Footsteps repeat, and so do their peaks.
const MAX_RIVAL: f64 = 0.65;

/// How much changed from one frame to the next: 0 for nothing, and otherwise the root mean square difference,
/// in which one small moving thing stands out from noise all over the picture.
///
/// A change of gain or level over the whole picture, as automatic exposure and contrast make, is not counted. Frames
/// that are malformed or differ in size give 0.
pub fn motion(previous: &Grey, current: &Grey) -> f32 {
    if !previous.is_well_formed() || !current.is_well_formed() || previous.size() != current.size() {
        return 0.0;
    }
    let size = [0, 1].map(|i| THUMBNAIL[i].min(current.size()[i]));
    let [before, after] =
        [previous, current].map(|frame| centred(frame.reduced(size).data.into_iter().map(f64::from).collect()));
    let gain = (dot(&after, &after) / dot(&before, &before).max(1e-12)).sqrt();
    (before.iter().zip(&after).map(|(a, b)| (b - gain * a).powi(2)).sum::<f64>() / after.len() as f64).sqrt() as f32
}

/// The seconds to add to infrared timestamps to bring them onto the visible camera's clock, within ±1 s.
///
/// Each sample is a frame's time in seconds and the [`motion`] from the frame before it. The rates may differ and
/// frames may be missing. Samples that are not finite are ignored, as are those after the first 20,000.
///
/// `None` when motion does not tell: too little of it, too steady, too regular, not the same in both cameras, or
/// further apart than a second. Ten seconds or more of someone starting and stopping, or of the rig being shaken, tell.
pub fn time_offset(visible: &[(f64, f32)], infrared: &[(f64, f32)]) -> Option<f64> {
    let (visible, infrared) = (Series::new(visible)?, Series::new(infrared)?);
    if visible.interval() <= infrared.interval() {
        lag(&visible, &infrared)
    } else {
        lag(&infrared, &visible).map(|lag| -lag)
    }
}

/// Motion accumulated over time. A sample describes the whole interval since the frame before, so comparing samples
/// at their timestamps would be wrong by half the difference between the two cameras' intervals.
struct Series {
    times: Vec<f64>,
    totals: Vec<f64>,
}

impl Series {
    fn new(samples: &[(f64, f32)]) -> Option<Self> {
        let mut samples: Vec<(f64, f32)> = samples
            .iter()
            .copied()
            .filter(|(time, motion)| time.is_finite() && motion.is_finite())
            .take(MAX_SAMPLES)
            .collect();
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        samples.dedup_by(|a, b| a.0 - b.0 < 1e-4);
        if samples.len() <= MIN_SAMPLES {
            return None;
        }
        let mut totals = vec![0.0];
        let mut total = 0.0;
        for &(_, motion) in &samples[1..] {
            total += f64::from(motion);
            totals.push(total);
        }
        Some(Self { times: samples.iter().map(|(time, _)| *time).collect(), totals })
    }

    fn interval(&self) -> f64 {
        let mut intervals: Vec<f64> = self.times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let middle = intervals.len() / 2;
        *intervals.select_nth_unstable_by(middle, f64::total_cmp).1
    }

    fn total_at(&self, time: f64) -> Option<f64> {
        let next = self.times.partition_point(|&other| other <= time);
        let (previous, end) = (next.checked_sub(1)?, self.times.get(next)?);
        let share = (time - self.times[previous]) / (end - self.times[previous]);
        Some(self.totals[previous] + share * (self.totals[next] - self.totals[previous]))
    }

    /// How far the motion between two times stands above that around them, from −1 to 1. Being relative, it does not
    /// depend on the size or the contrast of what moves, which differ between the cameras.
    fn burst(&self, from: f64, to: f64) -> Option<f64> {
        let rate = |from: f64, to: f64| Some((self.total_at(to)? - self.total_at(from)?) / (to - from));
        let (first, last) = (*self.times.first()?, *self.times.last()? - 1e-5);
        let (within, around) = (rate(from, to)?, rate((from - TREND).max(first), (to + TREND).min(last))?);
        Some((within - around) / (within.abs() + around.abs()).max(1e-9))
    }
}

/// The seconds to add to the slow series' times.
fn lag(fast: &Series, slow: &Series) -> Option<f64> {
    let stride = ((SHORTEST_SPAN / slow.interval()).round() as usize).max(1);
    let bounds: Vec<f64> = slow.times.iter().copied().step_by(stride).collect();
    let bursts: Vec<(f64, f64, f64)> =
        bounds.windows(2).filter_map(|t| Some((t[0], t[1], slow.burst(t[0], t[1])?))).collect();
    let significance_at = |offset: f64| {
        let (a, b): (Vec<f64>, Vec<f64>) = bursts
            .iter()
            .filter_map(|&(from, to, burst)| Some((burst, fast.burst(from + offset, to + offset)?)))
            .unzip();
        significance(a, b)
    };
    let steps = (SEARCH / STEP).round() as i32;
    let curve: Vec<(f64, f64)> = (-steps..=steps)
        .map(|i| f64::from(i) * STEP)
        .filter_map(|offset| Some((offset, significance_at(offset)?)))
        .collect();
    let &(offset, best) = curve.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let rival = curve
        .windows(3)
        .filter(|w| w[1].1 >= w[0].1.max(w[2].1) && (w[1].0 - offset).abs() > PEAK_WIDTH)
        .fold(0.0, |rival, w| w[1].1.max(rival));
    if best < MIN_SIGNIFICANCE || rival > MAX_RIVAL * best {
        return None;
    }
    // The top of the peak is broad and rippled, so its centre of mass is steadier than its highest point.
    let top = curve.iter().filter(|(other, _)| (other - offset).abs() <= PEAK_WIDTH);
    let (moment, mass) = top.fold((0.0, 0.0), |(moment, mass), (other, value)| {
        let weight = (value - 0.7 * best).max(0.0);
        (moment + weight * other, mass + weight)
    });
    let offset = moment / mass;
    (offset.abs() <= MAX_OFFSET + SHORTEST_SPAN / 2.0).then_some(offset.clamp(-MAX_OFFSET, MAX_OFFSET))
}

/// Fisher's z of the correlation, with Bartlett's allowance for neighbouring samples not being independent.
fn significance(a: Vec<f64>, b: Vec<f64>) -> Option<f64> {
    if a.len() < MIN_SAMPLES {
        return None;
    }
    let (a, b) = (centred(a), centred(b));
    let (power_a, power_b) = (dot(&a, &a), dot(&b, &b));
    if power_a.min(power_b) < 1e-9 {
        return None;
    }
    let persistence = (dot(&a, &a[1..]) / power_a * dot(&b, &b[1..]) / power_b).max(0.0);
    let independent = a.len() as f64 * (1.0 - persistence) / (1.0 + persistence);
    let correlation = (dot(&a, &b) / (power_a * power_b).sqrt()).clamp(-0.9999, 0.9999);
    Some(correlation.atanh() * (independent - 3.0).max(0.0).sqrt()).filter(|z| z.is_finite())
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fifteen seconds of a camera at `rate` whose clock is `behind`, watching motion of the given speed.
    fn record(speed: &dyn Fn(f64) -> f64, rate: u32, behind: f64) -> Vec<(f64, f32)> {
        let mut noise = fastrand::Rng::with_seed(rate.into());
        let interval = f64::from(rate).recip();
        let sample = |frame: u32| {
            let time = f64::from(frame) * interval;
            let moved: f64 = (0..10).map(|i| speed(time - interval * (f64::from(i) + 0.5) / 10.0)).sum();
            (1.7e9 + time - behind, (moved * interval * (0.95 + 0.1 * noise.f64())) as f32)
        };
        (0..15 * rate).map(sample).collect()
    }

    fn bursts(seed: u64) -> impl Fn(f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let times: Vec<f64> = (0..20).map(|_| 15.0 * random.f64()).collect();
        move |time| 0.1 + times.iter().map(|at| (-((time - at) / 0.15).powi(2)).exp()).sum::<f64>()
    }

    #[test]
    fn finds_the_offset_whichever_camera_is_faster() {
        for (visible, infrared, behind) in [(30, 9, 0.237), (30, 25, -0.8), (10, 60, 0.05), (30, 9, -1.0)] {
            let found = time_offset(&record(&bursts(1), visible, 0.0), &record(&bursts(1), infrared, behind));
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
        let alike: [&dyn Fn(f64) -> f64; 4] = [&|_| 0.0, &|_| 1.0, &|t| 1.1 + (9.0 * t).sin(), &|_| f64::NAN];
        for (case, speed) in alike.into_iter().enumerate() {
            assert_eq!(time_offset(&record(speed, 30, 0.0), &record(speed, 9, 0.2)), None, "case {case}");
        }
        assert_eq!(time_offset(&[], &visible), None);
    }

    #[test]
    fn motion_counts_movement_but_not_exposure() {
        let bar = |left: usize, level: f32, gain: f32| {
            Grey::from_fn([100, 50], |x, _| level + if (left..left + 10).contains(&x) { gain } else { 0.0 })
        };
        assert!((motion(&bar(20, 0.1, 0.5), &bar(22, 0.1, 0.5)) - 0.1).abs() < 1e-4);
        assert!(motion(&bar(20, 0.1, 0.5), &bar(20, 0.2, 0.7)) < 1e-5);
        assert_eq!(motion(&bar(20, 0.1, 0.5), &Grey::default()), 0.0);
    }
}
