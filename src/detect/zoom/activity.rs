//! Finds the spots of a frame that move or are warm, on a lattice of its pixels.

use crate::domain::{Frame, Size};

/// The most points of the lattice along a frame's longer side. In a 1080p frame they are 8 pixels apart.
const MAX_POINTS_ALONG: u32 = 240;
/// With more spots of a kind than this, the whole picture has changed or is rough, and they point at nothing.
const MAX_SPOTS: usize = 4096;
/// The share of the way to each new frame that the background goes.
const BACKGROUND_RATE: f32 = 0.125;
/// A change counts from this many times the frame's mean change, and from this share of the way from black to white.
const NOISE_FACTOR: f32 = 5.0;
const LEAST_CHANGE: f32 = 0.04;
/// A warm spot is this share of the way from black to white above the points that lie this far to either side of it.
const LEAST_WARMTH: f32 = 0.12;
const WARM_REACH: usize = 3;

/// One camera's spots, in upright pixels of its newest frame.
#[derive(Default)]
pub struct Activity {
    pub moving: Vec<[f32; 2]>,
    /// Empty unless the camera is a thermal one.
    pub warm: Vec<[f32; 2]>,
    /// The size of the images that the background is from.
    size: Size,
    background: Vec<f32>,
}

/// The levels at evenly spaced pixels of a sensor's image, row by row.
struct Lattice {
    step: usize,
    columns: usize,
    levels: Vec<f32>,
}

impl Lattice {
    fn of(frame: &Frame) -> Self {
        let Size { width, height } = frame.image.size();
        let step = width.max(height).div_ceil(MAX_POINTS_ALONG) as usize;
        let columns = (width as usize).div_ceil(step);
        let mut levels = Vec::with_capacity(columns * (height as usize).div_ceil(step));
        for y in (0..height as usize).step_by(step) {
            frame.image.levels(y, 0..width as usize, step, |level| levels.push(f32::from(level)));
        }
        Self { step, columns, levels }
    }

    /// The marked points that have a marked neighbour above or to the left, which noise seldom has.
    fn spots(&self, marks: &[bool], frame: &Frame) -> Vec<[f32; 2]> {
        let has_neighbour = |at: usize| {
            let is_marked_before = |distance: usize| at.checked_sub(distance).is_some_and(|other| marks[other]);
            is_marked_before(1) || is_marked_before(self.columns)
        };
        let points: Vec<usize> = (0..marks.len()).filter(|&at| marks[at] && has_neighbour(at)).collect();
        let Some(to_upright) = frame.to_sensor().inverse().filter(|_| points.len() <= MAX_SPOTS) else {
            return Vec::new();
        };
        let pixel = |at: usize| [at % self.columns, at / self.columns].map(|index| (index * self.step) as f32 + 0.5);
        points.into_iter().map(|at| to_upright.point(pixel(at))).collect()
    }

    /// `rise` is how far above its surroundings a warm level is. It is negative where hot things are dark.
    fn warm_marks(&self, rise: f32) -> Vec<bool> {
        let mut marks = vec![false; self.levels.len()];
        for (row, marks) in self.levels.chunks(self.columns).zip(marks.chunks_mut(self.columns)) {
            for (run, mark) in row.windows(2 * WARM_REACH + 1).zip(marks.iter_mut().skip(WARM_REACH)) {
                let is_above = |side: f32| (run[WARM_REACH] - side) * rise.signum() > rise.abs();
                *mark = is_above(run[0]) & is_above(run[2 * WARM_REACH]);
            }
        }
        marks
    }
}

impl Activity {
    pub fn observe(&mut self, frame: &Frame) {
        let lattice = Lattice::of(frame);
        if self.size != frame.image.size() {
            self.size = frame.image.size();
            self.background.clone_from(&lattice.levels);
        }
        let black_to_white = frame.window.map_or(f32::from(u8::MAX), |window| window.high - window.low);
        let changed = self.changed_marks(&lattice.levels, LEAST_CHANGE * black_to_white);
        self.moving = lattice.spots(&changed, frame);
        if let Some(white_hot) = frame.white_hot {
            let rise = LEAST_WARMTH * if white_hot { black_to_white } else { -black_to_white };
            self.warm = lattice.spots(&lattice.warm_marks(rise), frame);
        }
    }

    /// Marks the points that differ from the background, and brings that up to date.
    fn changed_marks(&mut self, levels: &[f32], least_change: f32) -> Vec<bool> {
        let mut changes = Vec::with_capacity(levels.len());
        changes.extend(self.background.iter_mut().zip(levels).map(|(background, level)| {
            let change = level - *background;
            *background += BACKGROUND_RATE * change;
            change.abs()
        }));
        // Whole numbers can be added in any order, which lets the compiler add several at once.
        let total: u64 = changes.iter().map(|&change| u64::from(change as u16)).sum();
        let threshold = least_change.max(NOISE_FACTOR * total as f32 / changes.len() as f32);
        changes.iter().map(|&change| change > threshold).collect()
    }
}
