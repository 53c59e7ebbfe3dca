//! The benchmark's frames: a 1920x1080 NV12 one and a 640x512 16-bit one, made from real pictures where there are any.

use std::path::Path;

use crate::capture::{self, simulated};
use crate::config::Config;
use crate::domain::{Camera, Colour, Frame, Image, PerCamera, PixelFormat, Size};
use crate::error::Result;
use crate::imaging::render_at;
use crate::rig::Playback;

const VISIBLE: Size = Size::new(1920, 1080);
const INFRARED: Size = Size::new(640, 512);
/// Separate buffers, so that the CPU's cache does not hold the next frame, as it would not with a camera.
const BUFFERS: usize = 12;

/// The pairs, and where their pictures came from.
pub fn make(config: &Config, given: Option<(&Path, &Path)>) -> Result<(Vec<PerCamera<Image>>, &'static str)> {
    let stills = |(visible, infrared): (&Path, &Path)| {
        Ok(PerCamera {
            visible: Some(capture::still(visible, Camera::Visible)?),
            infrared: Some(capture::still(infrared, Camera::Infrared)?),
        })
    };
    let recorded = || {
        let first = || Playback::open(config)?.next_set();
        let first = config.is_recorded().then(first)?;
        let set = first.inspect_err(|error| log::warn!("the rig's recordings are not used: {error}")).ok()??;
        Some(PerCamera::from_fn(|camera| set[camera].as_ref().map(|slot| slot.frame.clone())))
    };
    let kept = || crate::engine::load_samples(&config.samples_folder()).next();
    let (frames, origin): (Result<PerCamera<Option<Frame>>>, _) =
        match (given, config.cameras().all(|(_, camera)| camera.resolved != crate::config::Source::Simulated)) {
            (Some(given), _) => (stills(given), "the given pictures"),
            (None, real) => match real.then(|| recorded().or_else(kept)).flatten() {
                Some(frames) => (Ok(frames), "the rig's own pictures"),
                None => (simulated::stills(2.0), "a rendered scene"),
            },
        };
    let frames = frames?;
    let picture = |camera: Camera, size, channels| {
        frames[camera]
            .iter()
            .chain(&frames[camera.other()])
            .next()
            .map(|frame| render_at(frame, size, channels))
            .unwrap_or_default()
    };
    let visible = nv12(&picture(Camera::Visible, VISIBLE, 3));
    let (infrared, mut random) = (picture(Camera::Infrared, INFRARED, 1), fastrand::Rng::with_seed(0));
    // Each buffer has noise of its own in the lowest bit, as a sensor's frames do, or it would pass for a frozen picture.
    let pair = |_| {
        let visible: Vec<u8> = visible.iter().map(|&byte| byte ^ u8::from(random.u8(..) == 0)).collect();
        // From 10 to 40 degrees, in hundredths of a kelvin.
        let counts = infrared.iter().map(|&level| 28_315 + 12 * u16::from(level) + random.u16(..2));
        let infrared: Vec<u8> = counts.flat_map(u16::to_le_bytes).collect();
        Ok(PerCamera {
            visible: Image::packed(PixelFormat::Nv12, VISIBLE, visible)?,
            infrared: Image::packed(PixelFormat::Gray16, INFRARED, infrared)?,
        })
    };
    Ok(((0..BUFFERS).map(pair).collect::<Result<_>>()?, origin))
}

fn nv12(rgb: &[u8]) -> Vec<u8> {
    let (Colour { kr, kb, .. }, pixels) = (Colour::BT601, rgb.as_chunks::<3>().0);
    let luma = |[r, g, b]: [u8; 3]| kr * f32::from(r) + (1.0 - kr - kb) * f32::from(g) + kb * f32::from(b);
    let chroma = |&pixel: &[u8; 3]| {
        [(pixel[2], kb), (pixel[0], kr)]
            .map(|(value, k)| (128.5 + (f32::from(value) - luma(pixel)) * 112.0 / 255.0 / (1.0 - k)) as u8)
    };
    let halves = pixels.chunks(VISIBLE.width as usize).step_by(2).flat_map(|row| row.iter().step_by(2));
    pixels.iter().map(|&pixel| (16.5 + luma(pixel) * 219.0 / 255.0) as u8).chain(halves.flat_map(chroma)).collect()
}
