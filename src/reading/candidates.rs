//! The readings that a model's shapes suggest, each with its family, before any value has been seen.

use super::binding::Reading;
use super::catalogue::{CATALOGUE, FamilyEntry, Form, OTHER, entry_of};
use super::search;
use super::signs::Traits;
use crate::domain::{Size, TensorInfo};
use crate::model::{COCO_CLASS_COUNTS, Graph, MAX_CLASSES};
use crate::netspec::{HeadSpec, Overrides, Part};

/// An output with more rows than this is a grid of the wrong size, and not a head that gives each object once.
pub const MAX_QUERIES: usize = 1000;
/// Readings past this many are not judged. The likeliest come first.
const MAX_CANDIDATES: usize = 600;

/// A reading to be judged.
#[derive(Clone)]
pub struct Candidate {
    pub reading: Reading,
    pub family: &'static FamilyEntry,
    pub standing: Standing,
    /// Whether the exporter is one that always feeds and writes in this way.
    pub is_known: bool,
    /// Whether the rig file's description leaves no other reading open.
    pub is_spelled_out: bool,
    /// Whether the anchors are only the family's usual ones.
    pub has_usual_anchors: bool,
    /// Whether the number of classes is that of the names, or else COCO's.
    pub fits_the_names: bool,
}

/// Why a reading is considered. The better reasons come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The rig file describes the head.
    Described,
    /// The rig file names a family that has this form.
    Named,
    /// The graph shows the signs of a family that has this form.
    Recognised,
    /// The shapes merely allow it. Only boxes that follow the picture can speak for it.
    Possible,
}

/// What the search has to go on, beside the shapes.
pub struct Clues<'a> {
    pub graph: &'a Graph,
    pub overrides: &'a Overrides,
    /// The size of the image input, in pixels.
    pub size: Size,
    /// The number of class names in the metadata, or else in the rig file.
    pub named_classes: Option<usize>,
}

/// All that the shapes suggest.
#[derive(Default)]
pub struct Suggestions {
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    /// Set if the shapes fit a raw head whose anchors are missing or too few.
    pub anchor_problem: Option<String>,
}

impl Suggestions {
    /// Whether an expected reading has anchors.
    pub fn has_anchored(&self) -> bool {
        let mut expected = self.candidates.iter().filter(|candidate| candidate.standing != Standing::Possible);
        expected.any(|candidate| candidate.reading.spec.anchors.is_some())
    }
}

impl Clues<'_> {
    /// `sets` are the groups of tensors that could each be the whole head, the likeliest first.
    pub fn suggest(&self, sets: &[Vec<TensorInfo>]) -> Suggestions {
        let traits = Traits::of(self.graph);
        let mut all = Suggestions::default();
        for tensors in sets {
            let mut found = Suggestions::default();
            for form in &CATALOGUE.forms {
                self.add_form(form, tensors, &traits, &mut found);
            }
            if let Some(spec) = &self.overrides.output.head {
                found = self.described(spec, tensors, &found.candidates);
            }
            all.candidates.extend(found.candidates);
            all.anchor_problem = all.anchor_problem.or(found.anchor_problem);
        }
        all.candidates.sort_by_key(|candidate| candidate.standing);
        all.candidates.truncate(MAX_CANDIDATES);
        all
    }

    fn add_form(&self, form: &Form, tensors: &[TensorInfo], traits: &Traits, all: &mut Suggestions) {
        let spec = self.corrected(&form.head);
        let found = search::readings(&spec, tensors, self.size);
        all.anchor_problem = all.anchor_problem.take().or(found.anchor_problem);
        for reading in found.readings {
            if leaves_out_a_stride(&reading, tensors) || reading.classes() > Some(MAX_CLASSES) {
                continue;
            }
            let shows_signs = |entry: &&FamilyEntry| entry.signs.is_empty() || traits.show_any(&entry.signs, &reading);
            let is_named = |entry: &&FamilyEntry| Some(entry.family) == self.overrides.family;
            let recognised = form.families().find(shows_signs);
            let named = form.families().filter(is_named).find(shows_signs).or(form.families().find(is_named));
            let standing = match (named, recognised) {
                _ if !has_the_rows_of(form, &reading) => Standing::Possible,
                (Some(_), _) => Standing::Named,
                (None, Some(_)) => Standing::Recognised,
                (None, None) => Standing::Possible,
            };
            let family = named.or(self.overrides.family.map(entry_of)).or(recognised).unwrap_or(&OTHER);
            let candidate = Candidate {
                family,
                standing,
                is_known: standing != Standing::Possible && traits.show_any(&family.known_by, &reading),
                is_spelled_out: false,
                has_usual_anchors: form.head.anchors.is_some() && self.given_anchors().is_none(),
                fits_the_names: self.fits_the_names(&reading),
                reading,
            };
            let is_repeat =
                |earlier: &Candidate| earlier.standing <= standing && is_same(&earlier.reading, &candidate.reading);
            if !all.candidates.iter().any(is_repeat) {
                all.candidates.push(candidate);
            }
        }
    }

    /// A described head that is one of the `built_in` ones keeps that one's family, and so its way of being fed.
    fn described(&self, spec: &HeadSpec, tensors: &[TensorInfo], built_in: &[Candidate]) -> Suggestions {
        let found = search::readings(&self.corrected(spec), tensors, self.size);
        let is_spelled_out = found.readings.len() == 1;
        let mut candidates = Vec::new();
        for reading in found.readings {
            let twins = built_in.iter().filter(|candidate| is_same_but_for_anchors(&candidate.reading, &reading));
            let twin = twins.min_by_key(|candidate| candidate.standing);
            candidates.push(Candidate {
                family: twin.map(|twin| twin.family).or(self.overrides.family.map(entry_of)).unwrap_or(&OTHER),
                standing: Standing::Described,
                is_known: twin.is_some_and(|twin| twin.is_known),
                is_spelled_out,
                has_usual_anchors: false,
                fits_the_names: self.fits_the_names(&reading),
                reading,
            });
        }
        Suggestions { candidates, anchor_problem: found.anchor_problem }
    }

    /// The description with what the rig file's other keys and the metadata say.
    fn corrected(&self, spec: &HeadSpec) -> HeadSpec {
        let mut spec = spec.clone();
        spec.layout = self.overrides.output.layout.or(spec.layout);
        let is_described = self.overrides.output.head.as_ref().is_some_and(|head| head.anchors.is_some());
        let takes_anchors = spec.coding.is_some_and(|coding| coding.needs_anchors());
        if takes_anchors && !(is_described && spec.anchors.is_some()) {
            spec.anchors = self.given_anchors().or(spec.anchors);
        }
        let has_rest_beside_scores = spec
            .tensors
            .iter()
            .any(|tensor| [Part::Scores, Part::Rest].iter().all(|part| tensor.columns.contains(part)));
        if has_rest_beside_scores {
            spec.classes = spec.classes.or(self.named_classes.map(|classes| classes as u32));
        }
        spec
    }

    /// The rig file's anchors, or else the metadata's.
    fn given_anchors(&self) -> Option<Vec<[f32; 2]>> {
        self.overrides.output.anchors.clone().or_else(|| self.graph.metadata("anchors").map(parse_anchors))
    }

    fn fits_the_names(&self, reading: &Reading) -> bool {
        let Some(classes) = reading.classes() else { return true };
        match self.named_classes {
            Some(named) => named == classes || (reading.spec.has(Part::Background) && named == classes + 1),
            None => COCO_CLASS_COUNTS.contains(&classes),
        }
    }
}

/// A form for grids also fits rows of any number, and one for queries any number of them, but neither is expected to.
fn has_the_rows_of(form: &Form, reading: &Reading) -> bool {
    if form.head.nms == Some(false) {
        return reading.rows() <= MAX_QUERIES;
    }
    form.head.strides.is_some() || reading.follows_a_grid()
}

/// Whether an unread table has the columns of a read one, and other rows. Its objects would be lost.
fn leaves_out_a_stride(reading: &Reading, tensors: &[TensorInfo]) -> bool {
    let are_alike = |first: &TensorInfo, second: &TensorInfo| match (&first.shape[..], &second.shape[..]) {
        ([1, first_rows, first_columns], [1, rows, columns]) => first_columns == columns && first_rows != rows,
        _ => false,
    };
    let mut unread = tensors.iter().filter(|tensor| !reading.outputs.contains(tensor));
    !reading.follows_a_grid() && unread.any(|tensor| reading.outputs.iter().any(|read| are_alike(read, tensor)))
}

fn is_same(first: &Reading, second: &Reading) -> bool {
    first.head == second.head && first.outputs == second.outputs && first.follows_a_grid() == second.follows_a_grid()
}

fn is_same_but_for_anchors(first: &Reading, second: &Reading) -> bool {
    first.head.tables() == second.head.tables() && first.spec.coding == second.spec.coding
}

/// Takes the numbers in `text` two by two, whatever brackets and separators lie between them.
fn parse_anchors(text: &str) -> Vec<[f32; 2]> {
    let words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let numbers: Vec<f32> = words.filter_map(|word| word.parse().ok()).collect();
    let (pairs, _odd_one) = numbers.as_chunks();
    pairs.to_vec()
}
