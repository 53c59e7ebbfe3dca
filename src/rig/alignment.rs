//! Notices that the cameras are out of register, from their images and from fusion's comparison of their boxes.

use super::image_check::{ImageCheck, Pace};
use crate::calibrate::Register;
use crate::domain::{Alignment, FrameSet, Message, PerCamera, Symptom, rounded};
use crate::fusion::Geometry;

const PIXEL_DECIMALS: i32 = 1;
/// Boxes that the images have overruled count again once their offset changes by this share of the width.
const NEW_OFFSET: f32 = 0.02;

/// What the images last showed.
#[derive(Clone, Copy)]
enum AlignmentClue {
    Nothing,
    InRegister {
        /// What the boxes measured meanwhile, if they were suspect. That is parallax, or from before a repair.
        overruled_px: Option<f32>,
    },
    OutOfRegister {
        pixels: f32,
    },
}

/// Watches the alignment of a running rig.
pub struct AlignmentWatch {
    pace: Pace,
    /// What the check and the evidence are about.
    geometry: Option<Geometry>,
    check: ImageCheck,
    evidence: AlignmentClue,
}

impl AlignmentWatch {
    pub fn new(pace: Pace) -> Self {
        Self { pace, geometry: None, check: ImageCheck::new(pace), evidence: AlignmentClue::Nothing }
    }

    /// Called for every set, on the inference thread, and may correct the message's `alignment` and `misalignment_px`.
    pub fn observe(&mut self, set: &FrameSet, geometry: &Geometry, message: &mut Message) -> Option<Symptom> {
        if self.geometry.as_ref() != Some(geometry) || set.is_still() {
            self.geometry = Some(geometry.clone());
            self.check = ImageCheck::new(self.pace);
            self.evidence = AlignmentClue::Nothing;
        }
        if let Some(misfit) = geometry.misfit() {
            return Some(misfit);
        }
        self.check_images(set, geometry, message);
        self.correct(geometry, message);
        (message.alignment == Alignment::Suspect).then(|| symptom(geometry, message.misalignment_px))
    }

    fn check_images(&mut self, set: &FrameSet, geometry: &Geometry, message: &Message) {
        let Some((visible, infrared)) = set.both() else { return };
        // A reused frame is older than its partner, and whatever has moved since would seem out of register.
        if set.is_still() || visible.reused || infrared.reused {
            return;
        }
        let frames = PerCamera { visible: &visible.frame, infrared: &infrared.frame };
        let Some(register) = self.check.offer(frames, &geometry.infrared_to_space()) else { return };
        self.evidence = match register {
            Register::In => AlignmentClue::InRegister { overruled_px: suspect_offset(message) },
            Register::Out { offset } => AlignmentClue::OutOfRegister { pixels: offset as f32 * message.width as f32 },
        };
    }

    /// Puts what the images showed in place of what the boxes did, where the two differ.
    fn correct(&self, geometry: &Geometry, message: &mut Message) {
        let is_near = |pixels: f32| {
            suspect_offset(message).is_some_and(|offset| (offset - pixels).abs() < NEW_OFFSET * message.width as f32)
        };
        match self.evidence {
            AlignmentClue::OutOfRegister { pixels } if !is_near(pixels) => {
                message.alignment = Alignment::Suspect;
                message.misalignment_px = Some(rounded(pixels, PIXEL_DECIMALS));
            }
            AlignmentClue::InRegister { overruled_px: Some(pixels) } if is_near(pixels) => {
                message.alignment = geometry.alignment();
            }
            _ => {}
        }
    }
}

/// The offset between the cameras' boxes, if fusion finds them suspect. It is 0 if they could not be matched.
fn suspect_offset(message: &Message) -> Option<f32> {
    (message.alignment == Alignment::Suspect).then(|| message.misalignment_px.unwrap_or_default())
}

fn symptom(geometry: &Geometry, misalignment_px: Option<f32>) -> Symptom {
    let finding = match misalignment_px {
        Some(pixels) => format!("the cameras are {pixels} px out of register"),
        None => "the cameras are out of register, and never see an object in the same place".into(),
    };
    if geometry.alignment() == Alignment::Assumed {
        let cause = format!("{finding}: the rig has no calibration");
        return Symptom::new("alignment", cause, "run `pitviper calibrate`, and set `fusion.calibration`");
    }
    Symptom::new("alignment", format!("{finding}: the rig may have been knocked"), "run `pitviper calibrate`")
}
