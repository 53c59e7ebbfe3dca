//! `pitviper record`: synchronised pairs with the model's boxes, in a folder that replays.

mod feed;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::feed::{Arrival, Feed};
use super::arguments::{LabelFiles, share_the_services_engines};
use super::terminal::{self, Meter, row};
use super::{RigReport, export};
use crate::config::Config;
use crate::dataset::{Export, Limits, Recorder, RecordingSummary, check_destination};
use crate::domain::{FrameSet, Timestamp};
use crate::engine::Progress;
use crate::error::{Blame, Error, Result, bad_input};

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

    let summary = record(arguments, &config)?;
    let mut json = serde_json::json!(summary);
    let mut text = as_text(&summary, folder);
    if let Some(ultralytics) = ultralytics {
        let recorded = Config::load(&folder.join("rig.yaml"))?;
        let exported = export::export(&recorded, &LabelFiles::RECORDED, &ultralytics, export::USUAL);
        let exported = exported.map_err(|error| error.about("the pairs are recorded, but cannot be exported"))?;
        json["ultralytics"] = serde_json::json!(exported);
        text += &export::as_text(&exported, &ultralytics);
    }
    terminal::report(arguments.report.json, &json, || text)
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
    share_the_services_engines(&mut config);
    Ok(config)
}

fn record(arguments: &Arguments, config: &Config) -> Result<RecordingSummary> {
    let mut feed = Feed::open(config)?;
    let first = feed.first_pair()?;
    let loaded = terminal::load(&config.without_rules(), first.sizes())?;
    let limits = Limits { pairs: arguments.count as usize, bytes: u64::from(arguments.max_mb) * MEGABYTE };
    let mut recorder = Recorder::start(config, &arguments.output, limits, loaded.detector, &first)?;
    log::info!("recording from {}; Ctrl-C stops it, and keeps the pairs so far", feed.name());

    let watched = watch(&mut feed, &mut recorder, first, arguments);
    let summary = recorder.summary();
    watched.map_err(|error| error.about(format_args!("stopped with {} pairs kept", summary.pairs)))?;
    if summary.pairs == 0 && summary.near_repeats < summary.looked_at {
        let message = format!("one pair is larger than {} MB; raise --max-mb", arguments.max_mb);
        return Err(Error { blame: Blame::Usage, message });
    }
    if !summary.is_full && feed.is_live() {
        log::warn!("too little changed in view for {} pairs; record for longer with --duration", arguments.count);
    }
    Ok(summary)
}

/// Gives the recorder a pair now and then, until the time is up or it has had enough.
fn watch(feed: &mut Feed, recorder: &mut Recorder, first: FrameSet, arguments: &Arguments) -> Result<()> {
    let is_live = feed.is_live();
    let duration = arguments.duration.or(is_live.then_some(USUAL_DURATION));
    let start = if is_live { Timestamp::now() } else { first.captured() };
    let meter = Meter::new();
    let mut arrival = Arrival::Pair(Box::new(first));
    let mut last_outage = None;
    loop {
        let mut due = Timestamp::now();
        match arrival {
            Arrival::Pair(set) => {
                let began = Timestamp::now();
                recorder.look_at(&set)?;
                let rest = if matches!(feed, Feed::Daemon(_)) { began.elapsed() * REST_FACTOR } else { Duration::ZERO };
                due = if is_live {
                    (began + LOOK_EVERY).max(Timestamp::now() + rest)
                } else {
                    set.captured() + LOOK_EVERY
                };
                last_outage = None;
            }
            Arrival::Outage(why) if last_outage.as_ref() == Some(&why) => {}
            Arrival::Outage(why) => {
                meter.show(Progress::Warning(format!("the recording waits: {why}")));
                last_outage = Some(why);
            }
            Arrival::End => return Ok(()),
        }

        let summary = recorder.summary();
        let has_chosen = summary.is_full && summary.looked_at >= LOOKS_FOR_A_PAIR * summary.pairs;
        let is_time_up = duration.is_some_and(|duration| due >= start + duration);
        if is_time_up || (is_live && arguments.duration.is_none() && has_chosen) {
            return Ok(());
        }
        meter.show(Progress::step(progress(&summary, arguments.count)));
        if is_live {
            std::thread::sleep(due.since(Timestamp::now()));
        }
        // A live camera's frames may carry a time in the past, and its next ones are new anyway.
        arrival = feed.next_pair(if is_live { Timestamp::from_nanos(i64::MIN) } else { due })?;
    }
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
