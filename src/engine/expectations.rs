//! Checks a model against pictures whose content is known. The engine and the reference share their preprocessing, so
//! only this can show a wrong channel order or scale.

use super::pictures::{Picture, TestSet};
use crate::config::Expected;
use crate::detect::{Network, NetworkOptions};
use crate::domain::folded;
use crate::error::{Result, bad_input};
use crate::model::{Description, Graph, Preprocess, Reference};
use crate::netspec::ChannelOrder;

/// How much better another preprocessing must score, on average, to be worth a warning.
const CLEARLY_BETTER: f32 = 0.1;

/// Refuses a model that misses an expected object, and warns of one that would do much better fed differently.
pub fn check(graph: &Graph, description: &mut Description, set: &TestSet) -> Result<()> {
    let wanted = set.supplied.iter().filter(|expected| !expected.expect.is_empty());
    let pictures: Vec<(&Expected, Picture)> =
        wanted.map(|expected| Ok((expected, set.load(expected)?))).collect::<Result<_>>()?;
    if pictures.is_empty() {
        return Ok(());
    }
    if description.cpu_problem.is_some() {
        description.warnings.push(
            "the objects in `model.verify` were not looked for, because the CPU back end cannot run this model".into(),
        );
        return Ok(());
    }
    let reference = Reference::new(graph.as_described(description))?;
    let as_set = score(&reference, description.clone(), &pictures)?;
    let mut best: Option<(Score, String)> = None;
    for (preprocess, setting) in alternatives(description.preprocess) {
        let other = score(&reference, Description { preprocess, ..description.clone() }, &pictures)?;
        if other.missed.is_none() && best.as_ref().is_none_or(|(best, _)| other.mean > best.mean) {
            best = Some((other, setting));
        }
    }
    match (as_set.missed, best) {
        (Some(missed), Some((_, setting))) => {
            Err(bad_input!("{missed}. It is found with `{setting}`: set that under `model.input`"))
        }
        (Some(missed), None) => Err(bad_input!(
            "{missed}, with either channel order and either range. Check `model.labels`, the `mean` and `std` under \
             `model.input`, and the model itself"
        )),
        (None, Some((other, setting))) if other.mean > as_set.mean + CLEARLY_BETTER => {
            let (now, then) = (as_set.mean, other.mean);
            description.warnings.push(format!(
                "the expected objects score {now:.2}, but {then:.2} with `{setting}` under `model.input`"
            ));
            Ok(())
        }
        (None, _) => Ok(()),
    }
}

fn alternatives(set: Preprocess) -> [(Preprocess, String); 3] {
    let channel_order = if set.channel_order == ChannelOrder::Rgb { ChannelOrder::Bgr } else { ChannelOrder::Rgb };
    let range = if set.range > 2.0 { 1.0 } else { 255.0 };
    [
        (Preprocess { channel_order, ..set }, format!("channel_order: {channel_order}")),
        (Preprocess { range, ..set }, format!("range: {range}")),
        (Preprocess { channel_order, range, ..set }, format!("channel_order: {channel_order}, range: {range}")),
    ]
}

struct Score {
    mean: f32,
    /// The first object that was not found.
    missed: Option<String>,
}

fn score(reference: &Reference, description: Description, pictures: &[(&Expected, Picture)]) -> Result<Score> {
    let description = std::sync::Arc::new(description);
    let mut network = Network::on_cpu(reference, description.clone(), NetworkOptions::default())?;
    let (mut scores, mut missed) = (Vec::new(), None);
    for (expected, picture) in pictures {
        let mut found = Vec::new();
        for shot in picture.shots(&description) {
            found.extend(network.run(&shot, 0.01)?.detections.unwrap_or_default());
        }
        for name in &expected.expect {
            let named = |class: &String| folded(class) == folded(name);
            if !description.classes.iter().any(named) {
                let nearest =
                    crate::domain::nearest(name, description.classes.iter().map(String::as_str)).unwrap_or_default();
                return Err(bad_input!(
                    "`model.verify` expects `{name}`, which is not one of the model's classes; did you mean `{nearest}`?"
                ));
            }
            let at = found.iter().position(|detection| named(&description.classes[detection.class as usize]));
            let score = at.map_or(0.0, |at| found.remove(at).score);
            scores.push(score);
            if score < expected.min_score {
                let (image, needed) = (expected.image.display(), expected.min_score);
                missed.get_or_insert(format!(
                    "the model does not find `{name}` in {image} (score {score:.2}, {needed} needed)"
                ));
            }
        }
    }
    Ok(Score { mean: scores.iter().sum::<f32>() / scores.len() as f32, missed })
}
