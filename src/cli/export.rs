//! `pitviper export`: a rig's labelled pairs as a network is fed them, in Ultralytics' layout.

use std::path::{Path, PathBuf};

use super::RigReport;
use super::arguments::{LabelFiles, size};
use super::terminal::{self, Interrupt, Meter, row};
use crate::config::Config;
use crate::dataset::{Export, ExportSettings, ExportSummary, FOLDS, Matcher, Pictures};
use crate::domain::{Polarity, Size};
use crate::engine::Progress;
use crate::error::{Result, bad_input, failure};
use crate::rig::Playback;

/// Four-channel pictures for a model of the usual size, with the middle fifth held back.
pub const USUAL: ExportSettings =
    ExportSettings { pictures: Pictures::Pairs, model_size: Size::new(640, 640), fold: 2 };
const MIN_MODEL_SIDE: u32 = 32;

/// The arguments of `pitviper export`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// A new or empty folder
    #[arg(long, short, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    labels: LabelFiles,
    /// The input size at which the model is exported
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value_t = USUAL.model_size, value_parser = model_size)]
    size: Size,
    /// Write the infrared pictures alone, hot_bright or hot_dark, for a `fusion.infrared_model`
    #[arg(long, value_name = "POLARITY", num_args = 0..=1, default_missing_value = "hot_bright")]
    infrared: Option<Polarity>,
    /// Which fifth of the pairs is held back
    #[arg(long, default_value_t = USUAL.fold + 1, value_parser = fold)]
    fold: usize,
}

fn model_size(text: &str) -> Result<Size, String> {
    let size = size(text)?;
    let is_usable = size.is_valid() && size.width.min(size.height) >= MIN_MODEL_SIDE;
    if is_usable { Ok(size) } else { Err(format!("each side must be from {MIN_MODEL_SIDE} to {}", Size::MAX_SIDE)) }
}

fn fold(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|fold| (1..=FOLDS).contains(fold)).ok_or_else(|| format!("write 1 to {FOLDS}"))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let settings = ExportSettings {
        pictures: arguments.infrared.map_or(Pictures::Pairs, Pictures::Infrared),
        model_size: arguments.size,
        fold: arguments.fold - 1,
    };
    let config = arguments.report.rig.load()?;
    let interrupt = Interrupt::default();
    interrupt.catch()?;
    let summary = export(&config, &arguments.labels, &arguments.output, settings, &interrupt)?;
    terminal::report(arguments.report.json, &summary, || as_text(&summary, &arguments.output))
}

pub fn export(
    config: &Config,
    labels: &LabelFiles,
    folder: &Path,
    settings: ExportSettings,
    interrupt: &Interrupt,
) -> Result<ExportSummary> {
    if config.cameras().count() < 2 {
        return Err(bad_input!("pairs need both a visible and an infrared camera; add the other to the rig file"));
    }
    let mut playback = Playback::open(config)?;
    let labels = labels.read(config, &[])?;
    let mut export = Export::start(config, &labels, folder, settings)?;
    if config.calibration.is_none() {
        log::warn!(
            "there is no calibration, so both cameras are taken to show the same view; unless they do, first run \
             `pitviper calibrate --apply --config {}`",
            shlex::try_quote(&config.path.to_string_lossy()).unwrap_or_default()
        );
    }

    let mut matcher = Matcher::new(&labels);
    let meter = Meter::new();
    while let Some(set) = playback.next_set()? {
        if interrupt.has_come() {
            return Err(failure!("interrupted, so nothing is exported"));
        }
        if let Some(image) = matcher.labels_of(&set)? {
            export.add(&set, &image)?;
        }
        meter.show(Progress::Step { doing: "preparing the pictures".into(), fraction: Some(matcher.progress()) });
    }
    drop(meter);
    matcher.count()?;
    matcher.warn_of_leftovers();
    matcher.warn_of_unpaired("are left out");
    export.finish()
}

pub fn as_text(summary: &ExportSummary, folder: &Path) -> String {
    let ExportSummary { training, held_back, left_out, boxes, model_labelled } = summary;
    let pairs = format!("{training} for training, {held_back} held back, and {left_out} beside those left out");
    let counts: Vec<String> = boxes.iter().map(|(class, count)| format!("{count} {class}")).collect();
    let origin = if *model_labelled { "; model-labelled" } else { "" };
    let mut text = row("Exported", folder.join("data.yaml").display());
    text += &row("Pictures", pairs);
    text + &row("To train on", counts.join(", ") + origin)
}
