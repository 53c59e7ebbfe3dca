//! Tells something that is heating up from someone who walks in, and from the step that follows a sensor's shutter.

use std::collections::VecDeque;

use crate::domain::Timestamp;

/// Nobody's skin or clothes are this hot.
pub const HOTTER_THAN_PEOPLE_C: f32 = 50.0;
/// A steady rise is measured over the time in which it gains this much, so that the sensor's noise does not count.
const MEASURABLE_C: f32 = 3.0;
const MIN_SPAN_S: f32 = 3.0;
/// That time has this many parts, in each of which the temperature must rise. A step lies in only one.
const PARTS: usize = 3;
/// A jump is judged against the last minute.
const MINUTE_S: f32 = 60.0;
/// One reading is kept for each such time. With the rig file's slowest rise, that makes 1,000.
const KEEP_EVERY_S: f32 = 0.2;
/// Each temperature is the median of this many readings, so that one bad frame changes nothing.
const MEDIAN_OF: usize = 3;

/// The recent temperatures of one place.
pub struct RiseMeter {
    c_per_min: f32,
    span_s: f32,
    /// Oldest first.
    readings: VecDeque<(Timestamp, f32)>,
    latest: VecDeque<f32>,
}

impl RiseMeter {
    pub fn new(c_per_min: f32) -> Self {
        let span_s = (MEASURABLE_C / c_per_min * MINUTE_S).max(MIN_SPAN_S);
        Self { c_per_min, span_s, readings: VecDeque::new(), latest: VecDeque::new() }
    }

    /// Takes a reading, and says whether the place is warming at the rule's rate.
    pub fn is_rising(&mut self, celsius: f32, now: Timestamp) -> bool {
        let celsius = self.smoothed(celsius);
        if self.readings.back().is_none_or(|&(last, _)| now.since(last).as_secs_f32() >= KEEP_EVERY_S) {
            self.readings.push_back((now, celsius));
        }
        let kept_s = self.span_s.max(MINUTE_S);
        while self.readings.get(1).is_some_and(|&(time, _)| now.since(time).as_secs_f32() > kept_s) {
            self.readings.pop_front();
        }
        self.rises_steadily(celsius, now) || self.has_jumped(celsius, now)
    }

    fn smoothed(&mut self, celsius: f32) -> f32 {
        if self.latest.len() == MEDIAN_OF {
            self.latest.pop_front();
        }
        self.latest.push_back(celsius);
        let mut sorted = Vec::from(self.latest.clone());
        sorted.sort_by(f32::total_cmp);
        sorted[sorted.len() / 2]
    }

    /// The whole span has the rule's rate, and each part at least a third of it.
    fn rises_steadily(&self, celsius: f32, now: Timestamp) -> bool {
        let mut later = (now, celsius);
        for part in 1..=PARTS {
            let age_s = self.span_s * part as f32 / PARTS as f32;
            let is_old_enough =
                |&&(time, _): &&(Timestamp, f32)| time < later.0 && now.since(time).as_secs_f32() >= age_s;
            let Some(&earlier) = self.readings.iter().rfind(is_old_enough) else { return false };
            if rate(earlier, later) < self.c_per_min / 3.0 {
                return false;
            }
            later = earlier;
        }
        rate(later, (now, celsius)) >= self.c_per_min
    }

    /// A flame may come in one step. That counts where it cannot be a person, and is a whole minute's rise.
    fn has_jumped(&self, celsius: f32, now: Timestamp) -> bool {
        let last_minute = self.readings.iter().filter(|&&(time, _)| now.since(time).as_secs_f32() <= MINUTE_S);
        let coolest = last_minute.map(|&(_, celsius)| celsius).fold(celsius, f32::min);
        celsius >= HOTTER_THAN_PEOPLE_C && celsius - coolest >= self.c_per_min.max(MEASURABLE_C)
    }
}

/// In degrees a minute.
fn rate((then, before): (Timestamp, f32), (now, after): (Timestamp, f32)) -> f32 {
    (after - before) / now.since(then).as_secs_f32() * MINUTE_S
}
