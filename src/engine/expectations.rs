//! Checks a model against images whose content is known. The engine and the reference share their preprocessing, so
//! only this can show a wrong channel order or scale.

use std::sync::Arc;

use super::test_set::{TestFrames, TestSet};
use crate::config::Expected;
use crate::detect::{Network, NetworkOptions};
use crate::domain::{Detection, folded, nearest};
use crate::error::{Error, Result, bad_input};
use crate::model::{Description, Graph, Preprocess, Reference};
use crate::netspec::ChannelOrder;

/// How much better another preprocessing must score, on average, to be worth a warning.
const CLEARLY_BETTER: f32 = 0.1;
/// Low, so that an error can give the score of an object that was missed.
const MIN_SCORE: f32 = 0.01;
/// An input range above this is taken for 0 to 255, and any other for 0 to 1.
const MAX_UNIT_RANGE: f32 = 2.0;

/// One of the operator's images, with the objects that it is known to hold.
struct KnownImage<'a> {
    expected: &'a Expected,
    frames: TestFrames,
}

/// How well the model finds the expected objects with one preprocessing.
struct Evaluation {
    mean_score: f32,
    /// A sentence about the first object that was not found.
    missed: Option<String>,
}

/// Another preprocessing, and the text that selects it in the rig file.
struct Alternative {
    preprocess: Preprocess,
    setting: String,
}

/// An alternative with which every expected object is found.
struct Suggestion {
    setting: String,
    mean_score: f32,
}

/// Refuses a model that misses an expected object, and warns of one that would do much better fed differently.
pub fn check(graph: &Graph, description: &mut Description, test_set: &TestSet) -> Result<()> {
    let images = known_images(test_set)?;
    if images.is_empty() {
        return Ok(());
    }
    if description.cpu_problem.is_some() {
        let warning = "the objects in `model.verify` were not looked for, because the CPU back end cannot run this \
                       model";
        description.warnings.push(warning.into());
        return Ok(());
    }
    let reference = Reference::new(graph.as_described(description))?;
    let configured = evaluate(&reference, description.clone(), &images)?;
    let suggestion = best_alternative(&reference, description, &images)?;
    if let Some(missed) = &configured.missed {
        return Err(refusal(missed, suggestion));
    }
    if let Some(suggestion) = suggestion
        && suggestion.mean_score > configured.mean_score + CLEARLY_BETTER
    {
        description.warnings.push(format!(
            "the expected objects score {:.2}, but {:.2} with `{}` under `model.input`",
            configured.mean_score, suggestion.mean_score, suggestion.setting
        ));
    }
    Ok(())
}

fn known_images(test_set: &TestSet) -> Result<Vec<KnownImage<'_>>> {
    let mut images = Vec::new();
    for expected in &test_set.supplied {
        if !expected.expect.is_empty() {
            images.push(KnownImage { expected, frames: test_set.load_supplied(expected)? });
        }
    }
    Ok(images)
}

fn refusal(missed: &str, suggestion: Option<Suggestion>) -> Error {
    match suggestion {
        Some(Suggestion { setting, .. }) => {
            bad_input!("{missed}. It is found with `{setting}`: set that under `model.input`")
        }
        None => bad_input!(
            "{missed}, with either channel order and either range. Check `model.labels`, the `mean` and `std` under \
             `model.input`, and the model itself"
        ),
    }
}

/// Of the alternatives that find every object, the one that scores highest.
fn best_alternative(
    reference: &Reference,
    description: &Description,
    images: &[KnownImage],
) -> Result<Option<Suggestion>> {
    let mut best: Option<Suggestion> = None;
    for Alternative { preprocess, setting } in alternatives(description.preprocess) {
        let changed = Description { preprocess, ..description.clone() };
        let Evaluation { mean_score, missed } = evaluate(reference, changed, images)?;
        let is_best = best.as_ref().is_none_or(|best| mean_score > best.mean_score);
        if missed.is_none() && is_best {
            best = Some(Suggestion { setting, mean_score });
        }
    }
    Ok(best)
}

/// The other channel order, the other range, and both.
fn alternatives(configured: Preprocess) -> [Alternative; 3] {
    let channel_order = match configured.channel_order {
        ChannelOrder::Rgb => ChannelOrder::Bgr,
        ChannelOrder::Bgr => ChannelOrder::Rgb,
    };
    let range = if configured.range > MAX_UNIT_RANGE { 1.0 } else { 255.0 };
    [
        Alternative {
            preprocess: Preprocess { channel_order, ..configured },
            setting: format!("channel_order: {channel_order}"),
        },
        Alternative { preprocess: Preprocess { range, ..configured }, setting: format!("range: {range}") },
        Alternative {
            preprocess: Preprocess { channel_order, range, ..configured },
            setting: format!("channel_order: {channel_order}, range: {range}"),
        },
    ]
}

fn evaluate(reference: &Reference, description: Description, images: &[KnownImage]) -> Result<Evaluation> {
    let description = Arc::new(description);
    let mut network = Network::on_cpu(reference, description.clone(), NetworkOptions::default())?;
    let mut scores = Vec::new();
    let mut missed = None;
    for KnownImage { expected, frames } in images {
        let mut detections = Vec::new();
        for input in frames.network_inputs(&description) {
            let run = network.run(&input, MIN_SCORE)?;
            detections.extend(run.detections.unwrap_or_default());
        }
        for name in &expected.expect {
            check_class_exists(name, &description.classes)?;
            let score = take_score(&mut detections, name, &description.classes);
            scores.push(score);
            if score < expected.min_score && missed.is_none() {
                let image = expected.image.display();
                let needed = expected.min_score;
                missed =
                    Some(format!("the model does not find `{name}` in {image} (score {score:.2}, {needed} needed)"));
            }
        }
    }
    let mean_score = scores.iter().sum::<f32>() / scores.len() as f32;
    Ok(Evaluation { mean_score, missed })
}

fn check_class_exists(name: &str, classes: &[String]) -> Result<()> {
    if classes.iter().any(|class| folded(class) == folded(name)) {
        return Ok(());
    }
    let nearest = nearest(name, classes.iter().map(String::as_str)).unwrap_or_default();
    Err(bad_input!(
        "`model.verify` expects `{name}`, which is not one of the model's classes; did you mean `{nearest}`?"
    ))
}

/// The score of the first detection of the class `name`, or 0. The detection is removed, so that a class that is
/// expected twice has to be found twice.
fn take_score(detections: &mut Vec<Detection>, name: &str, classes: &[String]) -> f32 {
    let is_named = |detection: &Detection| folded(&classes[detection.class as usize]) == folded(name);
    match detections.iter().position(is_named) {
        Some(index) => detections.remove(index).score,
        None => 0.0,
    }
}
