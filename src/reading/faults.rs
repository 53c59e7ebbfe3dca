//! What the numbers in a head say against a reading of it, with no need for an object in the picture.

use std::ops::RangeInclusive;

use super::binding::Reading;
use super::motion::thing_found;
use super::rendered::{Kind, Thing};
use super::table::{ClassScores, Table, median, quantile};
use super::trial::{CONFIDENT_SCORE, Run};
use crate::detect;
use crate::domain::{BoundingBox, Size, centred, correlation};
use crate::netspec::{Activation, BoxCoding, Candidate, OutputLayout, Part};

/// The range of a probability, with room for rounding.
const PROBABILITY: RangeInclusive<f32> = -1e-3..=1.001;
/// Rounding leaves this much of what should be 0.
const TRACE: f32 = 1e-6;
/// A class number is this near to a whole one.
const WHOLE_TOLERANCE: f32 = 1e-4;
/// Two runs' values differ by more than this if they depend on the picture.
const LEAST_RESPONSE: f32 = 1e-3;
/// A trained detector sees nothing in most rows. Its median score is under this for a grid, and for queries.
const MAX_MEDIAN_SCORE: f32 = 0.2;
const MAX_MEDIAN_QUERY_SCORE: f32 = 0.6;
/// Training raises a query's score for "no object". Even through a sigmoid, its median is above this.
const MIN_MEDIAN_BACKGROUND: f32 = 0.1;
/// Scores that assume an object stay above this in most rows, and those that do not are far below it.
const CONDITIONAL_SCORE: f32 = 0.005;
/// The share of the rows for which a rule about boxes must hold.
const NEARLY_ALL: f32 = 0.9;
/// No box of a fraction's size reaches further than this many pixels.
const MAX_FRACTION: f32 = 3.0;
/// The most input sizes that a box is across, and that its centre lies from the picture's.
const MAX_BOX_SIZE: f32 = 5.0;
const MAX_CENTRE_DISTANCE: f32 = 1.0;
/// With fewer boxes than this, their spread means nothing.
const MIN_BOXES_TO_SPREAD: usize = 16;
/// The middle 90% of a grid's centres cover this share of the input's width and height, at least.
const MIN_SPREAD: f32 = 0.45;
/// From one row of a grid to the next, a centre moves down by less than this share of the height, on average.
const MAX_STEP_DOWN: f32 = 0.15;
/// The second coordinate is x if it moves this many times as far as the first, from row to row.
const X_TRAVEL_RATIO: f32 = 1.5;
/// A box value is a coordinate if it has this correlation with its cell's place, over about this many rows.
const COORDINATE_CORRELATION: f64 = 0.9;
const CORRELATED_ROWS: usize = 1000;

/// Something that speaks against a reading.
#[derive(Clone, Debug)]
pub struct Fault {
    /// A clause that starts in lower case.
    pub cause: String,
    pub about: Subject,
    /// Whether it rules the reading out, and does not only make it less likely.
    pub is_decisive: bool,
}

/// The checks, in the order in which they are made. A reading that fails a later one came nearer to the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Values,
    Scores,
    Boxes,
    Motion,
    /// The model found what is drawn, so the way it was fed is not to blame.
    FoundThings,
}

/// What the numbers say of one reading.
#[derive(Clone, Default)]
pub struct Findings {
    /// A decisive one is the last.
    pub faults: Vec<Fault>,
    /// Whether the boxes were seen to cover the picture row by row, as only rightly read coordinates do.
    pub covers_the_picture: bool,
    /// Whether the boxes depend on the picture at all.
    pub responds: bool,
    /// The value of the one class's score, if that never moves and so says nothing.
    pub steady_class_score: Option<f32>,
}

impl Findings {
    pub fn decisive(&self) -> Option<&Fault> {
        self.faults.last().filter(|fault| fault.is_decisive)
    }

    /// Rules about trained networks do not bind a head whose boxes are fixed.
    fn weight_of_rules(&self) -> Weight {
        if self.responds { Weight::Decisive } else { Weight::Doubtful }
    }

    fn rule_out(&mut self, about: Subject, cause: impl Into<String>) {
        self.add(about, cause, Weight::Decisive);
    }

    fn add(&mut self, about: Subject, cause: impl Into<String>, weight: Weight) {
        if self.decisive().is_none() {
            self.faults.push(Fault { cause: cause.into(), about, is_decisive: weight == Weight::Decisive });
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Decisive,
    Doubtful,
}

/// Examines a run's `table` as read in one way. `other` is a run on another picture.
pub fn examine(reading: &Reading, size: Size, table: &Table, other: &Run) -> Findings {
    let scores = table.class_scores();
    let mut findings = Findings::default();
    check_values(reading, table, scores, &mut findings);
    if findings.decisive().is_some() {
        return findings;
    }
    let other = Table::new(reading, other);
    let lefts = |table: &Table| table.column(|layout| Some(layout.boxes));
    findings.responds = lefts(table).iter().zip(lefts(&other)).any(|(one, other)| (one - other).abs() > LEAST_RESPONSE);
    let weight = findings.weight_of_rules();

    let predictions = table.predictions(reading);
    check_emptiness(reading, table, scores, predictions, &mut findings);
    check_objectness(reading, table, scores, &mut findings);
    if findings.decisive().is_some() {
        return findings;
    }
    let written = predictions.iter().filter(|prediction| prediction.values.iter().any(|value| value.abs() > TRACE));
    let boxes: Vec<BoundingBox> = written.map(|prediction| detect::bounds(&reading.head, size, prediction)).collect();
    check_boxes(&boxes, size, &mut findings);
    if reading.spec.coding == Some(BoxCoding::Centre) && are_ordered(predictions) {
        findings.add(Subject::Boxes, "every box grows with its distance from the corner, as corners would", weight);
    }
    if !reading.is_decoded() && reading.follows_a_grid() {
        check_for_coordinates(reading, size, table, &mut findings);
    }
    if reading.is_decoded() && reading.head.needs_nms() && boxes.len() >= MIN_BOXES_TO_SPREAD {
        let fault = coverage_fault(&boxes, size);
        findings.covers_the_picture = fault.is_none();
        if let Some(cause) = fault {
            // Rows that follow no grid may have been sorted by their scores.
            findings.add(Subject::Boxes, cause, if reading.follows_a_grid() { weight } else { Weight::Doubtful });
        }
    }
    findings
}

fn all_finite_are(values: &[f32], holds: impl Fn(f32) -> bool) -> bool {
    values.iter().all(|&value| !value.is_finite() || holds(value))
}

/// Probabilities lie from 0 to 1, logits do not, and class numbers are whole.
fn check_values(reading: &Reading, table: &Table, scores: &ClassScores, findings: &mut Findings) {
    let numbers = table.column(|layout| layout.class_at);
    if !all_finite_are(&numbers, |number| (number - number.round()).abs() < WHOLE_TOLERANCE) {
        return findings.rule_out(Subject::Values, "the class numbers are not whole numbers");
    }
    let is_one_number =
        numbers.first().is_some_and(|&first| first.round() != 0.0 && numbers.iter().all(|&other| other == first));
    if is_one_number && reading.follows_a_grid() && reading.spec.first_class != Some(1) {
        findings.add(Subject::Values, "every row has the same class number, which is not 0", Weight::Doubtful);
    }

    let are_probabilities = |values: Vec<f32>| all_finite_are(&values, |value| PROBABILITY.contains(&value));
    let scores_are_probabilities = are_probabilities(table.column(OutputLayout::objectness_column))
        && are_probabilities(table.background())
        && are_probabilities(vec![scores.lowest])
        && are_probabilities(scores.best.clone());
    match table.layouts[0].activation {
        Activation::None if !scores_are_probabilities => {
            findings.rule_out(Subject::Values, "the scores lie outside 0 to 1");
        }
        Activation::Sigmoid | Activation::Softmax if scores_are_probabilities => {
            findings.rule_out(Subject::Values, "the scores lie from 0 to 1 before their activation");
        }
        _ => {}
    }

    let boxes_are_activated =
        || (0..4).all(|side| are_probabilities(table.column(|layout| Some(layout.boxes.after(side)))));
    match reading.spec.coding {
        Some(BoxCoding::Yolov5Activated) if !boxes_are_activated() => {
            findings.rule_out(Subject::Values, "the box values lie outside 0 to 1, so no sigmoid has made them");
        }
        Some(BoxCoding::Yolov5 | BoxCoding::Darknet) if boxes_are_activated() => {
            findings.rule_out(Subject::Values, "the box values lie from 0 to 1, so they are not logits");
        }
        _ => {}
    }
}

/// A detector sees nothing in most rows, and says so in the columns that are meant for it.
fn check_emptiness(
    reading: &Reading,
    table: &Table,
    scores: &ClassScores,
    predictions: &[Candidate],
    findings: &mut Findings,
) {
    let background = table.background();
    let empty_rows = background.iter().zip(&scores.best).filter(|(background, best)| background > best).count();
    if 2 * empty_rows < background.len() {
        findings.rule_out(Subject::Scores, "the column for \"no object\" loses to a class in most rows");
    }
    // Sigmoids leave every column low where there is no object, and the commonest class's is the least low.
    let is_low = !background.is_empty() && table.activated(median(background)) < MIN_MEDIAN_BACKGROUND;
    if is_low && !reading.head.needs_nms() {
        findings.add(Subject::Scores, "the column for \"no object\" is low in most rows", Weight::Doubtful);
    }

    let typical = median(predictions.iter().map(|prediction| prediction.score));
    let limit = if reading.head.needs_nms() { MAX_MEDIAN_SCORE } else { MAX_MEDIAN_QUERY_SCORE };
    let is_sorted_list = !reading.head.needs_nms() && reading.spec.has(Part::Class);
    if typical > limit && !is_sorted_list {
        let weight = if table.layouts[0].classes > 1 { Weight::Decisive } else { findings.weight_of_rules() };
        findings.add(Subject::Scores, format!("most rows hold an object, with a score of {typical:.2}"), weight);
    }
}

/// Beside an objectness, the classes' scores assume an object, and so are high even in rows that hold none.
fn check_objectness(reading: &Reading, table: &Table, scores: &ClassScores, findings: &mut Findings) {
    let classes = table.layouts[0].classes;
    let objectness = table.column(OutputLayout::objectness_column);
    if objectness.is_empty() {
        if classes > 1 && reading.follows_a_grid() && looks_like_objectness(table, scores) {
            findings.add(Subject::Scores, "the first class's score looks like objectness", Weight::Doubtful);
        }
        return;
    }
    let highest = |values: &[f32]| table.activated(quantile(values.iter().copied(), 1.0));
    let typical_class = table.activated(median(scores.best.iter().copied()));
    let has_no_class = highest(&scores.best) < TRACE && highest(&objectness) >= TRACE;
    let has_a_lone_class = typical_class < CONDITIONAL_SCORE && highest(&scores.best) >= CONFIDENT_SCORE;
    if has_no_class || (has_a_lone_class && highest(&objectness) < TRACE) {
        findings.rule_out(Subject::Scores, "the objectness times the class's score is 0 in every row");
    }
    let is_always_sure = table.activated(median(objectness)) > 0.5;
    if findings.responds && typical_class < CONDITIONAL_SCORE && !is_always_sure {
        findings.add(Subject::Scores, "the classes' scores do not look as if they assumed an object", Weight::Doubtful);
    }
    if classes == 1 && reading.spec.has(Part::Scores) && !is_always_sure {
        findings.steady_class_score = steady_score(table, &scores.best);
    }
}

/// Whether the first class is far below the others in most rows, while those are as high as if they assumed an object.
fn looks_like_objectness(table: &Table, scores: &ClassScores) -> bool {
    const FAR_BELOW: f32 = 0.05;
    let first = table.activated(median(scores.first.iter().copied()));
    let others = table.activated(median(scores.best_of_others.iter().copied()));
    others > CONDITIONAL_SCORE && first < FAR_BELOW * others
}

/// Only an objectness is high on people, a sign and a clock alike. Read as a class, it would follow the picture well.
pub fn objectness_as_a_class(reading: &Reading, run: &Run, things: &[Thing]) -> Option<Fault> {
    if reading.classes()? < 2 || reading.spec.has(Part::Objectness) {
        return None;
    }
    let detections = run.detections_from(reading, CONFIDENT_SCORE);
    let is_given_to = |class: u32, kind: Kind| {
        let of_class = detections.iter().filter(|detection| detection.class == class);
        of_class.filter_map(|detection| thing_found(&detection.bounds, things)).any(|thing| thing.kind == kind)
    };
    let takes_every_kind =
        |class: u32| [Kind::Person, Kind::StopSign, Kind::Clock].into_iter().all(|kind| is_given_to(class, kind));
    let class = detections.iter().map(|detection| detection.class).find(|&class| takes_every_kind(class))?;
    let cause = format!("class {class} is given to people, a sign and a clock alike, as an objectness would be");
    Some(Fault { cause, about: Subject::Motion, is_decisive: true })
}

/// An objectness is far below the classes' scores in rows that hold nothing. Where the two have changed places, the
/// boxes are right, but only that one class is found, and under another's name.
pub fn class_as_objectness(reading: &Reading, table: &Table, run: &Run, things: &[Thing]) -> Option<Fault> {
    const FAR_BELOW: f32 = 0.01;
    if reading.classes()? < 2 || !reading.spec.has(Part::Objectness) || !reading.spec.has(Part::Scores) {
        return None;
    }
    let detections = run.detections_from(reading, CONFIDENT_SCORE);
    let class = detections.iter().find(|detection| thing_found(&detection.bounds, things).is_some())?.class;
    let objectness = table.column(OutputLayout::objectness_column);
    // Some exporters fill the column with ones.
    let is_filled = table.activated(quantile(objectness.iter().copied(), 0.0)) > 0.5;
    let typical_objectness = table.activated(median(objectness));
    let class_values = table.predictions(reading).iter().map(|row| table.class_value(row, class));
    let is_swapped = !is_filled && table.activated(median(class_values)) < FAR_BELOW * typical_objectness;
    let cause = format!("class {class} is far below the objectness in most rows, as if the two were swapped");
    is_swapped.then_some(Fault { cause, about: Subject::FoundThings, is_decisive: true })
}

/// Some trainers leave the score of a lone class as it was at the start. One that is near 1 does no harm.
fn steady_score(table: &Table, scores: &[f32]) -> Option<f32> {
    const MAX_RANGE: f32 = 0.15;
    const HARMLESS: f32 = 0.95;
    let lowest = table.activated(quantile(scores.iter().copied(), 0.0));
    let highest = table.activated(quantile(scores.iter().copied(), 1.0));
    (highest - lowest < MAX_RANGE && (0.2..HARMLESS).contains(&highest)).then_some(highest)
}

/// Boxes have an area, and lie in or near the picture.
fn check_boxes(boxes: &[BoundingBox], size: Size, findings: &mut Findings) {
    if boxes.is_empty() {
        return;
    }
    let nearly_all = |holds: &dyn Fn(&BoundingBox) -> bool| {
        boxes.iter().filter(|bounds| holds(bounds)).count() as f32 >= NEARLY_ALL * boxes.len() as f32
    };
    let width = size.width as f32;
    let height = size.height as f32;
    let is_near = |bounds: &BoundingBox| {
        let [x, y] = bounds.centre();
        let distance = (x / width - 0.5).abs().max((y / height - 0.5).abs());
        distance <= MAX_CENTRE_DISTANCE && (bounds.width() / width).max(bounds.height() / height) <= MAX_BOX_SIZE
    };
    if !nearly_all(&|bounds| bounds.right >= bounds.left && bounds.bottom >= bounds.top) {
        findings.rule_out(Subject::Boxes, "many boxes end before they start");
    }
    if boxes.iter().all(|bounds| bounds.area() == 0.0) {
        findings.rule_out(Subject::Boxes, "no box has an area");
    }
    if boxes.iter().all(|bounds| bounds.right.max(bounds.bottom) <= MAX_FRACTION) {
        findings.rule_out(Subject::Boxes, "every box lies in the first few pixels, as fractions would");
    }
    if !nearly_all(&is_near) {
        findings.rule_out(Subject::Boxes, "many boxes lie far outside the picture");
    }
}

/// Whether the last two box values are nearly always above the first two.
fn are_ordered(predictions: &[Candidate]) -> bool {
    const SHARE: f32 = 0.95;
    let is_ordered = |Candidate { values, .. }: &&Candidate| values[2] > values[0] && values[3] > values[1];
    predictions.iter().filter(is_ordered).count() as f32 > SHARE * predictions.len() as f32
}

/// Coordinates run across and down the picture with their cell. Offsets from a cell do neither, and nor do scores.
/// Motion cannot tell this: boxes that are tied to their cells follow the picture whatever their offsets are.
fn check_for_coordinates(reading: &Reading, size: Size, table: &Table, findings: &mut Findings) {
    let predictions = table.predictions(reading);
    let step = predictions.len().div_ceil(CORRELATED_ROWS).max(1);
    let rows = || predictions.iter().step_by(step);
    let cell_of =
        |row: &Candidate| detect::bounds(&reading.head, size, &Candidate { values: [0.0; 4], ..*row }).centre();
    let cells: Vec<[f32; 2]> = rows().map(cell_of).collect();
    let places = [0, 1].map(|axis| centred(cells.iter().map(|cell| cell[axis].into()).collect()));
    let are_coordinates = |columns: &[Vec<f64>]| {
        let tracks = |place: &[f64]| columns.iter().any(|column| correlation(column, place) >= COORDINATE_CORRELATION);
        places.iter().all(|place| tracks(place))
    };

    let weight = findings.weight_of_rules();
    let box_column = |side: usize| centred(rows().map(|row| row.values[side].into()).collect());
    if are_coordinates(&[0, 1, 2, 3].map(box_column)) {
        findings.add(Subject::Boxes, "the box values grow with their cell's place, so they are not offsets", weight);
    }
    let class_column = |class: u32| centred(rows().map(|row| table.class_value(row, class).into()).collect());
    if are_coordinates(&Vec::from_iter((0..table.layouts[0].classes).map(class_column))) {
        findings.add(Subject::Boxes, "two classes' scores grow with their cell's place, as coordinates do", weight);
    }
}

/// Each box lies near its cell. So, whatever the order of the strides and anchors, the boxes cover the picture, and
/// cross it line by line.
fn coverage_fault(boxes: &[BoundingBox], size: Size) -> Option<&'static str> {
    let xs: Vec<f32> = boxes.iter().map(|bounds| bounds.centre()[0]).collect();
    let ys: Vec<f32> = boxes.iter().map(|bounds| bounds.centre()[1]).collect();
    let covers = |centres: &[f32], side: u32| {
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| quantile(centres.iter().copied(), share) / side as f32);
        high - low >= MIN_SPREAD && (0.35..=0.65).contains(&middle)
    };
    if !covers(&xs, size.width) || !covers(&ys, size.height) {
        return Some("the boxes do not cover the picture, as a grid's do");
    }
    let travel = |centres: &[f32]| centres.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f32>();
    if travel(&ys) > X_TRAVEL_RATIO * travel(&xs) {
        return Some("the boxes run down the picture and not across it, as if x and y were swapped");
    }
    let is_in_lines = travel(&ys) <= MAX_STEP_DOWN * size.height as f32 * boxes.len() as f32;
    (!is_in_lines).then_some("the boxes do not lie near their cells")
}
