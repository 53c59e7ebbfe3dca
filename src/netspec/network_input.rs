//! How frames are laid into a network's input, and how boxes come back out.

use super::{Fit, SampledImage, SampledImages, Shading};
use crate::domain::{BoundingBox, Frame, Homography, Size};

/// Which of a run's two images a frame is. Only a network that takes both cameras, or a blend, has a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    First,
    Second,
}

/// The images of one network run, fitted to the network's input.
#[derive(Clone)]
pub struct NetworkInput {
    pub images: SampledImages,
    /// From input pixels to upright pixels of the leading frame.
    to_frame: Homography,
    /// The part of the leading frame that the run is about.
    region: BoundingBox,
}

impl NetworkInput {
    /// Fits the whole of `frame` into an input of `size`.
    pub fn new(frame: &Frame, position: Position, size: Size, fit: Fit, shading: impl Into<Shading>) -> Self {
        Self::of_region(frame, frame.size().bounds(), position, size, fit, shading.into())
    }

    /// Fits `region` of `frame` into an input of `size`. Where the frame goes on beyond the region, it shows in place
    /// of padding.
    pub fn of_region(
        frame: &Frame,
        region: BoundingBox,
        position: Position,
        size: Size,
        fit: Fit,
        shading: Shading,
    ) -> Self {
        let to_frame = letterbox(&region, size, fit);
        let mut images = [None, None];
        let image = SampledImage::new(frame, &to_frame, shading);
        let is_part = region != frame.size().bounds();
        images[position as usize] = Some(if is_part { image.trimmed(size) } else { image });
        Self { images, to_frame, region }
    }

    /// Adds a second image in register with the first. `from_first` maps the first frame's pixels to its own.
    pub fn with_second(mut self, frame: &Frame, from_first: &Homography, shading: impl Into<Shading>) -> Self {
        let to_frame = self.to_frame.then(from_first);
        self.images[Position::Second as usize] = Some(SampledImage::new(frame, &to_frame, shading.into()));
        self
    }

    /// The same images, moved within the input. `to_unmoved` maps the new input's pixels to this one's.
    pub fn moved(mut self, to_unmoved: &Homography) -> Self {
        self.to_frame = to_unmoved.then(&self.to_frame);
        for image in self.images.iter_mut().flatten() {
            let to_sensor = Homography::from_rows(image.to_sensor.map(|row| row.map(f64::from)));
            image.to_sensor = to_unmoved.then(&to_sensor).rows.map(|row| row.map(|value| value as f32));
        }
        self
    }

    /// From upright pixels of the leading frame to input pixels.
    pub fn to_input(&self) -> Homography {
        self.to_frame.inverse().unwrap_or(Homography::IDENTITY)
    }

    /// A box in input pixels as a box in the frame, unless it lies wholly outside the region.
    pub fn place(&self, bounds: &BoundingBox) -> Option<BoundingBox> {
        /// Rounding leaves a sliver this thin of a box in the padding.
        const SLIVER: f32 = 0.1;
        let placed = self.to_frame.bounds(bounds).within(&self.region);
        (placed.width() >= SLIVER && placed.height() >= SLIVER).then_some(placed)
    }
}

/// From input pixels to frame pixels. The scaled region covers whole pixels, as in the families' own code.
fn letterbox(region: &BoundingBox, input: Size, fit: Fit) -> Homography {
    let from = [region.width(), region.height()].map(f64::from);
    let to = [input.width, input.height].map(f64::from);
    let ratio = (to[0] / from[0]).min(to[1] / from[1]);
    let mut scale = [0.0; 2];
    let mut shift = [region.left, region.top].map(f64::from);
    for axis in 0..2 {
        let covered = match fit {
            Fit::Stretch => to[axis],
            Fit::Centre => (from[axis] * ratio).round(),
            Fit::Corner => (from[axis] * ratio + 1e-6).floor(),
        };
        scale[axis] = from[axis] / covered.max(1.0);
        if fit == Fit::Centre {
            let padding = ((to[axis] - covered) / 2.0).floor();
            shift[axis] -= padding * scale[axis];
        }
    }
    Homography::scale_and_shift(scale, shift)
}
