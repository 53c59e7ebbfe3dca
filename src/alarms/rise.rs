//! Tells something that is heating up from someone who walks in, from something warm that was hidden for a moment, and
//! from the step that follows a sensor's shutter.

use std::collections::VecDeque;

use crate::domain::{Hotspot, Timestamp};

/// Someone's skin may be this warm, and seems to warm up as they come nearer.
const WARMEST_PERSON_C: f32 = 40.0;
/// Only from this temperature on do steps count.
const JUMP_FROM_C: f32 = 50.0;
/// A steady rise is measured over the time in which it gains this much, so that the sensor's noise does not count.
const MEASURABLE_C: f32 = 3.0;
/// The least time over which it is measured, and the parts of that in each of which the temperature must rise. A step
/// lies in only one part. What may be a person has to rise for longer than anyone takes to walk up.
const HOT_SPAN: Span = Span { seconds: 3.0, parts: 3 };
const COOL_SPAN: Span = Span { seconds: 30.0, parts: 6 };
const MINUTE_S: f32 = 60.0;
/// A temperature that a cell has had within this time, before the rise, is nothing new there.
const FAMILIAR_S: f32 = 120.0;
/// What has stopped rising and stays hot has become familiar after this long.
const RISEN_LASTS_S: f32 = 600.0;
/// One reading is kept for each such time. With the rig file's slowest rise, that makes 600.
const KEEP_EVERY_S: f32 = 0.5;
/// Each temperature is the median of this many readings, so that one bad frame changes nothing.
const MEDIAN_OF: usize = 3;

#[derive(Clone, Copy)]
struct Span {
    seconds: f32,
    parts: u32,
}

#[derive(Clone, Copy)]
struct Reading {
    time: Timestamp,
    celsius: f32,
}

/// A cell's time of being hotter than it was.
#[derive(Clone, Copy)]
struct Rise {
    began: Timestamp,
    last_rising: Timestamp,
    /// What the cell was familiar with before.
    from_c: f32,
}

/// The recent temperatures of one cell.
#[derive(Default)]
struct Cell {
    /// Oldest first.
    readings: VecDeque<Reading>,
    latest: VecDeque<f32>,
    rise: Option<Rise>,
}

/// Follows each cell of a place on its own, so that something warm hides no rise elsewhere.
pub struct RiseMeter {
    c_per_min: f32,
    cells: Vec<Cell>,
}

impl RiseMeter {
    pub fn new(c_per_min: f32) -> Self {
        Self { c_per_min, cells: Vec::new() }
    }

    /// Takes one frame's readings. Gives the spot that has been rising for the longest, and since when.
    pub fn observe(&mut self, spots: &[Option<Hotspot>], now: Timestamp) -> Option<(Hotspot, Timestamp)> {
        self.cells.resize_with(spots.len(), Cell::default);
        let mut risen = Vec::new();
        for (cell, spot) in self.cells.iter_mut().zip(spots) {
            let Some(spot) = spot else { continue };
            cell.observe(spot.celsius, self.c_per_min, now);
            // The median lags by a frame, in which the spot may have gone.
            let rise = cell.rise.filter(|rise| spot.celsius > rise.from_c + MEASURABLE_C / 2.0);
            risen.extend(rise.map(|rise| (*spot, rise.began)));
        }
        risen
            .into_iter()
            .min_by(|(first, began), (second, other)| began.cmp(other).then(second.celsius.total_cmp(&first.celsius)))
    }
}

impl Cell {
    fn observe(&mut self, celsius: f32, c_per_min: f32, now: Timestamp) {
        let reading = Reading { time: now, celsius: self.smoothed(celsius) };
        let measurable_s = MEASURABLE_C / c_per_min * MINUTE_S;
        let at_least = |span: Span| Span { seconds: span.seconds.max(measurable_s), ..span };
        let span = at_least(if reading.celsius > WARMEST_PERSON_C { HOT_SPAN } else { COOL_SPAN });
        self.remember(reading, measurable_s.max(MINUTE_S) + FAMILIAR_S);

        let familiar_c = self.familiar_c(span.seconds, now);
        let a_minute_ago_c = self.familiar_c(MINUTE_S, now);
        // A flame may come in steps. That counts where it cannot be a person, and is a whole minute's rise.
        let has_jumped = reading.celsius >= JUMP_FROM_C.max(a_minute_ago_c + c_per_min.max(MEASURABLE_C));
        if has_jumped || (reading.celsius > familiar_c && self.rises_steadily(reading, span, c_per_min)) {
            self.rise
                .get_or_insert(Rise { began: now, last_rising: now, from_c: familiar_c.min(a_minute_ago_c) })
                .last_rising = now;
        } else if let Some(rise) = self.rise {
            // What has stopped rising because it burns is not over.
            let stays_hot = reading.celsius >= JUMP_FROM_C.max(rise.from_c + MEASURABLE_C);
            if !stays_hot {
                // Heat that has come and gone must not become familiar, or the next fire here would pass.
                self.readings.retain(|earlier| earlier.celsius <= rise.from_c.max(reading.celsius + MEASURABLE_C));
            }
            self.rise.take_if(|rise| !stays_hot || now.since(rise.last_rising).as_secs_f32() > RISEN_LASTS_S);
        }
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

    fn remember(&mut self, reading: Reading, kept_s: f32) {
        let age_s = |earlier: &Reading| reading.time.since(earlier.time).as_secs_f32();
        if self.readings.back().is_none_or(|last| age_s(last) >= KEEP_EVERY_S) {
            self.readings.push_back(reading);
        }
        while self.readings.get(1).is_some_and(|second| age_s(second) > kept_s) {
            self.readings.pop_front();
        }
    }

    /// The highest temperature before the last `span_s`, or else the first.
    fn familiar_c(&self, span_s: f32, now: Timestamp) -> f32 {
        let first_c = self.readings.front().map_or(f32::MAX, |first| first.celsius);
        let older = self.readings.iter().take_while(|reading| now.since(reading.time).as_secs_f32() >= span_s);
        older.map(|reading| reading.celsius).fold(first_c, f32::max)
    }

    /// The whole span has the rule's rate, and each part at least a third of it.
    fn rises_steadily(&self, present: Reading, span: Span, c_per_min: f32) -> bool {
        let mut later = present;
        for part in 1..=span.parts {
            let age_s = span.seconds * part as f32 / span.parts as f32;
            let is_old_enough = |reading: &&Reading| {
                reading.time < later.time && present.time.since(reading.time).as_secs_f32() >= age_s
            };
            let Some(&earlier) = self.readings.iter().rfind(is_old_enough) else { return false };
            if rate(earlier, later) < c_per_min / 3.0 {
                return false;
            }
            later = earlier;
        }
        rate(later, present) >= c_per_min
    }
}

/// In degrees a minute.
fn rate(earlier: Reading, later: Reading) -> f32 {
    (later.celsius - earlier.celsius) / later.time.since(earlier.time).as_secs_f32() * MINUTE_S
}
