//! `pitviper eval`: the accuracy of each camera and of the fusion on labelled images, for one model or several.

mod contender;
mod precision;
mod report;
mod trial;

use std::path::PathBuf;

use super::RigReport;
use super::arguments::LabelFiles;
use super::terminal::{self, Meter};
use crate::config::Config;
use crate::dataset::{GroundTruth, Matcher};
use crate::detect::Detector;
use crate::domain::folded;
use crate::engine::Progress;
use crate::error::{Result, bad_input};
use crate::health::unreachable_score;
use crate::models::Loaded;
use crate::rig::Playback;
use contender::Contender;
use report::{Measured, Report};
use trial::{Trial, TrialScores};

/// Published figures follow the precision curve down to this score, or further.
const FULL_CURVE_SCORE: f32 = 0.05;
const FEW_OBJECTS: usize = 10;

/// The arguments of `pitviper eval`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    #[command(flatten)]
    labels: LabelFiles,
    /// Compare this model with the rig's, in its place; may be repeated
    #[arg(long, value_name = "FILE", num_args = 1..)]
    model: Vec<PathBuf>,
    /// Compare this model as the rig's `fusion.infrared_model`; may be repeated
    #[arg(long, value_name = "FILE", num_args = 1..)]
    infrared_model: Vec<PathBuf>,
    /// Measure AP down to a score of 0.05, as published figures do. Precision and recall stay at `min_score`
    #[arg(long)]
    full_curve: bool,
}

/// A model that is loaded, before the first of the rig's frames.
struct Pass<'a> {
    config: &'a Config,
    playback: Playback,
    loaded: Loaded,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    config.require_model()?;
    if let Some(symptom) = unreachable_score(config.model.min_score) {
        log::warn!("{symptom}");
    }
    let contenders = Contender::all_of(&config, &arguments.model, &arguments.infrared_model)?;
    let own = Pass::open(&config)?;
    let labels = arguments.labels.read(&config, own.loaded.detector.model_classes())?;
    let is_curve_short = config.model.min_score > FULL_CURVE_SCORE;

    let is_alone = contenders.len() == 1;
    let mut own = Some(own);
    let mut matcher = Matcher::new(&labels);
    let mut models = Vec::new();
    for Contender { name, config } in contenders {
        let pass = own.take().map_or_else(|| Pass::open(&config), Ok)?;
        check_classes(&name, &pass.loaded.detector, &labels, is_alone)?;
        matcher = Matcher::new(&labels);
        let mut trials = pass.measure(&labels, &mut matcher)?;
        if arguments.full_curve && is_curve_short {
            follow_the_full_curve(&config, &labels, &mut trials)?;
        }
        check_scores(&name, &trials)?;
        models.push(Measured { name, trials });
    }

    matcher.warn_of_leftovers();
    if config.cameras().count() == 2 {
        matcher.warn_of_unpaired("count as if that camera were lost");
    }
    if let Some(misfit) = &models[0].trials[0].misfit {
        log::warn!("{misfit}");
    }
    if !is_alone {
        warn_of_rare_classes(&models[0].trials[0]);
    }
    let min_score = config.model.min_score;
    if is_curve_short && !arguments.full_curve {
        log::warn!(
            "`min_score` is {min_score}, which cuts the precision curve short; add --full-curve for an AP like \
             published ones"
        );
    }
    if labels.is_model_labelled {
        log::warn!(
            "the boxes are model-labelled, so the figures show agreement with that model and not accuracy; correct the \
             boxes in a labelling tool, and name its export with --labels"
        );
    }
    let report = Report { pictures: matcher.count()?, min_score, is_model_labelled: labels.is_model_labelled, models };
    terminal::report(arguments.report.json, &report.as_json(), || report.as_text())
}

impl<'a> Pass<'a> {
    fn open(config: &'a Config) -> Result<Self> {
        let mut playback = Playback::open(config)?;
        let loaded = terminal::load(config, playback.frame_sizes()?)?;
        Ok(Self { config, playback, loaded })
    }

    fn measure(mut self, labels: &GroundTruth, matcher: &mut Matcher) -> Result<Vec<TrialScores>> {
        let mut trials = Trial::all_of(self.config, &labels.classes);
        let meter = Meter::new();
        while let Some(mut set) = self.playback.next_set()? {
            let truth = matcher.labels_of(&set)?;
            // Unlabelled video is still detected, because tracking needs every frame.
            if truth.is_none() && set.is_still() {
                continue;
            }
            for trial in &mut trials {
                trial.process(&mut self.loaded, &set, truth.as_ref())?;
                // Late fusion does not detect a reused frame again, which spares the later trials their runs.
                for slot in [&mut set.visible, &mut set.infrared].into_iter().flatten() {
                    slot.reused = true;
                }
            }
            let fraction = Some(matcher.progress());
            meter.show(Progress::Step { doing: "detecting in the labelled pictures".into(), fraction });
        }
        matcher.count()?;
        Ok(trials.iter().map(Trial::scores).collect())
    }
}

/// Fusion lets fainter boxes take part at a lower `min_score`, so one pass cannot give both kinds of figure.
fn follow_the_full_curve(config: &Config, labels: &GroundTruth, trials: &mut [TrialScores]) -> Result<()> {
    let mut config = config.clone();
    config.model.min_score = FULL_CURVE_SCORE;
    let full = Pass::open(&config)?.measure(labels, &mut Matcher::new(labels))?;
    for (trial, full) in trials.iter_mut().zip(&full) {
        trial.take_averages_of(full);
    }
    Ok(())
}

/// Beside others, a model may well know none of the classes: those were trained to add them.
fn check_classes(model: &str, detector: &Detector, labels: &GroundTruth, is_alone: bool) -> Result<()> {
    let known: Vec<String> = detector.classes().iter().map(|class| folded(class)).collect();
    let used = labels.used_classes();
    let unknown: Vec<&str> =
        used.iter().map(|name| name.as_str()).filter(|name| !known.contains(&folded(name))).collect();
    if is_alone && unknown.len() == used.len() {
        return Err(bad_input!(
            "{model}: the rig detects no class named `{}`, and classes are matched by name; rename them in the labels, \
             or for YOLO's format with --names, as `pitviper inspect` lists the model's",
            unknown.join("` or `")
        ));
    }
    for name in unknown {
        log::warn!("{model}: the rig detects no class named `{name}`, so it scores 0; classes are matched by name");
    }
    Ok(())
}

/// The mean weighs each class alike, so one object of a rare class can decide which model comes first.
fn warn_of_rare_classes(trial: &TrialScores) {
    for (name, scores) in trial.classes.iter().filter(|(_, scores)| scores.tally.objects < FEW_OBJECTS) {
        let count = scores.tally.objects;
        log::warn!("`{name}` has only {count} labelled objects, so its AP and the mean owe much to chance");
    }
}

/// A score of 0 is more often the labels' fault than the model's.
fn check_scores(model: &str, trials: &[TrialScores]) -> Result<()> {
    if trials.iter().all(|trial| trial.classes.is_empty()) {
        return Err(bad_input!(
            "no labelled object is in the pictures that are among the rig's frames; give the labels of these pictures"
        ));
    }
    if trials.iter().all(|trial| trial.all.average.ap50 == 0.0) {
        log::warn!(
            "{model}: no detection fits any label; check that the labels' class names and pictures are the right ones"
        );
    }
    Ok(())
}
