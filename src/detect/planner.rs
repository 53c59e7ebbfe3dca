//! Decides which runs a set of frames needs, and puts their results together. Pure: it runs nothing itself.

use super::backend::{Input, NetworkId, Partner};
use super::network::Run;
use crate::domain::{
    Camera, Findings, Frame, FrameSet, FusionMode, Homography, PerCamera, Polarity, Sighting, Timestamp,
};
use crate::netspec::Position;

/// Tells a frame from any other of its camera.
#[derive(Clone, Copy, PartialEq)]
struct FrameId {
    index: u64,
    captured: Timestamp,
}

impl FrameId {
    fn of(frame: &Frame) -> Self {
        Self { index: frame.index, captured: frame.captured }
    }
}

/// What was found in a camera's latest frame.
struct Remembered {
    frame: FrameId,
    /// `None` if the network gave NaN or infinity.
    sighting: Option<Sighting>,
}

/// The runs for one set of frames.
#[derive(Default)]
pub struct Plan {
    pub inputs: Vec<Input>,
    /// For each input, the camera whose frame leads it.
    cameras: Vec<Camera>,
}

/// Turns sets of frames into inputs, by the rig's fusion mode.
pub struct Planner {
    mode: FusionMode,
    polarity: Polarity,
    /// The network that sees the infrared camera's frames in late fusion.
    infrared_network: NetworkId,
    /// In late fusion, so that a reused frame is not detected again.
    remembered: PerCamera<Option<Remembered>>,
}

impl Planner {
    pub fn new(mode: FusionMode, polarity: Polarity, infrared_network: NetworkId) -> Self {
        Self { mode, polarity, infrared_network, remembered: PerCamera::default() }
    }

    /// How often `network` runs for a pair of new frames.
    pub fn runs_for_a_pair(&self, network: NetworkId) -> u8 {
        let for_infrared = self.mode == FusionMode::Late && self.infrared_network == network;
        u8::from(network == NetworkId::Main) + u8::from(for_infrared)
    }

    /// `to_infrared` maps visible pixels to infrared pixels.
    pub fn plan(&self, set: &FrameSet, to_infrared: &Homography) -> Plan {
        match self.mode {
            FusionMode::Late => self.plan_each_camera(set),
            FusionMode::Model | FusionMode::Blend => self.plan_together(set, to_infrared),
        }
    }

    fn whole_frame(&self, frame: &Frame) -> Input {
        Input {
            network: NetworkId::Main,
            frame: frame.clone(),
            region: frame.size().bounds(),
            position: Position::First,
            partner: None,
            polarity: self.polarity,
        }
    }

    fn plan_each_camera(&self, set: &FrameSet) -> Plan {
        let mut plan = Plan::default();
        // Infrared goes first: its frame is the smaller, so the GPU is at work while the visible one is being copied.
        for (camera, slot) in set.present().rev() {
            let known = self.remembered[camera].as_ref().is_some_and(|last| last.frame == FrameId::of(&slot.frame));
            if slot.reused && known {
                continue;
            }
            let mut input = self.whole_frame(&slot.frame);
            if camera == Camera::Infrared {
                input.network = self.infrared_network;
            }
            plan.inputs.push(input);
            plan.cameras.push(camera);
        }
        plan
    }

    fn plan_together(&self, set: &FrameSet, to_infrared: &Homography) -> Plan {
        let Some((camera, lead)) = set.present().next() else { return Plan::default() };
        let mut input = self.whole_frame(&lead.frame);
        if camera == Camera::Infrared {
            input.position = Position::Second;
        }
        if let Some((_, infrared)) = set.both() {
            input.partner = Some(Partner { frame: infrared.frame.clone(), from_first: *to_infrared });
        }
        Plan { inputs: vec![input], cameras: vec![camera] }
    }

    /// `runs` are the results of the inputs that were planned for `set`, in their order.
    pub fn gather(&mut self, set: &FrameSet, plan: &Plan, runs: Vec<Run>) -> Findings {
        let mut findings = Findings::default();
        for ((run, input), &camera) in runs.into_iter().zip(&plan.inputs).zip(&plan.cameras) {
            findings.times = findings.times.slower(run.times);
            findings.over_cap += run.over_cap;
            let shown = PerCamera::from_fn(|other| other == camera || input.partner.is_some());
            let sighting = run.detections.map(|found| Sighting { space: camera, shown, detections: found.into() });
            match (self.mode, sighting) {
                (FusionMode::Late, sighting) => {
                    self.remembered[camera] = Some(Remembered { frame: FrameId::of(&input.frame), sighting });
                }
                (_, Some(sighting)) => findings.sightings.push(sighting),
                (_, None) => findings.not_finite.extend(set.present().map(|(camera, _)| camera)),
            }
        }
        if self.mode == FusionMode::Late {
            for (camera, _) in set.present() {
                match self.remembered[camera].as_ref().and_then(|last| last.sighting.clone()) {
                    Some(sighting) => findings.sightings.push(sighting),
                    None => findings.not_finite.push(camera),
                }
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{BoundingBox, Detection, Image, PixelFormat, Size, StageTimes};

    fn frame(width: u32) -> Option<Frame> {
        let pixels = vec![0; width as usize];
        Some(Frame::new(Image::packed(PixelFormat::Gray8, Size::new(width, 1), pixels).unwrap()))
    }

    /// A run that found one object with this score; with none, a run that gave NaN.
    fn run(score: Option<f32>) -> Run {
        let detections = score.map(|score| vec![Detection { class: 0, score, bounds: BoundingBox::default() }]);
        Run { detections, times: StageTimes::default(), over_cap: 0 }
    }

    fn scores(findings: &Findings) -> Vec<(Camera, f32)> {
        findings.sightings.iter().map(|sighting| (sighting.space, sighting.detections[0].score)).collect()
    }

    #[test]
    fn late_fusion_runs_each_new_frame_once_on_its_own_network() {
        let mut planner = Planner::new(FusionMode::Late, Polarity::HotDark, NetworkId::Second);
        let mut set = FrameSet::fresh(frame(8), frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY);
        let planned: Vec<_> = plan.inputs.iter().map(|input| (input.network, input.region.width())).collect();
        assert_eq!(planned, [(NetworkId::Second, 4.0), (NetworkId::Main, 8.0)]);
        let findings = planner.gather(&set, &plan, vec![run(Some(0.4)), run(Some(0.8))]);
        assert_eq!(scores(&findings), [(Camera::Visible, 0.8), (Camera::Infrared, 0.4)]);

        set.infrared.as_mut().unwrap().reused = true;
        let plan = planner.plan(&set, &Homography::IDENTITY);
        assert_eq!(plan.cameras, [Camera::Visible]);
        let findings = planner.gather(&set, &plan, vec![run(Some(0.9))]);
        assert_eq!(scores(&findings), [(Camera::Visible, 0.9), (Camera::Infrared, 0.4)]);
    }

    #[test]
    fn a_reused_frame_that_this_planner_never_saw_is_run() {
        let planner = Planner::new(FusionMode::Late, Polarity::HotDark, NetworkId::Main);
        let mut set = FrameSet::fresh(frame(8), frame(4));
        set.infrared.as_mut().unwrap().reused = true;
        assert_eq!(planner.plan(&set, &Homography::IDENTITY).inputs.len(), 2);
    }

    #[test]
    fn a_blend_is_one_run_with_a_partner_and_its_fault_is_both_cameras() {
        let mut planner = Planner::new(FusionMode::Blend, Polarity::HotDark, NetworkId::Main);
        let set = FrameSet::fresh(frame(8), frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY);
        assert!(matches!(&plan.inputs[..], [Input { partner: Some(_), position: Position::First, .. }]));
        assert_eq!(planner.gather(&set, &plan, vec![run(None)]).not_finite, Camera::BOTH);
    }

    #[test]
    fn infrared_alone_keeps_its_place_in_a_two_camera_network() {
        let mut planner = Planner::new(FusionMode::Model, Polarity::HotBright, NetworkId::Main);
        let set = FrameSet::fresh(None, frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY);
        assert!(matches!(&plan.inputs[..], [Input { partner: None, position: Position::Second, .. }]));
        let findings = planner.gather(&set, &plan, vec![run(Some(0.5))]);
        assert_eq!(findings.sightings[0].shown, PerCamera { visible: false, infrared: true });
    }
}
