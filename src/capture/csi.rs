//! Chooses the size and rate to ask Argus for, from the sensor's own modes.
//!
//! Argus takes the narrowest mode that covers the size at the rate. Most modes are crops of the sensor, among them
//! the one for its default of 1920x1080.

use std::cmp::Reverse;

use super::v4l2::{FULL_FPS, IDEAL_FPS, Mode, VideoNode, describe_modes, list_modes};
use crate::config::CameraConfig;
use crate::domain::Size;
use crate::error::{Result, failure};

/// A mode shows the whole field if it has all of the sensor's pixels, or joins them two by two.
const BINNINGS: [u32; 2] = [1, 2];
/// Such a mode may still leave out this share of the width or the height.
const MARGIN: f64 = 0.02;

/// `config` with its size and rate filled in, and its mode where those do not lead to it.
/// It stays as it is if the sensor's modes cannot be listed.
pub fn with_csi_mode(sensor: u32, config: &CameraConfig) -> Result<CameraConfig> {
    let node = VideoNode::all().into_iter().filter(|node| node.needs_argus()).nth(sensor as usize);
    let modes = node.map(|node| list_modes(&node.device(), config)).unwrap_or_default();
    if modes.is_empty() {
        return Ok(config.clone());
    }
    let modes = fastest_of_each_size(&modes);
    let mode = choose(&modes, config)?;
    let size = output_size(mode.size, config);
    // For a mode that is scaled down, the size alone would lead Argus to a narrower one.
    let is_scaled = config.width.is_some() != config.height.is_some();
    let number = modes.iter().position(|other| *other == mode).and_then(|number| u8::try_from(number).ok());
    Ok(CameraConfig {
        sensor_mode: config.sensor_mode.or(number.filter(|_| is_scaled)),
        width: Some(size.width),
        height: Some(size.height),
        fps: Some(config.fps.unwrap_or(top_rate(&mode).min(IDEAL_FPS))),
        ..config.clone()
    })
}

/// The modes as Argus numbers them: it runs each at any rate up to the highest.
fn fastest_of_each_size(modes: &[Mode]) -> Vec<Mode> {
    let is_same_mode = |first: &Mode, next: &Mode| first.size == next.size && next.fps < first.fps;
    modes.chunk_by(is_same_mode).map(|rates| rates[0]).collect()
}

fn top_rate(mode: &Mode) -> f64 {
    mode.fps.unwrap_or(IDEAL_FPS).round().max(1.0)
}

fn choose(modes: &[Mode], config: &CameraConfig) -> Result<Mode> {
    let mut candidates = match config.sensor_mode {
        Some(number) => Vec::from_iter(modes.get(usize::from(number)).copied()),
        None => covering_modes(modes, config),
    };
    candidates.retain(|mode| config.fps.is_none_or(|fps| fps <= top_rate(mode)));
    let whole = modes.iter().map(|mode| mode.size).max_by_key(|size| size.area()).unwrap_or_default();
    let is_slow = |mode: &Mode| config.fps.is_none() && top_rate(mode) < FULL_FPS;
    let whole_field = candidates.iter().filter(|mode| shows_whole_field(mode.size, whole));
    let best = if config.width.is_some() && config.height.is_some() {
        // Argus then chooses, and only the rate is left to find.
        candidates.iter().max_by_key(|mode| top_rate(mode) as u32)
    } else {
        let largest = candidates.iter().min_by_key(|mode| Reverse(mode.size.area()));
        whole_field.min_by_key(|mode| (is_slow(mode), mode.size.area())).or(largest)
    };
    best.copied().ok_or_else(|| {
        let numbered = modes.iter().enumerate().map(|(number, mode)| format!("{number}: {}", describe_modes(&[*mode])));
        let numbered = numbered.collect::<Vec<_>>().join("; ");
        failure!("the sensor has no such mode. Change `sensor_mode`, `fps` or the size; its modes are {numbered}")
    })
}

/// Where no mode is large enough, Argus enlarges the first.
fn covering_modes(modes: &[Mode], config: &CameraConfig) -> Vec<Mode> {
    let mut covering = modes.to_vec();
    covering.retain(|mode| config.width <= Some(mode.size.width) && config.height <= Some(mode.size.height));
    if covering.is_empty() {
        covering.extend(modes.first());
    }
    covering
}

fn shows_whole_field(size: Size, whole: Size) -> bool {
    let spans = |side: u32, whole_side: u32| (f64::from(side) / f64::from(whole_side) - 1.0).abs() <= MARGIN;
    let with = |binning: u32| spans(size.width * binning, whole.width) && spans(size.height * binning, whole.height);
    BINNINGS.into_iter().any(with)
}

/// A side that the rig file leaves out keeps the mode's shape, and is even, as NV12 needs.
fn output_size(mode: Size, config: &CameraConfig) -> Size {
    let scaled = |side: u32, by: u32, over: u32| (side * by / over).next_multiple_of(2);
    match (config.width, config.height) {
        (Some(width), Some(height)) => Size::new(width, height),
        (Some(width), None) => Size::new(width, scaled(mode.height, width, mode.width)),
        (None, Some(height)) => Size::new(scaled(mode.width, height, mode.height), height),
        (None, None) => mode,
    }
}
