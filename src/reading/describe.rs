//! From a model file to its description: fix the inputs, find the head, and prove how it is fed and read.

use super::axes::long_axes;
use super::binding::Reading;
use super::candidates::{Candidate, Clues, Standing, Suggestions};
use super::choice::{Choice, Judge, Judged, choose_unseen};
use super::convention::Conventions;
use super::expectations::Expectations;
use super::feed::{self, Feed};
use super::motion::repeats_boxes;
use super::names::{self, ClassesSeen};
use super::picture::Evidence;
use super::refusal;
use super::tensors::{Cut, HeadTensors};
use super::trial::Trial;
use crate::domain::{Size, TensorInfo};
use crate::error::{Blame, Result, bad_input};
use crate::model::{
    COCO_CLASS_COUNTS, ClassNames, Description, Graph, Guess, Head, InputRoles, ModelFile, ModelInput, Stated,
    Unrolled, in_metadata, is_coco, size_choices,
};
use crate::netspec::{Fit, HeadSpec, Overrides, Part};

/// Describes the model at the first input size at which the CPU back end runs it, or else at the last size tried.
pub fn describe(file: &ModelFile, overrides: &Overrides, evidence: &Evidence) -> Result<Description> {
    let graph = &file.graph;
    if graph.metadata("task") == Some("obb") {
        return Err(bad_input!(
            "this model gives rotated boxes, which are not supported; train or export it for `detect`"
        ));
    }
    let stated = Stated::read(graph)?;
    let is_feed_stated = stated.is_some() && !overrides.input.has_scale() && overrides.input.channel_order.is_none();
    let overrides = &stated.as_ref().map_or_else(|| overrides.clone(), |stated| stated.beneath(overrides));
    let roles = InputRoles::new(graph, overrides)?;
    let mut latest = Err(bad_input!("the model has no usable input size"));
    for choice in size_choices(&roles.images, graph, overrides)? {
        let inputs = roles.at_size(graph, choice.size)?;
        let sha256 = &file.sha256;
        let model = Model { sha256, graph, overrides, is_feed_stated, evidence, inputs: &inputs, size: choice.size };
        latest = model.describe();
        if let Ok(description) = &mut latest {
            description.thermal = stated.as_ref().map(|stated| stated.thermal);
            description.notes.extend(choice.note);
            description.warnings.extend(roles.warning.clone());
            if description.cpu_problem.is_none() {
                break;
            }
        }
    }
    latest
}

/// A graph at one input size, and all that is given with it.
#[derive(Clone, Copy)]
struct Model<'a> {
    sha256: &'a str,
    graph: &'a Graph,
    overrides: &'a Overrides,
    /// Whether the model is fed as its own file says. One that was trained on a site may find no drawn things.
    is_feed_stated: bool,
    evidence: &'a Evidence,
    inputs: &'a [ModelInput],
    size: Size,
}

/// What has been decided about a model.
struct Decision {
    judged: Judged,
    feed: Feed,
    classes: ClassNames,
    /// It is read as a list that gives each object once, and yet it repeats them.
    may_need_nms: bool,
    cpu_problem: Option<String>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

/// What a refusal is made from.
struct Search {
    suggestions: Suggestions,
    /// The tensors that were likeliest to be the head.
    tensors: Vec<TensorInfo>,
    cut: Option<Cut>,
}

impl Model<'_> {
    /// Neither back end runs a Loop well, so a graph whose loops run once is read without them.
    fn describe(self) -> Result<Description> {
        let Some(unrolled) = Unrolled::new(self.graph) else { return self.describe_graph() };
        match (Model { graph: &unrolled.graph, ..self }).describe_graph() {
            Ok(description) if description.cpu_problem.is_none() && unrolled.is_exact(self.inputs, &description) => {
                Ok(Description { unrolled: true, ..description })
            }
            Err(error) if error.blame == Blame::System => Err(error),
            Err(error) => self.describe_graph().ok().filter(|as_it_is| !as_it_is.awaits_frames()).ok_or(error),
            Ok(_) => self.describe_graph(),
        }
    }

    fn describe_graph(self) -> Result<Description> {
        let conventions = Conventions::new(self.graph, self.inputs, &self.overrides.input)?;
        let HeadTensors { sets, probe, cut } = HeadTensors::find(self.graph, self.inputs, self.described())?;
        let named_classes = in_metadata(self.graph).as_ref().or(self.overrides.labels.as_ref()).map(Vec::len);
        let clues = Clues { graph: self.graph, overrides: self.overrides, size: self.size, named_classes };
        let mut suggestions = clues.suggest(&sets);
        if cut.is_some() {
            suggestions.candidates.retain(|candidate| candidate.reading.head.needs_nms());
        }
        let search = Search { suggestions, tensors: sets.last().cloned().unwrap_or_default(), cut };
        let mut decision = match probe {
            Ok(probe) => self.decide_by_trial(&search, &Trial::new(probe, self.size, self.evidence)?, &conventions)?,
            Err(problem) => self.decide_unseen(&search, &conventions, problem.message)?,
        };
        self.check_layout(&decision.judged)?;
        decision.notes.extend(self.notes_on_tensors(&decision.judged.candidate.reading, search.cut.as_ref()));
        let family = decision.judged.candidate.family;
        let mut description = self.description(decision)?;
        if let Some(cut) = search.cut {
            description.nms_iou = cut.iou.filter(|_| family.keeps_overlap);
            if let Head::Scored { layers, .. } = &mut description.head {
                for layer in layers.iter_mut().filter(|layer| layer.table.has_plain_scores()) {
                    layer.table.runners_up = family.runners_up;
                }
            }
        }
        Ok(description)
    }

    fn described(&self) -> Option<&HeadSpec> {
        self.overrides.output.head.as_ref()
    }

    fn decide_by_trial(&self, search: &Search, trial: &Trial, conventions: &Conventions) -> Result<Decision> {
        let candidates = &search.suggestions.candidates;
        let judge = Judge { trial, candidates, nms_scores: search.cut.as_ref().map(|cut| &cut.scores) };
        let first = self.accept(judge.choose_with_any_feed(conventions)?, search)?;
        let feed = if self.is_feed_stated {
            Feed::settled(conventions.usual(first.candidate.family))
        } else {
            feed::choose(&first.candidate, trial, conventions, self.is_for_coco(&first.candidate.reading))?
        };
        let mut judged = self.accept(judge.choose(&feed.preprocess)?, search)?;

        let mut notes = Vec::new();
        if let Some(score) = judged.findings.steady_class_score
            && let Some(reading) = by_objectness_alone(&judged.candidate.reading, self.size)
        {
            judged.candidate.reading = reading;
            notes.push(format!("the one class's score stays at {score:.2}, so the objectness alone is the score"));
        }
        let reading = &judged.candidate.reading;
        let classes = self.class_names(&judged.candidate, &ClassesSeen::on(reading, trial, &feed.preprocess)?)?;
        let pictures = self.evidence.supplied.iter().filter(|known| !known.expected.expect.is_empty()).collect();
        let expectations = Expectations { reading, trial, classes: &classes.names, pictures };
        let mut warnings = Vec::from_iter(expectations.check(&feed.preprocess, conventions)?);
        let refuses_nms = self.described().is_some_and(|spec| spec.nms == Some(false));
        let has_repeats = !reading.head.needs_nms() && repeats_boxes(reading, trial, &feed.preprocess)?;
        if has_repeats && refuses_nms {
            warnings.push("the model gives several boxes for each object; remove `nms: false` from its head".into());
        }
        let may_need_nms = has_repeats && !refuses_nms;
        Ok(Decision { judged, feed, classes, may_need_nms, cpu_problem: None, notes, warnings })
    }

    fn decide_unseen(&self, search: &Search, conventions: &Conventions, problem: String) -> Result<Decision> {
        let judged = self.accept(choose_unseen(self.graph, &search.suggestions.candidates), search)?;
        let feed = Feed::untried(&judged.candidate, conventions);
        let classes = self.class_names(&judged.candidate, &ClassesSeen::default())?;
        let mut warnings = Vec::new();
        if self.evidence.supplied.iter().any(|known| !known.expected.expect.is_empty()) {
            let why = "because the CPU back end cannot run this model";
            warnings.push(format!("the objects in `model.verify` were not looked for, {why}"));
        }
        Ok(Decision {
            judged,
            feed,
            classes,
            may_need_nms: false,
            cpu_problem: Some(problem),
            notes: Vec::new(),
            warnings,
        })
    }

    fn accept(&self, choice: Choice, search: &Search) -> Result<Judged> {
        let why = match (choice, &search.suggestions.anchor_problem) {
            (Ok(judged), _) => return Ok(judged),
            (Err(_), Some(problem)) if !search.suggestions.has_anchored() => problem.clone(),
            (Err(Some(miss)), _) => refusal::contradicted(&miss),
            (Err(None), _) => refusal::unrecognised(&search.tensors, self.size, self.described()),
        };
        Err(match &search.cut {
            Some(cut) => Cut::failure(&cut.nms_node, why),
            None => bad_input!("{why}"),
        })
    }

    fn class_names(&self, candidate: &Candidate, seen: &ClassesSeen) -> Result<ClassNames> {
        let reading = &candidate.reading;
        let in_metadata = in_metadata(self.graph).map(|names| names.len());
        let has_operators_word = candidate.standing == Standing::Described || self.overrides.labels.is_some();
        if let (Some(named), Some(read)) = (in_metadata, reading.classes())
            && !candidate.fits_the_names
            && !has_operators_word
        {
            return Err(bad_input!("{}", refusal::miscounted(&reading.spec, named, read)));
        }
        let classes = names::resolve(ClassNames::given(self.graph, self.overrides), in_metadata, reading, seen);
        let classes = classes.map_err(|error| match &self.overrides.labels {
            Some(labels) if reading.classes().is_some_and(|read| read.abs_diff(labels.len()) == 1) => {
                bad_input!("{}. {}", error.message, refusal::or_misread(&reading.spec, labels.len()))
            }
            _ => error,
        })?;
        // Other lists may have a second name for people, such as `man`.
        if let Some(name) = seen.misnomer(&classes.names)
            && is_coco(&classes.names)
            && !has_operators_word
        {
            return Err(bad_input!("{}", refusal::misnamed(&reading.spec, name)));
        }
        Ok(classes)
    }

    fn is_for_coco(&self, reading: &Reading) -> bool {
        match ClassNames::given(self.graph, self.overrides) {
            Some(given) => is_coco(&given.names),
            None => reading.classes().is_some_and(|classes| COCO_CLASS_COUNTS.contains(&classes)),
        }
    }

    /// A square table can be read either way round, and a guess would be no better than a coin.
    fn check_layout(&self, judged: &Judged) -> Result<()> {
        let reading = &judged.candidate.reading;
        let is_given = self.overrides.output.layout.is_some() || judged.candidate.standing == Standing::Described;
        if let [output] = &reading.outputs[..]
            && long_axes(&output.shape) == [reading.rows(); 2]
            && !is_given
            && !judged.is_settled()
        {
            return Err(bad_input!(
                "either axis of the output {output} could count the boxes of a {} input; set `model.output.layout` to \
                 `boxes_first` or `boxes_last`",
                self.size
            ));
        }
        Ok(())
    }

    fn notes_on_tensors(&self, reading: &Reading, cut: Option<&Cut>) -> Vec<String> {
        if let Some(Cut { nms_node, .. }) = cut {
            return vec![format!(
                "the graph is cut before its NMS (`{nms_node}`), and pitviper's NMS is used in its place"
            )];
        }
        let is_read = |name: &String| reading.outputs.iter().any(|read| read.name == *name);
        let unread = self.graph.outputs().into_iter().filter(|output| !is_read(&output.name));
        unread.map(|output| format!("the output `{}` is not needed, and is left out", output.name)).collect()
    }

    fn description(&self, decision: Decision) -> Result<Description> {
        let Decision { judged, feed, classes, may_need_nms, cpu_problem, mut notes, mut warnings } = decision;
        let mut guesses = head_guesses(&judged, cpu_problem.is_none());
        if may_need_nms && guesses.is_empty() {
            guesses.push(nms_guess(&judged.candidate.reading.spec));
        }
        if judged.candidate.family.fit_varies && self.overrides.input.fit.is_none() {
            guesses.push(fit_guess(feed.preprocess.fit));
        }
        guesses.extend(feed.guess);
        notes.extend(feed.note);
        warnings.extend(feed.warning);
        if judged.candidate.is_spelled_out && judged.findings.responds && judged.is_suspect() {
            let doubt = "read as it is described, the model's boxes do not follow the test pictures well";
            warnings.push(format!("{doubt}; `pitviper inspect --image` shows whether they are right"));
        }
        warnings.extend(classes.warning);
        warnings.extend(self.graph.metadata("warning").map(String::from));
        let Reading { outputs, head, .. } = judged.candidate.reading;
        Ok(Description {
            sha256: self.sha256.to_owned(),
            family: judged.candidate.family.family,
            opset: self.graph.opset(),
            fp16: self.graph.is_fp16(),
            size: self.size,
            inputs: self.needed_inputs(&outputs)?,
            outputs,
            preprocess: feed.preprocess,
            head,
            classes: classes.names,
            classes_from: classes.source.word().into(),
            cpu_problem,
            notes,
            warnings,
            guesses,
            unrolled: false,
            nms_iou: None,
            tailored_from: None,
            thermal: None,
        })
    }

    /// Leaves out the inputs that `outputs` are not computed from.
    fn needed_inputs(&self, outputs: &[TensorInfo]) -> Result<Vec<ModelInput>> {
        let names: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
        let needed = self.graph.tensors_behind(&names);
        let mut inputs = self.inputs.to_vec();
        inputs.retain(|input| needed.contains(input.tensor.name.as_str()));
        if !inputs.iter().any(ModelInput::is_image) {
            return Err(bad_input!("the model's outputs do not depend on its picture; export it again"));
        }
        Ok(inputs)
    }
}

/// The same reading, with the objectness as the one class's score.
fn by_objectness_alone(reading: &Reading, size: Size) -> Option<Reading> {
    let mut spec = reading.spec.clone();
    for part in spec.tensors.iter_mut().flat_map(|tensor| &mut tensor.columns) {
        *part = match *part {
            Part::Objectness => Part::Scores,
            Part::Scores => Part::Skip,
            other => other,
        };
    }
    Reading::new(&spec, &reading.outputs, size).ok()
}

fn nms_guess(spec: &HeadSpec) -> Guess {
    Guess {
        assumption: "how the outputs are read is a guess: they look like finished detections, but give each object \
                     several times"
            .into(),
        key: "model.output.head".into(),
        value: HeadSpec { nms: Some(true), ..spec.clone() }.to_string(),
        awaits_frames: false,
    }
}

fn fit_guess(fit: Fit) -> Guess {
    Guess {
        assumption: "whether pictures are padded (`centre`, `corner`) or stretched (`stretch`) is a guess, and with a \
                     wrong one the model is less accurate"
            .into(),
        key: "model.input.fit".into(),
        value: fit.to_string(),
        awaits_frames: false,
    }
}

fn head_guesses(judged: &Judged, can_be_tried: bool) -> Vec<Guess> {
    let candidate = &judged.candidate;
    let spec = &candidate.reading.spec;
    let mut guesses = Vec::new();
    if !judged.is_settled() && !candidate.is_spelled_out {
        let doubt = if judged.is_suspect() { ", and its boxes do not follow the test pictures well" } else { "" };
        guesses.push(Guess {
            assumption: format!(
                "how the outputs are read is a guess{doubt}; `pitviper inspect --image` shows whether the boxes are \
                 right"
            ),
            key: "model.output.head".into(),
            value: spec.to_string(),
            awaits_frames: can_be_tried,
        });
    }
    if let Some(anchors) = spec.anchors.as_ref().filter(|_| candidate.has_usual_anchors) {
        let family = candidate.family.family;
        guesses.push(Guess {
            assumption: format!(
                "the heads are raw and the file has no anchors, so those of {family} on COCO are assumed. With other \
                 anchors every box has the wrong size"
            ),
            key: "model.output.anchors".into(),
            value: format!("{anchors:?}"),
            awaits_frames: false,
        });
    }
    guesses
}
