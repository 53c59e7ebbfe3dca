//! Judges one camera's pictures against the view that it has learnt, and against those of a moment ago.

use std::collections::VecDeque;
use std::time::Duration;

use super::collapse::{CollapseWatch, Onset};
use super::finding::{Finding, Tampering};
use super::likeness::{FEWEST_TILES, Likeness};
use super::shift::is_shifted;
use super::view::View;
use crate::domain::{Camera, Timestamp};

const TURNED: Finding = Finding::Suspect(Tampering::Turned);

/// How many looks are kept, which is about a second's worth.
const RECENT_LOOKS: usize = 4;
/// Light that comes for less than this in a dark night, such as headlights, may go again at a stroke.
const PASSING_LIGHT: Duration = Duration::from_secs(60);

/// Shares of the landmarks: kept in a view that is surely in place, in one that is mostly gone, and in another one.
const IN_PLACE: f32 = 0.85;
const MOSTLY_GONE: f32 = 0.4;
const UNRELATED: f32 = 0.3;
/// The share of its landmarks that a scene at rest keeps for half a second.
const AT_REST: f32 = 0.45;
/// A camera that finds this share of its landmarks through smoke is in place and uncovered.
const GLIMPSED: f32 = 0.12;
/// Shares of the known sharpness: of a blurred picture, and of one that smoke does not bring about in a moment.
const BLURRED: f32 = 0.4;
const SMEARED: f32 = 0.2;
/// The least trace of a scene that is only dim. A thermal sensor's fixed pattern leaves some under any cover.
const VISIBLE_TRACE: f32 = 0.06;
const INFRARED_TRACE: f32 = 0.2;

/// The known view follows the light and the seasons by this share at each interval, but only from sound pictures.
const LEARNING_SHARE: f32 = 0.05;
const LEARNING_INTERVAL: Duration = Duration::from_secs(1);
const SHARP_ENOUGH_TO_LEARN: f32 = 0.7;
const MOST_BLANK_TO_LEARN: f32 = 0.3;
const MOST_REVERSED_TO_BLEND: f32 = 0.25;

/// What one camera can tell the other.
#[derive(Clone, Copy, Debug)]
pub struct Testimony {
    pub is_blank: bool,
    pub sees_scene: bool,
    pub is_lit: bool,
    /// It sees a scene that is not the known one, and that does not stay in place.
    pub is_travelling: bool,
}

/// One camera's memory of its view.
pub struct Lookout {
    camera: Camera,
    pub known: Option<View>,
    learnt: Timestamp,
    /// The oldest is first.
    recent: VecDeque<View>,
    collapse: CollapseWatch,
    /// The picture lost its sharpness at a stroke, and has not regained it.
    is_smeared: bool,
    /// When darkness last hid the view.
    last_dark: Option<Timestamp>,
    /// How many looks in a row have found the camera turned.
    turned_looks: usize,
    has_seen_scene: bool,
    pub testimony: Option<Testimony>,
}

/// How a picture differs from the one of a moment ago.
#[derive(Clone, Copy, Debug)]
struct Motion {
    /// Its landmarks have stayed in place.
    is_at_rest: bool,
    /// Its shading has changed.
    drifts: bool,
}

impl Lookout {
    pub fn new(camera: Camera) -> Self {
        Self {
            camera,
            known: None,
            learnt: Timestamp::default(),
            recent: VecDeque::new(),
            collapse: CollapseWatch::new(),
            is_smeared: false,
            last_dark: None,
            turned_looks: 0,
            has_seen_scene: false,
            testimony: None,
        }
    }

    /// The next scene at rest becomes the known view.
    pub fn forget_view(&mut self) {
        self.known = None;
    }

    pub fn look(&mut self, view: View, witness: Option<Testimony>, now: Timestamp) -> Finding {
        let motion = self.motion(&view);
        let likeness = self.known.as_ref().map(|known| Likeness::of(&view, known));
        self.follow_losses(&view, likeness, now);
        let finding = match likeness {
            Some(likeness) => self.holding_a_turn(self.against_known_view(&view, likeness, motion), likeness),
            None => self.without_known_view(&view, motion, witness),
        };
        self.turned_looks = if finding == TURNED { self.turned_looks.saturating_add(1) } else { 0 };
        if finding == Finding::Clear {
            self.learn(&view, likeness, motion, now);
        }
        // The scene is still there, as when the lights go out, so its detail is no longer missed.
        if finding == Finding::Clear && self.is_dark(&view) && likeness.is_some_and(|likeness| self.has_trace(likeness))
        {
            self.collapse = CollapseWatch::new();
        }
        if finding == Finding::Hidden && self.is_dark(&view) && view.detail() < FEWEST_TILES {
            self.last_dark = Some(now);
        }
        let sees_scene = view.detail() >= FEWEST_TILES;
        let is_elsewhere = likeness.is_none_or(|likeness| likeness.kept < UNRELATED);
        self.has_seen_scene |= sees_scene;
        self.testimony = Some(Testimony {
            is_blank: view.is_blank(),
            sees_scene,
            is_lit: view.is_lit(),
            is_travelling: sees_scene && is_elsewhere && !motion.is_at_rest,
        });
        if self.recent.len() == RECENT_LOOKS {
            self.recent.pop_front();
        }
        self.recent.push_back(view);
        finding
    }

    fn motion(&self, view: &View) -> Motion {
        let Some(earlier) = self.recent.front() else { return Motion { is_at_rest: false, drifts: false } };
        let lately = &self.recent[self.recent.len() / 2];
        let is_at_rest = lately.detail() >= FEWEST_TILES && Likeness::of(view, lately).kept >= AT_REST;
        Motion { is_at_rest, drifts: view.has_drifted_from(earlier) }
    }

    fn follow_losses(&mut self, view: &View, likeness: Option<Likeness>, now: Timestamp) {
        let Some(earlier) = self.recent.front() else { return };
        let is_soft = likeness.is_some_and(|likeness| likeness.sharpness < BLURRED);
        self.is_smeared = is_soft && (self.is_smeared || Likeness::of(view, earlier).sharpness < SMEARED);
        self.collapse.observe(view, earlier, self.known_detail(), now);
        if self.is_dark(view) && self.last_dark.is_some_and(|dark| now.since(dark) < PASSING_LIGHT) {
            self.collapse = CollapseWatch::new();
        }
    }

    fn against_known_view(&self, view: &View, likeness: Likeness, motion: Motion) -> Finding {
        let may_have_turned = motion.is_at_rest && likeness.kept < IN_PLACE;
        if may_have_turned && self.known.as_ref().is_some_and(|known| is_shifted(view, known)) {
            return TURNED;
        }
        let is_sudden = self.is_smeared || self.collapse.onset() == Some(Onset::Sudden);
        // Only a visible camera is blinded by smoke.
        let may_be_smoke = self.camera == Camera::Visible && motion.drifts && !is_sudden;
        let is_sharp = likeness.sharpness >= BLURRED;
        if may_be_smoke && likeness.kept >= GLIMPSED {
            return if likeness.sharpness >= SMEARED { Finding::Clear } else { Finding::Hidden };
        }
        if likeness.kept >= MOSTLY_GONE {
            return if is_sharp { Finding::Clear } else { Finding::Suspect(Tampering::Blurred) };
        }
        let has_other_detail = likeness.blank < (1.0 - likeness.kept) / 2.0 || view.detail() >= self.known_detail();
        if has_other_detail && is_sharp {
            return match motion.is_at_rest {
                true if likeness.kept < UNRELATED => TURNED,
                true => Finding::Clear,
                false => Finding::Hidden,
            };
        }
        if self.has_trace(likeness) && is_sharp {
            return Finding::Clear;
        }
        // Night falls slowly, and a scene comes to one temperature slowly.
        let may_fade = self.is_dark(view) || self.camera == Camera::Infrared;
        let has_faded = may_fade && is_sharp && self.collapse.onset().is_none();
        if may_be_smoke || has_faded {
            return Finding::Hidden;
        }
        Finding::Suspect(if is_sharp || view.is_blank() { Tampering::Covered } else { Tampering::Blurred })
    }

    /// Smoke or a crowd does not excuse a camera that was seen to be turned. Only its landmarks do.
    fn holding_a_turn(&self, finding: Finding, likeness: Likeness) -> Finding {
        let is_still_turned = self.turned_looks >= RECENT_LOOKS && likeness.kept < GLIMPSED;
        if finding == Finding::Hidden && is_still_turned { TURNED } else { finding }
    }

    fn known_detail(&self) -> usize {
        self.known.as_ref().map_or(0, View::detail)
    }

    fn is_dark(&self, view: &View) -> bool {
        self.camera == Camera::Visible && !view.is_lit()
    }

    fn has_trace(&self, likeness: Likeness) -> bool {
        likeness.trace > if self.camera == Camera::Visible { VISIBLE_TRACE } else { INFRARED_TRACE }
    }

    /// At the start, and on a rig that travels.
    fn without_known_view(&self, view: &View, motion: Motion, witness: Option<Testimony>) -> Finding {
        if self.collapse.onset() == Some(Onset::Sudden) {
            return Finding::Suspect(Tampering::Covered);
        }
        if !view.is_blank() {
            return Finding::Clear;
        }
        let rig_is_blind = !self.has_seen_scene && witness.is_none_or(|witness| witness.is_blank);
        let should_see = match self.camera {
            Camera::Visible => {
                let has_scene = self.has_seen_scene || witness.is_some_and(|witness| !witness.is_blank);
                has_scene && view.is_lit() && !motion.drifts
            }
            Camera::Infrared => {
                !self.has_seen_scene && witness.is_some_and(|witness| witness.sees_scene && witness.is_lit)
            }
        };
        if rig_is_blind || should_see { Finding::Suspect(Tampering::Covered) } else { Finding::Hidden }
    }

    fn learn(&mut self, view: &View, likeness: Option<Likeness>, motion: Motion, now: Timestamp) {
        if !motion.is_at_rest || view.detail() < FEWEST_TILES || now.distance(self.learnt) < LEARNING_INTERVAL {
            return;
        }
        let thumbnail = match self.known.as_ref().zip(likeness) {
            None => view.full.clone(),
            Some((_, likeness)) if likeness.sharpness < SHARP_ENOUGH_TO_LEARN => return,
            Some((_, likeness)) if likeness.blank > MOST_BLANK_TO_LEARN => return,
            // Blending reversed edges would cancel them.
            Some((_, likeness)) if likeness.kept >= MOSTLY_GONE && likeness.reversed > MOST_REVERSED_TO_BLEND => {
                view.full.clone()
            }
            // A view that has come out of smoke or darkness is taken whole.
            Some((known, _)) if view.detail() > known.detail() * 3 / 2 => view.full.clone(),
            Some((known, _)) => known.full.blended(&view.full, LEARNING_SHARE),
        };
        self.known = Some(View::new(thumbnail, view.white));
        self.learnt = now;
    }
}
