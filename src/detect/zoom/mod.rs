//! Closer looks: extra runs on parts of a frame, at a higher resolution than the whole of it gets. Pure.
//!
//! The `tiling` gives a look's size. `activity` and the other camera's boxes are clues, by which `attention` aims the
//! looks. `seams` merges their boxes with the whole frame's, and `held` carries objects from one look to the next.

mod activity;
mod attention;
mod camera_zoom;
mod held;
mod seams;
mod tiling;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::activity::Activity;
use self::attention::Clue;
use self::camera_zoom::CameraZoom;
pub use self::seams::Look;
use self::tiling::Tiling;
use crate::config::{Config, ZoomConfig};
use crate::domain::{BoundingBox, Camera, Detection, Frame, FrameSet, Homography, PerCamera, Size};

/// What the rig file says about closer looks.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ZoomSettings {
    pub cameras: PerCamera<Option<ZoomConfig>>,
    pub min_score: f32,
}

impl ZoomSettings {
    pub fn of(config: &Config) -> Self {
        let cameras = PerCamera::from_fn(|camera| config.camera(camera)?.zoom());
        Self { cameras, min_score: config.model.min_score }
    }
}

/// What one camera's looks are planned from.
pub struct Scene<'a> {
    pub set: &'a FrameSet,
    /// From visible pixels to infrared pixels.
    pub to_infrared: &'a Homography,
    /// What the other camera last found, in its own pixels.
    pub witnessed: &'a [Detection],
}

/// The looks at both cameras' frames.
#[derive(Default)]
pub struct Zoom {
    settings: ZoomSettings,
    /// Those of the detector whose objects are held.
    classes: Arc<[Arc<str>]>,
    /// The size of each camera's last frame.
    sizes: PerCamera<Option<Size>>,
    /// Absent where zoom is off, or would gain nothing.
    cameras: PerCamera<Option<CameraZoom>>,
    activity: PerCamera<Activity>,
}

impl Zoom {
    pub fn new(settings: ZoomSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Whether the usual tiles show more of a frame of that size than the whole of it does.
    pub(super) fn shows_more(frame: Size, input: Size) -> bool {
        Tiling::new(frame, input, None).is_some()
    }

    /// Starts afresh if the settings are new.
    pub fn configure(&mut self, settings: ZoomSettings) {
        if settings != self.settings {
            *self = Self::new(settings);
        }
    }

    /// Starts afresh if these are the classes of another detector than before.
    pub(super) fn work_for(&mut self, classes: &Arc<[Arc<str>]>) {
        if !Arc::ptr_eq(classes, &self.classes) {
            *self = Self { classes: classes.clone(), ..Self::new(self.settings) };
        }
    }

    /// The extra runs for each of the camera's frames that is not a still.
    pub(super) fn per_frame(&self, camera: Camera) -> u32 {
        self.cameras[camera].as_ref().map_or(0, CameraZoom::per_frame)
    }

    /// Called once for each set, before its looks are planned. `inputs` has the network's input size for each camera
    /// whose frame leads a run.
    pub(super) fn observe(&mut self, set: &FrameSet, inputs: PerCamera<Option<Size>>) {
        for (camera, slot) in set.present() {
            if let Some(input) = inputs[camera] {
                self.fit(camera, &slot.frame, input);
            }
        }
        let aims = |camera: Camera| {
            let zoom_and_slot = self.cameras[camera].as_ref().zip(set[camera].as_ref());
            zoom_and_slot.is_some_and(|(zoom, slot)| zoom.aims_in(&slot.frame))
        };
        let gives_clues = PerCamera { visible: aims(Camera::Visible), infrared: Camera::BOTH.into_iter().any(aims) };
        for (camera, slot) in set.present().filter(|&(camera, slot)| gives_clues[camera] && !slot.reused) {
            self.activity[camera].observe(&slot.frame);
        }
    }

    /// Starts afresh if the frames have a new size.
    fn fit(&mut self, camera: Camera, frame: &Frame, input: Size) {
        let Some(config) = self.settings.cameras[camera] else { return };
        let size = frame.size();
        let before = self.sizes[camera].replace(size);
        if before == Some(size) {
            return;
        }
        let tiling = Tiling::new(size, input, config.tiles);
        self.cameras[camera] = tiling.map(|tiling| CameraZoom::new(tiling, config.per_frame, self.settings.min_score));
        if before.is_some() && frame.still {
            return;
        }
        match &self.cameras[camera] {
            Some(zoom) if zoom.aims_in(frame) => log::info!(
                "{camera} zoom: {}, each seen at least once in {} frames",
                zoom.tiling,
                zoom.frames_for_a_sweep()
            ),
            Some(zoom) => log::info!("{camera} zoom: {}, all seen in every frame", zoom.tiling),
            None if Self::shows_more(size, input) => log::warn!(
                "`cameras.{camera}.zoom` does nothing: with these `tiles`, a model of {input} sees no more of a {size} \
                 frame than it does in the whole. Remove `tiles`, to get as many as suit the frame"
            ),
            None => log::warn!(
                "`cameras.{camera}.zoom` does nothing: a model of {input} already sees all the detail of a {size} \
                 frame. Give the camera a higher resolution, or remove `zoom`"
            ),
        }
    }

    /// The parts of the camera's frame to look at.
    pub(super) fn views(&mut self, camera: Camera, scene: &Scene) -> Vec<BoundingBox> {
        let Some(slot) = scene.set[camera].as_ref().filter(|_| self.cameras[camera].is_some()) else {
            return Vec::new();
        };
        let clues = self.clues(camera, scene);
        self.cameras[camera].as_mut().map_or_else(Vec::new, |zoom| zoom.views(&slot.frame, &clues))
    }

    /// In the camera's own pixels.
    fn clues(&self, camera: Camera, scene: &Scene) -> Vec<([f32; 2], Clue)> {
        let spots = |camera: Camera| {
            let Activity { moving, warm, .. } = &self.activity[camera];
            let moving = moving.iter().map(|&point| (point, Clue::Motion));
            moving.chain(warm.iter().map(|&point| (point, Clue::Warmth)))
        };
        let mut clues: Vec<_> = spots(camera).collect();
        let from_other = match camera {
            Camera::Visible => scene.to_infrared.inverse(),
            Camera::Infrared => Some(*scene.to_infrared),
        };
        if let Some(from_other) = from_other.filter(|_| scene.set[camera.other()].is_some()) {
            let mut others: Vec<_> = scene.witnessed.iter().map(|seen| (seen.bounds.centre(), Clue::Witness)).collect();
            if camera == Camera::Visible {
                others.extend(spots(Camera::Infrared));
            }
            clues.extend(others.into_iter().map(|(point, clue)| (from_other.point(point), clue)));
        }
        clues
    }

    /// The objects in the camera's frame, best first.
    pub(super) fn merge(
        &mut self,
        camera: Camera,
        frame: &Frame,
        whole: Vec<Detection>,
        looks: &[Look],
    ) -> Vec<Detection> {
        match &mut self.cameras[camera] {
            Some(zoom) => zoom.merge(frame, &whole, looks),
            None => whole,
        }
    }
}
