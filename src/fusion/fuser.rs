//! Runs the steps of fusion for one set of frames.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Geometry;
use super::drift::Drift;
use super::hotspots::heat_map;
use super::merge::{Merged, merge};
use super::regions::{RegionWatch, Regions, is_masked};
use super::scene::Scene;
use super::settings::Settings;
use super::temperature::max_celsius;
use super::tracker::{Tracked, Tracker};
use crate::domain::{
    Alignment, BoundingBox, Camera, Detection, Frame, FrameSet, Homography, Object, PerCamera, Sighting, Size, Symptom,
    Temperatures, ZoneEvent, rounded,
};

/// Boxes from a frame that is at least this much older than the newest of its set are moved along their tracks.
const MIN_CATCH_UP_AGE: Duration = Duration::from_millis(2);
/// A zone that is watched for a rise is measured in this many cells each way.
const RISE_DIVISIONS: usize = 10;
const SCORE_DECIMALS: i32 = 4;
const PIXEL_DECIMALS: i32 = 1;

/// Fusion's part of one message.
pub struct Fused {
    /// Best first.
    pub objects: Vec<Object>,
    pub events: Vec<ZoneEvent>,
    /// How many tracks are in each zone, by its name.
    pub occupancy: BTreeMap<Arc<str>, u32>,
    pub alignment: Alignment,
    /// `None` until it has been measured.
    pub misalignment_px: Option<f32>,
    /// How many tracks were dropped at the cap.
    pub over_cap: u64,
    /// What keeps a zone, line or mask from working.
    pub symptoms: Vec<Symptom>,
}

/// What is left to say when the rig stops seeing while zones are occupied.
pub struct Vacated {
    /// A `leave` for every stay.
    pub events: Vec<ZoneEvent>,
    /// Zero for every zone.
    pub occupancy: BTreeMap<Arc<str>, u32>,
}

/// Turns sightings into objects, and holds what lasts from one message to the next.
pub struct Fuser {
    settings: Settings,
    pub geometry: Geometry,
    /// The camera in whose pixels the tracks and the drift are, and its size.
    space: (Camera, Size),
    drift: Drift,
    tracker: Tracker,
    scene: Scene,
    /// The size of the scene in which the regions have seen their visitors.
    visited_scene: Option<Size>,
    regions: Regions,
    watch: RegionWatch,
}

impl Fuser {
    pub fn new(settings: Settings) -> Self {
        let geometry = Geometry::new(settings.calibration.clone(), settings.visible_size);
        let space = geometry.space();
        let mut regions = Regions::default();
        regions.configure(&settings.zones, &settings.lines);
        Self {
            scene: Scene::new(&settings),
            settings,
            geometry,
            space,
            drift: Drift::default(),
            tracker: Tracker::default(),
            visited_scene: None,
            regions,
            watch: RegionWatch::default(),
        }
    }

    /// Takes new settings, and keeps the tracks.
    pub fn configure(&mut self, settings: Settings) {
        let has_other_geometry = settings.calibration != self.settings.calibration
            || settings.visible_size != self.settings.visible_size
            || settings.scene_camera != self.settings.scene_camera;
        if has_other_geometry {
            self.geometry = Geometry::new(settings.calibration.clone(), settings.visible_size);
            self.drift = Drift::default();
        }
        self.regions.configure(&settings.zones, &settings.lines);
        self.scene.configure(&settings);
        self.watch = RegionWatch::default();
        self.settings = settings;
    }

    /// Takes note of the sizes of these frames.
    pub fn observe(&mut self, set: &FrameSet) {
        self.geometry.observe(set);
        self.scene.observe(set, &self.settings);
    }

    /// The size that the regions' points refer to, if there are any and only a frame has told it.
    pub fn learnt_scene_size(&self) -> Option<Size> {
        self.scene.learnt_size().filter(|_| self.settings.has_regions())
    }

    /// Takes the [`Self::learnt_scene_size`] of an earlier run.
    pub fn recall_scene_size(&mut self, size: Size) {
        self.scene.recall(size);
    }

    /// From the regions' points to the pixels of the boxes. While it is `None`, no region acts.
    fn scene_to_space(&self) -> Option<Homography> {
        let (_, size) = self.geometry.space();
        Some(Homography::stretch(self.scene.size()?, size))
    }

    /// The size that the rig file's pixels refer to, once it is known.
    pub fn scene_size(&self) -> Option<Size> {
        self.scene.size()
    }

    /// The hottest spot of each zone in an infrared frame. `None` if the frame is not radiometric.
    pub fn temperatures(&self, infrared: &Frame) -> Option<Temperatures> {
        let ceiling_c = infrared.radiometry?.celsius(u16::MAX);
        let to_space = self.geometry.infrared_to_space();
        let mut temperatures = Temperatures { ceiling_c, ..Temperatures::default() };
        let divisions = |zone| if self.settings.watched_for_rise.contains(&zone) { RISE_DIVISIONS } else { 1 };
        if self.settings.watches_all_heat {
            let [_, _, right, bottom] = infrared.size().bounds().edges();
            let corners = [[0.0, 0.0], [right, 0.0], [right, bottom], [0.0, bottom]];
            temperatures.whole_picture = heat_map(infrared, &corners, divisions(None), &to_space);
        }
        let Some(scene_to_space) = self.scene_to_space() else { return Some(temperatures) };
        let to_infrared = scene_to_space.then(&self.geometry.to_infrared());
        for zone in &self.settings.zones {
            let polygon: Vec<_> = zone.polygon.iter().map(|&corner| to_infrared.point(corner)).collect();
            let map = heat_map(infrared, &polygon, divisions(Some(zone.name.clone())), &to_space);
            temperatures.zones.extend(map.map(|map| (zone.name.clone(), map)));
        }
        Some(temperatures)
    }

    /// How long an object may go unseen and keep its track.
    pub fn max_track_age(&self) -> Duration {
        Duration::from_secs_f32(self.settings.tracking.max_age_s)
    }

    /// How many tracks are in each zone, by its name.
    pub fn occupancy(&self) -> BTreeMap<Arc<str>, u32> {
        self.regions.occupancy()
    }

    /// Ends every track, if any zone is occupied.
    pub fn vacate(&mut self) -> Option<Vacated> {
        if !self.regions.owes_a_leave() {
            return None;
        }
        self.tracker.clear();
        self.regions.forget_all();
        Some(Vacated { events: self.regions.take_events(), occupancy: self.regions.occupancy() })
    }

    /// Fuses what the detector found in `set`, which must have been given to [`Self::observe`].
    pub fn fuse(&mut self, set: &FrameSet, sightings: &[Sighting], classes: &[Arc<str>]) -> Fused {
        self.follow_the_picture(set);
        let max_age_s = if self.is_tracking(set) { self.settings.tracking.max_age_s } else { 0.0 };
        self.tracker.advance(set.captured(), max_age_s);

        let mut merged = self.combine(set, sightings, classes);
        if let Some(to_scene) = self.space_to_scene() {
            merged.retain(|Merged { detection, .. }| {
                let label = &classes[detection.class as usize];
                !is_masked(&self.settings.masks, label, &to_scene.bounds(&detection.bounds))
            });
        }
        merged.sort_by(|first, second| second.detection.score.total_cmp(&first.detection.score));

        let tracked = self.track(set, &merged, classes);
        let mut objects = self.objects(set, &merged, &tracked.ids, classes);
        self.visit_regions(&mut objects, set);
        let symptom = self.watch.observe(&self.settings, set, &self.geometry, self.scene.size(), classes);
        Fused {
            objects,
            events: self.regions.take_events(),
            occupancy: self.regions.occupancy(),
            alignment: if self.drift.is_suspect() { Alignment::Suspect } else { self.geometry.alignment() },
            misalignment_px: self.drift.pixels().map(|pixels| rounded(pixels, PIXEL_DECIMALS)),
            over_cap: tracked.over_cap,
            symptoms: symptom.into_iter().collect(),
        }
    }

    /// Carries what is remembered over to the pixels of `set`.
    fn follow_the_picture(&mut self, set: &FrameSet) {
        let space = self.geometry.space();
        if space != self.space {
            let (_, before) = self.space;
            let (_, size) = space;
            self.space = space;
            self.tracker.resize(before, size);
            self.drift = Drift::default();
        }
        // Tracks and drift mean nothing in an unrelated image.
        if set.is_still() {
            self.drift = Drift::default();
            self.tracker.clear();
        }
        // In a scene of another size, the same points are other places.
        if self.scene.size() != self.visited_scene {
            self.visited_scene = self.scene.size();
            self.regions.forget_all();
        }
    }

    fn space_to_scene(&self) -> Option<Homography> {
        let (_, size) = self.space;
        Some(Homography::stretch(size, self.scene.size()?))
    }

    fn is_tracking(&self, set: &FrameSet) -> bool {
        self.settings.tracking.enabled && !set.is_still()
    }

    /// The whole frame, in the published space.
    fn frame_bounds(&self) -> BoundingBox {
        let (_, size) = self.space;
        size.bounds()
    }

    /// Merges the two cameras' sightings, and measures the drift from them. A single sighting is passed on.
    fn combine(&mut self, set: &FrameSet, sightings: &[Sighting], classes: &[Arc<str>]) -> Vec<Merged> {
        let detections = self.aligned_detections(set, sightings, classes);
        let infrared = match set.both() {
            Some((_, infrared)) if sightings.len() == 2 => infrared,
            _ => {
                let Some(sighting) = sightings.first() else { return Vec::new() };
                let unmerged = |&detection| Merged { detection, seen_by: sighting.shown };
                return detections[sighting.space].iter().map(unmerged).collect();
            }
        };

        let frame = self.frame_bounds();
        let infrared_view = self.geometry.infrared_to_space().bounds(&infrared.frame.size().bounds());
        let shared_view = infrared_view.moved(self.drift.correction()).within(&frame);
        if !infrared.reused && !set.is_still() {
            // The drift is the whole misalignment, so it is measured without the correction that it has given.
            let mut uncorrected = detections.infrared.clone();
            for detection in &mut uncorrected {
                detection.bounds = detection.bounds.moved(self.drift.inverse_correction());
            }
            self.drift.observe(&detections.visible, &uncorrected, &shared_view, frame.width());
        }
        merge(&detections.visible, &detections.infrared, &shared_view, frame.width())
    }

    /// Each camera's detections, brought into the published space and to the newest frame's time.
    fn aligned_detections(
        &self,
        set: &FrameSet,
        sightings: &[Sighting],
        classes: &[Arc<str>],
    ) -> PerCamera<Vec<Detection>> {
        let from_infrared = self.geometry.infrared_to_space();
        let mut aligned: PerCamera<Vec<Detection>> = PerCamera::default();
        for sighting in sightings {
            let detections = &mut aligned[sighting.space];
            detections.extend_from_slice(&sighting.detections);
            if sighting.space == Camera::Infrared {
                for detection in detections.iter_mut() {
                    detection.bounds = from_infrared.bounds(&detection.bounds).moved(self.drift.correction());
                }
            }
            if let Some(slot) = &set[sighting.space] {
                let age = set.captured().since(slot.frame.captured);
                if age >= MIN_CATCH_UP_AGE {
                    self.tracker.catch_up(detections, age.as_secs_f32(), classes);
                }
            }
        }
        aligned
    }

    /// Finds each detection's track, and takes the tracks that have ended out of their zones.
    fn track(&mut self, set: &FrameSet, merged: &[Merged], classes: &[Arc<str>]) -> Tracked {
        let tracked = if self.is_tracking(set) {
            let detections: Vec<Detection> = merged.iter().map(|merged| merged.detection).collect();
            self.tracker.update(&detections, self.settings.min_score, classes)
        } else {
            Tracked { ids: vec![None; merged.len()], over_cap: 0 }
        };
        for track in self.tracker.take_ended() {
            self.regions.forget(track);
        }
        tracked
    }

    /// Only what is published counts at the zones and lines, and by the box that is published.
    fn visit_regions(&mut self, objects: &mut [Object], set: &FrameSet) {
        let Some(to_scene) = self.space_to_scene() else { return };
        let now = set.captured();
        let frame = to_scene.bounds(&self.frame_bounds());
        for object in objects {
            let Some(track) = object.track else { continue };
            object.zones = if object.held {
                self.regions.hold(track, now)
            } else {
                self.regions.visit(track, &object.label, &to_scene.bounds(&object.bounds), &frame, now)
            };
        }
        self.regions.release_missed(now);
    }

    /// The objects to publish, as yet without their zones.
    fn objects(&self, set: &FrameSet, merged: &[Merged], ids: &[Option<u64>], classes: &[Arc<str>]) -> Vec<Object> {
        let frame = self.frame_bounds();
        let min_score = self.settings.min_score;
        let to_infrared = self.geometry.to_infrared();

        let mut objects = Vec::with_capacity(merged.len());
        for (Merged { detection, seen_by }, &track) in merged.iter().zip(ids) {
            let label = &classes[detection.class as usize];
            let bounds = published_bounds(&detection.bounds, &frame);
            if detection.score >= min_score {
                let max_temperature_c = set.infrared.as_ref().and_then(|infrared| {
                    let uncorrected = bounds.moved(self.drift.inverse_correction());
                    max_celsius(&infrared.frame, &to_infrared.bounds(&uncorrected))
                });
                objects.push(Object {
                    label: label.clone(),
                    // Rounding must not take a score below the limit that it passed.
                    score: rounded(detection.score, SCORE_DECIMALS).max(min_score),
                    bounds: bounds.edges().map(|edge| rounded(edge, PIXEL_DECIMALS)).into(),
                    seen_by: Cow::Borrowed(camera_list(*seen_by)),
                    track,
                    max_temperature_c,
                    zones: Vec::new(),
                    held: detection.held,
                });
            }
        }
        objects
    }
}

/// A box is clipped to the frame if at least half of it is inside. Any other is left whole, so that an object that only
/// a wider infrared view sees is not lost.
fn published_bounds(bounds: &BoundingBox, frame: &BoundingBox) -> BoundingBox {
    let clipped = bounds.within(frame);
    if clipped.area() * 2.0 >= bounds.area() { clipped } else { *bounds }
}

fn camera_list(seen_by: PerCamera<bool>) -> &'static [Camera] {
    match seen_by {
        PerCamera { visible: true, infrared: true } => &Camera::BOTH,
        PerCamera { visible: true, infrared: false } => &[Camera::Visible],
        PerCamera { visible: false, infrared: true } => &[Camera::Infrared],
        PerCamera { visible: false, infrared: false } => &[],
    }
}
