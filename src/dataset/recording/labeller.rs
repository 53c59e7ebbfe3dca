//! Runs the rig's model on a pair: once to judge its interest, and as thoroughly as the device allows for its boxes.

use std::time::Duration;

use super::mirror::{join, mirror_of, mirrored, mirrored_back};
use crate::config::{Config, ZoomConfig};
use crate::detect::{Detector, Zoom, ZoomSettings};
use crate::domain::{BoundingBox, Camera, Frame, FrameSet, Homography, Object, PerCamera, Sighting, Timestamp};
use crate::error::{Result, bad_input, failure};
use crate::fusion::{self, Fuser};

/// If labelling one pair takes longer than this, the next get less effort.
const AFFORDABLE: Duration = Duration::from_secs(5);
/// The interest of a pair without objects, of one whose objects both cameras find, and the most that is added for
/// those which only one of them finds. At night that is every object, and more would leave no pairs of the day.
const EMPTY_INTEREST: f32 = 0.25;
const AGREED_INTEREST: f32 = 1.0;
const DISAGREED_INTEREST: f32 = 0.75;
/// In a tile a near object is larger than the model knows it, and its parts are found as faint objects of their own.
/// A fragment has this share of its box inside its object's, and at most that share of its score.
const FRAGMENT_INSIDE: f32 = 0.8;
const FRAGMENT_SCORE: f32 = 0.6;

/// How many runs of the model go into a pair's boxes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Effort {
    Plain,
    Mirrored,
    Tiled,
}

impl Effort {
    fn in_words(self) -> &'static str {
        match self {
            Self::Plain => "fused",
            Self::Mirrored => "fused, also mirrored",
            Self::Tiled => "fused with every tile, also mirrored",
        }
    }
}

/// A pair's boxes in the visible picture, and how they were made.
pub struct ModelLabels {
    pub objects: Vec<Object>,
    pub method: &'static str,
}

/// The rig's detector and fusion, with no memory of earlier pairs.
pub struct Labeller {
    detector: Detector,
    fuser: Fuser,
    /// For the cameras whose frames have more detail than the model sees at once.
    tiles: Zoom,
    effort: Effort,
}

impl Labeller {
    pub fn new(config: &Config, detector: Detector, frames: PerCamera<&Frame>) -> Self {
        let mut config = config.without_rules();
        // An object under a mask would be left unlabelled, and so be taught as background.
        config.masks.clear();
        let tiled = |camera: Camera| detector.gains_from_zoom(camera, frames[camera].size()).then(ZoomConfig::default);
        let cameras = PerCamera::from_fn(tiled);
        Self {
            effort: if cameras.present().next().is_some() { Effort::Tiled } else { Effort::Mirrored },
            tiles: Zoom::new(ZoomSettings { cameras, min_score: config.model.min_score }),
            fuser: Fuser::new(fusion::Settings::of(&config)),
            detector,
        }
    }

    /// Higher the more surely one camera finds something that the other should see too, and does not.
    pub fn interest(&mut self, set: &FrameSet) -> Result<f32> {
        let set = self.observe(set)?;
        let mut sightings = Vec::new();
        for camera in Camera::BOTH {
            sightings.extend(self.detect(&set.only(camera), &Homography::IDENTITY, Effort::Plain)?);
        }
        let objects = self.fuse(&set, &sightings);
        if objects.is_empty() {
            return Ok(EMPTY_INTEREST);
        }
        let infrared_view = set.sizes().infrared.unwrap_or_default().bounds();
        let infrared_view = self.fuser.geometry.infrared_to_space().bounds(&infrared_view);
        let is_disputed = |object: &&Object| object.seen_by.len() == 1 && is_mostly_in(&object.bounds, &infrared_view);
        let disagreement: f32 = objects.iter().filter(is_disputed).map(|object| object.score).sum();
        Ok(AGREED_INTEREST + DISAGREED_INTEREST * disagreement.min(1.0))
    }

    pub fn label(&mut self, set: &FrameSet) -> Result<ModelLabels> {
        let started = Timestamp::now();
        let effort = self.effort;
        let set = self.observe(set)?;
        let to_infrared = self.fuser.geometry.to_infrared();
        let sightings = self.detect(&set, &to_infrared, effort)?;
        let mut objects = self.fuse(&set, &sightings);
        if effort >= Effort::Mirrored {
            let sizes = PerCamera::from_fn(|camera| set.sizes()[camera].unwrap_or_default());
            let between_mirrored = mirror_of(sizes.visible).then(&to_infrared).then(&mirror_of(sizes.infrared));
            let sightings = self.detect(&mirrored(&set), &between_mirrored, effort)?;
            let sightings: Vec<_> = sightings.iter().map(|found| mirrored_back(found, sizes[found.space])).collect();
            objects = join(objects, self.fuse(&set, &sightings));
        }
        if effort == Effort::Tiled {
            objects = without_fragments(&objects);
        }
        if started.elapsed() > AFFORDABLE && effort > Effort::Plain {
            self.effort = if effort == Effort::Tiled { Effort::Mirrored } else { Effort::Plain };
            let method = self.effort.in_words();
            log::info!("labelling a pair took over {} s, so the next ones are only {method}", AFFORDABLE.as_secs());
        }
        Ok(ModelLabels { objects, method: effort.in_words() })
    }

    /// Gives the pair as stills, so that nothing is tracked and every tile is looked at.
    fn observe(&mut self, set: &FrameSet) -> Result<FrameSet> {
        let still = |camera: Camera| set[camera].as_ref().map(|slot| Frame { still: true, ..slot.frame.clone() });
        let set = FrameSet::fresh(still(Camera::Visible), still(Camera::Infrared));
        self.fuser.observe(&set);
        match self.fuser.geometry.misfit() {
            Some(misfit) => Err(bad_input!("{misfit}, and record into a new folder")),
            None => Ok(set),
        }
    }

    fn detect(&mut self, set: &FrameSet, to_infrared: &Homography, effort: Effort) -> Result<Vec<Sighting>> {
        let zoom = if effort == Effort::Tiled { &mut self.tiles } else { &mut Zoom::default() };
        let findings = self.detector.detect(set, to_infrared, zoom)?;
        if !findings.not_finite.is_empty() {
            return Err(failure!("the network gave NaN or infinity for a pair; set `model.engine.precision: fp32`"));
        }
        Ok(findings.sightings)
    }

    /// Only the objects in the visible picture, where the labels are.
    fn fuse(&mut self, set: &FrameSet, sightings: &[Sighting]) -> Vec<Object> {
        let (_, size) = self.fuser.geometry.space();
        let mut objects = self.fuser.fuse(set, sightings, self.detector.classes()).objects;
        objects.retain(|object| size.bounds().contains(&object.bounds) && object.bounds.area() > 0.0);
        objects
    }
}

fn without_fragments(objects: &[Object]) -> Vec<Object> {
    let is_fragment_of = |part: &Object, whole: &Object| {
        let is_inside = part.bounds.within(&whole.bounds).area() >= FRAGMENT_INSIDE * part.bounds.area();
        is_inside && part.label == whole.label && part.score < FRAGMENT_SCORE * whole.score
    };
    objects.iter().filter(|part| !objects.iter().any(|whole| is_fragment_of(part, whole))).cloned().collect()
}

fn is_mostly_in(bounds: &BoundingBox, view: &BoundingBox) -> bool {
    bounds.within(view).area() * 2.0 >= bounds.area()
}
