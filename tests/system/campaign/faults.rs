//! The faults, and what they do to a camera's images.

use fastrand::Rng;

use super::footage::{Lens, Raster};

/// Every kind comes equally often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Unplugged,
    Silent,
    Frozen,
    Covered,
    Blurred,
    Turned,
    /// One frame a second in place of ten.
    Trickle,
    /// Frames come five at a time.
    Bursts,
    /// Frames come up to a second late, and the operator sets `time_offset_ms` to match.
    Late,
    /// The visible camera doubles its resolution.
    Resized,
    Fire,
    BlackBorder,
    /// The thermal camera sends raw counts in place of temperatures.
    RawCounts,
    /// A reload names a class that the model lacks in the zone.
    MistypedClass,
    /// A reload moves the zone out of the image.
    ZoneOutside,
}

const KINDS: [Kind; 15] = [
    Kind::Unplugged,
    Kind::Silent,
    Kind::Frozen,
    Kind::Covered,
    Kind::Blurred,
    Kind::Turned,
    Kind::Trickle,
    Kind::Bursts,
    Kind::Late,
    Kind::Resized,
    Kind::Fire,
    Kind::BlackBorder,
    Kind::RawCounts,
    Kind::MistypedClass,
    Kind::ZoneOutside,
];

/// One fault of the campaign.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub lenses: Vec<Lens>,
    /// From 0 to 1: how large, how late or how bright.
    pub degree: f32,
}

impl Fault {
    pub fn draw(seed: u64, count: usize) -> Vec<Self> {
        let mut random = Rng::with_seed(seed);
        let mut kinds: Vec<Kind> = KINDS.into_iter().cycle().take(count).collect();
        random.shuffle(&mut kinds);
        let fault = |kind| {
            let lenses = match kind {
                Kind::Fire | Kind::BlackBorder | Kind::RawCounts => vec![Lens::Infrared],
                Kind::Resized => vec![Lens::Visible],
                Kind::MistypedClass | Kind::ZoneOutside => Vec::new(),
                Kind::Late => vec![Lens::BOTH[random.usize(..2)]],
                _ => [&Lens::BOTH[..1], &Lens::BOTH[1..], &Lens::BOTH][random.usize(..3)].to_vec(),
            };
            Self { kind, lenses, degree: random.f32() }
        };
        kinds.into_iter().map(fault).collect()
    }

    pub fn delay_s(&self) -> f32 {
        if self.kind == Kind::Late { (1.0 + 9.0 * self.degree).round() / 10.0 } else { 0.0 }
    }

    /// The image as the faulty camera sends it, before the sensor's noise.
    pub fn spoil(&self, lens: Lens, image: &Raster) -> Raster {
        let Raster { width, height, .. } = *image;
        let share =
            |side: usize, least: f32, most: f32| (side as f32 * (least + (most - least) * self.degree)) as usize;
        match self.kind {
            Kind::Covered => {
                let level = match lens {
                    Lens::Visible => share(255, 0.02, 0.6) as u16,
                    Lens::Infrared => 28_500 + share(1500, 0.0, 1.0) as u16,
                };
                image.redrawn(|_, _, _| level)
            }
            Kind::Blurred => image.blurred(share(width, 0.03, 0.06)),
            Kind::Turned => {
                // What comes into view is the scene mirrored at its edge.
                let shift = share(width, 0.15, 0.45);
                image.redrawn(|x, y, channel| image.at((x + shift).min(2 * width - 1 - x - shift), y, channel))
            }
            Kind::Resized => image.doubled(),
            Kind::Fire => {
                let side = share(height, 0.07, 0.24);
                image.redrawn(|x, y, _| if x < side && y < side { u16::MAX - 16 } else { image.at(x, y, 0) })
            }
            Kind::BlackBorder => {
                let rows = share(height, 0.02, 0.2);
                image.redrawn(|x, y, _| if y < rows { 0 } else { image.at(x, y, 0) })
            }
            Kind::RawCounts => image.redrawn(|x, y, _| image.at(x, y, 0) - 20_000),
            _ => image.clone(),
        }
    }
}
