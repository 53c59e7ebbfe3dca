//! Ground truth in COCO's or YOLO's format.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use super::precision::Truth;
use crate::domain::{BoundingBox, Frame, Homography, Size};
use crate::error::{Result, bad_input};
use crate::store;

const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Default)]
pub struct Labelled {
    /// Tells the pictures apart, and breaks ties between scores as COCO's tools do.
    pub order: i64,
    /// What the coordinates count in; the frame's own pixels if absent.
    size: Option<Size>,
    boxes: Vec<(usize, Truth)>,
}

impl Labelled {
    pub fn boxes_of(&self, class: usize, frame: Size) -> Vec<Truth> {
        let scale = Homography::stretch(self.size.unwrap_or(frame), frame);
        self.boxes
            .iter()
            .filter(|(other, _)| *other == class)
            .map(|(_, truth)| Truth { bounds: scale.bounds(&truth.bounds), ..*truth })
            .collect()
    }
}

pub struct Labels {
    pub classes: Vec<String>,
    /// By file stem, or by a video's frame number.
    pictures: HashMap<String, Labelled>,
    /// In YOLO's format a picture without a file is an empty one.
    absent_is_empty: bool,
}

fn stem(name: &str) -> String {
    Path::new(name.rsplit('\\').next().unwrap_or(name)).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Labels {
    pub fn read(path: &Path, names: Option<&Path>, model_classes: &[String]) -> Result<Self> {
        let labels = if path.is_dir() {
            Self::yolo(path, names, model_classes)?
        } else {
            Self::coco(path).map_err(|error| error.about(path.display()))?
        };
        if labels.used_classes().next().is_none() {
            return Err(bad_input!(
                "{} has no labelled object; give a COCO file or a folder of YOLO text files",
                path.display()
            ));
        }
        Ok(labels)
    }

    pub fn len(&self) -> usize {
        self.pictures.len()
    }

    pub fn used_classes(&self) -> impl Iterator<Item = &String> {
        let used: std::collections::HashSet<usize> =
            self.pictures.values().flat_map(|picture| &picture.boxes).map(|(class, _)| *class).collect();
        self.classes.iter().enumerate().filter(move |(class, _)| used.contains(class)).map(|(_, name)| name)
    }

    pub fn of(&self, frame: &Frame) -> Option<Labelled> {
        let key = frame.file.as_deref().map_or_else(|| frame.index.to_string(), stem);
        let empty = || {
            (self.absent_is_empty && frame.file.is_some())
                .then(|| Labelled { order: -1 - frame.index as i64, ..Labelled::default() })
        };
        self.pictures.get(&key).cloned().or_else(empty)
    }

    fn coco(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            images: Vec<Picture>,
            annotations: Vec<Annotation>,
            categories: Vec<Category>,
        }
        #[derive(Deserialize)]
        struct Picture {
            id: serde_json::Value,
            file_name: Option<String>,
            frame_index: Option<u64>,
            width: Option<f32>,
            height: Option<f32>,
        }
        #[derive(Deserialize)]
        struct Annotation {
            image_id: serde_json::Value,
            category_id: serde_json::Value,
            bbox: [f32; 4],
            #[serde(default)]
            iscrowd: serde_json::Value,
        }
        #[derive(Deserialize)]
        struct Category {
            id: serde_json::Value,
            name: String,
        }
        let text = store::read_text(path, MAX_BYTES).map_err(|error| bad_input!("cannot read the labels: {error}"))?;
        let file: File = serde_json::from_str(&text).map_err(|error| {
            bad_input!("this is not a COCO file with `images`, `annotations` and `categories`: {error}")
        })?;
        let classes: HashMap<_, _> = file.categories.iter().map(|category| &category.id).zip(0..).collect();
        let (mut pictures, mut keys) = (HashMap::new(), HashMap::new());
        for (position, picture) in (0..).zip(&file.images) {
            let key = picture.frame_index.map(|index| index.to_string()).or(picture.file_name.as_deref().map(stem));
            let key = key.ok_or_else(|| {
                bad_input!("image {} has neither a `file_name` nor a `frame_index`; add one", picture.id)
            })?;
            let size = picture
                .width
                .zip(picture.height)
                .map(|(width, height)| Size::new(width as u32, height as u32))
                .filter(|size| size.is_valid());
            let labelled = Labelled { order: picture.id.as_i64().unwrap_or(position), size, boxes: Vec::new() };
            if pictures.insert(key.clone(), labelled).is_some() || keys.insert(&picture.id, key.clone()).is_some() {
                return Err(bad_input!("the image `{key}` or its id {} appears twice; remove one", picture.id));
            }
        }
        for Annotation { image_id, category_id, bbox: [x, y, width, height], iscrowd } in &file.annotations {
            let picture = keys
                .get(image_id)
                .and_then(|key| pictures.get_mut(key))
                .ok_or_else(|| bad_input!("an annotation names image {image_id}, which is not in `images`"))?;
            let class = classes.get(category_id).ok_or_else(|| {
                bad_input!("an annotation names category {category_id}, which is not in `categories`")
            })?;
            picture.boxes.push((
                *class,
                Truth {
                    bounds: BoundingBox::new(*x, *y, x + width, y + height),
                    ignored: *iscrowd == 1 || *iscrowd == true,
                },
            ));
        }
        Ok(Self {
            classes: file.categories.iter().map(|category| category.name.clone()).collect(),
            pictures,
            absent_is_empty: false,
        })
    }

    fn yolo(folder: &Path, names: Option<&Path>, model_classes: &[String]) -> Result<Self> {
        let own = folder.join("classes.txt");
        let classes = names
            .or(own.exists().then_some(&own))
            .map(crate::config::read_labels)
            .transpose()
            .map_err(|why| bad_input!("{why}"))?;
        let (classes, mut pictures) = (classes.unwrap_or_else(|| model_classes.to_vec()), HashMap::new());
        let entries =
            std::fs::read_dir(folder).map_err(|error| bad_input!("cannot read {}: {error}", folder.display()))?;
        let is_label = |path: &std::path::PathBuf| {
            path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("txt"))
                && *path != own
                && Some(&**path) != names
        };
        let mut files: Vec<_> = entries
            .flatten()
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path())
            .filter(is_label)
            .collect();
        files.sort();
        for (order, path) in (0..).zip(files) {
            let text = store::read_text(&path, 1 << 20)
                .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
            let object = |(number, line): (usize, &str)| match line
                .split_whitespace()
                .map(str::parse)
                .collect::<Result<Vec<f32>, _>>()
                .as_deref()
            {
                Ok(&[class, x, y, width, height])
                    if class.fract() == 0.0
                        && (0.0..classes.len() as f32).contains(&class)
                        && [x, y, width, height].iter().all(|v| (-0.5..=1.5).contains(v)) =>
                {
                    Ok((class as usize, Truth { bounds: BoundingBox::around([x, y], width, height), ignored: false }))
                }
                _ => Err(bad_input!(
                    "{}, line {number}: write a class from 0 to {}, then centre x, centre y, width and height from 0 to 1",
                    path.display(),
                    classes.len() - 1
                )),
            };
            let boxes = (1..)
                .zip(text.lines())
                .filter(|(_, line)| !line.trim().is_empty())
                .map(object)
                .collect::<Result<_>>()?;
            pictures.insert(stem(&path.to_string_lossy()), Labelled { order, size: Some(Size::new(1, 1)), boxes });
        }
        Ok(Self { classes, pictures, absent_is_empty: true })
    }
}
