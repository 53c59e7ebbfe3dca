//! Pictures that need no file, with things in known places: three people, a stop sign and a clock.
//!
//! The clear picture shows whether boxes are read rightly. It is too easy to show a wrong normalisation, which the
//! faint one does: it holds the scene four times, at a low contrast and from dark to pale.

mod person;
mod signs;

use self::person::Person;
use self::signs::{CLOCK_RADIUS, Rgb, SIGN_RADIUS};
use super::picture::Picture;
use crate::domain::{BoundingBox, Frame, Image, PerCamera, PixelFormat, Polarity, Size};
use crate::error::Result;

const SIZE: Size = Size::new(640, 480);
const HORIZON_Y: f32 = 340.0;
const GROUND: Rgb = [120, 120, 122];
const POST_GREY: Rgb = [90, 90, 95];
const POST_HALF_WIDTH: f32 = 4.0;
/// The size at which the sign and the clock are drawn.
const SIGN_SCALE: f32 = 0.64;
const SIGN_CENTRE: [f32; 2] = [255.0, 130.0];
const CLOCK_CENTRE: [f32; 2] = [425.0, 115.0];

const PEOPLE: [Person; 3] = [
    Person { middle_x: 105.0, top: 120.0, height: 310.0, shirt: [170, 40, 40], trousers: [40, 50, 90] },
    Person { middle_x: 535.0, top: 170.0, height: 240.0, shirt: [40, 70, 130], trousers: [50, 45, 40] },
    Person { middle_x: 340.0, top: 250.0, height: 190.0, shirt: [60, 110, 70], trousers: [45, 45, 55] },
];

/// A level becomes `level * contrast + black`.
struct Exposure {
    contrast: f32,
    black: f32,
}

/// Of the faint picture's quarters, row by row.
const EXPOSURES: [Exposure; 4] = [
    Exposure { contrast: 0.14, black: 6.0 },
    Exposure { contrast: 0.1, black: 110.0 },
    Exposure { contrast: 0.16, black: 195.0 },
    Exposure { contrast: 0.12, black: 50.0 },
];
/// The faint picture's noise, in levels either way.
const NOISE: i8 = 2;

/// What is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Person,
    StopSign,
    Clock,
}

/// A drawn thing, and where it is.
#[derive(Clone, Copy)]
pub struct Thing {
    pub kind: Kind,
    pub bounds: BoundingBox,
}

/// A picture, and the things in it if it was rendered.
#[derive(Clone)]
pub struct Scene {
    pub picture: Picture,
    pub things: Option<Vec<Thing>>,
}

/// The two rendered scenes.
pub struct Rendered {
    pub clear: Scene,
    pub faint: Scene,
}

impl Rendered {
    pub fn new() -> Result<Self> {
        let pixels = clear_pixels();
        let clear = scene(&pixels, things())?;
        let faint = scene(&faint_pixels(&pixels), faint_things())?;
        Ok(Self { clear, faint })
    }
}

/// The clear picture, as a visible camera's frame.
pub fn clear_frame() -> Result<Frame> {
    frame(&clear_pixels())
}

fn frame(pixels: &[Rgb]) -> Result<Frame> {
    Ok(Frame::new(Image::packed(PixelFormat::Rgb, SIZE, pixels.concat())?))
}

/// A model that takes both cameras is given the same picture twice.
fn scene(pixels: &[Rgb], things: Vec<Thing>) -> Result<Scene> {
    let frame = frame(pixels)?;
    let frames = PerCamera { visible: Some(frame.clone()), infrared: Some(frame) };
    Ok(Scene { picture: Picture { frames, polarity: Polarity::HotBright }, things: Some(things) })
}

fn things() -> Vec<Thing> {
    let round = |kind: Kind, centre: [f32; 2], radius: f32| {
        let side = 2.0 * radius * SIGN_SCALE;
        Thing { kind, bounds: BoundingBox::around(centre, side, side) }
    };
    let mut things =
        vec![round(Kind::StopSign, SIGN_CENTRE, SIGN_RADIUS), round(Kind::Clock, CLOCK_CENTRE, CLOCK_RADIUS)];
    things.extend(PEOPLE.iter().map(|person| Thing { kind: Kind::Person, bounds: person.bounds() }));
    things
}

fn faint_things() -> Vec<Thing> {
    let mut all = Vec::new();
    for quarter in 0..EXPOSURES.len() as u32 {
        let corner = [quarter % 2 * SIZE.width / 2, quarter / 2 * SIZE.height / 2].map(|pixels| pixels as f32);
        for Thing { kind, bounds } in things() {
            let halved = BoundingBox::from(bounds.edges().map(|edge| edge / 2.0));
            all.push(Thing { kind, bounds: halved.moved(corner) });
        }
    }
    all
}

fn clear_pixels() -> Vec<Rgb> {
    let row = |y: u32| (0..SIZE.width).map(move |x| colour_at(x as f32, y as f32));
    (0..SIZE.height).flat_map(row).collect()
}

fn colour_at(x: f32, y: f32) -> Rgb {
    let drawn_at = |[centre_x, centre_y]: [f32; 2], draw: fn(f32, f32) -> Option<Rgb>| {
        draw((x - centre_x) / SIGN_SCALE, (y - centre_y) / SIGN_SCALE)
    };
    let person = PEOPLE.iter().find_map(|person| person.colour_at(x, y));
    if let Some(colour) = person.or(drawn_at(SIGN_CENTRE, signs::stop_sign)).or(drawn_at(CLOCK_CENTRE, signs::clock)) {
        return colour;
    }
    if y > HORIZON_Y {
        return GROUND;
    }
    let is_on_post = |[post_x, top]: [f32; 2]| (x - post_x).abs() < POST_HALF_WIDTH && y > top;
    if is_on_post(SIGN_CENTRE) || is_on_post(CLOCK_CENTRE) {
        return POST_GREY;
    }
    // The sky pales towards the horizon.
    [(150.0 + y / 8.0) as u8, (175.0 + y / 12.0) as u8, 210]
}

fn faint_pixels(clear: &[Rgb]) -> Vec<Rgb> {
    let width = SIZE.width as usize;
    let height = SIZE.height as usize;
    let mut random = fastrand::Rng::with_seed(1);
    let mut pixels = Vec::new();
    for y in 0..height {
        for x in 0..width {
            let exposure = &EXPOSURES[2 * (2 * y / height) + 2 * x / width];
            let first = (2 * y % height) * width + 2 * x % width;
            let covered = [first, first + 1, first + width, first + width + 1];
            let noise = f32::from(random.i8(-NOISE..=NOISE));
            pixels.push([0, 1, 2].map(|channel| {
                let level = covered.iter().map(|&index| f32::from(clear[index][channel])).sum::<f32>() / 4.0;
                (level * exposure.contrast + exposure.black + noise) as u8
            }));
        }
    }
    pixels
}
