//! `pitviper eval`: the accuracy of each camera and of the fusion, on labelled images.

mod coco;
mod labels;
mod precision;
mod trial;
mod yolo;

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::json;

use super::RigReport;
use super::terminal::{self, Meter};
use crate::config::Config;
use crate::detect::Detector;
use crate::domain::folded;
use crate::engine::Progress;
use crate::error::{Result, bad_input};
use crate::rig::Playback;
use labels::GroundTruth;
use precision::AveragePrecision;
use trial::{Trial, TrialScores};

/// The arguments of `pitviper eval`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// A COCO file, or a folder of YOLO text files; boxes are in the visible camera's pictures
    #[arg(long, value_name = "PATH")]
    labels: PathBuf,
    /// The class names of YOLO labels [default: classes.txt among them, else the model's]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    let mut playback = Playback::open(&config)?;
    let mut loaded = terminal::load(&config)?;
    let labels = read_labels(arguments, loaded.detector.model_classes())?;
    warn_of_lost_accuracy(&config, &loaded.detector, &labels);

    let mut trials = Trial::all_of(&config, &labels.classes);
    let mut seen = HashSet::new();
    let meter = Meter::new();
    while let Some(mut set) = playback.next_set()? {
        let truth = set.present().next().and_then(|(_, slot)| labels.of(&slot.frame));
        // A frame may lead several sets, and is judged in the first.
        let truth = truth.filter(|truth| seen.insert(truth.order));
        // Unlabelled video is still detected, because tracking needs every frame.
        if truth.is_none() && set.is_still() {
            continue;
        }
        for trial in &mut trials {
            trial.process(&mut loaded, &set, truth.as_ref())?;
            // Late fusion does not detect a reused frame again, which spares the later trials their runs.
            for slot in [&mut set.visible, &mut set.infrared].into_iter().flatten() {
                slot.reused = true;
            }
        }
        let fraction = Some(seen.len() as f32 / labels.images.len() as f32);
        meter.show(Progress::Step { doing: "detecting in the labelled pictures".into(), fraction });
    }
    drop(meter);

    let missing = labels.images.len().saturating_sub(seen.len());
    if seen.is_empty() {
        return Err(bad_input!(
            "none of the {missing} labelled pictures is among the rig's frames. They are matched by file stem, or for \
             a video by `frame_index`"
        ));
    }
    if missing > 0 {
        log::warn!("{missing} labelled pictures are not among the rig's frames, and are left out");
    }
    let scores: Vec<TrialScores> = trials.iter().map(Trial::scores).collect();
    terminal::report(arguments.report.json, &as_json(&scores, seen.len()), || as_text(&scores, seen.len()))
}

fn read_labels(arguments: &Arguments, model_classes: &[String]) -> Result<GroundTruth> {
    let path = &arguments.labels;
    let labels = if path.is_dir() {
        yolo::read(path, arguments.names.as_deref(), model_classes)?
    } else {
        coco::read(path).map_err(|error| error.about(path.display()))?
    };
    if labels.used_classes().is_empty() {
        let path = path.display();
        return Err(bad_input!("{path} has no labelled object; give a COCO file or a folder of YOLO text files"));
    }
    Ok(labels)
}

fn warn_of_lost_accuracy(config: &Config, detector: &Detector, labels: &GroundTruth) {
    let known: Vec<String> = detector.classes().iter().map(|class| folded(class)).collect();
    for name in labels.used_classes() {
        if !known.contains(&folded(name)) {
            log::warn!("the rig detects no class named `{name}`, so it scores 0; classes are matched by name");
        }
    }
    let min_score = config.model.min_score;
    if min_score > 0.05 {
        log::warn!(
            "`min_score` is {min_score}, which cuts the precision curve short; published figures use 0.05 or less"
        );
    }
}

fn as_json(trials: &[TrialScores], images: usize) -> serde_json::Value {
    let mut all = json!({ "pictures": images });
    for trial in trials {
        all[trial.name] = json!({ "map50": trial.mean.ap50, "map": trial.mean.ap, "classes": trial.classes });
    }
    all
}

fn as_text(trials: &[TrialScores], images: usize) -> String {
    let cell = |scores: &AveragePrecision| format!("{:>18}", format!("{:.1} ({:.1})", scores.ap50, scores.ap));
    let mut text = format!("AP at IoU 0.5 (and from 0.5 to 0.95) over {images} pictures\n{:<20}", "");
    text.extend(trials.iter().map(|trial| format!("{:>18}", trial.name)));
    for class in trials[0].classes.keys() {
        text += &format!("\n{class:<20}");
        text.extend(trials.iter().filter_map(|trial| trial.classes.get(class)).map(cell));
    }
    text += &format!("\n{:<20}", "mean");
    text.extend(trials.iter().map(|trial| cell(&trial.mean)));
    text
}
