//! How frames are laid into a network's input, and how boxes come back out.

use crate::domain::{BoundingBox, Frame, Homography, Polarity, Size, Window};
use crate::gpu::{Source, Sources, View};
use crate::model::Fit;

/// How the levels of a thermal picture become greys.
#[derive(Clone, Copy)]
pub struct Shading {
    /// Whether 8-bit frames are stretched too, as 16-bit ones always are.
    pub stretched: bool,
    pub hot_dark: bool,
}

impl From<Polarity> for Shading {
    fn from(polarity: Polarity) -> Self {
        let hot_dark = polarity == Polarity::HotDark;
        Self { stretched: hot_dark, hot_dark }
    }
}

/// The pictures of one network run.
pub struct Shot<'a> {
    pub sources: Sources<'a>,
    /// From input pixels to upright pixels of the leading frame.
    to_frame: Homography,
    frame: Size,
}

impl<'a> Shot<'a> {
    /// Fits `frame` into an input of `size`, as the picture at `position`.
    pub fn new(frame: &'a Frame, position: usize, size: Size, fit: Fit, shading: impl Into<Shading>) -> Self {
        let mut shot =
            Self { sources: [None, None], to_frame: letterbox(frame.size(), size, fit), frame: frame.size() };
        shot.sources[position] = Some(source(frame, &shot.to_frame, shading.into()));
        shot
    }

    /// Adds a second picture in register with the first. `from_first` maps the first frame's pixels to its own.
    pub fn with_second(mut self, frame: &'a Frame, from_first: &Homography, polarity: Polarity) -> Self {
        self.sources[1] = Some(source(frame, &self.to_frame.then(from_first), polarity.into()));
        self
    }

    /// A box in input pixels as a box in the frame, unless it lies wholly on the padding.
    pub fn place(&self, bounds: &BoundingBox) -> Option<BoundingBox> {
        Some(self.to_frame.bounds(bounds).within(&self.frame.bounds())).filter(|placed| placed.area() > 0.0)
    }
}

/// From input pixels to frame pixels. The scaled picture covers whole pixels, as in the families' own code.
fn letterbox(frame: Size, input: Size, fit: Fit) -> Homography {
    let sides =
        [(frame.width, input.width), (frame.height, input.height)].map(|(from, to)| (f64::from(from), f64::from(to)));
    let ratio = (sides[0].1 / sides[0].0).min(sides[1].1 / sides[1].0);
    let [x, y] = sides.map(|(from, to)| {
        let covered = match fit {
            Fit::Stretch => to,
            Fit::Centre => (from * ratio).round(),
            Fit::Corner => (from * ratio + 1e-6).floor(),
        };
        let scale = from / covered.max(1.0);
        (scale, if fit == Fit::Centre { -((to - covered) / 2.0).floor() * scale } else { 0.0 })
    });
    Homography::scale_and_shift([x.0, y.0], [x.1, y.1])
}

fn source<'a>(frame: &'a Frame, to_frame: &Homography, shading: Shading) -> Source<'a> {
    let (image, colour) = (&frame.image, frame.image.colour);
    let [a, b, c] = to_frame.then(&frame.to_sensor()).0.map(|row| row.map(|value| value as f32));
    let mut view = View::new([a[0], a[1], a[2], b[0], b[1], b[2], c[0], c[1], c[2]]);
    let limited = image.format().is_yuv() && !colour.full_range;
    let whole = if limited { Window { low: 16.0, high: 235.0 } } else { Window { low: 0.0, high: 255.0 } };
    let window = match (image.format(), frame.window) {
        (crate::domain::PixelFormat::Gray16, window) => window,
        (_, Some(_)) if !shading.stretched => Some(whole),
        (crate::domain::PixelFormat::Gray8, None) => Some(whole),
        (_, window) => window,
    };
    if let Some(Window { low, high }) = window {
        let gain = 255.0 / (high - low).max(f32::EPSILON);
        let inverted = frame.white_hot == Some(shading.hot_dark);
        (view.grey, view.grey_gain, view.grey_bias) =
            if inverted { (1, -gain, high * gain) } else { (1, gain, -low * gain) };
    }
    let (kr, kb, chroma) = (colour.kr, colour.kb, if limited { 255.0 / 224.0 } else { 1.0 });
    (view.luma_floor, view.luma_gain) = (whole.low, 255.0 / (whole.high - whole.low));
    (view.red_v, view.blue_u) = (2.0 * (1.0 - kr) * chroma, 2.0 * (1.0 - kb) * chroma);
    (view.green_u, view.green_v) = (-view.blue_u * kb / (1.0 - kr - kb), -view.red_v * kr / (1.0 - kr - kb));
    Source { image, view }
}
