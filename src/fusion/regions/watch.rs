//! Notices the zones, lines and masks that cannot work.

use std::sync::Arc;

use super::reach::{Obstacle, Reach};
use crate::domain::{Camera, FrameSet, Size, Symptom, Timestamp};
use crate::fusion::geometry::{Geometry, is_same_shape};
use crate::fusion::settings::Settings;
use crate::fusion::tracker::longest_gap_s;

const NAME: &str = "regions";
/// A symptom names at most this many regions.
const MAX_NAMED: usize = 8;
/// One long gap between messages is an outage. This many in a row are the rig's rate.
const SLOW_GAPS: u32 = 2;

/// Gives the `regions` symptom. Make a new one when the settings change.
#[derive(Default)]
pub struct RegionWatch {
    survey: Option<Survey>,
    last_message: Option<Timestamp>,
    /// How many gaps in a row were too long for a track.
    long_gaps: u32,
}

/// What stands in the way of each zone and line. It is kept until the scene or the detector changes.
struct Survey {
    scene: Size,
    detected: Vec<Arc<str>>,
    symptoms: Vec<Symptom>,
}

impl RegionWatch {
    /// Called for every message. `scene` is the size that the points refer to, and `detected` the detector's classes.
    pub fn observe(
        &mut self,
        settings: &Settings,
        set: &FrameSet,
        geometry: &Geometry,
        scene: Option<Size>,
        detected: &[Arc<str>],
    ) -> Option<Symptom> {
        let mut symptoms = Vec::new();
        if settings.needs_tracks() {
            symptoms.extend(self.lack_of_tracks(settings, set));
        }
        match scene {
            _ if !settings.has_regions() => {}
            Some(scene) => {
                symptoms.extend(other_shape(settings, geometry, scene));
                // A zone that serves only for temperatures is the concern of its alarm.
                if settings.follows_objects {
                    symptoms.extend_from_slice(self.survey(settings, scene, detected));
                }
            }
            None => symptoms.push(unknown_size(settings)),
        }
        joined(&symptoms)
    }

    fn lack_of_tracks(&mut self, settings: &Settings, set: &FrameSet) -> Option<Symptom> {
        let cannot_fire = |why: &str, fix: &str| {
            Some(Symptom::new(NAME, format!("{} cannot fire, because {why}", names(settings)), fix))
        };
        if !settings.tracking.enabled {
            return cannot_fire("tracking is off", "remove `enabled: false` from `tracking`");
        }
        if set.is_still() {
            return cannot_fire("nothing is tracked in unrelated pictures", "give each camera's folder an `fps`");
        }
        let limit_s = longest_gap_s(settings.tracking.max_age_s);
        let now = set.captured();
        let previous = self.last_message.replace(now);
        let was_long = previous.is_some_and(|previous| now.since(previous).as_secs_f32() > limit_s);
        self.long_gaps = if was_long { self.long_gaps.saturating_add(1) } else { 0 };
        let is_capped = settings.max_fps.is_some_and(|max_fps| 1.0 / max_fps > f64::from(limit_s));
        if is_capped || self.long_gaps >= SLOW_GAPS {
            let why = format!("no track forms when messages are over {limit_s} s apart");
            return cannot_fire(&why, "raise `max_fps`, the camera's `fps` or `tracking.max_age_s`");
        }
        None
    }

    fn survey(&mut self, settings: &Settings, scene: Size, detected: &[Arc<str>]) -> &[Symptom] {
        self.survey.take_if(|survey| survey.scene != scene || survey.detected != detected);
        &self.survey.get_or_insert_with(|| Survey::new(settings, scene, detected)).symptoms
    }
}

impl Survey {
    fn new(settings: &Settings, scene: Size, detected: &[Arc<str>]) -> Self {
        let reach = Reach::new(scene, settings.calibration.as_ref(), &settings.masks, detected);
        let mut symptoms = Vec::new();
        if reach.is_wholly_masked() {
            let cause = "the masks cover the whole picture, so nothing can be reported";
            symptoms.push(Symptom::new(NAME, cause, "make them smaller, or give them `classes`"));
        }
        for zone in &settings.zones {
            let region = format!("the zone `{}`", zone.name);
            symptoms.extend(reach.obstacle_to_zone(zone).map(|obstacle| explain(&region, &obstacle, scene)));
        }
        for line in &settings.lines {
            let region = format!("the line `{}`", line.name);
            symptoms.extend(reach.obstacle_to_line(line).map(|obstacle| explain(&region, &obstacle, scene)));
        }
        Self { scene, detected: detected.to_vec(), symptoms }
    }
}

fn explain(region: &str, obstacle: &Obstacle, scene: Size) -> Symptom {
    match obstacle {
        Obstacle::NoArea => Symptom::new(NAME, format!("{region} has no area"), "list each corner once, in order"),
        Obstacle::Outside => Symptom::new(
            NAME,
            format!("{region} lies outside the {scene} picture"),
            "move it, counting from the corner of any `crop`. If it was drawn on the same view at another size, set \
             `scene_size` to that size",
        ),
        Obstacle::Masked => Symptom::new(
            NAME,
            format!("{region} lies wholly under a mask for its classes"),
            "make the mask smaller, or give it other `classes`",
        ),
        Obstacle::Class(class) => Symptom::new(
            NAME,
            format!("{region} is for `{class}`, which the serving model does not report"),
            "change its `classes`, or serve a model that has them",
        ),
    }
}

fn unknown_size(settings: &Settings) -> Symptom {
    let camera = settings.scene_camera;
    let cause = format!(
        "{} cannot be placed, because the {camera} camera has not yet shown its picture's size",
        names(settings)
    );
    Symptom::new(NAME, cause, "set `scene_size` to the size of the picture that the points were drawn on")
}

fn other_shape(settings: &Settings, geometry: &Geometry, scene: Size) -> Option<Symptom> {
    let (camera, size) = geometry.space();
    // Without a calibration the infrared picture is taken to show the visible one's view, whatever its shape.
    let stands_in = camera == Camera::Infrared && settings.scene_camera == Camera::Visible;
    if stands_in || is_same_shape(size, scene) {
        return None;
    }
    let cause = format!(
        "{} may be misplaced, because the points are for a {scene} picture and the {camera} one is {size}, another \
         shape",
        names(settings)
    );
    let Size { width, height } = size;
    let fix = format!("restore the camera's mode, or draw them again and set `scene_size: [{width}, {height}]`");
    Some(Symptom::new(NAME, cause, fix))
}

/// The zones, the lines and the alarms without either, or the masks if there is nothing else.
fn names(settings: &Settings) -> String {
    let zones = settings.zones.iter().map(|zone| &zone.name);
    let lines = settings.lines.iter().map(|line| &line.name);
    let quoted: Vec<String> =
        zones.chain(lines).chain(&settings.whole_picture_alarms).map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() { "the masks".into() } else { listed(&quoted) }
}

fn listed(items: &[String]) -> String {
    let text = items[..items.len().min(MAX_NAMED)].join(", ");
    if items.len() > MAX_NAMED { format!("{text} and {} more", items.len() - MAX_NAMED) } else { text }
}

/// A problem has one cause and one fix, so several symptoms are told as one.
fn joined(symptoms: &[Symptom]) -> Option<Symptom> {
    if symptoms.is_empty() {
        return None;
    }
    let causes: Vec<String> = symptoms.iter().map(|symptom| symptom.cause.clone()).collect();
    let mut fixes: Vec<&str> = Vec::new();
    for symptom in symptoms {
        if !fixes.contains(&symptom.fix.as_str()) {
            fixes.push(&symptom.fix);
        }
    }
    Some(Symptom::new(NAME, listed(&causes), fixes.join(". Also ")))
}
