//! `inspect --image`: runs the model on one picture, on the CPU, and draws what it finds.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::cli::terminal::row;
use crate::detect::{Network, NetworkOptions};
use crate::domain::{BoundingBox, Detection, Frame, PerCamera, Polarity};
use crate::error::{Result, bad_input, failure};
use crate::model::{Description, ModelFile, Reference};
use crate::reading::Picture;
use crate::{imaging, store};

/// As `model.min_score`'s default.
const MIN_SCORE: f32 = 0.25;
/// A larger picture is drawn at this size, so that the labels can be read.
const LONGEST_SIDE: u32 = 1600;
/// The text lists only this many objects. The picture and the JSON have all.
const MAX_LISTED: usize = 20;

/// What a model found in a picture, and where that is drawn.
pub struct Sample {
    objects: Vec<Object>,
    drawing: PathBuf,
}

struct Object {
    label: String,
    detection: Detection,
}

impl Sample {
    /// Writes the drawing to `drawing`, as PNG.
    pub fn draw(
        model: &Path,
        description: &Description,
        frame: &Frame,
        infrared: Option<Frame>,
        drawing: PathBuf,
    ) -> Result<Self> {
        let mut objects = Vec::new();
        for detection in detect(model, description, frame, infrared)? {
            objects.push(Object { label: description.classes[detection.class as usize].clone(), detection });
        }
        let mut picture = imaging::render(frame, LONGEST_SIDE);
        let scale = picture.width() as f32 / frame.size().width as f32;
        // The best boxes are drawn last, and so on top.
        for Object { label, detection } in objects.iter().rev() {
            let bounds = BoundingBox::from(detection.bounds.edges().map(|edge| edge * scale));
            imaging::draw_box(&mut picture, &bounds, detection.class, &format!("{label} {:.2}", detection.score));
        }
        let mut png = Cursor::new(Vec::new());
        picture.write_to(&mut png, image::ImageFormat::Png).map_err(|error| failure!("cannot draw: {error}"))?;
        store::write(&drawing, &[png.get_ref()]).map_err(|error| {
            failure!("cannot write {}: {error}. Name another file with --output", drawing.display())
        })?;
        Ok(Self { objects, drawing })
    }

    pub fn as_json(&self) -> Value {
        let mut detections = Vec::new();
        for Object { label, detection } in &self.objects {
            let Detection { class, score, bounds, .. } = detection;
            detections.push(json!({ "class": class, "label": label, "score": score, "box": bounds }));
        }
        json!({ "drawing": self.drawing.to_string_lossy(), "detections": detections })
    }

    pub fn as_text(&self) -> String {
        let mut text = String::new();
        for Object { label, detection } in self.objects.iter().take(MAX_LISTED) {
            text += &row("Found", format!("{label} {:.2} at {:.0?}", detection.score, detection.bounds.edges()));
        }
        let count = self.objects.len();
        text + &row("Drawn", format!("{}: {count} with a score of {MIN_SCORE} or more", self.drawing.display()))
    }
}

fn detect(model: &Path, description: &Description, frame: &Frame, infrared: Option<Frame>) -> Result<Vec<Detection>> {
    description.runs_on_cpu()?;
    let reference = Reference::new(ModelFile::read_as(model, description)?.graph_as(description))?;
    let mut network = Network::on_cpu(&reference, Arc::new(description.clone()), NetworkOptions::default())?;
    let frames = PerCamera { visible: Some(frame.clone()), infrared };
    let picture = Picture { frames, polarity: Polarity::HotBright };
    let inputs = picture.network_inputs(description.size, description.preprocess.fit, description.takes_both_cameras());
    let run = network.run(&inputs[0], MIN_SCORE)?;
    run.detections.ok_or_else(|| bad_input!("the model gives NaN or infinity for this picture; export it again"))
}
