//! Each path through the life cycle.

use super::*;
use crate::domain::Size;
use crate::error::bad_input;

const SHORTAGE: Shortage = Shortage { needed_mb: 3072, available_mb: 900.0 };

fn at(seconds: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(seconds)
}

fn loaded(id: &str, check: Check) -> Event {
    Event::Loaded(ModelSummary {
        id: id.into(),
        check,
        provisional: None,
        awaits_frames: false,
        fitting: Fitting::AsBefore,
    })
}

fn failed(why: &str) -> Event {
    Event::Failed(bad_input!("{why}"))
}

fn rejected(serving: &str, why: &str) -> Action {
    let text = format!("the rig file's model was REJECTED, and the previous model {serving} is serving: {why}");
    Action::ModelProblem(Some(text))
}

/// A life cycle in which the model `old` has served since time 0.
fn serving(check: Check) -> Lifecycle {
    let mut lifecycle = Lifecycle::default();
    assert_eq!(lifecycle.on(Event::Configured, at(0)), [Action::Start(JobKind::Load)]);
    let actions = lifecycle.on(loaded("old", check), at(0));
    assert_eq!(actions, [Action::Serve, Action::EngineProblem(None), Action::ModelProblem(None)]);
    lifecycle
}

/// The seconds, up to `end`, at which retests start if each ends at once and decides nothing.
fn retest_times(lifecycle: &mut Lifecycle, sees_objects: bool, end: u64) -> Vec<u64> {
    let mut times = Vec::new();
    for second in 0..end {
        if lifecycle.on(Event::Tick { sees_objects }, at(second)) == [Action::Start(JobKind::Retest)] {
            times.push(second);
            assert_eq!(lifecycle.on(Event::Unchanged, at(second)), [Action::EngineProblem(None)]);
        }
    }
    times
}

#[test]
fn a_bad_model_at_the_start_brings_back_the_last_good_one() {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    assert_eq!(lifecycle.on(failed("damaged"), at(1)), [Action::Start(JobKind::Restore)]);
    let actions = lifecycle.on(loaded("old", Check::Passed), at(2));
    assert_eq!(actions, [Action::Serve, Action::EngineProblem(None), rejected("old", "damaged")]);
}

#[test]
fn with_nothing_to_bring_back_the_first_error_ends_the_process() {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    lifecycle.on(failed("damaged"), at(1));
    assert_eq!(lifecycle.on(failed("no earlier model"), at(2)), [Action::Exit(bad_input!("damaged"))]);
}

#[test]
fn a_bad_model_at_a_reload_leaves_the_old_one_serving_until_a_good_reload() {
    let mut lifecycle = serving(Check::Passed);
    lifecycle.on(Event::Configured, at(5));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: None }, at(6)), []);
    assert_eq!(lifecycle.on(failed("damaged"), at(7)), [rejected("old", "damaged")]);
    lifecycle.on(Event::Configured, at(8));
    assert_eq!(lifecycle.on(Event::Unchanged, at(9)), [Action::ModelProblem(None)]);
}

#[test]
fn a_failed_build_that_paused_detection_brings_the_old_model_back() {
    let mut lifecycle = serving(Check::Passed);
    lifecycle.on(Event::Configured, at(5));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: Some(SHORTAGE) }, at(6)), [Action::Pause(SHORTAGE)]);
    assert_eq!(lifecycle.on(failed("no memory"), at(7)), [Action::Start(JobKind::Restore)]);
    assert!(lifecycle.on(loaded("old", Check::Passed), at(8)).contains(&rejected("old", "no memory")));
}

#[test]
fn the_first_build_has_nothing_to_pause() {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: Some(SHORTAGE) }, at(1)), []);
}

#[test]
fn reloads_during_a_job_become_one_load_after_it() {
    let mut lifecycle = serving(Check::Passed);
    lifecycle.on(Event::Configured, at(1));
    assert_eq!(lifecycle.on(Event::Configured, at(2)), []);
    assert_eq!(lifecycle.on(Event::Configured, at(3)), []);
    assert_eq!(lifecycle.on(loaded("new", Check::Passed), at(4)).last(), Some(&Action::Start(JobKind::Load)));
    assert_eq!(lifecycle.on(Event::Unchanged, at(5)), [Action::ModelProblem(None)]);
}

#[test]
fn only_an_inconclusive_engine_is_retested_at_waits_that_double_up_to_an_hour() {
    assert_eq!(retest_times(&mut serving(Check::Passed), false, 10_000), [0u64; 0]);
    let times = retest_times(&mut serving(Check::Inconclusive), false, 13_000);
    let waits: Vec<u64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(times[0], 10);
    assert_eq!(waits, [20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600]);
}

#[test]
fn objects_in_view_shorten_the_wait_for_a_retest() {
    assert_eq!(retest_times(&mut serving(Check::Inconclusive), true, 101), [10, 20, 30, 40, 60, 100]);
}

#[test]
fn an_engine_that_fails_its_retest_is_marked_and_serves_on_if_the_repair_fails() {
    let mut lifecycle = serving(Check::Inconclusive);
    lifecycle.on(Event::Tick { sees_objects: true }, at(10));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: None }, at(11)), [Action::MarkFailed]);
    let text = "the engine's check is `failed`, and testing or repairing it failed: disk full";
    assert_eq!(lifecycle.on(failed("disk full"), at(12)), [Action::EngineProblem(Some(text.into()))]);
    assert_eq!(retest_times(&mut lifecycle, true, 10_000), [0u64; 0]);
}

#[test]
fn a_failed_repair_that_paused_detection_ends_the_process() {
    let mut lifecycle = serving(Check::Inconclusive);
    lifecycle.on(Event::Tick { sees_objects: true }, at(10));
    let actions = lifecycle.on(Event::BuildStarts { shortage: Some(SHORTAGE) }, at(11));
    assert_eq!(actions, [Action::MarkFailed, Action::Pause(SHORTAGE)]);
    assert_eq!(lifecycle.on(failed("disk full"), at(12)), [Action::Exit(bad_input!("disk full"))]);
}

#[test]
fn a_running_job_logs_its_progress_every_15_seconds() {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    let mut logs =
        |second: &u64| lifecycle.on(Event::Tick { sees_objects: false }, at(*second)) == [Action::LogProgress];
    assert_eq!((0..50).filter(&mut logs).collect::<Vec<_>>(), [15, 30, 45]);
}

const HOUR: u64 = 3600;

fn serving_provisional(retries: u32) -> Lifecycle {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    let model = ModelSummary {
        fitting: Fitting::AsBefore,
        id: "old".into(),
        check: Check::Passed,
        provisional: Some(Provisional { retries }),
        awaits_frames: false,
    };
    lifecycle.on(Event::Loaded(model), at(0));
    lifecycle
}

/// The hours, up to `end`, at which a better engine is tried for if each try ends at once and gives none.
fn improvement_hours(lifecycle: &mut Lifecycle, end: u64) -> Vec<u64> {
    let mut hours = Vec::new();
    for hour in 0..end {
        if lifecycle.on(Event::MemoryToSpare, at(hour * HOUR)) == [Action::Start(JobKind::Improve)] {
            hours.push(hour);
            assert_eq!(lifecycle.on(Event::Unchanged, at(hour * HOUR)), []);
        }
    }
    hours
}

#[test]
fn a_provisional_engine_is_retried_ever_more_rarely_and_a_restart_keeps_the_count() {
    assert_eq!(improvement_hours(&mut serving(Check::Passed), 2000), [0u64; 0]);
    assert_eq!(improvement_hours(&mut serving_provisional(0), 2000), [1, 5, 21, 85, 341, 1061, 1781]);
    assert_eq!(improvement_hours(&mut serving_provisional(3), 100), [64]);
    assert_eq!(improvement_hours(&mut serving_provisional(u32::MAX), 1000), [720]);
}

#[test]
fn trying_for_a_better_engine_never_stops_or_marks_the_serving_one() {
    let mut lifecycle = serving_provisional(0);
    lifecycle.on(Event::MemoryToSpare, at(HOUR));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: Some(SHORTAGE) }, at(HOUR)), []);
    assert_eq!(lifecycle.on(failed("disk full"), at(HOUR)), [Action::NotImproved(bad_input!("disk full"))]);
    assert_eq!(lifecycle.on(Event::MemoryToSpare, at(5 * HOUR)), [Action::Start(JobKind::Improve)]);
    assert_eq!(lifecycle.on(loaded("old", Check::Passed), at(5 * HOUR))[0], Action::Serve);
    assert!(!lifecycle.is_improvement_due(at(1000 * HOUR)));
}

#[test]
fn a_guess_is_looked_at_ever_more_rarely_and_a_contradiction_lasts_until_it_is_settled() {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    let model = ModelSummary {
        id: "old".into(),
        check: Check::Passed,
        provisional: None,
        awaits_frames: true,
        fitting: Fitting::AsBefore,
    };
    lifecycle.on(Event::Loaded(model), at(0));
    let mut seconds = Vec::new();
    for second in 0..100 {
        if lifecycle.on(Event::Tick { sees_objects: false }, at(second)) == [Action::Start(JobKind::Reread)] {
            seconds.push(second);
            assert_eq!(lifecycle.on(Event::Unchanged, at(second)), []);
        }
    }
    assert_eq!(seconds, [10, 30, 70]);

    lifecycle.on(Event::Tick { sees_objects: true }, at(100));
    let [Action::ReadingProblem(Some(cause))] = &lifecycle.on(failed("swapped"), at(100))[..] else { panic!() };
    assert!(cause.ends_with("swapped"));
    lifecycle.on(Event::Tick { sees_objects: true }, at(200));
    assert!(lifecycle.on(loaded("old", Check::Passed), at(200)).contains(&Action::ReadingProblem(None)));
    assert_eq!(lifecycle.on(Event::Tick { sees_objects: true }, at(9000)), []);
}

fn fitted(fitting: Fitting) -> Lifecycle {
    let mut lifecycle = Lifecycle::default();
    lifecycle.on(Event::Configured, at(0));
    let model =
        ModelSummary { id: "old".into(), check: Check::Passed, provisional: None, awaits_frames: false, fitting };
    lifecycle.on(Event::Loaded(model), at(0));
    lifecycle
}

fn visible(width: u32, height: u32) -> FrameSizes {
    FrameSizes { visible: Some(Size::new(width, height)), infrared: None }
}

fn starts_tailoring(lifecycle: &mut Lifecycle, second: u64) -> bool {
    lifecycle.on(Event::Tick { sees_objects: false }, at(second)) == [Action::Start(JobKind::Tailor)]
}

#[test]
fn a_stand_in_is_tailored_at_once_and_never_pauses_for_it() {
    let mut lifecycle = fitted(Fitting::StandIn);
    assert!(starts_tailoring(&mut lifecycle, 0));
    assert_eq!(lifecycle.on(Event::BuildStarts { shortage: Some(SHORTAGE) }, at(1)), []);
    assert_eq!(lifecycle.on(loaded("old", Check::Passed), at(600)), [Action::Serve, Action::EngineProblem(None)]);
    assert!(!starts_tailoring(&mut lifecycle, 100_000));
}

#[test]
fn tailoring_that_fails_is_tried_again_ever_more_seldom() {
    let mut lifecycle = fitted(Fitting::StandIn);
    let mut times = Vec::new();
    for second in (0..100_000).step_by(60) {
        if starts_tailoring(&mut lifecycle, second) {
            times.push(second / 3600);
            assert_eq!(lifecycle.on(failed("no memory"), at(second)), [Action::NotTailored(bad_input!("no memory"))]);
        }
    }
    assert_eq!(times, [0, 1, 5, 21]);
}

#[test]
fn only_a_new_size_that_lasts_has_the_model_tailored_again() {
    let mut lifecycle = fitted(Fitting::For(visible(1920, 1080)));
    for (second, sizes) in [(1, visible(1920, 1080)), (10, FrameSizes::default()), (20, visible(1920, 1080))] {
        lifecycle.note_sizes(sizes, at(second));
        assert!(!starts_tailoring(&mut lifecycle, second + 9));
    }
    for second in 30..60 {
        lifecycle.note_sizes(visible(640, 400 + second as u32), at(second));
        assert!(!starts_tailoring(&mut lifecycle, second));
    }
    assert!(starts_tailoring(&mut lifecycle, 64));
    assert_eq!(lifecycle.on(Event::Unchanged, at(65)), []);
    assert!(!starts_tailoring(&mut lifecycle, 100_000));
}
