//! Runs a model on the CPU on a picture as it is, mirrored or shifted.

use std::cell::RefCell;
use std::rc::Rc;

use super::binding::Reading;
use super::rendered::{Rendered, Scene};
use super::{Evidence, Picture};
use crate::detect;
use crate::domain::{Detection, Homography, Size, Tensor, TensorInfo};
use crate::error::{Result, failure};
use crate::imaging::input_tensors;
use crate::model::{ModelInput, Preprocess, Probe};
use crate::netspec::{IoSpec, NetworkInput};

/// Boxes from this score up are taken as the model's claims.
pub const CONFIDENT_SCORE: f32 = 0.3;
/// The same object in another view may score as low as this.
const FAINT_SCORE: f32 = 0.1;
/// Only this many of the best predictions are decoded.
const MAX_PREDICTIONS: usize = 1000;
/// A picture is shifted right and up by this share of the input. With opposite signs, swapped axes show most.
const SHIFT: f64 = 0.07;
/// The outputs of the latest runs are kept up to this many values: 128 MiB.
const MAX_KEPT_VALUES: usize = 32 << 20;

/// How a picture is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Plain,
    Mirrored,
    Shifted,
}

/// Which of a trial's scenes.
#[derive(Clone, Copy, PartialEq)]
pub enum SceneId {
    Clear,
    Faint,
    Real(usize),
}

/// What the model gave for one view of one picture.
pub struct Run {
    input: NetworkInput,
    size: Size,
    tensors: Rc<[TensorInfo]>,
    values: Vec<Tensor>,
}

impl Run {
    pub fn values_of(&self, name: &str) -> &[f32] {
        let index = self.tensors.iter().position(|tensor| tensor.name == name);
        index.map_or(&[], |index| &self.values[index])
    }

    /// In the order of the reading's tensor numbers.
    pub fn outputs(&self, reading: &Reading) -> Vec<&[f32]> {
        reading.outputs.iter().map(|output| self.values_of(&output.name)).collect()
    }

    /// Best first, in the pixels of the picture as it is.
    pub fn detections(&self, reading: &Reading) -> Vec<Detection> {
        self.detections_from(reading, FAINT_SCORE)
    }

    pub fn detections_from(&self, reading: &Reading, min_score: f32) -> Vec<Detection> {
        self.placed_by(&self.input, reading, min_score)
    }

    /// What `other` would have found, had the model's outputs stayed as they are in this run.
    pub fn detections_unmoved_in(&self, other: &Self, reading: &Reading) -> Vec<Detection> {
        self.placed_by(&other.input, reading, FAINT_SCORE)
    }

    fn placed_by(&self, input: &NetworkInput, reading: &Reading, min_score: f32) -> Vec<Detection> {
        let found = detect::detections(&reading.head, self.size, &self.outputs(reading), min_score, MAX_PREDICTIONS);
        let place = |found: Detection| Some(Detection { bounds: input.place(&found.bounds)?, ..found });
        found.into_iter().filter_map(place).collect()
    }
}

struct KeptRun {
    scene: SceneId,
    view: View,
    preprocess: Preprocess,
    run: Rc<Run>,
}

/// A model that the CPU can run, and the scenes to run it on.
pub struct Trial {
    probe: Probe,
    tensors: Rc<[TensorInfo]>,
    pub size: Size,
    rendered: Rendered,
    real: Vec<Scene>,
    /// The oldest first.
    kept: RefCell<Vec<KeptRun>>,
}

impl Trial {
    pub fn new(probe: Probe, size: Size, evidence: &Evidence) -> Result<Self> {
        let real = evidence.pictures().map(|picture| Scene { picture: picture.clone(), things: None }).collect();
        let tensors = probe.outputs.as_slice().into();
        Ok(Self { probe, tensors, size, rendered: Rendered::new()?, real, kept: RefCell::default() })
    }

    pub fn scene(&self, id: SceneId) -> &Scene {
        match id {
            SceneId::Clear => &self.rendered.clear,
            SceneId::Faint => &self.rendered.faint,
            SceneId::Real(index) => &self.real[index],
        }
    }

    pub fn real_scenes(&self) -> Vec<SceneId> {
        (0..self.real.len()).map(SceneId::Real).collect()
    }

    /// Runs the model, unless it has lately run on the same input.
    pub fn run(&self, scene: SceneId, view: View, preprocess: &Preprocess) -> Result<Rc<Run>> {
        let mut kept = self.kept.borrow_mut();
        let is_same =
            |earlier: &&KeptRun| earlier.scene == scene && earlier.view == view && earlier.preprocess == *preprocess;
        if let Some(earlier) = kept.iter().find(is_same) {
            return Ok(earlier.run.clone());
        }
        let run = Rc::new(self.run_on(&self.scene(scene).picture, view, preprocess)?);
        let values: usize = self.tensors.iter().map(TensorInfo::elements).sum();
        if !kept.is_empty() && (kept.len() + 1) * values > MAX_KEPT_VALUES {
            kept.remove(0);
        }
        kept.push(KeptRun { scene, view, preprocess: *preprocess, run: run.clone() });
        Ok(run)
    }

    /// A model that takes one image is given the picture's visible frame, if it has one.
    pub fn run_on(&self, picture: &Picture, view: View, preprocess: &Preprocess) -> Result<Run> {
        let inputs = &self.probe.inputs;
        let takes_both = inputs.iter().any(ModelInput::takes_second_image);
        let input = picture.network_inputs(self.size, preprocess.fit, takes_both).into_iter().next();
        let input = input.ok_or_else(|| failure!("a test picture has no frame"))?.moved(&self.to_plain(view));
        let with_kind = |input: &ModelInput| (input.tensor.clone(), input.kind(self.size, preprocess));
        let spec = IoSpec { inputs: inputs.iter().map(with_kind).collect(), ..IoSpec::default() };
        let values = self.probe.run(&input_tensors(&spec, &input.images))?;
        Ok(Run { input, size: self.size, tensors: self.tensors.clone(), values })
    }

    /// From the input's pixels in this view to those in the plain one.
    fn to_plain(&self, view: View) -> Homography {
        let width = f64::from(self.size.width);
        let height = f64::from(self.size.height);
        match view {
            View::Plain => Homography::IDENTITY,
            View::Mirrored => Homography::scale_and_shift([-1.0, 1.0], [width, 0.0]),
            View::Shifted => Homography::scale_and_shift([1.0, 1.0], [-SHIFT * width, SHIFT * height]),
        }
    }
}
