//! Goes through a rig's frames with its labels, and notices when the two do not belong together.

use std::collections::HashSet;

use super::truth::{GroundTruth, LabelledImage};
use crate::domain::{Frame, FrameSet};
use crate::error::{Error, Result, bad_input};

/// Gives each picture's labels once, to the first set that it leads.
pub struct Matcher<'a> {
    labels: &'a GroundTruth,
    has_frame_numbers: bool,
    /// The orders of the pictures that have been given, and of those among them that a label names.
    given: HashSet<i64>,
    named: HashSet<i64>,
    /// How many of the given pictures came with one camera's frame only.
    unpaired: usize,
    /// How the rig's first frame is spoken of.
    first_frame: Option<String>,
}

impl<'a> Matcher<'a> {
    pub fn new(labels: &'a GroundTruth) -> Self {
        Self {
            labels,
            has_frame_numbers: labels.has_frame_numbers(),
            given: HashSet::new(),
            named: HashSet::new(),
            unpaired: 0,
            first_frame: None,
        }
    }

    /// `None` for a set that is unlabelled, or whose leading frame has been seen before.
    pub fn labels_of(&mut self, set: &FrameSet) -> Result<Option<LabelledImage>> {
        let Some((_, slot)) = set.present().next() else { return Ok(None) };
        let frame = &slot.frame;
        self.first_frame.get_or_insert_with(|| describe(frame));
        if frame.file.is_none() && !self.has_frame_numbers {
            return Err(self.no_match());
        }
        let named = self.labels.of(frame)?;
        self.named.extend(named.map(|image| image.order));
        let image = named.cloned().or_else(|| self.labels.of_unnamed(frame));
        let image = image.filter(|image| self.given.insert(image.order));
        if image.is_some() && set.both().is_none() {
            self.unpaired += 1;
        }
        Ok(image)
    }

    /// The share of the labelled pictures that have been met.
    pub fn progress(&self) -> f32 {
        self.named.len() as f32 / self.labels.images.len() as f32
    }

    /// The number of pictures that were given. It is an error if no label has met its frame.
    pub fn count(&self) -> Result<usize> {
        if self.named.is_empty() {
            return Err(self.no_match());
        }
        Ok(self.given.len())
    }

    /// Of labels without frames, and of frames that are taken to be empty.
    pub fn warn_of_leftovers(&self) {
        let missing = self.labels.images.iter().filter(|(_, image)| !self.named.contains(&image.order));
        if let Some(example) = missing.clone().map(|(key, _)| key).min() {
            let count = missing.count();
            log::warn!(
                "{count} labelled pictures are not among the rig's frames, and are left out; one is `{example}`"
            );
        }
        let unnamed = self.given.len().saturating_sub(self.named.len());
        if unnamed > 0 {
            log::warn!("{unnamed} of the rig's pictures have no label file, and are taken to be empty");
        }
    }

    /// For a rig with two cameras. `fate` says what becomes of those pictures.
    pub fn warn_of_unpaired(&self, fate: &str) {
        if self.unpaired > 0 {
            log::warn!("{} labelled pictures lack one camera's frame, and {fate}", self.unpaired);
        }
    }

    fn no_match(&self) -> Error {
        let count = self.labels.images.len();
        let example = self.labels.images.keys().min().map_or("", String::as_str);
        let first_frame = self.first_frame.as_deref().unwrap_or("missing");
        bad_input!(
            "none of the {count} labelled pictures is among the rig's frames: the first label is for `{example}`, and \
             the first frame is {first_frame}; name the labels as the pictures are, or for a video `frame_000000` and \
             so on"
        )
    }
}

fn describe(frame: &Frame) -> String {
    frame.file.as_ref().map_or_else(|| "from a video".into(), |file| format!("`{file}`"))
}
