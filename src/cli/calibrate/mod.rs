//! `pitviper calibrate`: finds how the two cameras line up, and writes the calibration with an overlay to judge it by.

mod apply;
mod collect;
mod destinations;
mod header;
mod mosaic;
mod points;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::RigReport;
use super::terminal::{self, Meter, row};
use crate::calibrate::{self, PointMatch, Refusal, Registration};
use crate::config::{Calibration, Config};
use crate::domain::{Camera, Homography, PerCamera};
use crate::engine::Progress;
use crate::error::{Error, Result, bad_input, failure};
use crate::store;
use collect::{CollectedPairs, ReducedPair};
use destinations::Destinations;

/// With points, frames are needed only for their sizes and the overlay, so live cameras are watched this briefly.
const SECONDS_WITH_POINTS: u64 = 2;
/// A lower quality is reported as weak.
const GOOD_QUALITY: f32 = 0.6;
/// A measured time offset within this many milliseconds of the rig file's needs no change.
const IN_STEP_MS: f64 = 40.0;

/// The arguments of `pitviper calibrate`.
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
    /// Put the calibration, and any time offset that it advises, into the rig file; its comments are kept
    #[arg(long)]
    apply: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = Config::load_uncalibrated(&arguments.report.rig.config)?;
    let cameras = PerCamera::from_fn(|camera| config.camera(camera));
    let PerCamera { visible: Some(_), infrared: Some(infrared) } = cameras else {
        return Err(bad_input!(
            "calibration needs both a visible and an infrared camera; add the other to the rig file"
        ));
    };
    let destinations = Destinations::choose(&config, arguments.output.as_deref(), arguments.overlay.as_deref())?;
    let points = arguments.points.as_deref().map(points::read).transpose()?;

    let meter = Meter::new();
    let collected = match points {
        Some(_) => collect::collect(&config, mosaic::PAIRS_SHOWN, SECONDS_WITH_POINTS, &meter)?,
        None => collect::collect(&config, arguments.pairs as usize, arguments.seconds, &meter)?,
    };
    let found = match &points {
        Some(points) => points::fit(points, &collected),
        None => from_scenes(&collected, &meter),
    };
    let found = found.map_err(|refusal| failure!("{refusal}\nNothing was written"))?;
    drop(meter);

    let calibration = Calibration {
        version: 1,
        visible_size: collected.sizes.visible,
        infrared_size: collected.sizes.infrared,
        infrared_to_visible: Homography::from_rows(found.matrix),
    };
    write_overlay(&destinations.overlay, &collected, &calibration)?;
    write_calibration(&destinations.output, &calibration, &found)?;

    let offset_ms = collected.time_offset.map(|seconds| (infrared.time_offset_ms + seconds * 1000.0).round());
    let new_offset_ms = offset_ms.filter(|measured| (measured - infrared.time_offset_ms).abs() > IN_STEP_MS);
    let mut applied = Vec::new();
    if arguments.apply {
        applied = apply::needed_settings(&config, &destinations.output, new_offset_ms);
        apply::apply(&config, &applied)?;
    }

    let report = json!({
        "output": destinations.output.to_string_lossy(),
        "overlay": destinations.overlay.to_string_lossy(),
        "quality": found.quality,
        "residual_px": found.residual_px,
        "pairs": found.pairs_used,
        "visible_size": calibration.visible_size,
        "infrared_size": calibration.infrared_size,
        "infrared_to_visible": calibration.infrared_to_visible,
        "time_offset_ms": offset_ms,
        "applied": applied.iter().map(|setting| setting.key).collect::<Vec<_>>(),
    });
    terminal::report(arguments.report.json, &report, || {
        let mut rows = vec![
            row("Calibration", destinations.output.display()),
            row("Overlay", destinations.overlay.display()),
            row("Quality", describe_quality(&found, points.as_deref())),
            row("Timing", describe_timing(offset_ms, new_offset_ms.is_none(), arguments.apply)),
        ];
        if !applied.is_empty() {
            rows.push(row("Rig file", format!("now has {}", apply::in_words(&applied))));
        }
        rows.push(row("Next", describe_next_step(&config, &destinations.output, arguments.apply)));
        rows.concat()
    })
}

/// Aligns the reduced images, and gives the result in the cameras' own pixels.
fn from_scenes(collected: &CollectedPairs, meter: &Meter) -> Result<Registration, Refusal> {
    let pairs: Vec<_> = collected.pairs.iter().map(ReducedPair::to_greys).collect();
    let progress =
        |fraction: f32, doing: &str| meter.show(Progress::Step { doing: doing.into(), fraction: Some(fraction) });
    let found = calibrate::from_scenes(&pairs, &progress)?;

    let reduce_infrared = collected.reduction(Camera::Infrared);
    let enlarge_visible = collected.enlargement(Camera::Visible);
    let rows = reduce_infrared.then(&Homography::from_rows(found.matrix)).then(&enlarge_visible).rows;
    // A registration's matrix ends in 1.
    let matrix = rows.map(|row| row.map(|value| value / rows[2][2]));
    let residual_px = found.residual_px * enlarge_visible.rows[0][0];
    Ok(Registration { matrix, residual_px, ..found })
}

fn write_overlay(path: &Path, collected: &CollectedPairs, calibration: &Calibration) -> Result<()> {
    let png = mosaic::draw(collected, &calibration.infrared_to_visible).map_err(|error| unwritable(path, error))?;
    store::write(path, &[&png]).map_err(|error| unwritable(path, error))
}

fn write_calibration(path: &Path, calibration: &Calibration, found: &Registration) -> Result<()> {
    let remark =
        format!("Written by `pitviper calibrate`. Quality {:.2}, residual {:.1} px.", found.quality, found.residual_px);
    let yaml = calibration.to_yaml(&remark);
    store::write(path, &[yaml.as_bytes()]).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: impl std::fmt::Display) -> Error {
    failure!("cannot write {}: {error}", path.display())
}

fn describe_quality(found: &Registration, points: Option<&[PointMatch]>) -> String {
    let judgement = if found.quality >= GOOD_QUALITY {
        "good"
    } else if points.is_some() {
        "weak: judge the overlay closely, and give eight or more exact points, far apart"
    } else {
        "weak: judge the overlay closely, and try a scene with more edges"
    };
    format!("{:.2} ({judgement}); residual {:.1} px", found.quality, found.residual_px)
}

fn describe_timing(measured_ms: Option<f64>, is_in_step: bool, is_applied: bool) -> String {
    let Some(measured_ms) = measured_ms else {
        return "cannot tell: that needs video in which someone starts and stops several times, or the rig is shaken"
            .into();
    };
    if is_in_step {
        return "the cameras are in step".into();
    }
    if is_applied {
        return format!("the infrared camera needed a time offset of {measured_ms} ms");
    }
    format!("set `time_offset_ms: {measured_ms}` on the infrared camera")
}

fn describe_next_step(config: &Config, output: &Path, is_applied: bool) -> String {
    if is_applied || apply::is_in_use(config, output) {
        return "start or reload the daemon".into();
    }
    let output = std::path::absolute(output).unwrap_or_default();
    format!("set `fusion.calibration` to {}, as --apply does, and reload the daemon", output.display())
}
