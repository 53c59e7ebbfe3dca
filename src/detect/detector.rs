//! Runs the networks that a set of frames needs.

use std::sync::Arc;

use super::{Network, Run, Shot};
use crate::choice::folded;
use crate::domain::{
    Camera, Findings, Frame, FrameSet, Homography, PerCamera, Polarity, Sighting, Strategy, Timestamp,
};
use crate::error::Result;

pub struct Settings {
    pub strategy: Strategy,
    pub polarity: Polarity,
    /// The lowest score that is passed on.
    pub floor: f32,
    /// The classes to keep; all if empty.
    pub keep: Vec<String>,
    /// Whether both cameras run at once.
    pub overlap: bool,
}

/// A frame's index and capture time, which together tell it from any other.
type FrameKey = (u64, Timestamp);

pub struct Detector {
    main: Network,
    infrared: Option<Network>,
    settings: Settings,
    classes: Arc<[Arc<str>]>,
    /// Each camera's last result in late fusion, so that a reused frame is not detected again. `None` was not finite.
    last: PerCamera<Option<(FrameKey, Option<Sighting>)>>,
}

impl Detector {
    /// The classes of the two networks are matched by name.
    pub fn new(mut main: Network, mut infrared: Option<Network>, settings: Settings) -> Self {
        let keep: Vec<String> = settings.keep.iter().map(|name| folded(name)).collect();
        let (mut classes, mut numbers) = (Vec::new(), std::collections::HashMap::new());
        for network in std::iter::once(&mut main).chain(&mut infrared) {
            let class = |name: &String| {
                (keep.is_empty() || keep.contains(&folded(name))).then(|| {
                    *numbers.entry(folded(name)).or_insert_with(|| {
                        classes.push(Arc::from(name.as_str()));
                        classes.len() as u32 - 1
                    })
                })
            };
            network.classes = network.description.classes.iter().map(class).collect();
        }
        Self { main, infrared, settings, classes: classes.into(), last: PerCamera::default() }
    }

    /// The names that detections' class numbers refer to.
    pub fn classes(&self) -> &Arc<[Arc<str>]> {
        &self.classes
    }

    pub fn set_overlap(&mut self, overlap: bool) {
        self.settings.overlap = overlap;
    }

    pub fn main_network(&mut self) -> &mut Network {
        &mut self.main
    }

    pub fn infrared_network(&mut self) -> Option<&mut Network> {
        self.infrared.as_mut()
    }

    /// How often the main network runs for a pair.
    pub fn main_runs(&self) -> u8 {
        1 + u8::from(self.settings.strategy == Strategy::Late && self.infrared.is_none())
    }

    /// `to_infrared` maps visible pixels to infrared pixels.
    pub fn detect(&mut self, set: &FrameSet, to_infrared: &Homography) -> Result<Findings> {
        let mut findings = Findings::default();
        match self.settings.strategy {
            Strategy::Late => self.each_camera(set, &mut findings)?,
            Strategy::Model | Strategy::Blend => self.together(set, to_infrared, &mut findings)?,
        }
        Ok(findings)
    }

    fn network(&mut self, camera: Camera) -> (&mut Network, usize) {
        match (camera, &mut self.infrared) {
            (Camera::Infrared, Some(network)) => (network, 0),
            (Camera::Infrared, None) if self.main.lanes() > 1 => (&mut self.main, 1),
            _ => (&mut self.main, 0),
        }
    }

    fn shot<'a>(&mut self, camera: Camera, frame: &'a Frame, position: usize) -> Shot<'a> {
        let polarity = self.settings.polarity;
        let description = &self.network(camera).0.description;
        Shot::new(frame, position, description.size, description.preprocess.fit, polarity)
    }

    fn each_camera(&mut self, set: &FrameSet, findings: &mut Findings) -> Result<()> {
        let (floor, overlap) =
            (self.settings.floor, self.settings.overlap && (self.infrared.is_some() || self.main.lanes() > 1));
        let mut running = [None, None];
        // Infrared goes first: its frame is the smaller, so the GPU is at work while the visible one is being copied.
        for ((camera, slot), running) in set.present().rev().zip(&mut running) {
            let key = (slot.frame.index, slot.frame.captured);
            if !slot.reused || self.last[camera].as_ref().is_none_or(|(last, _)| *last != key) {
                let shot = self.shot(camera, &slot.frame, 0);
                let (network, lane) = self.network(camera);
                network.start(lane, &shot, floor)?;
                if overlap {
                    *running = Some((camera, key, shot));
                } else {
                    self.collect(camera, key, &shot, findings)?;
                }
            }
        }
        for (camera, key, shot) in running.into_iter().flatten() {
            self.collect(camera, key, &shot, findings)?;
        }
        for (camera, _) in set.present() {
            match self.last[camera].as_ref().and_then(|(_, sighting)| sighting.clone()) {
                Some(sighting) => findings.sightings.push(sighting),
                None => findings.not_finite.push(camera),
            }
        }
        Ok(())
    }

    fn collect(&mut self, camera: Camera, key: FrameKey, shot: &Shot, findings: &mut Findings) -> Result<()> {
        let floor = self.settings.floor;
        let (network, lane) = self.network(camera);
        let run = network.finish(lane, shot, floor)?;
        self.last[camera] = Some((key, sighting(run, camera, PerCamera::from_fn(|other| other == camera), findings)));
        Ok(())
    }

    fn together(&mut self, set: &FrameSet, to_infrared: &Homography, findings: &mut Findings) -> Result<()> {
        let Some((space, lead)) = set.present().next() else { return Ok(()) };
        let mut shot = self.shot(Camera::Visible, &lead.frame, usize::from(space == Camera::Infrared));
        if let Some((_, infrared)) = set.both() {
            shot = shot.with_second(&infrared.frame, to_infrared, self.settings.polarity);
        }
        let run = self.main.run(&shot, self.settings.floor)?;
        match sighting(run, space, PerCamera::from_fn(|camera| set[camera].is_some()), findings) {
            Some(sighting) => findings.sightings.push(sighting),
            None => findings.not_finite.extend(set.present().map(|(camera, _)| camera)),
        }
        Ok(())
    }
}

fn sighting(run: Run, space: Camera, shown: PerCamera<bool>, findings: &mut Findings) -> Option<Sighting> {
    findings.times = findings.times.slower(run.times);
    findings.over_cap += run.over_cap;
    Some(Sighting { space, shown, detections: run.detections?.into() })
}
