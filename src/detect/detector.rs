//! Joins the planner and the back end.

use std::collections::HashMap;
use std::sync::Arc;

use super::backend::{Backend, NetworkId};
use super::network::Network;
use super::planner::Planner;
use super::zoom::Zoom;
use crate::config::Merge;
use crate::domain::{Camera, Findings, FrameSet, FusionMode, Homography, PerCamera, Polarity, Size, Timestamp, folded};
use crate::error::Result;

/// What the rig file and the models together decide about detection.
pub struct DetectorSettings {
    pub mode: FusionMode,
    pub polarity: Polarity,
    /// The lowest score that is passed on to fusion.
    pub floor: f32,
    /// The classes to keep; all if empty.
    pub keep: Vec<String>,
    pub merge: Merge,
    /// Whether both cameras run at once.
    pub overlap: bool,
}

/// Finds the objects in a set of frames, for each camera apart or for both together.
pub struct Detector {
    planner: Planner,
    backend: Backend,
    floor: f32,
    classes: Arc<[Arc<str>]>,
}

impl Detector {
    /// `infrared` is the infrared camera's own network, if it has one.
    pub fn new(mut main: Network, mut infrared: Option<Network>, settings: DetectorSettings) -> Self {
        let classes = number_classes(std::iter::once(&mut main).chain(&mut infrared), &settings);
        let infrared_network = if infrared.is_some() { NetworkId::Second } else { NetworkId::Main };
        let input_sizes =
            PerCamera { visible: main.description.size, infrared: infrared.as_ref().unwrap_or(&main).description.size };
        Self {
            planner: Planner::new(settings.mode, settings.polarity, infrared_network, input_sizes),
            backend: Backend { main, second: infrared, overlap: settings.overlap },
            floor: settings.floor,
            classes: classes.into(),
        }
    }

    /// `to_infrared` maps visible pixels to infrared pixels.
    pub fn detect(&mut self, set: &FrameSet, to_infrared: &Homography, zoom: &mut Zoom) -> Result<Findings> {
        zoom.work_for(&self.classes);
        let plan = self.planner.plan(set, to_infrared, zoom);
        let started = Timestamp::now();
        let runs = self.backend.run(&plan.inputs, self.floor)?;
        let all_runs = started.elapsed();
        let mut findings = self.planner.gather(set, &plan, runs, zoom);
        // Looks that run side by side would count the same time twice.
        findings.times.inference = findings.times.inference.min(all_runs);
        Ok(findings)
    }

    /// The names that detections' class numbers refer to.
    pub fn classes(&self) -> &Arc<[Arc<str>]> {
        &self.classes
    }

    /// All the main model's class names, in its own order.
    pub fn model_classes(&self) -> &[String] {
        &self.backend.main.description.classes
    }

    /// Whether closer looks would show the network more of the camera's frames than it sees in the whole.
    pub fn gains_from_zoom(&self, camera: Camera, frame: Size) -> bool {
        Zoom::shows_more(frame, self.planner.input_size(camera))
    }

    pub fn set_overlap(&mut self, overlap: bool) {
        self.backend.overlap = overlap;
    }

    pub fn network(&mut self, id: NetworkId) -> Option<&mut Network> {
        self.backend.network(id).ok()
    }

    /// How often `network` runs for a pair of new frames like the last.
    pub fn runs_for_a_pair(&self, network: NetworkId, zoom: &Zoom) -> u32 {
        self.planner.runs_for_a_pair(network, zoom)
    }
}

/// Gives the networks one numbering of their kept classes, matched by their reported names, and returns the names.
fn number_classes<'a>(networks: impl Iterator<Item = &'a mut Network>, settings: &DetectorSettings) -> Vec<Arc<str>> {
    let keep: Vec<String> = settings.keep.iter().map(|name| folded(name)).collect();
    let mut names = Vec::new();
    let mut numbers = HashMap::new();
    for network in networks {
        network.classes.clear();
        network.merges_classes = !settings.merge.is_empty();
        for class in &network.description.classes {
            let name = settings.merge.reported(class);
            let key = folded(name);
            if !keep.is_empty() && !keep.contains(&key) {
                network.classes.push(None);
                continue;
            }
            let number = *numbers.entry(key).or_insert(names.len());
            if number == names.len() {
                names.push(Arc::from(name));
            }
            network.classes.push(Some(number as u32));
        }
    }
    names
}
