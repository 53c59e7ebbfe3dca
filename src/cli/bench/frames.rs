//! The benchmark's frames: a 1920x1080 NV12 one and a 640x512 16-bit one, made from real images where there are any.

use std::path::Path;

use crate::capture::{self, simulated};
use crate::config::{Config, Source};
use crate::domain::{Camera, Colour, Frame, FrameSizes, Image, PerCamera, PixelFormat, Size};
use crate::error::Result;
use crate::imaging::render_at;
use crate::rig::Playback;

const VISIBLE: Size = Size::new(1920, 1080);
const INFRARED: Size = Size::new(640, 512);
pub const SIZES: FrameSizes = PerCamera { visible: Some(VISIBLE), infrared: Some(INFRARED) };
/// Separate buffers, so that the CPU's cache does not hold the next frame, as it would not with a camera.
const BUFFERS: usize = 12;
/// The grey levels stand for 10 to 40 °C, in hundredths of a kelvin.
const COLDEST_COUNT: u16 = 28_315;
const COUNTS_PER_LEVEL: u16 = 12;

type Originals = PerCamera<Option<Frame>>;

/// The pairs that the benchmark goes through, again and again.
pub struct BenchFrames {
    pub pairs: Vec<PerCamera<Image>>,
    /// Where their content came from, in words.
    pub origin: &'static str,
}

/// `given` are the files that the command line names.
pub fn make(config: &Config, given: PerCamera<Option<&Path>>) -> Result<BenchFrames> {
    if let Some((visible, infrared)) = given.both() {
        let visible = Some(capture::still(visible, Camera::Visible)?);
        let infrared = Some(capture::still(infrared, Camera::Infrared)?);
        return prepare(&PerCamera { visible, infrared }, "the given pictures");
    }
    match frames_of_rig(config) {
        Some(originals) => prepare(&originals, "the rig's own pictures"),
        None => prepare(&simulated::stills(2.0)?, "a rendered scene"),
    }
}

/// The first frames of the rig's recordings, else those that were kept for the acceptance test.
fn frames_of_rig(config: &Config) -> Option<Originals> {
    if config.cameras().any(|(_, settings)| settings.resolved == Source::Simulated) {
        return None;
    }
    if config.is_recorded() {
        match Playback::open(config).and_then(|mut playback| playback.next_set()) {
            Ok(Some(set)) => return Some(PerCamera::from_fn(|camera| Some(set[camera].as_ref()?.frame.clone()))),
            Ok(None) => {}
            Err(error) => log::warn!("the rig's recordings are not used: {error}"),
        }
    }
    crate::engine::load_samples(&config.samples_folder()).next()
}

fn prepare(originals: &Originals, origin: &'static str) -> Result<BenchFrames> {
    let render = |camera: Camera, size, channels| {
        let original = originals[camera].as_ref().or(originals[camera.other()].as_ref());
        original.map(|frame| render_at(frame, size, channels)).unwrap_or_default()
    };
    let visible = nv12(&render(Camera::Visible, VISIBLE, 3));
    let infrared = render(Camera::Infrared, INFRARED, 1);
    let mut random = fastrand::Rng::with_seed(0);
    let mut pairs = Vec::new();
    // Each buffer has noise of its own in the lowest bit, as a sensor's frames do, or it would pass for frozen.
    for _ in 0..BUFFERS {
        let visible: Vec<u8> = visible.iter().map(|&byte| byte ^ u8::from(random.u8(..) == 0)).collect();
        let count = |&level: &u8| COLDEST_COUNT + COUNTS_PER_LEVEL * u16::from(level) + random.u16(..2);
        let infrared: Vec<u8> = infrared.iter().map(count).flat_map(u16::to_le_bytes).collect();
        pairs.push(PerCamera {
            visible: Image::packed(PixelFormat::Nv12, VISIBLE, visible)?,
            infrared: Image::packed(PixelFormat::Gray16, INFRARED, infrared)?,
        });
    }
    Ok(BenchFrames { pairs, origin })
}

/// In BT.601's limited range.
fn nv12(rgb: &[u8]) -> Vec<u8> {
    let Colour { kr, kb, .. } = Colour::BT601;
    let (pixels, _) = rgb.as_chunks::<3>();
    let luma = |[r, g, b]: [u8; 3]| kr * f32::from(r) + (1.0 - kr - kb) * f32::from(g) + kb * f32::from(b);
    let mut bytes: Vec<u8> = pixels.iter().map(|&pixel| (16.5 + luma(pixel) * 219.0 / 255.0) as u8).collect();
    for row in pixels.chunks(VISIBLE.width as usize).step_by(2) {
        for &pixel in row.iter().step_by(2) {
            let chroma =
                |level: u8, k: f32| (128.5 + (f32::from(level) - luma(pixel)) * 112.0 / 255.0 / (1.0 - k)) as u8;
            let [red, _, blue] = pixel;
            bytes.extend([chroma(blue, kb), chroma(red, kr)]);
        }
    }
    bytes
}
