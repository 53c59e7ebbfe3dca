//! `pitviper record`: synchronised pairs with the model's boxes, in a folder that replays.

mod feed;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::feed::{Arrival, Feed};
use super::arguments::{LabelFiles, share_the_services_engines};
use super::terminal::{self, Interrupt, Meter, row};
use super::{RigReport, export};
use crate::config::Config;
use crate::dataset::{Export, ExportSummary, Limits, Recorder, RecordingSummary, check_destination};
use crate::domain::{FrameSet, Timestamp};
use crate::engine::Progress;
use crate::error::{Result, bad_input, failure};
use crate::health::unreachable_score;

/// The time from one pair that is looked at to the next.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Beside the daemon, it rests this many times as long as it has worked, so that the rig keeps most of its rate.
const REST_FACTOR: u32 = 3;
/// Without `--duration`, live cameras are watched until this many pairs have been looked at for each that is kept,
/// but no longer than [`USUAL_DURATION`].
const LOOKS_FOR_A_PAIR: usize = 3;
const USUAL_DURATION: Duration = Duration::from_secs(600);
const MAX_DURATION: Duration = Duration::from_secs(31 * 86_400);
const MEGABYTE: u64 = 1 << 20;

/// The arguments of `pitviper record`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// A new folder, or an earlier recording to add to
    #[arg(long, short, value_name = "FOLDER")]
    output: PathBuf,
    /// The most pairs to keep
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=2000))]
    count: u32,
    /// The most that their pictures may take
    #[arg(long, value_name = "MB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..))]
    max_mb: u32,
    /// Keep the best pairs of this time, such as 24h [default: a whole recording; live cameras until the pairs are
    /// there, or for 10min]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// Also write four-channel pictures to FOLDER/ultralytics, as `pitviper export` does
    #[arg(long)]
    ultralytics: bool,
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).ok().filter(|time| !time.is_zero() && *time <= MAX_DURATION);
    duration.ok_or_else(|| "write a time of up to 31 days, such as 90s, 30min or 24h".into())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = &arguments.output;
    let ultralytics = arguments.ultralytics.then(|| folder.join("ultralytics"));
    let config = load_rig(arguments)?;
    check_destination(folder)?;
    ultralytics.as_deref().map(Export::check_destination).transpose()?;

    let interrupt = Interrupt::default();
    let summary = record(arguments, &config, &interrupt)?;
    let mut json = serde_json::json!(summary);
    let mut text = as_text(&summary, folder);
    let mut export_error = None;
    if let Some(ultralytics) = ultralytics {
        match export_recording(folder, &ultralytics, &interrupt) {
            Ok(exported) => {
                json["ultralytics"] = serde_json::json!(exported);
                text += &export::as_text(&exported, &ultralytics);
            }
            Err(error) => export_error = Some(error.about("the pairs are recorded, but cannot be exported")),
        }
    }
    terminal::report(arguments.report.json, &json, || text)?;
    export_error.map_or(Ok(()), Err)
}

fn export_recording(folder: &Path, destination: &Path, interrupt: &Interrupt) -> Result<ExportSummary> {
    interrupt.forget();
    let recorded = Config::load(&folder.join("rig.yaml"))?;
    export::export(&recorded, &LabelFiles::RECORDED, destination, export::USUAL, interrupt)
}

fn load_rig(arguments: &Arguments) -> Result<Config> {
    let mut config = arguments.report.rig.load()?;
    config.require_model()?;
    if config.cameras().count() < 2 {
        return Err(bad_input!("pairs need both a visible and an infrared camera; add the other to the rig file"));
    }
    if config.calibration.is_none() && !config.is_recorded() {
        log::warn!(
            "there is no calibration, so the infrared camera's boxes may be misplaced; run `pitviper calibrate`"
        );
    }
    if let Some(symptom) = unreachable_score(config.model.min_score) {
        log::warn!("{symptom}");
    }
    share_the_services_engines(&mut config);
    Ok(config)
}

fn record(arguments: &Arguments, config: &Config, interrupt: &Interrupt) -> Result<RecordingSummary> {
    let mut feed = Feed::open(config)?;
    let first = feed.first_pair(interrupt)?;
    let loaded = terminal::load(&config.without_rules(), first.sizes())?;
    let limits = Limits { pairs: arguments.count as usize, bytes: u64::from(arguments.max_mb) * MEGABYTE };
    let mut recorder = Recorder::start(config, &arguments.output, limits, loaded.detector, &first)?;
    interrupt.catch()?;
    log::info!("recording from {}; Ctrl-C ends it, and keeps the pairs so far", feed.name());

    let watched = watch(&mut feed, &mut recorder, first, arguments, interrupt);
    let summary = recorder.summary();
    watched.map_err(|error| error.about(format_args!("stopped with {} pairs kept", summary.pairs)))?;
    if !summary.is_full && feed.is_live() && !interrupt.has_come() {
        let why =
            if summary.near_repeats > summary.pairs { "too little changed in view" } else { "the time was too short" };
        log::warn!("{why} for {} pairs; record for longer with --duration", arguments.count);
    }
    Ok(summary)
}

/// Gives the recorder a pair now and then, until the time is up, it has had enough or it is interrupted. It is an
/// error if the time ends in an outage.
fn watch(
    feed: &mut Feed,
    recorder: &mut Recorder,
    first: FrameSet,
    arguments: &Arguments,
    interrupt: &Interrupt,
) -> Result<()> {
    let duration = arguments.duration.or(feed.is_live().then_some(USUAL_DURATION));
    let ends = duration.map(|duration| feed.time_of(&first) + duration);
    let ends_when_full = feed.is_live() && arguments.duration.is_none();
    let meter = Meter::new();
    let mut arrival = Arrival::Pair(Box::new(first));
    let mut is_out = false;
    loop {
        let due = match &arrival {
            Arrival::Pair(set) => look(feed, recorder, set)?,
            Arrival::Outage(why) if !is_out => {
                meter.show(Progress::Warning(format!("the recording waits: {why}")));
                Timestamp::now()
            }
            Arrival::Outage(_) => Timestamp::now(),
            Arrival::End => return Ok(()),
        };
        is_out = matches!(arrival, Arrival::Outage(_));

        let summary = recorder.summary();
        let has_chosen = summary.is_full && summary.looked_at >= LOOKS_FOR_A_PAIR * summary.pairs;
        let is_time_up = ends.is_some_and(|ends| due >= ends);
        if (ends_when_full && has_chosen) || is_time_up {
            return match arrival {
                Arrival::Outage(why) => Err(failure!("{why}")),
                Arrival::Pair(_) | Arrival::End => Ok(()),
            };
        }
        meter.show(Progress::step(progress(&summary, arguments.count)));
        arrival = feed.next_pair(due, interrupt)?;
    }
}

/// Gives the time at which the next pair is due.
fn look(feed: &Feed, recorder: &mut Recorder, set: &FrameSet) -> Result<Timestamp> {
    let time = feed.time_of(set);
    recorder.look_at(set)?;
    let rest = if matches!(feed, Feed::Daemon(_)) { time.elapsed() * (1 + REST_FACTOR) } else { Duration::ZERO };
    Ok(time + rest.max(LOOK_EVERY))
}

fn progress(summary: &RecordingSummary, wanted: u32) -> String {
    let RecordingSummary { pairs, looked_at, near_repeats, .. } = summary;
    format!("kept {pairs} of {wanted} pairs, {}; looked at {looked_at}, {near_repeats} near repeats", size(summary))
}

fn size(summary: &RecordingSummary) -> String {
    format!("{:.1} MB", summary.bytes as f64 / MEGABYTE as f64)
}

fn as_text(summary: &RecordingSummary, folder: &Path) -> String {
    let RecordingSummary { pairs, looked_at, near_repeats, earlier_pairs, .. } = *summary;
    let earlier = if earlier_pairs > 0 { format!(", beside {earlier_pairs} earlier ones") } else { String::new() };
    let mut text = row("Recorded", format!("{pairs} pairs, {}, in {}{earlier}", size(summary), folder.display()));
    text += &row("Looked at", format!("{looked_at} pairs, of which {near_repeats} were near repeats"));
    text + &row("Labels", format!("{}: model-labelled, so check them", folder.join("labels.json").display()))
}
