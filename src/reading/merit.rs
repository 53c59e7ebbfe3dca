//! How well a model does when it is fed in one way. Fed rightly, it gives few, confident and stable boxes.

use super::binding::Reading;
use super::motion::{FINDS_IOU, is_part_of, thing_found};
use super::rendered::{Kind, Thing};
use super::trial::{CONFIDENT_SCORE, SceneId, Trial, View};
use crate::detect;
use crate::domain::Detection;
use crate::error::Result;
use crate::model::Preprocess;

/// This many boxes on nothing that is drawn are a flood. So is an object in every other row of a grid.
const FLOOD_BOXES: usize = 60;
/// The merit of a flood, which is worse than seeing nothing.
const FLOOD_MERIT: f32 = -10.0;

/// What a model made of some pictures.
#[derive(Clone, Copy, Default)]
pub struct Merit {
    /// Each confident box adds the square of the score that it keeps when the picture is mirrored, and takes away
    /// what it loses. On a rendered picture, a box must also find a drawn thing.
    pub value: f32,
    /// How many confident boxes were stable.
    pub stable: usize,
    /// Whether it found two of the drawn people, or the sign and the clock. One thing alone may be taken for another.
    pub recognises_things: bool,
    pub floods: bool,
}

impl Merit {
    pub fn of(reading: &Reading, trial: &Trial, scenes: &[SceneId], preprocess: &Preprocess) -> Result<Self> {
        let mut merit = Self::default();
        for &scene in scenes {
            let run = trial.run(scene, View::Plain, preprocess)?;
            let things = trial.scene(scene).things.as_deref();
            let plain = run.detections_from(reading, CONFIDENT_SCORE);
            let busy_rows = detect::candidates(&reading.head, &run.outputs(reading), CONFIDENT_SCORE).len();
            let fills_the_grid = reading.head.needs_nms() && 2 * busy_rows > reading.rows();
            let strays_among =
                |things| plain.iter().filter(|found| thing_found(&found.bounds, things).is_none()).count();
            if fills_the_grid || things.map_or(0, strays_among) >= FLOOD_BOXES {
                merit.floods = true;
                merit.value += FLOOD_MERIT;
            } else if !plain.is_empty() {
                let mirrored = trial.run(scene, View::Mirrored, preprocess)?.detections(reading);
                merit.add_boxes(&plain, &mirrored, things);
            }
        }
        Ok(merit)
    }

    fn add_boxes(&mut self, plain: &[Detection], mirrored: &[Detection], things: Option<&[Thing]>) {
        let mut kinds = Vec::new();
        for Detection { class, score, bounds, .. } in plain {
            let counterparts =
                mirrored.iter().filter(|other| other.class == *class && other.bounds.iou(bounds) >= FINDS_IOU);
            let mut kept = counterparts.map(|other| other.score.min(*score)).fold(0.0, f32::max);
            if let Some(things) = things {
                match thing_found(bounds, things) {
                    Some(thing) if kept > 0.0 => kinds.push(thing),
                    None if things.iter().any(|thing| is_part_of(bounds, thing)) => continue,
                    _ => kept = 0.0,
                }
            }
            self.stable += usize::from(kept >= CONFIDENT_SCORE);
            self.value += kept * kept - (score * score - kept * kept);
        }
        self.recognises_things |= are_telling(&kinds);
    }

    /// The merit on both sets of pictures together.
    pub fn and(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            stable: self.stable + other.stable,
            recognises_things: self.recognises_things || other.recognises_things,
            floods: self.floods || other.floods,
        }
    }

    /// Whether the difference is more than chance would give.
    pub fn is_clearly_above(&self, other: &Self) -> bool {
        const FACTOR: f32 = 1.3;
        const MARGIN: f32 = 0.3;
        self.value > FACTOR * other.value.max(0.0) + MARGIN
    }
}

fn are_telling(found: &[&Thing]) -> bool {
    let has = |kind: Kind| found.iter().any(|thing| thing.kind == kind);
    let mut people = found.iter().filter(|thing| thing.kind == Kind::Person);
    let first_person = people.next();
    let has_two_people = first_person.is_some_and(|first| people.any(|other| other.bounds != first.bounds));
    has_two_people || (has(Kind::StopSign) && has(Kind::Clock))
}
