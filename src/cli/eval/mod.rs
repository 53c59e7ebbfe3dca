//! `pitviper eval`: the accuracy of each camera and of the fusion, on labelled images.

mod coco;
mod export;
mod labels;
mod names;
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
use crate::domain::{Frame, Slot, folded};
use crate::engine::Progress;
use crate::error::{Error, Result, bad_input};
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
    /// The class names of YOLO labels [default: the export's data.yaml, obj.names or classes.txt, else the model's]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    let mut playback = Playback::open(&config)?;
    let mut loaded = terminal::load(&config, playback.frame_sizes()?)?;
    let mut labels = read_labels(arguments, loaded.detector.model_classes())?;
    labels.merge(&config.model.merge);
    check_classes(&loaded.detector, &labels)?;
    warn_of_a_short_curve(&config);

    let mut trials = Trial::all_of(&config, &labels.classes);
    let mut seen = HashSet::new();
    let mut matched = HashSet::new();
    let mut first_name = None;
    let has_frame_numbers = labels.has_frame_numbers();
    let meter = Meter::new();
    while let Some(mut set) = playback.next_set()? {
        let Some((_, Slot { frame, .. })) = set.present().next() else { continue };
        let name = first_name.get_or_insert_with(|| describe(frame));
        if frame.file.is_none() && !has_frame_numbers {
            return Err(no_match(&labels, name));
        }
        let named = labels.of(frame)?;
        matched.extend(named.map(|image| image.order));
        let truth = named.cloned().or_else(|| labels.of_unnamed(frame));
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
        let fraction = Some(matched.len() as f32 / labels.images.len() as f32);
        meter.show(Progress::Step { doing: "detecting in the labelled pictures".into(), fraction });
    }
    drop(meter);

    if matched.is_empty() {
        return Err(no_match(&labels, first_name.as_deref().unwrap_or("missing")));
    }
    let missing = labels.images.len().saturating_sub(matched.len());
    if missing > 0 {
        log::warn!("{missing} labelled pictures are not among the rig's frames, and are left out");
    }
    let unnamed = seen.len().saturating_sub(matched.len());
    if unnamed > 0 {
        log::warn!("{unnamed} of the rig's pictures have no label file, and are taken to be empty");
    }
    let scores: Vec<TrialScores> = trials.iter().map(Trial::scores).collect();
    check_scores(&scores)?;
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

fn describe(frame: &Frame) -> String {
    frame.file.as_ref().map_or_else(|| "from a video".into(), |file| format!("`{file}`"))
}

/// `first_frame` describes the rig's first frame.
fn no_match(labels: &GroundTruth, first_frame: &str) -> Error {
    let count = labels.images.len();
    let example = labels.images.keys().min().map_or("", String::as_str);
    bad_input!(
        "none of the {count} labelled pictures is among the rig's frames: the first label is for `{example}`, and the \
         first frame is {first_frame}; name the labels as the pictures are, or for a video `frame_000000` and so on"
    )
}

fn check_classes(detector: &Detector, labels: &GroundTruth) -> Result<()> {
    let known: Vec<String> = detector.classes().iter().map(|class| folded(class)).collect();
    let used = labels.used_classes();
    let unknown: Vec<&str> =
        used.iter().map(|name| name.as_str()).filter(|name| !known.contains(&folded(name))).collect();
    if unknown.len() == used.len() {
        return Err(bad_input!(
            "the rig detects no class named `{}`, and classes are matched by name; rename them in the labels, or for \
             YOLO's format with --names, as `pitviper inspect` lists the model's",
            unknown.join("` or `")
        ));
    }
    for name in unknown {
        log::warn!("the rig detects no class named `{name}`, so it scores 0; classes are matched by name");
    }
    Ok(())
}

/// A score of 0 is more often the labels' fault than the model's.
fn check_scores(trials: &[TrialScores]) -> Result<()> {
    if trials.iter().all(|trial| trial.classes.is_empty()) {
        return Err(bad_input!(
            "no labelled object is in the pictures that are among the rig's frames; give the labels of these pictures"
        ));
    }
    if trials.iter().all(|trial| trial.mean.ap50 == 0.0) {
        log::warn!("no detection fits any label; check that the labels' class names and pictures are the right ones");
    }
    Ok(())
}

fn warn_of_a_short_curve(config: &Config) {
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
