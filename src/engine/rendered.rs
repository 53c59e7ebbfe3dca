//! Test images that need no file: the simulated rig by day and by night, and things that COCO models recognise.
//!
//! Lengths are in pixels, with `x` to the right and `y` down.

use std::f32::consts::{FRAC_1_SQRT_2, TAU};

use crate::capture::simulated;
use crate::domain::{Frame, Image, PerCamera, PixelFormat, Size};
use crate::error::Result;

/// Two moments of the simulation, in seconds from its start.
const SIMULATED_TIMES_S: [f32; 2] = [2.0, 16.0];

const SIZE: Size = Size::new(640, 480);
const HORIZON_Y: f32 = 400.0;
const SIGN_X: f32 = 180.0;
const SIGN_Y: f32 = 180.0;
const CLOCK_X: f32 = 480.0;
const CLOCK_Y: f32 = 170.0;
const POST_HALF_WIDTH: f32 = 6.0;

type Rgb = [u8; 3];

const GRASS: Rgb = [70, 110, 60];
const POST_GREY: Rgb = [90, 90, 95];
const SIGN_RED: Rgb = [200, 25, 30];
const SIGN_WHITE: Rgb = [245; 3];
const CLOCK_BLACK: Rgb = [25; 3];
const CLOCK_FACE: Rgb = [240, 238, 230];

/// S, T, O and P, five columns of seven rows each, with the top row in the lowest bit.
const STOP_LETTERS: [[u8; 5]; 4] =
    [[0x26, 0x49, 0x49, 0x49, 0x32], [1, 1, 0x7F, 1, 1], [0x3E, 0x41, 0x41, 0x41, 0x3E], [0x7F, 9, 9, 9, 6]];

pub fn frames() -> Result<Vec<PerCamera<Option<Frame>>>> {
    let mut all = vec![PerCamera { visible: Some(street()?), infrared: None }];
    for seconds in SIMULATED_TIMES_S {
        all.push(simulated::stills(seconds)?);
    }
    Ok(all)
}

/// A stop sign and a clock, each on a post, against grass and sky.
fn street() -> Result<Frame> {
    let mut pixels: Vec<u8> = Vec::new();
    for y in 0..SIZE.height {
        for x in 0..SIZE.width {
            pixels.extend(street_pixel(x as f32, y as f32));
        }
    }
    let image = Image::packed(PixelFormat::Rgb, SIZE, pixels)?;
    Ok(Frame::new(image))
}

fn street_pixel(x: f32, y: f32) -> Rgb {
    if let Some(colour) = stop_sign(x - SIGN_X, y - SIGN_Y) {
        return colour;
    }
    if let Some(colour) = clock(x - CLOCK_X, y - CLOCK_Y) {
        return colour;
    }
    let on_post = |post_x: f32, top: f32| (x - post_x).abs() < POST_HALF_WIDTH && y > top;
    if on_post(SIGN_X, SIGN_Y) || on_post(CLOCK_X, CLOCK_Y) {
        return POST_GREY;
    }
    if y > HORIZON_Y {
        return GRASS;
    }
    // The sky pales towards the horizon.
    [(110.0 + y / 4.0) as u8, (160.0 + y / 6.0) as u8, 235]
}

/// The colour at an offset from the sign's centre, or `None` outside the sign.
fn stop_sign(x: f32, y: f32) -> Option<Rgb> {
    const OUTER_EDGE: f32 = 110.0;
    const BORDER_START: f32 = 103.0;
    // The points at one such distance from the centre form an octagon.
    let diagonal = (x.abs() + y.abs()) * FRAC_1_SQRT_2;
    let distance = x.abs().max(y.abs()).max(diagonal);
    if distance >= OUTER_EDGE {
        return None;
    }
    let is_white = distance > BORDER_START || is_on_letter(x, y);
    Some(if is_white { SIGN_WHITE } else { SIGN_RED })
}

fn is_on_letter(x: f32, y: f32) -> bool {
    const LEFT: f32 = -86.0;
    const TOP: f32 = -35.0;
    const DOT_WIDTH: f32 = 7.5;
    const DOT_HEIGHT: f32 = 10.0;
    const ROWS: i32 = 7;
    /// A letter's five columns, and the gap after it.
    const COLUMNS_PER_LETTER: usize = 6;
    const COLUMNS: i32 = (STOP_LETTERS.len() * COLUMNS_PER_LETTER) as i32;

    let column = ((x - LEFT) / DOT_WIDTH).floor() as i32;
    let row = ((y - TOP) / DOT_HEIGHT).floor() as i32;
    if !(0..COLUMNS).contains(&column) || !(0..ROWS).contains(&row) {
        return false;
    }
    let letter = STOP_LETTERS[column as usize / COLUMNS_PER_LETTER];
    let Some(bits) = letter.get(column as usize % COLUMNS_PER_LETTER) else { return false };
    (bits >> row) & 1 == 1
}

/// The colour at an offset from the centre of a clock that shows ten past ten, or `None` outside the clock.
fn clock(x: f32, y: f32) -> Option<Rgb> {
    const OUTER_EDGE: f32 = 92.0;
    const RIM_START: f32 = 83.0;
    const HOUR_MARKS: std::ops::Range<f32> = 62.0..78.0;
    const MARK_HALF_WIDTH: f32 = 3.0;
    const MINUTE_HAND_LENGTH: f32 = 64.0;
    const MINUTE_HAND_HALF_WIDTH: f32 = 2.5;
    const HOUR_HAND_LENGTH: f32 = 44.0;
    const HOUR_HAND_HALF_WIDTH: f32 = 3.5;

    let radius = x.hypot(y);
    if radius >= OUTER_EDGE {
        return None;
    }
    // The direction, in hours after twelve: from -6 to 6.
    let hours = x.atan2(-y) / TAU * 12.0;
    let arc_to = |hour: f32| (hours - hour).abs() * radius * TAU / 12.0;
    let on_mark = HOUR_MARKS.contains(&radius) && arc_to(hours.round()) < MARK_HALF_WIDTH;
    let on_minute_hand = radius < MINUTE_HAND_LENGTH && arc_to(2.0) < MINUTE_HAND_HALF_WIDTH;
    let on_hour_hand = radius < HOUR_HAND_LENGTH && arc_to(-2.0) < HOUR_HAND_HALF_WIDTH;
    let is_black = radius > RIM_START || on_mark || on_minute_hand || on_hour_hand;
    Some(if is_black { CLOCK_BLACK } else { CLOCK_FACE })
}
