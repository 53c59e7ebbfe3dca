//! Gives a model's classes their names, and checks them against what it calls the drawn things.

use super::binding::Reading;
use super::motion::thing_found;
use super::rendered::Kind;
use super::trial::{CONFIDENT_SCORE, SceneId, Trial, View};
use crate::detect;
use crate::domain::folded;
use crate::error::{Result, bad_input};
use crate::model::{COCO_CLASS_COUNTS, ClassNames, NameSource, Preprocess};
use crate::netspec::Part;

/// What label files call the class of no object, after [`folded`].
const BACKGROUND_NAMES: [&str; 3] = ["background", "???", "n/a"];
/// TensorFlow Lite's label files start with this, although its models number the next name 0.
const TFLITE_PLACEHOLDER: &str = "???";

/// The class numbers that a model gave on the clear picture.
#[derive(Default)]
pub struct ClassesSeen {
    /// For each drawn thing that was found, the class of its best box.
    things: Vec<(Kind, usize)>,
    /// In any row.
    highest: Option<usize>,
}

impl ClassesSeen {
    pub fn on(reading: &Reading, trial: &Trial, preprocess: &Preprocess) -> Result<Self> {
        let run = trial.run(SceneId::Clear, View::Plain, preprocess)?;
        let detections = run.detections_from(reading, CONFIDENT_SCORE);
        let mut things = Vec::new();
        for thing in trial.scene(SceneId::Clear).things.iter().flatten() {
            let best = detections.iter().find(|detection| thing_found(&detection.bounds, &[*thing]).is_some());
            things.extend(best.map(|detection| (thing.kind, detection.class as usize)));
        }
        let rows = detect::candidates(&reading.head, &run.outputs(reading), f32::MIN);
        Ok(Self { things, highest: rows.iter().map(|row| row.class as usize).max() })
    }

    /// The class of the people, if at least two were found and all have the same.
    fn of_people(&self) -> Option<usize> {
        let people = self.things.iter().filter(|(kind, _)| *kind == Kind::Person);
        let classes: Vec<usize> = people.map(|&(_, class)| class).collect();
        (classes.len() >= 2 && classes.iter().all(|&class| class == classes[0])).then(|| classes[0])
    }

    /// What the people are called, if that is another name although these have `person`.
    pub fn misnomer<'a>(&self, names: &'a [String]) -> Option<&'a str> {
        let found = self.of_people()?;
        let is_misnamed = person_class(names)? != found;
        names.get(found).filter(|_| is_misnamed).map(String::as_str)
    }

    /// Whether these names are right for the people and for the sign or the clock, which tells COCO's numberings apart.
    fn prove(&self, names: &[String]) -> bool {
        let is_right = |&(kind, class): &(Kind, usize)| names.get(class).is_some_and(|name| name == coco_name(kind));
        let has_other_thing = self.things.iter().any(|seen| seen.0 != Kind::Person && is_right(seen));
        has_other_thing && self.of_people().is_none_or(|class| is_right(&(Kind::Person, class)))
    }
}

fn coco_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Person => "person",
        Kind::StopSign => "stop sign",
        Kind::Clock => "clock",
    }
}

fn is_background(name: &str) -> bool {
    BACKGROUND_NAMES.contains(&folded(name).as_str())
}

fn person_class(names: &[String]) -> Option<usize> {
    names.iter().position(|name| folded(name) == coco_name(Kind::Person))
}

/// `given` are the rig file's names or else the metadata's. `in_metadata` is how many the metadata has.
pub fn resolve(
    given: Option<ClassNames>,
    in_metadata: Option<usize>,
    reading: &Reading,
    seen: &ClassesSeen,
) -> Result<ClassNames> {
    let mut names = match (reading.classes(), given) {
        (Some(count), given) => {
            ClassNames::resolve(given.map(|given| without_background(given, reading)), Some(count))?
        }
        (None, Some(given)) => from_first_class(ClassNames::resolve(Some(given), in_metadata)?, reading, seen),
        (None, None) => coco_numbering(reading, seen)?,
    };
    let count = names.names.len();
    if let Some(class) = seen.highest.filter(|&class| class >= count) {
        return Err(bad_input!(
            "the model gives class {class}, but there are only {count} class names; set `model.labels` to all of them"
        ));
    }
    if let Some(name) = seen.misnomer(&names.names) {
        if names.source == NameSource::Coco {
            return Ok(ClassNames::numbered(count));
        }
        names.warning = Some(format!(
            "the model calls the people in a test picture `{name}`, and not `person`; check that `model.labels` is in \
             the model's order, and that `pitviper inspect` reads the scores from the right columns"
        ));
    }
    Ok(names)
}

/// A list with a name for the column of "no object" loses that name.
fn without_background(mut given: ClassNames, reading: &Reading) -> ClassNames {
    let parts = reading.spec.tensors.iter().flat_map(|tensor| &tensor.columns);
    let mut score_parts = parts.filter(|part| matches!(part, Part::Background | Part::Scores));
    if reading.spec.has(Part::Background) && reading.classes() == given.names.len().checked_sub(1) {
        let index = if score_parts.next() == Some(&Part::Background) { 0 } else { given.names.len() - 1 };
        given.names.remove(index);
    }
    given
}

/// The names at the numbers that the model gives them.
fn from_first_class(mut given: ClassNames, reading: &Reading, seen: &ClassesSeen) -> ClassNames {
    let shift_seen = seen.of_people().zip(person_class(&given.names)).map(|(found, named)| found as i64 - named as i64);
    let first_name = given.names.first().cloned().unwrap_or_default();
    let starts_at_one = reading.spec.first_class.map_or(shift_seen == Some(1), |first| first == 1);
    if starts_at_one && !is_background(&first_name) {
        given.names.insert(0, BACKGROUND_NAMES[0].into());
    } else if !starts_at_one && first_name == TFLITE_PLACEHOLDER && shift_seen != Some(0) {
        given.names.remove(0);
    }
    given
}

/// For a model that gives class numbers and no names. COCO's classes are numbered in four ways.
fn coco_numbering(reading: &Reading, seen: &ClassesSeen) -> Result<ClassNames> {
    let mut numberings = Vec::new();
    for count in COCO_CLASS_COUNTS {
        numberings.push(ClassNames::resolve(None, Some(count))?);
    }
    let mut from_one = ClassNames::resolve(None, Some(COCO_CLASS_COUNTS[0]))?;
    from_one.names.insert(0, BACKGROUND_NAMES[0].into());
    numberings.push(from_one);
    if let Some(index) = numberings.iter().position(|numbering| seen.prove(&numbering.names)) {
        return Ok(numberings.swap_remove(index));
    }
    let first_class = reading.spec.first_class.unwrap_or(0) as usize;
    let index = numberings.iter().position(|numbering| person_class(&numbering.names) == Some(first_class));
    let assumed = numberings.swap_remove(index.unwrap_or(0));
    let warning = format!(
        "the model does not name its classes, so COCO's are assumed, with `person` as class {first_class}; set \
         `model.labels`"
    );
    Ok(ClassNames { warning: Some(warning), ..assumed })
}
