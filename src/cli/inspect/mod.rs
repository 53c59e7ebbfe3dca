//! `pitviper inspect`: what a model is, how it will be fed and read, and what would stop it building.

mod report;
mod sample;
mod tailoring;

use std::path::{Path, PathBuf};

pub use self::report::{as_json, as_text};
use self::sample::Sample;
pub use self::tailoring::{tailoring_as_json, tailoring_as_text};
use super::arguments::size;
use super::terminal;
use crate::capture;
use crate::config::{Config, parse_head, parse_input, read_labels};
use crate::domain::{Camera, FrameSet, Size};
use crate::engine::{Preflight, TailorJob, TestSet};
use crate::error::{Blame, Error, Result, bad_input};
use crate::gpu::tensorrt::Library;
use crate::model::ModelFile;
use crate::netspec::{Family, HeadSpec, InputOverrides, OutputOverrides, Overrides};
use crate::store;
use crate::tailoring::Wish;

/// The release on a Xavier, and the strictest.
pub const DEFAULT_RELEASE: (i32, i32) = (8, 5);
/// The frames that tailoring is shown for, unless a picture is given.
const USUAL_FRAME: Size = Size::new(1920, 1080);

/// The arguments of `pitviper inspect`.
#[derive(clap::Args)]
pub struct Arguments {
    /// An ONNX file
    model: PathBuf,
    /// The TensorRT version to find blockers for [default: the installed one, else 8.5]
    #[arg(long, value_name = "VERSION", value_parser = release)]
    tensorrt: Option<(i32, i32)>,
    /// A file of class names, as in `model.labels`
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The family, as in `model.family`
    #[arg(long)]
    family: Option<Family>,
    /// The input size of a dynamic model, as in `model.input.size`
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<Size>,
    /// How the model is fed, as in `model.input`
    #[arg(long, value_name = "YAML", value_parser = parse_input)]
    input: Option<InputOverrides>,
    /// How its outputs are read, as in `model.output.head`
    #[arg(long, value_name = "YAML", value_parser = parse_head)]
    head: Option<HeadSpec>,
    /// Take those settings from this rig file, if one of its models is the same file or a copy
    #[arg(long, short, value_name = "FILE", conflicts_with_all = ["labels", "family", "size", "input", "head"])]
    config: Option<PathBuf>,
    /// Run the model on this picture, and draw what it finds
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// The infrared picture of the same scene, for a model that takes both cameras
    #[arg(long, value_name = "FILE", requires = "image")]
    infrared: Option<PathBuf>,
    /// Where to write that drawing, as PNG [default: the picture's name with -found.png, in this folder]
    #[arg(long, value_name = "FILE", requires = "image")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn release(text: &str) -> Result<(i32, i32), String> {
    match text.split('.').map(str::parse).collect::<Result<Vec<i32>, _>>().as_deref() {
        Ok([8]) => Ok(DEFAULT_RELEASE),
        Ok(&[major @ (10 | 11)]) => Ok((major, 0)),
        Ok(&[major @ 8, minor @ (5 | 6), ..] | &[major @ (10 | 11), minor, ..]) => Ok((major, minor)),
        _ => Err("write 8.5, 8.6, 10.x or 11.x".into()),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let installed = Library::get().ok().map(|library| library.version.release());
    let release = arguments.tensorrt.or(installed).unwrap_or(DEFAULT_RELEASE);
    let rig = arguments.config.as_deref().map(Config::load_uncalibrated).transpose()?;
    let preflight = Preflight {
        path: arguments.model.clone(),
        overrides: rig.as_ref().map_or_else(|| arguments.overrides(), |rig| overrides_in(rig, &arguments.model))?,
        pictures: TestSet::default(),
        cameras: if arguments.infrared.is_some() { Camera::BOTH.to_vec() } else { vec![Camera::Visible] },
        release: Some(release),
        parse: installed == Some(release),
        cache: None,
    };
    let drawing = arguments.image.as_deref().map(|image| arguments.drawing_of(image)).transpose()?;
    let frame = arguments.image.as_deref().map(|image| capture::still(image, Camera::Visible)).transpose()?;
    let infrared = arguments.infrared.as_deref().map(|image| capture::still(image, Camera::Infrared)).transpose()?;
    let frames = || frame.iter().map(|frame| FrameSet::fresh(Some(frame.clone()), infrared.clone())).collect();
    let about = |error: Error| error.about(arguments.model.display());
    let report = terminal::supervised(|control| preflight.run_with_frames(control, &frames)).map_err(about)?;

    let mut json = as_json(&report, release);
    let mut text = as_text(&report, release);
    if let Ok(description) = &report.description {
        let frames = vec![frame.as_ref().map_or(USUAL_FRAME, |frame| frame.size())];
        let wish = Wish { frames, keeps_size: preflight.overrides.input.size.is_some() };
        let job = TailorJob { model: report.file.clone(), description: description.clone(), wish };
        let tailoring = terminal::supervised(|control| job.run(None, control)).map_err(about)?;
        json["tailoring"] = tailoring_as_json(&tailoring);
        text += &tailoring_as_text(&tailoring);
        if let Some(rig) = &rig {
            json["reported_as"] = description.classes.iter().map(|class| rig.model.merge.reported(class)).collect();
        }
    }
    if let Ok(description) = &report.description
        && let Some((frame, drawing)) = frame.zip(drawing)
    {
        if description.takes_both_cameras() && infrared.is_none() {
            log::warn!("the model takes both cameras, and may find nothing in one picture; add `--infrared FILE`");
        }
        if !description.takes_both_cameras() && infrared.is_some() {
            log::warn!("the model takes one picture, so only `--image` is drawn");
        }
        let sample = Sample::draw(&arguments.model, description, &frame, infrared, drawing).map_err(about)?;
        json["image"] = sample.as_json();
        text += &sample.as_text();
    }
    terminal::report(arguments.json, &json, || text)?;
    report.accepted().map_err(about)?;
    Ok(())
}

/// The rig's settings for that model. It has none for a model that is not its own.
fn overrides_in(rig: &Config, model: &Path) -> Result<Overrides> {
    let bytes = ModelFile::read(model)?.bytes;
    let mut own = std::iter::once(&rig.model).chain(rig.fusion.infrared_model.iter());
    let same = own.find(|own| ModelFile::read(&own.path).is_ok_and(|file| file.bytes == bytes));
    if same.is_none() {
        log::info!("{} is not one of the rig's models, so it is read without their settings", model.display());
    }
    Ok(same.map(|own| own.overrides(None)).unwrap_or_default())
}

impl Arguments {
    fn overrides(&self) -> Result<Overrides> {
        let labels = self.labels.as_deref().map(read_labels).transpose().map_err(|why| bad_input!("{why}"))?;
        let mut input = self.input.clone().unwrap_or_default();
        input.size = self.size.or(input.size);
        let output = OutputOverrides { head: self.head.clone(), ..OutputOverrides::default() };
        Ok(Overrides { family: self.family, labels, input, output, frame: None })
    }

    /// Where the drawing of `image` goes.
    fn drawing_of(&self, image: &Path) -> Result<PathBuf> {
        let mut name = image.file_stem().unwrap_or_default().to_owned();
        name.push("-found.png");
        let drawing = self.output.clone().unwrap_or(name.into());
        let is_png = drawing.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
        if !is_png || store::is_same_file(&drawing, image) {
            let message = "--output must end in .png, and must not be the picture itself".into();
            return Err(Error { blame: Blame::Usage, message });
        }
        Ok(drawing)
    }
}
