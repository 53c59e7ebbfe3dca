//! Ground truth, whatever format it was read from.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::precision::Truth;
use crate::domain::{Frame, Homography, Size};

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
}

impl LabelledImage {
    /// The boxes of one class, in the pixels of a frame of that size.
    pub fn boxes_of(&self, class: usize, frame: Size) -> Vec<Truth> {
        let scale = Homography::stretch(self.size.unwrap_or(frame), frame);
        let of_class = self.boxes.iter().filter(|labelled| labelled.class == class).map(|labelled| labelled.truth);
        of_class.map(|truth| Truth { bounds: scale.bounds(&truth.bounds), ..truth }).collect()
    }
}

/// The labels of a whole data set.
pub struct GroundTruth {
    pub classes: Vec<String>,
    /// By file stem, or by a video's frame number.
    pub images: HashMap<String, LabelledImage>,
    /// In YOLO's format an image without a file is an empty one.
    pub absent_is_empty: bool,
}

/// A file's name without its folders, which may be Windows's, and without its extension.
pub fn stem(name: &str) -> String {
    let name = name.rsplit('\\').next().unwrap_or(name);
    Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl GroundTruth {
    /// The names of the classes that have at least one box.
    pub fn used_classes(&self) -> Vec<&String> {
        let boxes = self.images.values().flat_map(|image| &image.boxes);
        let used: HashSet<usize> = boxes.map(|labelled| labelled.class).collect();
        (0..self.classes.len()).filter(|class| used.contains(class)).map(|class| &self.classes[class]).collect()
    }

    /// `None` for a frame that nobody labelled.
    pub fn of(&self, frame: &Frame) -> Option<LabelledImage> {
        let key = frame.file.as_deref().map_or_else(|| frame.index.to_string(), stem);
        if let Some(image) = self.images.get(&key) {
            return Some(image.clone());
        }
        // Negative, so that it is no labelled image's.
        let order = -1 - frame.index as i64;
        (self.absent_is_empty && frame.file.is_some()).then(|| LabelledImage { order, ..LabelledImage::default() })
    }
}
