//! Whether a reading's boxes follow the picture when it is mirrored or shifted, and fit the things drawn in it.

use super::binding::Reading;
use super::rendered::{Kind, Thing};
use super::trial::{CONFIDENT_SCORE, SceneId, Trial, View};
use crate::domain::{BoundingBox, Detection};
use crate::error::Result;
use crate::model::Preprocess;

/// Only this many of a picture's best boxes are followed.
const MAX_FOLLOWED: usize = 20;
/// A box finds a drawn thing if it overlaps it this much.
pub const FINDS_IOU: f32 = 0.6;
/// A box inside a drawn thing, and this small beside it, may be a part such as a face. Nothing is known of its size.
const MAX_PART_SHARE: f32 = 0.15;
const FIT_OF_A_PART: f32 = 0.75;
/// The least weight and quality that prove a reading. One box with a score of 0.45 has that weight.
const MIN_WEIGHT: f32 = 0.2;
const MIN_QUALITY: f32 = 0.6;
/// A reading is ruled out only by boxes this sure.
const SURE_SCORE: f32 = 0.5;
/// A box that overlaps its counterpart less than this has not followed the picture.
const LOST_IOU: f32 = 0.3;
/// A box proves nothing if it would overlap its counterpart this much without following the picture.
const CHANCE_IOU: f32 = 0.5;

/// How a reading's boxes behaved on some pictures.
#[derive(Clone, Default)]
pub struct Motion {
    /// The sum of the squared scores of the confident boxes.
    weight: f32,
    /// The same, each times the lowest of its overlaps: with itself in the other views, and with a drawn thing.
    agreement: f32,
    /// What rules the reading out, as a clause.
    pub contradiction: Option<&'static str>,
}

impl Motion {
    /// From 0 to 1: like a mean IoU.
    pub fn quality(&self) -> f32 {
        if self.weight > 0.0 { self.agreement / self.weight } else { 0.0 }
    }

    pub fn is_convincing(&self) -> bool {
        self.contradiction.is_none() && self.weight >= MIN_WEIGHT && self.quality() >= MIN_QUALITY
    }

    /// Whether there were confident boxes, and they did not behave.
    pub fn is_suspect(&self) -> bool {
        self.weight >= MIN_WEIGHT && self.quality() < MIN_QUALITY
    }

    /// Runs the model on each scene in three views.
    pub fn of(reading: &Reading, trial: &Trial, scenes: &[SceneId], preprocess: &Preprocess) -> Result<Self> {
        let mut motion = Self::default();
        for &scene in scenes {
            let run = |view: View| trial.run(scene, view, preprocess);
            let plain_run = run(View::Plain)?;
            let mut plain = plain_run.detections_from(reading, CONFIDENT_SCORE);
            plain.truncate(MAX_FOLLOWED);
            if plain.is_empty() {
                continue;
            }
            let mirrored_run = run(View::Mirrored)?;
            let views = Views {
                plain,
                mirrored: mirrored_run.detections(reading),
                unmoved: plain_run.detections_unmoved_in(&mirrored_run, reading),
                shifted: run(View::Shifted)?.detections(reading),
            };
            motion.add(&views, trial.scene(scene).things.as_deref());
        }
        Ok(motion)
    }

    fn add(&mut self, views: &Views, things: Option<&[Thing]>) {
        for Detection { bounds, score, .. } in &views.plain {
            let follows = best_iou(bounds, &views.mirrored).min(best_iou(bounds, &views.shifted));
            let fits = things.map_or(1.0, |things| fit(bounds, things));
            // A box in the middle, or one of a crowd, has a counterpart however it is read.
            let could_be_chance = things.is_none() && best_iou(bounds, &views.unmoved) >= CHANCE_IOU;
            if could_be_chance {
                continue;
            }
            self.weight += score * score;
            self.agreement += score * score * follows.min(fits);
        }
        if views.sees_the_same_thing_elsewhere() {
            self.contradiction = Some("the boxes do not follow the picture when it is mirrored or shifted");
        }
        if things.is_some_and(|things| misshapes_people(&views.plain, things)) {
            self.contradiction = Some("the boxes lie on the people in a test picture, but have the wrong shape");
        }
    }
}

/// Whether most of the confident boxes in the clear picture repeat a better one.
pub fn repeats_boxes(reading: &Reading, trial: &Trial, preprocess: &Preprocess) -> Result<bool> {
    let boxes = trial.run(SceneId::Clear, View::Plain, preprocess)?.detections_from(reading, CONFIDENT_SCORE);
    let is_repeat = |&index: &usize| best_iou(&boxes[index].bounds, &boxes[..index]) >= FINDS_IOU;
    Ok(2 * (0..boxes.len()).filter(is_repeat).count() > boxes.len())
}

/// The boxes in each view of one picture, best first and all in its own pixels.
struct Views {
    plain: Vec<Detection>,
    mirrored: Vec<Detection>,
    /// What `mirrored` would hold if the model took no notice of the mirror.
    unmoved: Vec<Detection>,
    shifted: Vec<Detection>,
}

impl Views {
    /// Whether the model is sure of the same class in every view, and no box is where it was.
    fn sees_the_same_thing_elsewhere(&self) -> bool {
        let class = self.plain[0].class;
        let is_sure = |view: &&Vec<Detection>| view.iter().any(|seen| seen.class == class && seen.score >= SURE_SCORE);
        let follows = |detection: &Detection| {
            best_iou(&detection.bounds, &self.mirrored).max(best_iou(&detection.bounds, &self.shifted)) >= LOST_IOU
        };
        [&self.plain, &self.mirrored, &self.shifted].iter().all(is_sure) && !self.plain.iter().any(follows)
    }
}

fn best_iou(bounds: &BoundingBox, detections: &[Detection]) -> f32 {
    detections.iter().map(|detection| detection.bounds.iou(bounds)).fold(0.0, f32::max)
}

/// From 0 to 1: how well a box sits on one of the drawn things.
fn fit(bounds: &BoundingBox, things: &[Thing]) -> f32 {
    let fit_to = |thing: &Thing| if is_part_of(bounds, thing) { FIT_OF_A_PART } else { bounds.iou(&thing.bounds) };
    things.iter().map(fit_to).fold(0.0, f32::max)
}

pub fn is_part_of(bounds: &BoundingBox, thing: &Thing) -> bool {
    let is_inside = bounds.within(&thing.bounds).area() > 0.7 * bounds.area();
    is_inside && bounds.area() < MAX_PART_SHARE * thing.bounds.area()
}

/// The drawn thing that a box finds.
pub fn thing_found<'a>(bounds: &BoundingBox, things: &'a [Thing]) -> Option<&'a Thing> {
    things.iter().find(|thing| thing.bounds.iou(bounds) >= FINDS_IOU)
}

/// Whether two people have a sure box that is centred on them and does not fit, and none has one that does.
fn misshapes_people(detections: &[Detection], things: &[Thing]) -> bool {
    const MAX_OFFSET_IN_HEIGHTS: f32 = 0.07;
    const FITS_IOU: f32 = 0.45;
    let mut misshapen = 0;
    for person in things.iter().filter(|thing| thing.kind == Kind::Person) {
        if best_iou(&person.bounds, detections) >= FITS_IOU {
            return false;
        }
        let [x, y] = person.bounds.centre();
        let is_centred = |Detection { bounds, score, .. }: &Detection| {
            let offset = (bounds.centre()[0] - x).hypot(bounds.centre()[1] - y);
            *score >= SURE_SCORE
                && offset < MAX_OFFSET_IN_HEIGHTS * person.bounds.height()
                && !is_part_of(bounds, person)
        };
        misshapen += usize::from(detections.iter().any(is_centred));
    }
    misshapen >= 2
}
