mod labels;
mod precision;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::RigReport;
use super::terminal::{self, Meter};
use crate::domain::folded;
use crate::domain::{Camera, FrameSet, Message, Size, Slot};
use crate::engine::Progress;
use crate::error::{Result, bad_input};
use crate::rig::{Pipeline, Playback, new_run_id};
use labels::{Labelled, Labels};
use precision::{Scores, Tally};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// A COCO file, or a folder of YOLO text files; boxes are in the visible camera's pictures
    #[arg(long, value_name = "PATH")]
    labels: PathBuf,
    /// The class names of YOLO labels [default: classes.txt among them, else the model's]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
}

/// One way of using the rig: both cameras, or one alone.
struct View {
    name: &'static str,
    only: Option<Camera>,
    pipeline: Pipeline,
    /// One for each class of the labels.
    tallies: Vec<Tally>,
}

impl View {
    fn count(&mut self, message: &Message, truth: &Labelled, classes: &[String]) {
        let size = Size::new(message.width, message.height);
        // Nothing is labelled outside the picture.
        let inside = message.detections.iter().filter(|object| object.bounds.within(&size.bounds()) == object.bounds);
        let inside: Vec<_> = inside.map(|object| (folded(&object.label), (object.score, object.bounds))).collect();
        for (class, (tally, name)) in self.tallies.iter_mut().zip(classes).enumerate() {
            let name = folded(name);
            let found: Vec<_> = inside.iter().filter(|(label, _)| *label == name).map(|&(_, found)| found).collect();
            tally.add(truth.order, &found, &truth.boxes_of(class, size));
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    let (mut playback, mut loaded) = (Playback::open(&config)?, terminal::load(&config)?);
    let labels = Labels::read(&arguments.labels, arguments.names.as_deref(), loaded.detector.model_classes())?;
    let known: Vec<String> = loaded.detector.classes().iter().map(|class| folded(class)).collect();
    for name in labels.used_classes().filter(|name| !known.contains(&folded(name))) {
        log::warn!("the rig detects no class named `{name}`, so it scores 0; classes are matched by name");
    }
    if config.model.min_score > 0.05 {
        log::warn!(
            "`min_score` is {}, which cuts the precision curve short; published figures use 0.05 or less",
            config.model.min_score
        );
    }
    let alone = config.cameras().map(|(camera, _)| (camera.name(), Some(camera)));
    let view = |(name, only)| View {
        name,
        only,
        pipeline: Pipeline::new(&config, new_run_id()),
        tallies: vec![Tally::default(); labels.classes.len()],
    };
    let mut views: Vec<View> =
        (config.cameras().count() == 2).then_some(("fused", None)).into_iter().chain(alone).map(view).collect();
    let (meter, model, mut seen) = (Meter::new(), loaded.status.state(), std::collections::HashSet::new());
    while let Some(set) = playback.next_set()? {
        let truth =
            set.present().next().and_then(|(_, slot)| labels.of(&slot.frame)).filter(|truth| seen.insert(truth.order));
        if truth.is_none() && set.is_still() {
            continue;
        }
        for (position, view) in views.iter_mut().enumerate() {
            // A frame that an earlier view has detected counts as reused, so late fusion does not detect it again.
            let slot = |camera| {
                set[camera]
                    .clone()
                    .filter(|_| view.only.is_none_or(|only| only == camera))
                    .map(|slot| Slot { reused: slot.reused || position > 0, ..slot })
            };
            view.pipeline.fuser.geometry.observe(&set);
            let message = view.pipeline.process(&mut loaded.detector, &model, &FrameSet::from_fn(slot))?;
            truth.iter().for_each(|truth| view.count(&message, truth, &labels.classes));
        }
        meter.show(Progress::Step {
            doing: "detecting in the labelled pictures".into(),
            fraction: Some(seen.len() as f32 / labels.len() as f32),
        });
    }
    drop(meter);
    if seen.is_empty() {
        return Err(bad_input!(
            "none of the {} labelled pictures is among the rig's frames. They are matched by file stem, or for a video by `frame_index`",
            labels.len()
        ));
    }
    if seen.len() < labels.len() {
        log::warn!("{} labelled pictures are not among the rig's frames, and are left out", labels.len() - seen.len());
    }
    report(arguments.report.json, &views, &labels.classes, seen.len())
}

fn report(as_json: bool, views: &[View], classes: &[String], pictures: usize) -> Result<()> {
    let results = views.iter().map(|view| {
        let each: BTreeMap<&str, Scores> =
            classes.iter().zip(&view.tallies).filter_map(|(class, tally)| Some((&**class, tally.scores()?))).collect();
        let mean = |score: fn(&Scores) -> f64| each.values().map(score).sum::<f64>() / each.len().max(1) as f64;
        (view.name, Scores { ap50: mean(|scores| scores.ap50), ap: mean(|scores| scores.ap) }, each)
    });
    let (results, mut all): (Vec<_>, _) = (results.collect(), json!({ "pictures": pictures }));
    results
        .iter()
        .for_each(|(name, mean, each)| all[name] = json!({ "map50": mean.ap50, "map": mean.ap, "classes": each }));
    terminal::report(as_json, &all, || {
        let cell = |scores: &Scores| format!("{:>18}", format!("{:.1} ({:.1})", scores.ap50, scores.ap));
        let mut text = format!("AP at IoU 0.5 (and from 0.5 to 0.95) over {pictures} pictures\n{:<20}", "");
        text.extend(results.iter().map(|(name, ..)| format!("{name:>18}")));
        for class in results[0].2.keys() {
            text += &format!(
                "\n{class:<20}{}",
                results.iter().filter_map(|(.., each)| each.get(class)).map(cell).collect::<String>()
            );
        }
        text + &format!("\n{:<20}{}", "mean", results.iter().map(|(_, mean, _)| cell(mean)).collect::<String>())
    })
}
