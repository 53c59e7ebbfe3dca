//! Chooses a model's normalisation by how the model does with each of those in use.
//!
//! A wrong one can make a model see things that are not there, steadily and with high scores. So the usual one gives
//! way only to evidence that cannot be such a mistake: drawn things found in their places. What real pictures hint at
//! is put to the operator, because nobody knows what is in them.

use std::time::Duration;

use super::candidates::Candidate;
use super::convention::{Conventions, are_far_apart, has_same_scale};
use super::merit::Merit;
use super::trial::{SceneId, Trial};
use crate::domain::Timestamp;
use crate::error::{Result, bad_input};
use crate::model::{Guess, Preprocess};

/// About two confident, stable boxes.
const ENOUGH_MERIT: f32 = 0.8;
/// About one false box with a score of 0.5.
const MAX_INVENTED_MERIT: f32 = 0.25;
/// A normalisation is proved if every other scale has less than this share of its merit.
const MAX_RIVAL_SHARE: f32 = 0.85;
/// One with less than this share of the best merit is not tried on further pictures.
const MIN_CONTENDER_SHARE: f32 = 0.3;
/// No further pictures are begun after this long, which only a large model on a slow CPU reaches.
const TIME_LIMIT: Duration = Duration::from_secs(180);
const HOW_TO_COMPARE: &str = "compare them with `pitviper inspect --image` and `--input`";

/// How a model is to be fed, and what the operator should know of that.
pub struct Feed {
    pub preprocess: Preprocess,
    pub guess: Option<Guess>,
    pub note: Option<String>,
    pub warning: Option<String>,
}

impl Feed {
    pub fn settled(preprocess: Preprocess) -> Self {
        Self { preprocess, guess: None, note: None, warning: None }
    }

    /// For a model that cannot be tried.
    pub fn untried(candidate: &Candidate, conventions: &Conventions) -> Self {
        let preprocess = conventions.usual(candidate.family);
        let guess = Guess { awaits_frames: false, ..guess(&preprocess, "") };
        Self { guess: (!is_given(candidate, conventions)).then_some(guess), ..Self::settled(preprocess) }
    }
}

/// One normalisation, and how the model has done with it.
#[derive(Clone, Copy)]
struct Entrant {
    preprocess: Preprocess,
    rendered: Merit,
    real: Merit,
}

impl Entrant {
    fn total(&self) -> Merit {
        self.rendered.and(self.real)
    }

    /// Whether it finds steady objects in the real pictures, and invents none in the rendered ones.
    fn sees_real_things(&self) -> bool {
        self.real.value >= ENOUGH_MERIT && self.rendered.value > -MAX_INVENTED_MERIT
    }
}

/// The normalisations that are still in question. The usual one is first, and is never dropped.
struct Contest<'a> {
    candidate: &'a Candidate,
    trial: &'a Trial,
    entrants: Vec<Entrant>,
    started: Timestamp,
}

/// `expects_things` is whether the model's classes include those that are drawn.
pub fn choose(candidate: &Candidate, trial: &Trial, conventions: &Conventions, expects_things: bool) -> Result<Feed> {
    let usual = conventions.usual(candidate.family);
    let rendered = Merit::of(&candidate.reading, trial, &[SceneId::Clear], &usual)?;
    let is_given = is_given(candidate, conventions);
    if is_given && rendered.recognises_things && !conventions.has_given_scale() {
        // A model that expects more contrast than it is given still sees the clear picture, but not the faint one.
        let faint = || Merit::of(&candidate.reading, trial, &[SceneId::Faint], &usual);
        if conventions.scales_itself || faint()?.recognises_things {
            return Ok(Feed::settled(usual));
        }
    }
    let entrants = vec![Entrant { preprocess: usual, rendered, real: Merit::default() }];
    let mut contest = Contest { candidate, trial, entrants, started: Timestamp::now() };
    for preprocess in conventions.alternatives(&usual) {
        let is_far = are_far_apart(&preprocess, &usual);
        let is_needless = if rendered.recognises_things { is_far } else { candidate.is_known && !is_far };
        if !is_needless {
            contest.enter(preprocess)?;
        }
    }
    contest.run_on_the_faint_picture()?;
    if (!is_given || rendered.floods) && !contest.is_proved_by_drawn_things() {
        contest.run_on_real_pictures()?;
    }
    let sees_nothing_drawn =
        expects_things && !contest.entrants.iter().any(|entrant| entrant.rendered.recognises_things);
    let is_open = !conventions.has_given_scale() && (!is_given || sees_nothing_drawn);
    contest.decide(conventions, is_open)
}

/// Whether the exporter, the graph or the rig file says how the model is fed.
fn is_given(candidate: &Candidate, conventions: &Conventions) -> bool {
    candidate.is_known || conventions.scales_itself || conventions.has_given_scale()
}

impl Contest<'_> {
    fn merit(&self, preprocess: &Preprocess, scenes: &[SceneId]) -> Result<Merit> {
        Merit::of(&self.candidate.reading, self.trial, scenes, preprocess)
    }

    fn enter(&mut self, preprocess: Preprocess) -> Result<()> {
        let rendered = self.merit(&preprocess, &[SceneId::Clear])?;
        if !rendered.floods {
            self.entrants.push(Entrant { preprocess, rendered, real: Merit::default() });
        }
        Ok(())
    }

    fn usual(&self) -> Entrant {
        self.entrants[0]
    }

    /// Of two that are about equal, the commoner.
    fn best_among(&self, is_eligible: impl Fn(&Entrant) -> bool) -> Option<Entrant> {
        const TIE: f32 = 0.05;
        let eligible = self.entrants.iter().filter(|entrant| is_eligible(entrant));
        let most = eligible.clone().map(|entrant| entrant.total().value).reduce(f32::max)?;
        eligible.copied().find(|entrant| entrant.total().value >= most - TIE * most.abs())
    }

    /// Drops those that are far behind, and says whether there is time for more pictures.
    fn narrow(&mut self) -> bool {
        let usual = self.usual().preprocess;
        if let Some(best) = self.best_among(|entrant| entrant.rendered.recognises_things) {
            let least = MIN_CONTENDER_SHARE * best.total().value;
            self.entrants.retain(|entrant| entrant.preprocess == usual || entrant.total().value >= least);
        }
        self.started.elapsed() < TIME_LIMIT
    }

    fn run_on_the_faint_picture(&mut self) -> Result<()> {
        if !self.entrants.iter().any(|entrant| entrant.rendered.recognises_things) || !self.narrow() {
            return Ok(());
        }
        for index in 0..self.entrants.len() {
            let faint = self.merit(&self.entrants[index].preprocess, &[SceneId::Faint])?;
            self.entrants[index].rendered = self.entrants[index].rendered.and(faint);
        }
        Ok(())
    }

    fn run_on_real_pictures(&mut self) -> Result<()> {
        for scene in self.trial.real_scenes() {
            if !self.narrow() || self.is_confirmed(&self.usual()) {
                break;
            }
            for index in 0..self.entrants.len() {
                let merit = self.merit(&self.entrants[index].preprocess, &[scene])?;
                self.entrants[index].real = self.entrants[index].real.and(merit);
            }
        }
        Ok(())
    }

    /// Whether no other scale has more than `share` of this entrant's merit. The channel order tells too little.
    fn is_ahead(&self, entrant: &Entrant, share: f32) -> bool {
        let mut rivals = self.entrants.iter().filter(|other| !has_same_scale(&other.preprocess, &entrant.preprocess));
        rivals.all(|rival| rival.total().value <= share * entrant.total().value)
    }

    fn is_proved_by_drawn_things(&self) -> bool {
        let usual = self.usual();
        usual.rendered.recognises_things && self.is_ahead(&usual, MAX_RIVAL_SHARE) && self.replacement().is_none()
    }

    /// The entrant that the evidence puts in the usual one's place, if there is one.
    fn replacement(&self) -> Option<Entrant> {
        let usual = self.usual();
        let is_proved_better =
            |entrant: &Entrant| entrant.rendered.recognises_things && entrant.total().is_clearly_above(&usual.total());
        let better = self.best_among(is_proved_better);
        if better.is_none() && usual.rendered.floods {
            return self.best_among(|entrant| !entrant.rendered.floods);
        }
        better
    }

    /// `is_open` is whether the usual normalisation needs evidence for it, and not only none against it.
    fn decide(&self, conventions: &Conventions, is_open: bool) -> Result<Feed> {
        let usual = self.usual();
        let Some(better) = self.replacement() else {
            let is_proved = !is_open || self.is_proved_by_drawn_things() || self.is_confirmed(&usual);
            let guess = (!is_proved).then(|| guess(&usual.preprocess, &self.hint()));
            return Ok(Feed { guess, ..Feed::settled(usual.preprocess) });
        };
        let preprocess = better.preprocess;
        let comparison = if usual.rendered.floods {
            "fills a test picture with false boxes".to_owned()
        } else {
            format!("finds {} steady objects in the test pictures", usual.total().stable)
        };
        let found = better.total().stable;
        if conventions.allows(&preprocess) && self.candidate.is_known && usual.rendered.recognises_things {
            // The exporter's word stands against the pictures', and only the operator can tell which is right.
            let hint = format!(". It {comparison}, and {found} with `{{{preprocess}}}`: {HOW_TO_COMPARE}");
            let guess = Guess { awaits_frames: false, ..guess(&usual.preprocess, &hint) };
            return Ok(Feed { guess: Some(guess), ..Feed::settled(usual.preprocess) });
        }
        if conventions.allows(&preprocess) {
            let note =
                format!("fed as is usual for its family, the model {comparison}; fed as it is, it finds {found}");
            let guess = (!self.is_confirmed(&better)).then(|| guess(&preprocess, ""));
            return Ok(Feed { guess, note: Some(note), ..Feed::settled(preprocess) });
        }
        if found == 0 {
            return Err(bad_input!(
                "with the settings under `model.input`, the model {comparison}: set the values that it was trained with"
            ));
        }
        let advice = format!(
            "with the settings under `model.input`, the model {comparison}. With `model.input: {{{preprocess}}}` it \
             finds {found}"
        );
        if usual.rendered.floods {
            return Err(bad_input!("{advice}: set that, or the values that the model was trained with"));
        }
        Ok(Feed { warning: Some(advice), ..Feed::settled(usual.preprocess) })
    }

    fn is_confirmed(&self, entrant: &Entrant) -> bool {
        entrant.sees_real_things() && self.is_ahead(entrant, 1.0)
    }

    /// What the rig's frames hint at, where they prove nothing.
    fn hint(&self) -> String {
        let usual = self.usual();
        let is_promising =
            |entrant: &Entrant| entrant.sees_real_things() && entrant.total().is_clearly_above(&usual.total());
        let Some(other) = self.best_among(is_promising) else { return String::new() };
        format!(
            ". It finds {} steady objects in the real pictures, and {} with `{{{}}}`, which may be false ones: \
             {HOW_TO_COMPARE}",
            usual.real.stable, other.real.stable, other.preprocess
        )
    }
}

fn guess(preprocess: &Preprocess, hint: &str) -> Guess {
    Guess {
        assumption: format!("the normalisation is a guess, and with a wrong one the model misses objects{hint}"),
        key: "model.input".into(),
        value: format!("{{{preprocess}}}"),
        awaits_frames: true,
    }
}
