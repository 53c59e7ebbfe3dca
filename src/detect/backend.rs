//! Runs a list of inputs. It knows nothing of cameras, and decides only what runs beside what.

use std::collections::VecDeque;

use super::network::{Network, Run};
use crate::domain::{BoundingBox, Frame, Homography, Polarity};
use crate::error::{Result, failure};
use crate::netspec::{NetworkInput, Position};

/// Which of a back end's networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkId {
    /// The rig file's `model`.
    Main,
    /// The infrared camera's own: the rig file's `fusion.infrared_model`, or `model` at another input size.
    Second,
}

/// One run to be made: a region of a frame, perhaps with a partner.
#[derive(Clone, Debug)]
pub struct Input {
    pub network: NetworkId,
    pub frame: Frame,
    /// In upright pixels of `frame`, as the run's boxes will be.
    pub region: BoundingBox,
    pub position: Position,
    pub partner: Option<Partner>,
    /// How a thermal frame is shown.
    pub polarity: Polarity,
}

/// A second frame of the same scene, which is warped into register with the first.
#[derive(Clone, Debug)]
pub struct Partner {
    pub frame: Frame,
    /// From the first frame's pixels to this one's.
    pub from_first: Homography,
}

/// A run that has been started and not yet finished.
struct InFlight {
    network: NetworkId,
    runner: usize,
    input: NetworkInput,
}

/// A rig's networks, on the CPU or the GPU.
pub struct Backend {
    pub main: Network,
    pub second: Option<Network>,
    /// Whether a run may start before the one before it has finished.
    pub overlap: bool,
}

impl Backend {
    pub fn network(&mut self, id: NetworkId) -> Result<&mut Network> {
        match id {
            NetworkId::Main => Ok(&mut self.main),
            NetworkId::Second => self.second.as_mut().ok_or_else(|| failure!("the rig has no second network")),
        }
    }

    /// Gives one run for each input, in their order, with the detections that reach `min_score`.
    pub fn run(&mut self, inputs: &[Input], min_score: f32) -> Result<Vec<Run>> {
        let mut runs = Vec::with_capacity(inputs.len());
        let mut in_flight = VecDeque::new();
        for input in inputs {
            // Runs finish oldest first, which keeps their order.
            let runner = loop {
                if let Some(runner) = self.free_runner(input.network, &in_flight)? {
                    break runner;
                }
                runs.extend(self.finish_oldest(&mut in_flight, min_score)?);
            };
            let network = self.network(input.network)?;
            let fitted = fit(input, network);
            network.start(runner, &fitted, min_score)?;
            in_flight.push_back(InFlight { network: input.network, runner, input: fitted });
        }
        while let Some(run) = self.finish_oldest(&mut in_flight, min_score)? {
            runs.push(run);
        }
        Ok(runs)
    }

    fn free_runner(&mut self, id: NetworkId, in_flight: &VecDeque<InFlight>) -> Result<Option<usize>> {
        if !self.overlap && !in_flight.is_empty() {
            return Ok(None);
        }
        let is_busy = |runner: usize| in_flight.iter().any(|run| run.network == id && run.runner == runner);
        Ok((0..self.network(id)?.runners()).find(|&runner| !is_busy(runner)))
    }

    fn finish_oldest(&mut self, in_flight: &mut VecDeque<InFlight>, min_score: f32) -> Result<Option<Run>> {
        let Some(oldest) = in_flight.pop_front() else { return Ok(None) };
        self.network(oldest.network)?.finish(oldest.runner, &oldest.input, min_score).map(Some)
    }
}

fn fit(input: &Input, network: &Network) -> NetworkInput {
    let size = network.description.size;
    let fit = network.description.preprocess.fit;
    let fitted = NetworkInput::of_region(&input.frame, input.region, input.position, size, fit, input.polarity.into());
    match &input.partner {
        Some(partner) => fitted.with_second(&partner.frame, &partner.from_first, input.polarity),
        None => fitted,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::capture::simulated;
    use crate::detect::NetworkOptions;
    use crate::model::{ModelFile, Reference};
    use crate::netspec::Overrides;
    use crate::reading::{Evidence, describe};

    fn simulated_backend(runners: usize, overlap: bool) -> Backend {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/capture/simulated/detector.onnx");
        let file = ModelFile::read(path.as_ref()).unwrap();
        let description = Arc::new(describe(&file, &Overrides::default(), &Evidence::default()).unwrap());
        let reference = Reference::new(file.graph_as(&description)).unwrap();
        let options = NetworkOptions { runners, ..NetworkOptions::default() };
        Backend { main: Network::on_cpu(&reference, description, options).unwrap(), second: None, overlap }
    }

    #[test]
    fn a_list_longer_than_the_runners_comes_back_in_order() {
        let input = |seconds: f32| {
            let frame = simulated::stills(seconds).unwrap().infrared.unwrap();
            Input {
                network: NetworkId::Main,
                region: frame.size().bounds(),
                frame,
                position: Position::First,
                partner: None,
                polarity: Polarity::HotDark,
            }
        };
        let inputs = [2.0, 3.0, 4.0, 5.0, 6.0].map(input);
        let mut alone = simulated_backend(1, false);
        let mut run_alone = |input: &Input| alone.run(std::slice::from_ref(input), 0.25).unwrap().remove(0).detections;
        let expected: Vec<_> = inputs.iter().map(&mut run_alone).collect();
        assert!(expected.windows(2).all(|pair| pair[0] != pair[1]), "the scenes must differ: {expected:?}");

        for (runners, overlap) in [(1, true), (2, true), (2, false)] {
            let runs = simulated_backend(runners, overlap).run(&inputs, 0.25).unwrap();
            let found: Vec<_> = runs.into_iter().map(|run| run.detections).collect();
            assert_eq!(found, expected, "{runners} runners, overlap {overlap}");
        }
    }
}
