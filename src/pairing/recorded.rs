//! Pairing for recordings, where every frame must be used and the future can be looked at.

use std::collections::VecDeque;
use std::time::Duration;

use super::skew_limit;
use crate::domain::{Camera, Frame, FrameSet, PerCamera, Slot};

pub struct Merger {
    max_skew: Option<Duration>,
    ahead: PerCamera<VecDeque<Frame>>,
    used: PerCamera<Option<Frame>>,
}

impl Merger {
    pub fn new(max_skew: Option<Duration>) -> Self {
        Self { max_skew, ahead: PerCamera::default(), used: PerCamera::default() }
    }

    /// The next set, in which each frame is fresh exactly once. `read` gives a camera's next frame.
    pub fn next<E>(&mut self, mut read: impl FnMut(Camera) -> Result<Option<Frame>, E>) -> Result<Option<FrameSet>, E> {
        for camera in Camera::BOTH {
            while self.ahead[camera].len() < 2 {
                let Some(frame) = read(camera)? else { break };
                self.ahead[camera].push_back(frame);
            }
        }
        let earliest =
            Camera::BOTH.into_iter().filter_map(|camera| Some((self.ahead[camera].front()?.captured, camera))).min();
        let Some((camera, frame)) = earliest.and_then(|(_, camera)| Some((camera, self.ahead[camera].pop_front()?)))
        else {
            return Ok(None);
        };
        let near =
            |partner: &Frame| partner.captured.distance(frame.captured) <= skew_limit(self.max_skew, &frame, partner);
        let following = self.ahead[camera].front().map_or(frame.captured + frame.interval, |next| next.captured);
        let fresh = self.ahead[camera.other()].front().is_some_and(|partner| {
            near(partner)
                && partner.captured.distance(frame.captured)
                    <= partner.captured.distance(following) + Duration::from_micros(1)
        });
        let mut set = FrameSet::default();
        if fresh {
            self.used[camera.other()] = self.ahead[camera.other()].pop_front();
        }
        let partner = self.used[camera.other()].clone().filter(|partner| near(partner) && (fresh || !partner.still));
        set[camera.other()] = partner.map(|frame| Slot { frame, reused: !fresh });
        set[camera] = Some(Slot { frame: self.used[camera].insert(frame).clone(), reused: false });
        Ok(Some(set))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pairing::frame;

    fn merge(visible: (u64, f64, f64), infrared: (u64, f64, f64)) -> Vec<FrameSet> {
        let frames = |(count, fps, phase): (u64, f64, f64)| (0..count).map(move |index| frame(index, fps, phase, 0.0));
        let (mut sources, mut merger) =
            (PerCamera { visible: frames(visible), infrared: frames(infrared) }, Merger::new(None));
        std::iter::from_fn(|| merger.next(|camera| Ok::<_, ()>(sources[camera].next())).unwrap()).collect()
    }

    #[test]
    fn every_frame_is_fresh_exactly_once_at_seeded_rates() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let [visible, infrared] =
                [(); 2].map(|()| (random.u64(0..80), 1.0 + 59.0 * random.f64(), random.f64() / 4.0));
            let sets = merge(visible, infrared);
            for (camera, count) in [(Camera::Visible, visible.0), (Camera::Infrared, infrared.0)] {
                let fresh = sets.iter().filter_map(|set| set[camera].as_ref().filter(|slot| !slot.reused));
                assert!(fresh.map(|slot| slot.frame.index).eq(0..count), "seed {seed}");
            }
        }
    }

    #[test]
    fn thirty_beside_nine_gives_thirty_fused_sets_a_second() {
        let sets = merge((300, 30.0, 0.0), (90, 9.0, 0.0));
        assert!(sets.len() == 300 && sets.iter().all(|set| set.both().is_some()));
    }

    #[test]
    fn the_longer_recording_goes_on_alone() {
        let sets = merge((20, 30.0, 0.0), (10, 30.0, 0.0));
        assert_eq!(
            sets.iter().map(|set| set.present().count()).collect::<Vec<_>>(),
            [vec![2; 11], vec![1; 9]].concat()
        );
    }
}
