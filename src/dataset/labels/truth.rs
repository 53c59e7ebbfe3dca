//! Ground truth, whatever format it was read from.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::names::{frame_number, originals, plain, stem};
use crate::config::Merge;
use crate::domain::{BoundingBox, Frame, Homography, Size, folded};
use crate::error::{Result, bad_input};

/// Coordinates as fractions of their picture, outside which a shape may reach a little. Anything larger is in pixels.
pub const FRACTIONS: RangeInclusive<f32> = -0.5..=1.5;

/// A labelled box.
#[derive(Clone, Copy)]
pub struct Truth {
    pub bounds: BoundingBox,
    /// A region in which detections count neither for nor against.
    pub ignored: bool,
}

/// The labels of one image.
#[derive(Clone, Default)]
pub struct LabelledImage {
    /// Tells the images apart, and breaks ties between scores as COCO's tools do.
    pub order: i64,
    /// What the coordinates count in; the frame's own pixels if absent.
    pub size: Option<Size>,
    pub boxes: Vec<LabelledBox>,
}

/// One labelled object, or a region to ignore.
#[derive(Clone, Copy)]
pub struct LabelledBox {
    /// An index into [`GroundTruth::classes`].
    pub class: usize,
    pub truth: Truth,
    /// How sure the model was, for a box that is model-labelled.
    pub score: Option<f32>,
}

impl LabelledImage {
    /// The boxes in the pixels of a frame of that size.
    pub fn boxes_in(&self, frame: Size) -> Vec<LabelledBox> {
        let scale = Homography::stretch(self.size.unwrap_or(frame), frame);
        let mut boxes = self.boxes.clone();
        for labelled in &mut boxes {
            labelled.truth.bounds = scale.bounds(&labelled.truth.bounds);
        }
        boxes
    }

    /// The same, of one class.
    pub fn boxes_of(&self, class: usize, frame: Size) -> Vec<Truth> {
        let of_class = self.boxes_in(frame).into_iter().filter(|labelled| labelled.class == class);
        of_class.map(|labelled| labelled.truth).collect()
    }
}

/// What it means that a picture has no labels.
#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    /// Nobody looked at it.
    Unlabelled,
    /// There is nothing in it, as in YOLO's format.
    Empty,
}

/// The labels of a whole data set.
pub struct GroundTruth {
    pub classes: Vec<String>,
    /// By file stem, or by a video's frame number.
    pub images: HashMap<String, LabelledImage>,
    /// The keys of `images`, by the plain stem that the picture had before a tool renamed it.
    renamed: HashMap<String, Vec<String>>,
    /// The keys of `images`, by the number of the video's frame that they name.
    numbered: HashMap<u64, Vec<String>>,
    absent: Absent,
    /// Whether a model made the boxes, and nobody has corrected them.
    pub is_model_labelled: bool,
}

impl GroundTruth {
    pub fn new(classes: Vec<String>, images: HashMap<String, LabelledImage>, absent: Absent) -> Self {
        let mut renamed: HashMap<String, Vec<String>> = HashMap::new();
        let mut numbered: HashMap<u64, Vec<String>> = HashMap::new();
        for key in images.keys() {
            let originals = originals(key);
            for original in &originals {
                renamed.entry(plain(original)).or_default().push(key.clone());
            }
            if let Some(number) = frame_number(originals.last().unwrap_or(key)) {
                numbered.entry(number).or_default().push(key.clone());
            }
        }
        Self { classes, images, renamed, numbered, absent, is_model_labelled: false }
    }

    /// Gives each class the name under which the rig reports it, so that a labelled bus is a car where a found one is.
    pub fn merge(&mut self, merge: &Merge) {
        let mut names: Vec<String> = Vec::new();
        let mut numbers = Vec::new();
        for class in &self.classes {
            let reported = merge.reported(class);
            let number = names.iter().position(|name| folded(name) == folded(reported)).unwrap_or(names.len());
            if number == names.len() {
                names.push(reported.to_owned());
            }
            numbers.push(number);
        }
        for labelled in self.images.values_mut().flat_map(|image| &mut image.boxes) {
            labelled.class = numbers[labelled.class];
        }
        self.classes = names;
    }

    /// Whether any label is for a frame of a video.
    pub fn has_frame_numbers(&self) -> bool {
        !self.numbered.is_empty() || self.images.keys().any(|key| key.parse::<u64>().is_ok())
    }

    /// The names of the classes that have at least one box.
    pub fn used_classes(&self) -> Vec<&String> {
        let boxes = self.images.values().flat_map(|image| &image.boxes);
        let used: HashSet<usize> = boxes.map(|labelled| labelled.class).collect();
        (0..self.classes.len()).filter(|class| used.contains(class)).map(|class| &self.classes[class]).collect()
    }

    /// The labels that name this frame: as it is called, or else as a tool renamed it.
    pub fn of(&self, frame: &Frame) -> Result<Option<&LabelledImage>> {
        let name = frame.file.as_deref().map_or_else(|| frame.index.to_string(), stem);
        if let Some(image) = self.images.get(&name) {
            return Ok(Some(image));
        }
        let keys = if frame.file.is_some() { self.renamed.get(&plain(&name)) } else { self.numbered.get(&frame.index) };
        match keys.map_or(&[][..], Vec::as_slice) {
            [] => Ok(None),
            [key] => Ok(self.images.get(key)),
            [first, second, ..] => Err(bad_input!(
                "both `{first}` and `{second}` are labels of the picture `{name}`; export them without augmentation, \
                 or make the exported pictures the camera's `source`"
            )),
        }
    }

    /// What holds for a frame that no label names. `None` if it is not to be judged.
    pub fn of_unnamed(&self, frame: &Frame) -> Option<LabelledImage> {
        // Negative, so that it is no labelled image's.
        let order = -1 - frame.index as i64;
        let is_empty = self.absent == Absent::Empty && frame.file.is_some();
        is_empty.then(|| LabelledImage { order, ..LabelledImage::default() })
    }
}
