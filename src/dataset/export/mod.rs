//! Writes labelled pairs in Ultralytics' layout. The folder appears whole, or not at all.

mod label_files;
mod picture;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use picture::Pictures;
use serde::Serialize;
use tempfile::TempDir;

use self::label_files::{Annotated, coco_text, data_yaml, yolo_text};
use super::labels::{GroundTruth, LabelledBox, LabelledImage, stem};
use super::recording::naming;
use super::split::{Part, split};
use crate::config::Config;
use crate::domain::{Frame, FrameSet, Homography, Size};
use crate::error::{Blame, Error, Result, bad_input};
use crate::fusion::Geometry;
use crate::store;

const MAX_PAIRS: usize = 100_000;
/// An object with less than this share of its box in the picture is neither taught nor held against the model.
const MIN_SHARE_INSIDE: f32 = 0.4;
/// Where the pictures wait until the split is known.
const UNSORTED: &str = "unsorted";

/// What an export is for.
#[derive(Clone, Copy)]
pub struct ExportSettings {
    pub pictures: Pictures,
    /// The size at which the model is exported.
    pub model_size: Size,
    /// Which fifth is held back, from 0.
    pub fold: usize,
}

/// What was written.
#[derive(Serialize)]
pub struct ExportSummary {
    pub training: usize,
    pub held_back: usize,
    /// Beside the held-back stretches, and so not used.
    pub left_out: usize,
    /// For each class, the boxes in the pictures for training.
    pub boxes: BTreeMap<String, usize>,
    pub model_labelled: bool,
}

/// One pair that has been written.
struct Entry {
    /// In seconds, if it is known.
    time: Option<f64>,
    /// The labels of the training picture, and the same in the visible frame, where `eval` needs them.
    picture: Annotated,
    visible: Annotated,
}

/// An export that is being written, under a hidden name beside its destination.
pub struct Export {
    destination: PathBuf,
    staging: TempDir,
    settings: ExportSettings,
    geometry: Geometry,
    /// The classes that have boxes, and for each class of the labels its number among those.
    classes: Vec<String>,
    numbers: Vec<Option<usize>>,
    is_model_labelled: bool,
    entries: Vec<Entry>,
}

impl Export {
    /// Fails unless the folder is new or empty.
    pub fn check_destination(folder: &Path) -> Result<()> {
        if !store::is_vacant(folder) {
            let message = format!("{} is not empty; remove it, or name a new folder", folder.display());
            return Err(Error { blame: Blame::Usage, message });
        }
        Ok(())
    }

    pub fn start(config: &Config, labels: &GroundTruth, folder: &Path, settings: ExportSettings) -> Result<Self> {
        Self::check_destination(folder)?;
        let unwritable = |error| Error::unwritable(folder, &error);
        let destination = folder.canonicalize().or_else(|_| std::path::absolute(folder)).map_err(unwritable)?;
        let above = store::parent(&destination);
        store::create_folder(above).map_err(unwritable)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(store::TEMPORARY).permissions(std::fs::Permissions::from_mode(0o755));
        let staging = builder.tempdir_in(above).map_err(unwritable)?;
        // Some file systems have no owners.
        let _ = store::give_to_folder_owner(staging.path());

        let classes: Vec<String> = labels.used_classes().into_iter().cloned().collect();
        let numbers = labels.classes.iter().map(|name| classes.iter().position(|used| used == name)).collect();
        Ok(Self {
            destination,
            staging,
            settings,
            geometry: Geometry::new(config.calibration.clone(), config.visible_size()),
            classes,
            numbers,
            is_model_labelled: labels.is_model_labelled,
            entries: Vec::new(),
        })
    }

    /// Sets come in their order. One that lacks a frame is left out.
    pub fn add(&mut self, set: &FrameSet, labels: &LabelledImage) -> Result<()> {
        self.geometry.observe(set);
        if let Some(misfit) = self.geometry.misfit() {
            return Err(bad_input!("{misfit}"));
        }
        let ExportSettings { pictures, model_size, .. } = self.settings;
        let made = pictures.make(set, &self.geometry.to_infrared(), model_size)?;
        let Some((picture, visible)) = made.zip(set.visible.as_ref()) else { return Ok(()) };
        if self.entries.len() == MAX_PAIRS {
            return Err(bad_input!("over {MAX_PAIRS} pairs are labelled; give the labels of fewer"));
        }
        let frame = &visible.frame;
        let stem = frame.file.as_deref().map_or_else(|| format!("frame_{:06}", frame.index), stem);
        let file_name = format!("{stem}.{}", pictures.extension());
        self.write(&format!("{UNSORTED}/{file_name}"), &picture.bytes)?;

        let renumbered = |labelled: LabelledBox| Some(LabelledBox { class: self.numbers[labelled.class]?, ..labelled });
        let boxes: Vec<LabelledBox> = labels.boxes_in(frame.size()).into_iter().filter_map(renumbered).collect();
        let placed = boxes.iter().filter_map(|&labelled| place(labelled, &picture.from_visible, picture.size));
        self.entries.push(Entry {
            time: time_of(frame, &stem),
            picture: Annotated { file_name, size: picture.size, boxes: placed.collect() },
            visible: Annotated { file_name: format!("{stem}.png"), size: frame.size(), boxes },
        });
        Ok(())
    }

    pub fn finish(self) -> Result<ExportSummary> {
        let times: Vec<Option<f64>> = self.entries.iter().map(|entry| entry.time).collect();
        let parts = split(&times, self.settings.fold);
        let entries_in = |wanted: Part| -> Vec<&Entry> {
            self.entries.iter().zip(&parts).filter(|&(_, &part)| part == wanted).map(|(entry, _)| entry).collect()
        };
        let training = entries_in(Part::Training);
        let held_back = entries_in(Part::HeldBack);
        if training.is_empty() || held_back.is_empty() {
            return Err(bad_input!(
                "{} labelled pairs are too few, or too close in time, to hold some back and train on the rest; record \
                 more, over a longer time",
                self.entries.len()
            ));
        }

        self.sort_into("train", &training)?;
        self.sort_into("val", &held_back)?;
        let classes = &self.classes;
        let for_training = coco_text(training.iter().map(|entry| &entry.picture), classes, self.is_model_labelled);
        let for_eval = coco_text(held_back.iter().map(|entry| &entry.visible), classes, self.is_model_labelled);
        self.write("train.json", for_training.as_bytes())?;
        self.write("held-back.json", for_eval.as_bytes())?;
        self.write("data.yaml", data_yaml(classes, self.settings.pictures.channels()).as_bytes())?;

        let staging = self.staging.path();
        let moved = std::fs::remove_dir_all(staging.join(UNSORTED));
        let moved = moved.and_then(|()| std::fs::rename(staging, &self.destination));
        moved.map_err(|error| Error::unwritable(&self.destination, &error))?;
        Ok(ExportSummary {
            training: training.len(),
            held_back: held_back.len(),
            left_out: entries_in(Part::Gap).len(),
            boxes: count_boxes(classes, &training),
            model_labelled: self.is_model_labelled,
        })
    }

    fn sort_into(&self, subset: &str, entries: &[&Entry]) -> Result<()> {
        let unsorted = self.staging.path().join(UNSORTED);
        let images = self.staging.path().join("images").join(subset);
        let unwritable = |error| Error::unwritable(&self.destination, &error);
        store::create_folder(&images).map_err(unwritable)?;
        for Entry { picture, .. } in entries {
            std::fs::rename(unsorted.join(&picture.file_name), images.join(&picture.file_name)).map_err(unwritable)?;
            self.write(&format!("labels/{subset}/{}.txt", stem(&picture.file_name)), yolo_text(picture).as_bytes())?;
        }
        Ok(())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let written = store::write(&self.staging.path().join(name), &[bytes]);
        written.map_err(|error| Error::unwritable(&self.destination.join(name), &error))
    }
}

/// A box of the visible frame in the training picture, unless it lies outside.
fn place(mut labelled: LabelledBox, from_visible: &Homography, size: Size) -> Option<LabelledBox> {
    let whole = from_visible.bounds(&labelled.truth.bounds);
    let inside = whole.within(&size.bounds());
    labelled.truth.bounds = inside;
    labelled.truth.ignored |= inside.area() < MIN_SHARE_INSIDE * whole.area();
    (inside.area() > 0.0).then_some(labelled)
}

fn time_of(frame: &Frame, stem: &str) -> Option<f64> {
    let on_the_time_line = (!frame.still).then(|| frame.captured.seconds_after(Default::default()));
    naming::time_in(stem).or(on_the_time_line)
}

fn count_boxes(classes: &[String], entries: &[&Entry]) -> BTreeMap<String, usize> {
    let objects = entries.iter().flat_map(|entry| &entry.picture.boxes).filter(|labelled| !labelled.truth.ignored);
    let count = |class: usize| objects.clone().filter(|labelled| labelled.class == class).count();
    classes.iter().enumerate().map(|(class, name)| (name.clone(), count(class))).collect()
}
