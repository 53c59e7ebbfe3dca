//! A standing person made of shaded capsules, whom detectors of people and of faces recognise.

use super::signs::Rgb;
use crate::domain::BoundingBox;

const SKIN: Rgb = [225, 175, 145];
const DARK: Rgb = [30, 25, 22];
const LIPS: Rgb = [150, 70, 70];
/// A capsule's rim is darker than its middle by this share, which makes it look round.
const SHADE: f32 = 0.45;
/// From the middle to the outer edge of a hand, in heights.
const HALF_WIDTH: f32 = 0.177;

#[derive(Clone, Copy)]
enum Material {
    Shirt,
    Trousers,
    Plain(Rgb),
}

/// A line with round ends. Lengths are in the person's height, from the top of the head.
struct Capsule {
    from: [f32; 2],
    to: [f32; 2],
    radius: f32,
    material: Material,
}

const fn capsule(from: [f32; 2], to: [f32; 2], radius: f32, material: Material) -> Capsule {
    Capsule { from, to, radius, material }
}

/// The right half, from front to back. The left half is its mirror image.
const BODY: [Capsule; 13] = [
    capsule([0.0, 0.113], [0.012, 0.113], 0.004, Material::Plain(LIPS)),
    capsule([0.013, 0.075], [0.024, 0.075], 0.005, Material::Plain(DARK)),
    capsule([0.0, 0.072], [0.0, 0.095], 0.044, Material::Plain(SKIN)),
    capsule([0.0, 0.052], [0.0, 0.062], 0.052, Material::Plain(DARK)),
    capsule([0.0, 0.26], [0.0, 0.44], 0.1, Material::Shirt),
    capsule([0.0, 0.205], [0.08, 0.205], 0.04, Material::Shirt),
    capsule([0.152, 0.52], [0.15, 0.54], 0.02, Material::Plain(SKIN)),
    capsule([0.148, 0.36], [0.151, 0.49], 0.026, Material::Shirt),
    capsule([0.11, 0.21], [0.146, 0.36], 0.033, Material::Shirt),
    capsule([0.0, 0.12], [0.0, 0.18], 0.026, Material::Plain(SKIN)),
    capsule([0.08, 0.975], [0.115, 0.98], 0.02, Material::Plain(DARK)),
    capsule([0.063, 0.74], [0.08, 0.95], 0.036, Material::Trousers),
    capsule([0.045, 0.52], [0.063, 0.74], 0.048, Material::Trousers),
];

/// Where a person stands, in pixels, and what they wear.
pub struct Person {
    pub middle_x: f32,
    pub top: f32,
    pub height: f32,
    pub shirt: Rgb,
    pub trousers: Rgb,
}

impl Person {
    pub fn bounds(&self) -> BoundingBox {
        let centre = [self.middle_x, self.top + self.height / 2.0];
        BoundingBox::around(centre, 2.0 * HALF_WIDTH * self.height, self.height)
    }

    /// `None` beside the person.
    pub fn colour_at(&self, x: f32, y: f32) -> Option<Rgb> {
        let point = [(x - self.middle_x).abs() / self.height, (y - self.top) / self.height];
        if point[0] > 2.0 * HALF_WIDTH {
            return None;
        }
        let part = BODY.iter().find(|part| part.depth_at(point) < 1.0)?;
        let colour = match part.material {
            Material::Shirt => self.shirt,
            Material::Trousers => self.trousers,
            Material::Plain(colour) => colour,
        };
        let light = 1.0 - SHADE * part.depth_at(point).powi(2);
        Some(colour.map(|level| (f32::from(level) * light) as u8))
    }
}

impl Capsule {
    /// The distance from the capsule's line, in radii.
    fn depth_at(&self, [x, y]: [f32; 2]) -> f32 {
        let along = [self.to[0] - self.from[0], self.to[1] - self.from[1]];
        let offset = [x - self.from[0], y - self.from[1]];
        let share = (offset[0] * along[0] + offset[1] * along[1]) / (along[0].powi(2) + along[1].powi(2));
        let share = share.clamp(0.0, 1.0);
        (offset[0] - share * along[0]).hypot(offset[1] - share * along[1]) / self.radius
    }
}
