//! A spec whose models have been read, and the networks that are to run for them.

use std::path::PathBuf;

use super::last_good::LastGoodModel;
use super::{DetectorSpec, Device};
use crate::config::Config;
use crate::detect::DetectorSettings;
use crate::domain::{FrameSizes, FusionMode, Size};
use crate::engine::{Cache, JobControl, TailorJob, Tailoring};
use crate::error::Result;
use crate::model::Description;

/// A model that has passed its preflight.
#[derive(Clone)]
pub struct ExaminedModel {
    /// As exported.
    pub description: Description,
    /// The cache's copy if there is one, else the operator's file.
    pub file: PathBuf,
}

impl ExaminedModel {
    /// Fits this model, which is at `index` in the spec, to the frames of its cameras.
    pub fn tailoring(
        &self,
        spec: &DetectorSpec,
        index: usize,
        mode: FusionMode,
        cache: Option<&Cache>,
        control: JobControl,
    ) -> Result<Tailoring> {
        match spec.wish(index, mode, &self.description) {
            Ok(wish) => {
                let job = TailorJob { model: self.file.clone(), description: self.description.clone(), wish };
                job.run(cache, control)
            }
            Err(why) => Ok(Err(why)),
        }
    }
}

/// A model's graph in the form in which it runs. On the GPU each has an engine.
#[derive(Clone, PartialEq)]
pub struct PlannedNetwork {
    /// The index of its model.
    pub model: usize,
    pub description: Description,
}

/// A spec whose models have passed their preflight.
#[derive(Clone)]
pub struct Examined {
    pub spec: DetectorSpec,
    pub models: Vec<ExaminedModel>,
    /// The main one, and then the infrared camera's if that has its own model or its own input size.
    pub networks: Vec<PlannedNetwork>,
    pub device: Device,
}

impl Examined {
    pub(super) fn as_exported(mut spec: DetectorSpec, models: Vec<ExaminedModel>, device: Device) -> Self {
        spec.frame_sizes = FrameSizes::default();
        let plan = |(model, examined): (usize, &ExaminedModel)| PlannedNetwork {
            model,
            description: examined.description.clone(),
        };
        let networks = models.iter().enumerate().map(plan).collect();
        Self { spec, models, networks, device }
    }

    pub(super) fn untailored(&self) -> Self {
        Self::as_exported(self.spec.clone(), self.models.clone(), self.device)
    }

    /// The input size of each network that is tailored.
    pub(super) fn tailored_sizes(&self) -> Vec<Size> {
        let descriptions = self.networks.iter().map(|network| &network.description);
        descriptions.filter(|description| description.tailored_from.is_some()).map(|tailored| tailored.size).collect()
    }

    pub(super) fn descriptions(&self) -> Vec<&Description> {
        self.models.iter().map(|model| &model.description).collect()
    }

    /// Fails unless the rig file's classes and fusion mode suit these models.
    pub fn settings(&self, config: &Config) -> Result<DetectorSettings> {
        self.spec.settings(&self.descriptions(), config.region_classes())
    }

    pub(super) fn as_last_good(&self) -> LastGoodModel {
        let contents = self.models.iter().map(|model| model.description.sha256.clone()).collect();
        LastGoodModel { spec: self.spec.clone(), contents }
    }
}
