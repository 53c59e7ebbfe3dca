//! A recorded folder on the disk: the pictures, `labels.json`, and what replays them.
//!
//! Pictures are written before the labels that name them, and deleted after. So a recording may be stopped at any
//! moment, and the labels never name a picture that is missing.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::labeller::ModelLabels;
use super::likeness::Likeness;
use super::pictures::png;
use super::rig_file::{self, CALIBRATION_FILE, INFRARED_MODEL_FILE, MODEL_FILE};
use crate::config::Config;
use crate::dataset::labels::{MAX_COCO_BYTES, MODEL_LABELLED, Truth, coco_annotation};
use crate::domain::{Camera, Frame, PerCamera};
use crate::error::{Blame, Error, Result, failure};
use crate::model::ModelFile;
use crate::store;

const VERSION: u32 = 1;
const CONTRIBUTOR: &str = "pitviper record";
const LABELS_FILE: &str = "labels.json";
/// Holds each pair's [`Likeness`], by which a later recording knows a repeat of it.
const LIKENESSES: &str = ".likenesses";
const MAX_LIKENESS_BYTES: u64 = 1 << 16;
/// The daemon may share the disk, and needs room for its alarms.
const MIN_FREE_BYTES: u64 = 256 << 20;

/// `labels.json`. Entries are kept as they were read, so that adding to a folder undoes no correction.
#[derive(Default, Serialize, Deserialize)]
struct Catalogue {
    info: Value,
    images: Vec<Value>,
    annotations: Vec<Value>,
    categories: Vec<Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Catalogue {
    /// `None` for a folder that is missing or empty. It is an error if the folder holds anything but a recording.
    fn read(folder: &Path) -> Result<Option<Self>> {
        if store::is_vacant(folder) {
            return Ok(None);
        }
        let text = store::read_text(&folder.join(LABELS_FILE), MAX_COCO_BYTES).unwrap_or_default();
        let catalogue = serde_json::from_str::<Self>(&text).ok();
        let is_a_recording = |read: &Self| read.info["contributor"] == CONTRIBUTOR && read.info["version"] == VERSION;
        let refusal = || taken(folder, "it is not empty, and has no labels.json as `record` wrote it");
        catalogue.filter(is_a_recording).map(Some).ok_or_else(refusal)
    }

    fn category_id(&mut self, name: &str) -> u64 {
        let known = self.categories.iter().find(|category| category["name"] == name);
        if let Some(id) = known.and_then(|category| category["id"].as_u64()) {
            return id;
        }
        let id = next_id(&self.categories);
        self.categories.push(json!({ "id": id, "name": name }));
        id
    }
}

fn next_id(entries: &[Value]) -> u64 {
    entries.iter().filter_map(|entry| entry["id"].as_u64()).max().unwrap_or(0).saturating_add(1)
}

/// Each of the rig's models, after the name that its copy has in the folder.
fn models_of(config: &Config) -> Vec<(&'static str, &Path)> {
    let mut models = vec![(MODEL_FILE, config.model.path.as_path())];
    models.extend(config.fusion.infrared_model.iter().map(|model| (INFRARED_MODEL_FILE, model.path.as_path())));
    models
}

fn taken(folder: &Path, why: &str) -> Error {
    let message = format!("cannot record into {}: {why}. Name a new folder with --output", folder.display());
    Error { blame: Blame::Usage, message }
}

/// Fails unless the folder is new, empty, or an earlier recording.
pub fn check_destination(folder: &Path) -> Result<()> {
    Catalogue::read(folder).map(drop)
}

/// A pair on its way to the disk.
pub struct StoredPair<'a> {
    pub stem: String,
    pub visible: &'a Frame,
    /// The PNG files.
    pub pictures: PerCamera<Vec<u8>>,
    pub labels: ModelLabels,
    pub likeness: Likeness,
}

/// A folder that this process alone records into.
pub struct Folder {
    path: PathBuf,
    catalogue: Catalogue,
    /// The `cameras` section of its rig file.
    cameras: Value,
    _lock: File,
}

impl Folder {
    /// Makes the folder, or goes on with an earlier recording of the same cameras.
    pub fn open(path: &Path, config: &Config, cameras: Value) -> Result<Self> {
        let unusable = |error: io::Error| taken(path, &error.to_string());
        store::create_folder(path).map_err(unusable)?;
        let lock = File::open(path).map_err(unusable)?;
        if let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(taken(path, "another `record` is writing to it"));
        }

        let rig_key = store::key_of(&(&cameras, config.picture_key()));
        let info = json!({
            "description": "Pairs from a pitviper rig. The boxes are a model's, and need checking.",
            "contributor": CONTRIBUTOR,
            "version": VERSION,
            "labels": MODEL_LABELLED,
            "rig_key": rig_key,
        });
        let mut catalogue = Catalogue::read(path)?.unwrap_or(Catalogue { info, ..Catalogue::default() });
        if catalogue.info["rig_key"] != rig_key {
            return Err(taken(path, "its pairs were recorded with other camera settings or another calibration"));
        }
        for class in &config.model.classes {
            catalogue.category_id(class);
        }

        let folder = Self { path: path.to_owned(), catalogue, cameras, _lock: lock };
        folder.write_labels()?;
        if path.join("rig.yaml").exists() {
            folder.warn_of_other_models(config)?;
        } else {
            folder.write_rig(config)?;
        }
        Ok(folder)
    }

    /// The folder's rig file may have been edited, so it is not replaced.
    fn warn_of_other_models(&self, config: &Config) -> Result<()> {
        // Without a first pair it does not load.
        let Ok(own) = Config::load(&self.path.join("rig.yaml")) else { return Ok(()) };
        for ((_, first), (_, present)) in models_of(&own).into_iter().zip(models_of(config)) {
            let bytes = ModelFile::read(present)?.bytes;
            if ModelFile::read(first).is_ok_and(|first| first.bytes != bytes) {
                log::warn!(
                    "{} stays the model that this folder began with; to go on from the rig's present one, copy {} to \
                     the workstation too, and train from that",
                    first.display(),
                    present.display()
                );
            }
        }
        let own_file = own.path.display();
        let harm = "so a trained model would not be compared with the rig as it is";
        match (&config.fusion.infrared_model, &own.fusion.infrared_model) {
            (Some(added), None) => log::warn!(
                "the rig has a `fusion.infrared_model` and {own_file} has none, {harm}; record into a new folder, or \
                 copy {} into this one, and give its rig file `mode: late` and that key, with the copy's name as the \
                 `path`",
                added.path.display()
            ),
            (None, Some(_)) => log::warn!(
                "{own_file} has a `fusion.infrared_model` and the rig has none, {harm}; remove that key there, or \
                 record into a new folder"
            ),
            _ => {}
        }
        Ok(())
    }

    fn write_rig(&self, config: &Config) -> Result<()> {
        for (name, model) in models_of(config) {
            self.write(name, &ModelFile::read(model)?.bytes)?;
        }
        if let Some(calibration) = &config.calibration {
            self.write(CALIBRATION_FILE, calibration.to_yaml("The rig's, when it was recorded.").as_bytes())?;
        }
        self.write("rig.yaml", rig_file::text(config, &self.cameras)?.as_bytes())
    }

    pub fn pairs(&self) -> usize {
        self.whole_pairs().count()
    }

    /// The names of the labelled pairs of which neither picture has been deleted.
    fn whole_pairs(&self) -> impl Iterator<Item = &str> {
        let names = self.catalogue.images.iter().filter_map(|image| image["file_name"].as_str());
        names.filter(|name| Camera::BOTH.iter().all(|camera| self.path.join(camera.name()).join(name).exists()))
    }

    /// Those of the pairs that are in the folder. One that cannot be read only lets a repeat through.
    pub fn likenesses(&self) -> Vec<Likeness> {
        let cells = |camera: Camera, name: &str| {
            let bytes = store::read(&self.path.join(likeness_file(camera, name)), MAX_LIKENESS_BYTES).ok()?;
            Some(image::load_from_memory(&bytes).ok()?.into_luma8())
        };
        let likeness = |name: &str| {
            let visible = cells(Camera::Visible, name)?;
            let infrared = cells(Camera::Infrared, name)?;
            Some(Likeness { cells: PerCamera { visible, infrared } })
        };
        self.whole_pairs().filter_map(likeness).collect()
    }

    /// The stem itself, or with a number after it if another pair has it.
    pub fn free_stem(&self, stem: &str) -> String {
        let mut free = stem.to_owned();
        let mut number = 1;
        while self.has(&free) {
            number += 1;
            free = format!("{stem}-{number}");
        }
        free
    }

    fn has(&self, stem: &str) -> bool {
        let name = file_name(stem);
        self.catalogue.images.iter().any(|image| image["file_name"] == name)
    }

    /// One rig file has to hold for all the pictures.
    pub fn check_cameras(&self, cameras: &Value) -> Result<()> {
        if *cameras != self.cameras {
            return Err(failure!("the infrared camera's units or format have changed; record on into a new folder"));
        }
        Ok(())
    }

    pub fn add(&mut self, pair: StoredPair) -> Result<()> {
        if store::free_bytes(&self.path).is_ok_and(|free| free < MIN_FREE_BYTES) {
            let least = MIN_FREE_BYTES >> 20;
            return Err(failure!("the disk has under {least} MB left; free some, or record onto another"));
        }
        let name = file_name(&pair.stem);
        for camera in Camera::BOTH {
            self.write(&format!("{camera}/{name}"), &pair.pictures[camera])?;
            self.write(&likeness_file(camera, &name), &png(&pair.likeness.cells[camera].clone().into())?)?;
        }

        let catalogue = &mut self.catalogue;
        let image_id = next_id(&catalogue.images);
        catalogue.images.push(json!({
            "id": image_id,
            "file_name": name,
            "width": pair.visible.size().width,
            "height": pair.visible.size().height,
            "source_frame": pair.visible.index,
            "model_labelled": pair.labels.method,
        }));
        for (id, object) in (next_id(&catalogue.annotations)..=u64::MAX).zip(&pair.labels.objects) {
            let category_id = catalogue.category_id(&object.label);
            let truth = Truth { bounds: object.bounds, ignored: false };
            catalogue.annotations.push(coco_annotation(id, image_id, category_id, truth, Some(object.score)));
        }
        self.write_labels()
    }

    /// Deletes those of the pairs that are there.
    pub fn remove(&mut self, stems: &[String]) -> Result<()> {
        let names: Vec<String> = stems.iter().filter(|stem| self.has(stem)).map(|stem| file_name(stem)).collect();
        if names.is_empty() {
            return Ok(());
        }
        let is_named = |image: &mut Value| names.iter().any(|name| image["file_name"] == *name);
        for image in self.catalogue.images.extract_if(.., is_named) {
            self.catalogue.annotations.retain(|annotation| annotation["image_id"] != image["id"]);
        }
        self.write_labels()?;
        for name in &names {
            for camera in Camera::BOTH {
                for file in [format!("{camera}/{name}"), likeness_file(camera, name)] {
                    let path = self.path.join(file);
                    std::fs::remove_file(&path).map_err(|error| Error::unwritable(&path, &error))?;
                }
            }
        }
        Ok(())
    }

    fn write_labels(&self) -> Result<()> {
        self.write(LABELS_FILE, &serde_json::to_vec(&self.catalogue).unwrap_or_default())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        store::write(&path, &[bytes]).map_err(|error| Error::unwritable(&path, &error))
    }
}

fn file_name(stem: &str) -> String {
    format!("{stem}.png")
}

fn likeness_file(camera: Camera, name: &str) -> String {
    format!("{LIKENESSES}/{camera}/{name}")
}
