//! Test pictures that need no file: the simulated rig by day and by night, and things that COCO models recognise.

use crate::capture::simulated;
use crate::domain::{Frame, Image, PerCamera, PixelFormat, Size};
use crate::error::Result;

const SIZE: Size = Size::new(640, 480);

/// S, T, O and P, five columns of seven rows each, with the top row in the lowest bit.
const STOP: [[u8; 5]; 4] =
    [[0x26, 0x49, 0x49, 0x49, 0x32], [1, 1, 0x7F, 1, 1], [0x3E, 0x41, 0x41, 0x41, 0x3E], [0x7F, 9, 9, 9, 6]];

pub fn pictures() -> Result<Vec<PerCamera<Option<Frame>>>> {
    let pixels: Vec<u8> = (0..SIZE.area()).flat_map(|at| street((at % 640) as f32, (at / 640) as f32)).collect();
    let visible = Some(Frame::new(Image::packed(PixelFormat::Rgb, SIZE, pixels)?));
    Ok(vec![PerCamera { visible, infrared: None }, simulated::stills(2.0)?, simulated::stills(16.0)?])
}

fn street(x: f32, y: f32) -> [u8; 3] {
    let post = |at: f32, from: f32| ((x - at).abs() < 6.0 && y > from).then_some([90, 90, 95]);
    let ground = if y > 400.0 { [70, 110, 60] } else { [(110.0 + y / 4.0) as u8, (160.0 + y / 6.0) as u8, 235] };
    stop_sign(x - 180.0, y - 180.0)
        .or_else(|| clock(x - 480.0, y - 170.0))
        .or(post(180.0, 180.0))
        .or(post(480.0, 170.0))
        .unwrap_or(ground)
}

fn stop_sign(x: f32, y: f32) -> Option<[u8; 3]> {
    let reach = x.abs().max(y.abs()).max((x.abs() + y.abs()) * std::f32::consts::FRAC_1_SQRT_2);
    let (column, row) = (((x + 86.0) / 7.5).floor() as i32, ((y + 35.0) / 10.0).floor() as i32);
    let lettered = (0..24).contains(&column)
        && (0..7).contains(&row)
        && STOP[column as usize / 6].get(column as usize % 6).is_some_and(|bits| bits >> row & 1 == 1);
    (reach < 110.0).then_some(if lettered || reach > 103.0 { [245; 3] } else { [200, 25, 30] })
}

fn clock(x: f32, y: f32) -> Option<[u8; 3]> {
    let (radius, hours) = (x.hypot(y), x.atan2(-y) / std::f32::consts::TAU * 12.0);
    let off = |hour: f32| (hours - hour).abs() * radius * std::f32::consts::TAU / 12.0;
    let mark = (62.0..78.0).contains(&radius) && off(hours.round()) < 3.0;
    let hand = (radius < 64.0 && off(2.0) < 2.5) || (radius < 44.0 && off(-2.0) < 3.5);
    (radius < 92.0).then_some(if radius > 83.0 || mark || hand { [25; 3] } else { [240, 238, 230] })
}
