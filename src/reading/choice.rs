//! Lets a model's values decide between the readings that its shapes suggest.

use super::candidates::{Candidate, Standing};
use super::convention::{Conventions, are_far_apart};
use super::faults::{self, Fault, Findings, Subject};
use super::motion::Motion;
use super::table::RecentTables;
use super::tensors::NmsScores;
use super::trial::{SceneId, Trial, View};
use crate::error::Result;
use crate::model::{Graph, Preprocess};
use crate::netspec::{Part, ScoreActivation};

/// A less likely reading wins only if its boxes behave this much better, in IoU.
const CLEARLY_BETTER: f32 = 0.08;
/// The usual normalisation of the likeliest reading, that of the best one, and one of the other scale.
const MAX_FEEDS: usize = 3;

/// A reading, and what the values say of it.
#[derive(Clone)]
pub struct Judged {
    pub candidate: Candidate,
    pub findings: Findings,
    /// On the rendered picture.
    pub drawn: Motion,
    /// On real pictures, if the rendered one settled nothing.
    pub real: Motion,
}

impl Judged {
    fn unseen(candidate: &Candidate, findings: Findings) -> Self {
        Self { candidate: candidate.clone(), findings, drawn: Motion::default(), real: Motion::default() }
    }

    /// The quality of its boxes' behaviour, if that proves the reading.
    fn proof(&self) -> Option<f32> {
        let motion = if self.drawn.is_convincing() || self.is_far_fetched() { &self.drawn } else { &self.real };
        let is_proved = motion.is_convincing() && self.contradiction().is_none();
        is_proved.then(|| motion.quality())
    }

    /// Whether no family expects the reading, and its boxes are odd. Only things whose places are known can prove such
    /// a one: boxes with one right coordinate follow a real picture well enough.
    fn is_far_fetched(&self) -> bool {
        let has_odd_boxes = self.findings.faults.iter().any(|fault| fault.about == Subject::Boxes);
        self.candidate.standing == Standing::Possible && has_odd_boxes
    }

    fn contradiction(&self) -> Option<&'static str> {
        self.drawn.contradiction.or(self.real.contradiction).filter(|_| self.findings.responds)
    }

    pub fn is_seen_to_be_right(&self) -> bool {
        self.proof().is_some()
    }

    /// Whether confident boxes did not behave, and nothing has since spoken for them.
    pub fn is_suspect(&self) -> bool {
        !self.is_seen_to_be_right() && (self.drawn.is_suspect() || self.real.is_suspect())
    }

    /// Whether the reading needs no word from the operator.
    pub fn is_settled(&self) -> bool {
        let has_no_fault = self.findings.faults.is_empty();
        // An exporter that left the anchors out has not written the head in its usual way.
        let is_vouched_for = self.candidate.is_known && !self.candidate.has_usual_anchors;
        let is_evident = has_no_fault && (is_vouched_for || self.findings.covers_the_picture);
        self.is_seen_to_be_right() || (is_evident && !self.is_suspect())
    }

    /// Lower is likelier.
    fn rank(&self) -> impl Ord + use<> {
        let Candidate { standing, fits_the_names, ref reading, .. } = self.candidate;
        // That the rows are as many as a grid's cells is seldom chance.
        (standing, self.findings.faults.len(), !fits_the_names, !reading.follows_a_grid())
    }
}

/// The expected reading that came nearest to being right, and what ruled it out.
#[derive(Clone)]
pub struct NearMiss {
    pub candidate: Candidate,
    pub fault: Fault,
}

/// The reading to use, or else the nearest miss, if any reading was expected at all.
pub type Choice = std::result::Result<Judged, Option<Box<NearMiss>>>;

/// Judges readings of a model that the CPU can run.
pub struct Judge<'a> {
    pub trial: &'a Trial,
    /// The likeliest first.
    pub candidates: &'a [Candidate],
    /// Set if the graph is cut before its NMS.
    pub nms_scores: Option<&'a NmsScores>,
}

impl Judge<'_> {
    /// A first choice, before the normalisation is known. A model that is fed wrongly may show nothing, or nonsense.
    pub fn choose_with_any_feed(&self, conventions: &Conventions) -> Result<Choice> {
        let Some(likeliest) = self.candidates.first() else { return Ok(Err(None)) };
        let mut tried = Vec::new();
        let mut next = Some(conventions.usual(likeliest.family));
        let mut first_choice: Option<Choice> = None;
        while let Some(preprocess) = next.filter(|_| tried.len() < MAX_FEEDS) {
            tried.push(preprocess);
            let choice = self.choose(&preprocess)?;
            let mut feeds = Vec::new();
            match &choice {
                Ok(judged) if judged.is_seen_to_be_right() => return Ok(choice),
                Ok(judged) => feeds.push(conventions.usual(judged.candidate.family)),
                Err(Some(miss)) if miss.fault.about == Subject::FoundThings => return Ok(choice),
                Err(_) => {}
            }
            let alternatives = conventions.alternatives(&tried[0]);
            let has_tried_both_scales = tried.iter().any(|other| are_far_apart(other, &tried[0]));
            feeds.extend(
                alternatives.into_iter().find(|other| !has_tried_both_scales && are_far_apart(other, &tried[0])),
            );
            next = feeds.into_iter().find(|feed| !tried.contains(feed));
            if first_choice.as_ref().is_none_or(|first| first.is_err() && choice.is_ok()) {
                first_choice = Some(choice);
            }
        }
        Ok(first_choice.unwrap_or(Err(None)))
    }

    /// The best reading of the model when it is fed in this way.
    pub fn choose(&self, preprocess: &Preprocess) -> Result<Choice> {
        let plain = self.trial.run(SceneId::Clear, View::Plain, preprocess)?;
        let mirrored = self.trial.run(SceneId::Clear, View::Mirrored, preprocess)?;
        let things = self.trial.scene(SceneId::Clear).things.as_deref().unwrap_or_default();
        let mut survivors = Vec::new();
        let mut near_miss: Option<NearMiss> = None;
        let mut tables = RecentTables::default();
        for candidate in self.candidates {
            let reading = &candidate.reading;
            let table = tables.get(reading, &plain);
            let findings = faults::examine(reading, self.trial.size, table, &mirrored);
            let changed_scores = || self.nms_scores?.fault(reading, table.predictions(reading), &plain);
            // The operator may know of a class for any object at all.
            let is_open = candidate.standing != Standing::Described;
            let false_class = || is_open.then(|| faults::objectness_as_a_class(reading, &plain, things))?;
            let false_objectness = || is_open.then(|| faults::class_as_objectness(reading, table, &plain, things))?;
            let fault = findings.decisive().cloned().or_else(changed_scores);
            let Some(fault) = fault.or_else(false_class).or_else(false_objectness) else {
                survivors.push(Judged::unseen(candidate, findings));
                continue;
            };
            let is_nearer = near_miss.as_ref().is_none_or(|miss| fault.about > miss.fault.about);
            let has_found_things = fault.about == Subject::FoundThings;
            if is_nearer && (has_found_things || candidate.standing != Standing::Possible) {
                near_miss = Some(NearMiss { candidate: candidate.clone(), fault });
            }
        }
        survivors.sort_by_key(Judged::rank);

        for judged in &mut survivors {
            judged.drawn = Motion::of(&judged.candidate.reading, self.trial, &[SceneId::Clear], preprocess)?;
        }
        // A reading that found the drawn things gives way only to one that is proved on them, with other scores.
        if let Some(miss) = near_miss.as_ref().filter(|miss| miss.fault.about == Subject::FoundThings) {
            survivors.retain(|judged| judged.is_seen_to_be_right());
            survivors.retain(|judged| !has_same_scores(&judged.candidate, &miss.candidate));
        }
        if !pick(&survivors).is_some_and(Judged::is_settled) {
            let scenes = self.trial.real_scenes();
            for judged in &mut survivors {
                judged.real = Motion::of(&judged.candidate.reading, self.trial, &scenes, preprocess)?;
            }
        }
        let Some(best) = pick(&survivors) else { return Ok(Err(near_miss.map(Box::new))) };
        let Some(cause) = best.contradiction() else { return Ok(Ok(best.clone())) };
        let fault = Fault { cause: cause.into(), about: Subject::Motion, is_decisive: true };
        Ok(Err(Some(Box::new(NearMiss { candidate: best.candidate.clone(), fault }))))
    }
}

/// The likeliest of the expected readings, unless another's boxes behave clearly better.
fn pick(ranked: &[Judged]) -> Option<&Judged> {
    let mut best = ranked.first().filter(|judged| judged.candidate.standing != Standing::Possible);
    for challenger in ranked {
        let Some(quality) = challenger.proof() else { continue };
        let wins = match best.and_then(|best| Some((best, best.proof()?))) {
            // Other scores give other boxes, whose qualities cannot be compared.
            Some((best, to_beat)) => {
                quality > to_beat + CLEARLY_BETTER && has_same_scores(&best.candidate, &challenger.candidate)
            }
            None => true,
        };
        if wins {
            best = Some(challenger);
        }
    }
    best
}

fn has_same_scores(first: &Candidate, second: &Candidate) -> bool {
    let first = &first.reading.spec;
    let second = &second.reading.spec;
    first.tensors == second.tensors && first.activation == second.activation
}

/// The likeliest reading of a model that the CPU cannot run, by the operators that come before its outputs.
pub fn choose_unseen(graph: &Graph, candidates: &[Candidate]) -> Choice {
    let expected = candidates.iter().filter(|candidate| candidate.standing != Standing::Possible);
    let rank = |candidate: &&Candidate| {
        (candidate.standing, doubts(graph, candidate), !candidate.fits_the_names, !names_agree(candidate))
    };
    let likeliest = expected.min_by_key(rank).ok_or(None)?;
    Ok(Judged::unseen(likeliest, Findings::default()))
}

/// In how many ways the graph's last operators do not suit the reading.
fn doubts(graph: &Graph, candidate: &Candidate) -> usize {
    let reading = &candidate.reading;
    let tail_has = |part: Part, operators: &[&str]| {
        let tensor = reading.tensor_with(part);
        tensor.is_some_and(|tensor| operators.iter().any(|operator| graph.tail_has(&tensor.name, operator)))
    };
    let doubts_boxes = reading.follows_a_grid() && reading.is_decoded() != tail_has(Part::Boxes, &["Mul", "Exp"]);
    let doubts_scores = if let Some(numbers) = reading.tensor_with(Part::Class) {
        numbers.data_type.is_float() && !tail_has(Part::Class, &["ArgMax", "TopK"]) && !names_agree(candidate)
    } else {
        let last_node = reading.tensor_with(Part::Scores).and_then(|tensor| graph.producer(&tensor.name));
        let are_logits = last_node.is_some_and(|node| matches!(&*node.op_type, "Add" | "Gemm" | "Gather"))
            || !tail_has(Part::Scores, &["Sigmoid", "Softmax"]);
        are_logits == (reading.spec.activation == Some(ScoreActivation::None))
    };
    usize::from(doubts_boxes) + usize::from(doubts_scores)
}

/// Whether the tensor that is read as class numbers is named so.
fn names_agree(candidate: &Candidate) -> bool {
    let tensor = candidate.reading.tensor_with(Part::Class);
    tensor.is_some_and(|tensor| tensor.name.contains("class") || tensor.name.contains("label"))
}
