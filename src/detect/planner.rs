//! Decides which runs a set of frames needs, and puts their results together. Pure: it runs nothing itself.

use super::backend::{Input, NetworkId, Partner};
use super::network::{MAX_DETECTIONS, Run};
use super::zoom::{Look, Scene, Zoom};
use crate::domain::{
    Camera, Detection, Findings, Frame, FrameSet, FusionMode, Homography, PerCamera, Polarity, Sighting, Size,
    StageTimes, Timestamp,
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
    /// For each leading frame, the whole of it and then its closer looks.
    pub inputs: Vec<Input>,
    /// The camera of each leading frame, and the number of its inputs.
    leads: Vec<(Camera, usize)>,
}

/// Turns sets of frames into inputs, by the rig's fusion mode.
pub struct Planner {
    mode: FusionMode,
    polarity: Polarity,
    /// The network that sees the infrared camera's frames in late fusion.
    infrared_network: NetworkId,
    /// The input size of the network that sees each camera's frames.
    input_sizes: PerCamera<Size>,
    /// In late fusion, so that a reused frame is not detected again.
    remembered: PerCamera<Option<Remembered>>,
}

impl Planner {
    pub fn new(
        mode: FusionMode,
        polarity: Polarity,
        infrared_network: NetworkId,
        input_sizes: PerCamera<Size>,
    ) -> Self {
        Self { mode, polarity, infrared_network, input_sizes, remembered: PerCamera::default() }
    }

    pub fn input_size(&self, camera: Camera) -> Size {
        self.input_sizes[camera]
    }

    /// How often `network` runs for a pair of new frames like the last.
    pub fn runs_for_a_pair(&self, network: NetworkId, zoom: &Zoom) -> u32 {
        let runs = |camera: Camera, is_its_network: bool| u32::from(is_its_network) * (1 + zoom.per_frame(camera));
        let for_infrared = self.mode == FusionMode::Late && self.infrared_network == network;
        runs(Camera::Visible, network == NetworkId::Main) + runs(Camera::Infrared, for_infrared)
    }

    /// `to_infrared` maps visible pixels to infrared pixels.
    pub fn plan(&self, set: &FrameSet, to_infrared: &Homography, zoom: &mut Zoom) -> Plan {
        let leads = match self.mode {
            FusionMode::Late => self.each_camera(set),
            FusionMode::Model | FusionMode::Blend => Vec::from_iter(self.together(set, to_infrared)),
        };
        let is_lead = |camera: Camera| leads.iter().any(|&(lead, _)| lead == camera);
        zoom.observe(set, PerCamera::from_fn(|camera| is_lead(camera).then_some(self.input_sizes[camera])));
        let mut plan = Plan::default();
        for (camera, whole) in leads {
            let other = self.remembered[camera.other()].as_ref().and_then(|last| last.sighting.as_ref());
            let witnessed = other.map_or(&[][..], |sighting| &sighting.detections);
            let views = zoom.views(camera, &Scene { set, to_infrared, witnessed });
            plan.leads.push((camera, 1 + views.len()));
            plan.inputs.push(whole.clone());
            plan.inputs.extend(views.into_iter().map(|region| Input { region, ..whole.clone() }));
        }
        plan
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

    fn each_camera(&self, set: &FrameSet) -> Vec<(Camera, Input)> {
        let mut leads = Vec::new();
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
            leads.push((camera, input));
        }
        leads
    }

    fn together(&self, set: &FrameSet, to_infrared: &Homography) -> Option<(Camera, Input)> {
        let (camera, lead) = set.present().next()?;
        let mut input = self.whole_frame(&lead.frame);
        if camera == Camera::Infrared {
            input.position = Position::Second;
        }
        if let Some((_, infrared)) = set.both() {
            input.partner = Some(Partner { frame: infrared.frame.clone(), from_first: *to_infrared });
        }
        Some((camera, input))
    }

    /// `runs` are the results of the inputs that were planned for `set`, in their order.
    pub fn gather(&mut self, set: &FrameSet, plan: &Plan, runs: Vec<Run>, zoom: &mut Zoom) -> Findings {
        let mut findings = Findings::default();
        let mut runs = runs.into_iter();
        let mut first = 0;
        for &(camera, count) in &plan.leads {
            let input = &plan.inputs[first];
            let run = merge(camera, &plan.inputs[first..first + count], runs.by_ref().take(count).collect(), zoom);
            first += count;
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

/// One run for all those that a camera's frame led. It has no detections if any of them gave NaN or infinity.
fn merge(camera: Camera, inputs: &[Input], runs: Vec<Run>, zoom: &mut Zoom) -> Run {
    let times = runs.iter().fold(StageTimes::default(), |total, run| total.plus(run.times));
    let mut merged = Run { detections: None, times, over_cap: runs.iter().map(|run| run.over_cap).sum() };
    let Some(mut found) = runs.into_iter().map(|run| run.detections).collect::<Option<Vec<Vec<Detection>>>>() else {
        return merged;
    };
    let whole = found.remove(0);
    let look = |(input, detections): (&Input, _)| Look { view: input.region, detections };
    let looks: Vec<Look> = inputs[1..].iter().zip(found).map(look).collect();
    let mut detections = zoom.merge(camera, &inputs[0].frame, whole, &looks);
    merged.over_cap += detections.len().saturating_sub(MAX_DETECTIONS) as u64;
    detections.truncate(MAX_DETECTIONS);
    Run { detections: Some(detections), ..merged }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ZoomConfig;
    use crate::detect::ZoomSettings;
    use crate::domain::{BoundingBox, Image, PixelFormat};

    fn planner_for(mode: FusionMode, polarity: Polarity, infrared_network: NetworkId) -> Planner {
        Planner::new(mode, polarity, infrared_network, PerCamera::from_fn(|_| Size::new(32, 32)))
    }

    fn frame(width: u32) -> Option<Frame> {
        let pixels = vec![0; width as usize];
        Some(Frame::new(Image::packed(PixelFormat::Gray8, Size::new(width, 1), pixels).unwrap()))
    }

    /// A run that found one object with this score; with none, a run that gave NaN.
    fn run(score: Option<f32>) -> Run {
        let detections = score.map(|score| vec![Detection::new(0, score, BoundingBox::default())]);
        Run { detections, times: StageTimes::default(), over_cap: 0 }
    }

    fn scores(findings: &Findings) -> Vec<(Camera, f32)> {
        findings.sightings.iter().map(|sighting| (sighting.space, sighting.detections[0].score)).collect()
    }

    #[test]
    fn late_fusion_runs_each_new_frame_once_on_its_own_network() {
        let mut planner = planner_for(FusionMode::Late, Polarity::HotDark, NetworkId::Second);
        let zoom = &mut Zoom::default();
        let mut set = FrameSet::fresh(frame(8), frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY, zoom);
        let planned: Vec<_> = plan.inputs.iter().map(|input| (input.network, input.region.width())).collect();
        assert_eq!(planned, [(NetworkId::Second, 4.0), (NetworkId::Main, 8.0)]);
        let findings = planner.gather(&set, &plan, vec![run(Some(0.4)), run(Some(0.8))], zoom);
        assert_eq!(scores(&findings), [(Camera::Visible, 0.8), (Camera::Infrared, 0.4)]);

        set.infrared.as_mut().unwrap().reused = true;
        let plan = planner.plan(&set, &Homography::IDENTITY, zoom);
        assert_eq!(plan.leads, [(Camera::Visible, 1)]);
        let findings = planner.gather(&set, &plan, vec![run(Some(0.9))], zoom);
        assert_eq!(scores(&findings), [(Camera::Visible, 0.9), (Camera::Infrared, 0.4)]);
    }

    #[test]
    fn a_reused_frame_that_this_planner_never_saw_is_run() {
        let planner = planner_for(FusionMode::Late, Polarity::HotDark, NetworkId::Main);
        let zoom = &mut Zoom::default();
        let mut set = FrameSet::fresh(frame(8), frame(4));
        set.infrared.as_mut().unwrap().reused = true;
        assert_eq!(planner.plan(&set, &Homography::IDENTITY, zoom).inputs.len(), 2);
    }

    #[test]
    fn a_blend_is_one_run_with_a_partner_and_its_fault_is_both_cameras() {
        let mut planner = planner_for(FusionMode::Blend, Polarity::HotDark, NetworkId::Main);
        let zoom = &mut Zoom::default();
        let set = FrameSet::fresh(frame(8), frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY, zoom);
        assert!(matches!(&plan.inputs[..], [Input { partner: Some(_), position: Position::First, .. }]));
        assert_eq!(planner.gather(&set, &plan, vec![run(None)], zoom).not_finite, Camera::BOTH);
    }

    #[test]
    fn a_look_keeps_its_frames_partner_and_its_fault_is_the_frames() {
        let mut planner = planner_for(FusionMode::Blend, Polarity::HotDark, NetworkId::Main);
        let cameras = PerCamera { visible: Some(ZoomConfig::default()), infrared: None };
        let zoom = &mut Zoom::new(ZoomSettings { cameras, min_score: 0.25 });
        let set = FrameSet::fresh(frame(56), frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY, zoom);
        let widths: Vec<f32> = plan.inputs.iter().map(|input| input.region.width()).collect();
        assert_eq!(widths, [56.0, 32.0, 32.0]);
        assert!(plan.inputs.iter().all(|input| input.partner.is_some()));
        let runs = vec![run(Some(0.5)), run(Some(0.5)), run(None)];
        assert_eq!(planner.gather(&set, &plan, runs, zoom).not_finite, Camera::BOTH);
    }

    #[test]
    fn infrared_alone_keeps_its_place_in_a_two_camera_network() {
        let mut planner = planner_for(FusionMode::Model, Polarity::HotBright, NetworkId::Main);
        let zoom = &mut Zoom::default();
        let set = FrameSet::fresh(None, frame(4));
        let plan = planner.plan(&set, &Homography::IDENTITY, zoom);
        assert!(matches!(&plan.inputs[..], [Input { partner: None, position: Position::Second, .. }]));
        let findings = planner.gather(&set, &plan, vec![run(Some(0.5))], zoom);
        assert_eq!(findings.sightings[0].shown, PerCamera { visible: false, infrared: true });
    }
}
