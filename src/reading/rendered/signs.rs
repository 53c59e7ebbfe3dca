//! A stop sign and a clock, which COCO models recognise. Lengths are in pixels, with `x` to the right and `y` down.

use std::f32::consts::{FRAC_1_SQRT_2, TAU};

pub type Rgb = [u8; 3];

/// From the centre to the outer edge.
pub const SIGN_RADIUS: f32 = 110.0;
pub const CLOCK_RADIUS: f32 = 92.0;

const SIGN_RED: Rgb = [200, 25, 30];
const SIGN_WHITE: Rgb = [245; 3];
const CLOCK_BLACK: Rgb = [25; 3];
const CLOCK_FACE: Rgb = [240, 238, 230];

/// S, T, O and P, five columns of seven rows each, with the top row in the lowest bit.
const STOP_LETTERS: [[u8; 5]; 4] =
    [[0x26, 0x49, 0x49, 0x49, 0x32], [1, 1, 0x7F, 1, 1], [0x3E, 0x41, 0x41, 0x41, 0x3E], [0x7F, 9, 9, 9, 6]];

/// The colour at an offset from the sign's centre, or `None` outside the sign.
pub fn stop_sign(x: f32, y: f32) -> Option<Rgb> {
    const BORDER_START: f32 = 103.0;
    // The points at one such distance from the centre form an octagon.
    let diagonal = (x.abs() + y.abs()) * FRAC_1_SQRT_2;
    let distance = x.abs().max(y.abs()).max(diagonal);
    if distance >= SIGN_RADIUS {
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
pub fn clock(x: f32, y: f32) -> Option<Rgb> {
    const RIM_START: f32 = 83.0;
    const HOUR_MARKS: std::ops::Range<f32> = 62.0..78.0;
    const MARK_HALF_WIDTH: f32 = 3.0;
    const MINUTE_HAND_LENGTH: f32 = 64.0;
    const MINUTE_HAND_HALF_WIDTH: f32 = 2.5;
    const HOUR_HAND_LENGTH: f32 = 44.0;
    const HOUR_HAND_HALF_WIDTH: f32 = 3.5;

    let radius = x.hypot(y);
    if radius >= CLOCK_RADIUS {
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
