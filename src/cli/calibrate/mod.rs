mod collect;
mod points;
mod targets;

use std::path::{Path, PathBuf};

use image::RgbImage;
use serde_json::json;

use super::RigReport;
use super::terminal::{self, Meter, row};
use crate::calibrate;
use crate::config::{Calibration, Config};
use crate::domain::{Camera, Homography};
use crate::engine::Progress;
use crate::error::{Result, bad_input, failure};
use crate::store;
use collect::{Collected, Pair};
use targets::Targets;

/// The overlay shows up to this many of the pairs, two in a row.
const SHOWN: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// The calibration file to write [default: the rig's `fusion.calibration`, else NAME.calibration.yaml beside it]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The picture to judge it by [default: the output, ending in .png]
    #[arg(long, value_name = "FILE")]
    overlay: Option<PathBuf>,
    /// How many pairs of frames to use
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=60))]
    pairs: u32,
    /// How long to watch live cameras
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// Use matching points instead of the scene: on each line, infrared x and y, then visible x and y
    #[arg(long, value_name = "FILE")]
    points: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = Config::load_uncalibrated(&arguments.report.rig.config)?;
    let (Some(_), Some(infrared)) = (config.camera(Camera::Visible), config.camera(Camera::Infrared)) else {
        return Err(bad_input!(
            "calibration needs both a visible and an infrared camera; add the other to the rig file"
        ));
    };
    let Targets { output, overlay } = Targets::choose(&config, arguments.output.clone(), arguments.overlay.clone())?;
    let points = arguments.points.as_deref().map(points::read).transpose()?;
    let meter = Meter::new();
    let Collected { pairs, sizes, time_offset } = match points {
        Some(_) => collect::collect(&config, SHOWN, 2, &meter)?,
        None => collect::collect(&config, arguments.pairs as usize, arguments.seconds, &meter)?,
    };
    // From the pixels of the reduced pictures to the cameras' own.
    let enlarge = |camera: Camera| Homography::stretch(pairs[0].size(camera), sizes[camera]);
    let reduce = |camera: Camera| Homography::stretch(sizes[camera], pairs[0].size(camera));
    let progress =
        |fraction: f32, doing: &str| meter.show(Progress::Step { doing: doing.into(), fraction: Some(fraction) });
    let refused = |refusal: calibrate::Refusal| failure!("{refusal}\nNothing was written");
    let (found, matrix) = match &points {
        Some(points) => {
            calibrate::from_points(points).map(|found| (found.clone(), Homography::from_rows(found.matrix)))
        }
        None => calibrate::from_scenes(&pairs.iter().map(Pair::greys).collect::<Vec<_>>(), &progress).map(|found| {
            let matrix =
                reduce(Camera::Infrared).then(&Homography::from_rows(found.matrix)).then(&enlarge(Camera::Visible));
            (
                calibrate::Registration {
                    residual_px: found.residual_px * enlarge(Camera::Visible).rows[0][0],
                    ..found
                },
                matrix,
            )
        }),
    }
    .map_err(refused)?;
    drop(meter);

    let matrix = Homography::from_rows(matrix.rows.map(|row| row.map(|value| value / matrix.rows[2][2])));
    let calibration = Calibration {
        version: 1,
        visible_size: sizes.visible,
        infrared_size: sizes.infrared,
        infrared_to_visible: matrix,
    };
    let unwritable = |path: &Path, error: &dyn std::fmt::Display| failure!("cannot write {}: {error}", path.display());
    let picture = draw(&pairs, &enlarge(Camera::Infrared).then(&matrix).then(&reduce(Camera::Visible)))
        .map_err(|error| unwritable(&overlay, &error))?;
    store::write(&overlay, &[&picture]).map_err(|error| unwritable(&overlay, &error))?;
    let remark =
        format!("Written by `pitviper calibrate`. Quality {:.2}, residual {:.1} px.", found.quality, found.residual_px);
    store::write(&output, &[calibration.to_yaml(&remark).as_bytes()]).map_err(|error| unwritable(&output, &error))?;

    let offset = time_offset.map(|seconds| (infrared.time_offset_ms + seconds * 1000.0).round());
    let all = json!({
        "output": output.to_string_lossy(), "overlay": overlay.to_string_lossy(), "quality": found.quality, "residual_px": found.residual_px, "pairs": found.pairs_used,
        "visible_size": sizes.visible, "infrared_size": sizes.infrared, "infrared_to_visible": matrix, "time_offset_ms": offset,
    });
    terminal::report(arguments.report.json, &all, || {
        let judgement = match points {
            _ if found.quality >= 0.6 => "good",
            Some(_) => "weak: judge the overlay closely, and give eight or more exact points, far apart",
            None => "weak: judge the overlay closely, and try a scene with more edges",
        };
        let timing = match offset {
            Some(offset) if (offset - infrared.time_offset_ms).abs() > 40.0 => {
                format!("set `time_offset_ms: {offset}` on the infrared camera")
            }
            Some(_) => "the cameras are in step".into(),
            None => "not measured: that needs video in which someone starts and stops, or the rig is shaken".into(),
        };
        let used = config.fusion.calibration.as_ref().is_some_and(|set| store::is_same_file(set, &output));
        let next = if used {
            "reload the daemon".into()
        } else {
            format!(
                "set `fusion.calibration` to {}, and reload the daemon",
                std::path::absolute(&output).unwrap_or_default().display()
            )
        };
        let quality = format!("{:.2} ({judgement}); residual {:.1} px", found.quality, found.residual_px);
        [
            row("Calibration", output.display()),
            row("Overlay", overlay.display()),
            row("Quality", quality),
            row("Timing", timing),
            row("Next", next),
        ]
        .concat()
    })
}

/// A PNG of a few pairs, each with the infrared picture's edges over the visible one.
fn draw(pairs: &[Pair], matrix: &Homography) -> image::ImageResult<Vec<u8>> {
    let shown = pairs.iter().step_by(pairs.len().div_ceil(SHOWN));
    let tiles: Vec<RgbImage> =
        shown.map(|pair| calibrate::overlay(&pair.visible, &collect::grey(&pair.infrared), &matrix.rows)).collect();
    let ((width, height), count) = (tiles[0].dimensions(), tiles.len() as u32);
    let mut sheet = RgbImage::new(width * count.min(2), height * count.div_ceil(2));
    (0..).zip(&tiles).for_each(|(index, tile)| {
        image::imageops::replace(&mut sheet, tile, i64::from(index % 2 * width), i64::from(index / 2 * height))
    });
    let mut png = std::io::Cursor::new(Vec::new());
    sheet.write_to(&mut png, image::ImageFormat::Png).map(|()| png.into_inner())
}
