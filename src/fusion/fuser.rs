//! Joins the parts of fusion for one set of frames.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::drift::Drift;
use super::merge::{Merged, merge};
use super::regions::{Regions, is_masked};
use super::tracker::Tracker;
use super::{Geometry, temperature};
use crate::config::{Calibration, Config, Line, Mask, TrackingConfig, Zone};
use crate::domain::{
    Alignment, BoundingBox, Camera, Detection, FrameSet, Object, PerCamera, Sighting, Size, ZoneEvent, rounded,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub calibration: Option<Calibration>,
    pub visible_size: Option<Size>,
    pub min_score: f32,
    pub tracking: TrackingConfig,
    pub zones: Vec<Zone>,
    pub lines: Vec<Line>,
    pub masks: Vec<Mask>,
}

impl Settings {
    pub fn of(config: &Config) -> Self {
        Self {
            calibration: config.calibration.clone(),
            visible_size: config.visible_size(),
            min_score: config.model.min_score,
            tracking: config.tracking.clone(),
            zones: config.zones.clone(),
            lines: config.lines.clone(),
            masks: config.masks.clone(),
        }
    }
}

pub struct Fused {
    pub objects: Vec<Object>,
    pub events: Vec<ZoneEvent>,
    pub occupancy: BTreeMap<Arc<str>, u32>,
    pub alignment: Alignment,
    pub misalignment_px: Option<f32>,
    /// Tracks dropped at the cap.
    pub over_cap: u64,
}

pub struct Fuser {
    settings: Settings,
    pub geometry: Geometry,
    /// The space that the tracks and the drift are in.
    space: (Camera, Size),
    drift: Drift,
    tracker: Tracker,
    regions: Regions,
}

impl Fuser {
    pub fn new(settings: Settings) -> Self {
        let (geometry, mut regions) =
            (Geometry::new(settings.calibration.clone(), settings.visible_size), Regions::default());
        regions.configure(&settings.zones, &settings.lines);
        Self {
            settings,
            space: geometry.space(),
            geometry,
            drift: Drift::default(),
            tracker: Tracker::default(),
            regions,
        }
    }

    /// Takes new settings, and keeps the tracks.
    pub fn configure(&mut self, settings: Settings) {
        if (&settings.calibration, settings.visible_size) != (&self.settings.calibration, self.settings.visible_size) {
            (self.geometry, self.drift) =
                (Geometry::new(settings.calibration.clone(), settings.visible_size), Drift::default());
        }
        self.regions.configure(&settings.zones, &settings.lines);
        self.settings = settings;
    }

    /// [`Self::geometry`] must have observed `set`.
    pub fn fuse(&mut self, set: &FrameSet, sightings: &[Sighting], classes: &[Arc<str>]) -> Fused {
        let (now, min_score, tracked) =
            (set.captured(), self.settings.min_score, self.settings.tracking.enabled && !set.is_still());
        if std::mem::replace(&mut self.space, self.geometry.space()) != self.space || set.is_still() {
            self.drift = Drift::default();
            self.tracker.clear();
        }
        self.tracker.advance(now, if tracked { self.settings.tracking.max_age_s } else { 0.0 });
        let mut merged = self.combine(set, sightings, classes);
        merged.retain(|this| {
            !is_masked(&self.settings.masks, &classes[this.detection.class as usize], &this.detection.bounds)
        });
        merged.sort_by(|a, b| b.detection.score.total_cmp(&a.detection.score));
        let detections: Vec<Detection> = merged.iter().map(|this| this.detection).collect();
        let (ids, over_cap) =
            if tracked { self.tracker.update(&detections, min_score, classes) } else { (vec![None; merged.len()], 0) };
        self.tracker.ended.drain(..).for_each(|track| self.regions.forget(track));

        let (frame, to_infrared, back) =
            (self.space.1.bounds(), self.geometry.to_infrared(), self.drift.correction().map(|by| -by));
        let mut objects = Vec::with_capacity(merged.len());
        for (Merged { detection, seen_by }, track) in merged.into_iter().zip(ids) {
            // What only a wider infrared view sees stays outside the frame rather than being lost.
            let inside = detection.bounds.within(&frame);
            let (bounds, label) = (
                if inside.area() * 2.0 >= detection.bounds.area() { inside } else { detection.bounds },
                &classes[detection.class as usize],
            );
            let zones = track.map_or_else(Vec::new, |track| self.regions.visit(track, label, &bounds, &frame, now));
            if detection.score >= min_score {
                objects.push(Object {
                    label: label.clone(),
                    score: rounded(detection.score, 4).max(min_score),
                    bounds: bounds.edges().map(|edge| rounded(edge, 1)).into(),
                    seen_by: Cow::Borrowed(
                        &Camera::BOTH[usize::from(!seen_by.visible)..1 + usize::from(seen_by.infrared)],
                    ),
                    track,
                    max_temperature_c: set.infrared.as_ref().and_then(|slot| {
                        temperature::max_celsius(&slot.frame, &to_infrared.bounds(&bounds.moved(back)))
                    }),
                    zones,
                });
            }
        }
        Fused {
            objects,
            events: std::mem::take(&mut self.regions.events),
            occupancy: self.regions.occupancy(),
            alignment: if self.drift.suspect { Alignment::Suspect } else { self.geometry.alignment() },
            misalignment_px: self.drift.pixels().map(|pixels| rounded(pixels, 1)),
            over_cap,
        }
    }

    /// Brings each sighting into the published space and to the newest frame's time, and merges them.
    fn combine(&mut self, set: &FrameSet, sightings: &[Sighting], classes: &[Arc<str>]) -> Vec<Merged> {
        let (from_infrared, correction, frame) =
            (self.geometry.infrared_to_space(), self.drift.correction(), self.space.1.bounds());
        let mut lists: PerCamera<Vec<Detection>> = PerCamera::default();
        for sighting in sightings {
            let list = &mut lists[sighting.space];
            list.extend_from_slice(&sighting.detections);
            if sighting.space == Camera::Infrared {
                list.iter_mut().for_each(|this| this.bounds = from_infrared.bounds(&this.bounds).moved(correction));
            }
            if let Some(age) = set[sighting.space]
                .as_ref()
                .map(|slot| set.captured().since(slot.frame.captured))
                .filter(|age| age.as_millis() >= 2)
            {
                self.tracker.catch_up(list, age.as_secs_f32(), classes);
            }
        }
        let ([_, _], Some((_, infrared))) = (sightings, set.both()) else {
            let alone = |sighting: &Sighting| {
                lists[sighting.space].iter().map(|&detection| Merged { detection, seen_by: sighting.shown }).collect()
            };
            return sightings.first().map_or_else(Vec::new, alone);
        };
        let view = from_infrared.bounds(&infrared.frame.size().bounds()).moved(correction).within(&frame);
        if !infrared.reused && !set.is_still() {
            let raw = lists
                .infrared
                .iter()
                .map(|&this| Detection { bounds: this.bounds.moved(correction.map(|by| -by)), ..this });
            self.drift.observe(&lists.visible, &raw.collect::<Vec<_>>(), &view, frame.width());
        }
        merge(&lists.visible, &lists.infrared, frame.width(), |bounds: &BoundingBox| bounds.within(&view))
    }
}
