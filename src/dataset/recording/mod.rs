//! Chooses among a rig's pairs, labels the chosen ones, and keeps them in a folder that replays.
//!
//! A pair that is no near repeat (`likeness`) is run through the model once, to see how much the cameras disagree. If
//! the `choice` wants it, the `labeller` makes its boxes with more care, and the `folder` stores it.

mod choice;
mod folder;
mod labeller;
mod likeness;
mod mirror;
pub mod naming;
mod pictures;
mod rig_file;

use std::path::Path;

pub use choice::Limits;
pub use folder::check_destination;
pub use pictures::png;
use serde::Serialize;

use self::choice::{Candidate, Choice};
use self::folder::{Folder, StoredPair};
use self::labeller::Labeller;
use self::likeness::Likeness;
use crate::config::Config;
use crate::detect::Detector;
use crate::domain::{Frame, FrameSet, PerCamera};
use crate::error::{Blame, Error, Result, failure};

/// What has become of the pairs so far.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RecordingSummary {
    pub looked_at: usize,
    pub near_repeats: usize,
    /// In the folder from this recording, and the size of their pictures.
    pub pairs: usize,
    pub bytes: u64,
    /// In the folder from earlier ones.
    pub earlier_pairs: usize,
    /// Whether one more pair would take the place of another.
    #[serde(skip)]
    pub is_full: bool,
}

/// One recording into a folder, which is whole after every pair.
pub struct Recorder {
    config: Config,
    labeller: Labeller,
    choice: Choice,
    folder: Folder,
    /// Of the pairs from earlier recordings.
    earlier: Vec<Likeness>,
    summary: RecordingSummary,
}

impl Recorder {
    /// `first` tells the cameras' sizes and units. It is not looked at yet.
    pub fn start(config: &Config, path: &Path, limits: Limits, detector: Detector, first: &FrameSet) -> Result<Self> {
        let frames = frames_of(first)?;
        let folder = Folder::open(path, config, rig_file::cameras(config, frames))?;
        let summary = RecordingSummary { earlier_pairs: folder.pairs(), ..RecordingSummary::default() };
        let labeller = Labeller::new(config, detector, frames);
        let earlier = folder.likenesses();
        Ok(Self { config: config.clone(), labeller, choice: Choice::new(limits), folder, earlier, summary })
    }

    pub fn summary(&self) -> RecordingSummary {
        let Self { choice, summary, .. } = self;
        RecordingSummary { pairs: choice.count(), bytes: choice.bytes(), is_full: choice.is_full(), ..*summary }
    }

    /// Keeps the pair, if it is worth its place.
    pub fn look_at(&mut self, set: &FrameSet) -> Result<()> {
        let frames = frames_of(set)?;
        self.summary.looked_at += 1;
        let likeness = Likeness::of(frames);
        if self.choice.has_like(&likeness) || self.earlier.iter().any(|earlier| likeness.repeats(earlier)) {
            self.summary.near_repeats += 1;
            return Ok(());
        }
        let place = self.summary.looked_at - self.summary.near_repeats;
        let interest = self.labeller.interest(set)?;
        if !self.choice.wants(place, interest) {
            return Ok(());
        }

        self.folder.check_cameras(&rig_file::cameras(&self.config, frames))?;
        let pictures = pictures::encode(frames)?;
        let bytes = (pictures.visible.len() + pictures.infrared.len()) as u64;
        if !self.choice.has_room_for(bytes) {
            let message =
                format!("one pair takes {} MB, which is over the limit; raise --max-mb", bytes.div_ceil(1 << 20));
            return Err(Error { blame: Blame::Usage, message });
        }
        let stem = self.folder.free_stem(&naming::stem_for(frames.visible));
        let candidate = Candidate { stem: stem.clone(), place, interest, bytes, likeness: likeness.clone() };
        let given_up = self.choice.add(candidate);
        self.folder.remove(&given_up)?;
        if given_up.contains(&stem) {
            return Ok(());
        }
        let labels = self.labeller.label(set)?;
        self.folder.add(StoredPair { stem, visible: frames.visible, pictures, labels, likeness })
    }
}

fn frames_of(set: &FrameSet) -> Result<PerCamera<&Frame>> {
    let (visible, infrared) = set.both().ok_or_else(|| failure!("a pair lacks one of its frames"))?;
    Ok(PerCamera { visible: &visible.frame, infrared: &infrared.frame })
}
