//! Checks a model against the operator's pictures, whose content is known. Advice is tried before it is given.

use super::binding::Reading;
use super::convention::Conventions;
use super::merit::Merit;
use super::picture::KnownPicture;
use super::trial::{SceneId, Trial, View};
use crate::domain::{Detection, close_match, folded};
use crate::error::{Result, bad_input};
use crate::model::Preprocess;

/// How much better the expected objects must score, on average, to be worth a warning.
const CLEARLY_BETTER: f32 = 0.1;
/// Low, so that an error can give the score of an object that was missed.
const MIN_SCORE: f32 = 0.01;

/// A model as it is read, and the pictures in which it must find something.
pub struct Expectations<'a> {
    pub reading: &'a Reading,
    pub trial: &'a Trial,
    pub classes: &'a [String],
    pub pictures: Vec<&'a KnownPicture>,
}

/// How well the model finds the expected objects with one preprocessing.
struct Evaluation {
    preprocess: Preprocess,
    mean_score: f32,
    /// A sentence about the first object that was not found.
    missed: Option<String>,
    /// On the operator's pictures and the clear one. Scores alone rise just as well when the model sees too much.
    merit: Merit,
}

impl Expectations<'_> {
    /// Refuses a model that misses an expected object. Gives a warning if it would do much better fed differently.
    pub fn check(&self, preprocess: &Preprocess, conventions: &Conventions) -> Result<Option<String>> {
        if self.pictures.is_empty() {
            return Ok(None);
        }
        let configured = self.evaluate(preprocess)?;
        let mut best: Option<Evaluation> = None;
        for alternative in conventions.alternatives(preprocess) {
            let tried = self.evaluate(&alternative)?;
            let is_sound = tried.missed.is_none() && !tried.merit.floods && tried.merit.value > 0.0;
            if is_sound && best.as_ref().is_none_or(|best| tried.merit.value > best.merit.value) {
                best = Some(tried);
            }
        }
        if let Some(missed) = &configured.missed {
            return Err(match best.filter(|best| best.merit.value > configured.merit.value) {
                Some(best) => bad_input!("{missed}. It is found with `model.input: {{{}}}`: set that", best.preprocess),
                None => bad_input!(
                    "{missed}, and no other usual normalisation helps. Check `model.labels`, the `mean` and `std` \
                     under `model.input`, and the model itself; `pitviper inspect --image` shows what it finds"
                ),
            });
        }
        let is_better = |best: &Evaluation| {
            best.mean_score > configured.mean_score + CLEARLY_BETTER && best.merit.is_clearly_above(&configured.merit)
        };
        Ok(best.filter(is_better).map(|best| {
            format!(
                "the expected objects score {:.2}, but {:.2}, with steadier boxes, with `model.input: {{{}}}`",
                configured.mean_score, best.mean_score, best.preprocess
            )
        }))
    }

    fn evaluate(&self, preprocess: &Preprocess) -> Result<Evaluation> {
        let mut scores = Vec::new();
        let mut missed = None;
        for KnownPicture { expected, picture } in &self.pictures {
            let run = self.trial.run_on(picture, View::Plain, preprocess)?;
            let mut detections = run.detections_from(self.reading, MIN_SCORE);
            for name in &expected.expect {
                let score = self.take_score(&mut detections, name)?;
                scores.push(score);
                if score < expected.min_score && missed.is_none() {
                    let image = expected.image.display();
                    let needed = expected.min_score;
                    missed = Some(format!(
                        "the model does not find `{name}` in {image} (score {score:.2}, {needed} needed)"
                    ));
                }
            }
        }
        let mut scenes = vec![SceneId::Clear];
        scenes.extend(self.trial.real_scenes().into_iter().take(self.pictures.len()));
        let merit = Merit::of(self.reading, self.trial, &scenes, preprocess)?;
        let mean_score = scores.iter().sum::<f32>() / scores.len() as f32;
        Ok(Evaluation { preprocess: *preprocess, mean_score, missed, merit })
    }

    /// The score of the first detection of the class `name`, or 0. The detection is removed, so that a class that is
    /// expected twice has to be found twice.
    fn take_score(&self, detections: &mut Vec<Detection>, name: &str) -> Result<f32> {
        let is_named = |class: &String| folded(class) == folded(name);
        if !self.classes.iter().any(is_named) {
            let guess = close_match(name, self.classes.iter().map(String::as_str));
            let suggestion = guess.map_or_else(|| ".".into(), |guess| format!("; did you mean `{guess}`?"));
            return Err(bad_input!(
                "`model.verify` expects `{name}`, which is not one of the model's classes{suggestion} `pitviper \
                 inspect` lists them"
            ));
        }
        let index = detections.iter().position(|found| self.classes.get(found.class as usize).is_some_and(is_named));
        Ok(index.map_or(0.0, |index| detections.remove(index).score))
    }
}
