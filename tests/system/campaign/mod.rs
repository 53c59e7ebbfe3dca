//! A seeded campaign of random faults against running daemons, which checks one thing by the simulated rig's ground
//! truth: whenever a rig stops seeing what is there it is unhealthy within a stated time, and afterwards it is healthy
//! again.

mod cameras;
mod faults;
mod footage;
mod site;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::support::figure;
use faults::{Fault, Kind};
use footage::{Footage, Light};
use site::Site;

/// A rig that has stopped seeing says so within this time. `docs/validation.md` states it.
const UNHEALTHY_WITHIN: Duration = Duration::from_secs(12);
/// A rig whose fault has been mended is healthy within this time. A fault that returned is held for up to 30 s.
const HEALTHY_WITHIN: Duration = Duration::from_secs(45);
/// A fault through which the rig sees for this long has been coped with.
const COPED: Duration = Duration::from_secs(7);
/// A rig that has said so must go on saying so, which is watched for this long.
const HELD: Duration = Duration::from_secs(3);

/// How one fault went.
struct Trial {
    kind: Kind,
    /// From the last time that the rig saw until it said that it was unhealthy, if it went blind.
    told_after: Option<Duration>,
    recovered_after: Duration,
}

/// Watches a rig with a fault until it has coped, or has owned up to being blind.
fn watch_fault(site: &mut Site) -> Result<Option<Duration>, String> {
    let began = Instant::now();
    let mut unhealthy_since = None;
    loop {
        let look = site.look();
        unhealthy_since = if look.problems.is_empty() { None } else { unhealthy_since.or(Some(Instant::now())) };
        match (look.blind, unhealthy_since) {
            (None, _) if began.elapsed() > COPED => return Ok(None),
            (Some(blind), None) if blind.since.elapsed() > UNHEALTHY_WITHIN => {
                return Err(format!("blind while healthy: {}", blind.why));
            }
            (Some(blind), Some(since)) if since.elapsed() > HELD => {
                return Ok(Some(since.saturating_duration_since(blind.since.max(began))));
            }
            _ => {}
        }
    }
}

/// Waits until the rig sees and is healthy.
fn watch_recovery(site: &mut Site) -> Result<Duration, String> {
    let began = Instant::now();
    loop {
        let look = site.look();
        if look.blind.is_none() && look.problems.is_empty() && look.saw_since(began) {
            return Ok(began.elapsed());
        }
        if began.elapsed() > HEALTHY_WITHIN {
            return Err(format!("no recovery: {:?}, {:?}", look.problems, look.blind.map(|blind| blind.why)));
        }
    }
}

fn try_fault(site: &mut Site, fault: &Fault) -> Result<Trial, String> {
    site.inject(fault);
    let told_after = watch_fault(site);
    site.mend();
    let recovered_after = watch_recovery(site)?;
    Ok(Trial { kind: fault.kind, told_after: told_after?, recovered_after })
}

/// One rig goes through its faults in turn. It starts afresh after one that it failed.
fn run_site(footage: &Arc<Footage>, light: Light, faults: &[Fault]) -> Vec<Result<Trial, String>> {
    let start = || {
        let mut site = Site::start(footage, light);
        watch_recovery(&mut site).unwrap_or_else(|why| panic!("at the start: {why}\n{}", site.log()));
        // The rig learns its views before the first fault.
        while site.age() < Duration::from_secs(5) {
            site.look();
        }
        site
    };
    let mut site = start();
    let mut trials = Vec::new();
    for fault in faults {
        let trial = try_fault(&mut site, fault);
        let trial = trial.map_err(|why| format!("{fault:?} by {light:?}: {why}\n{}", site.log()));
        if trial.is_err() {
            site = start();
        }
        trials.push(trial);
    }
    trials
}

fn campaign(seed: u64, rigs: usize, faults_each: usize) {
    let footage = Arc::new(Footage::render());
    let faults = Fault::draw(seed, rigs * faults_each);
    let results: Vec<Result<Trial, String>> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, faults) in faults.chunks(faults_each).enumerate() {
            let light = if index % 4 == 3 { Light::Night } else { Light::Day };
            let footage = &footage;
            threads.push(scope.spawn(move || run_site(footage, light, faults)));
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let mut by_kind: BTreeMap<Kind, Vec<&Trial>> = BTreeMap::new();
    for trial in results.iter().flatten() {
        by_kind.entry(trial.kind).or_default().push(trial);
    }
    for (kind, trials) in &by_kind {
        let told: Vec<Duration> = trials.iter().filter_map(|trial| trial.told_after).collect();
        figure(format_args!(
            "{kind:?}: {} faults, {} blinded the rig; unhealthy within {:.1} s, healthy again within {:.1} s",
            trials.len(),
            told.len(),
            told.iter().max().copied().unwrap_or_default().as_secs_f32(),
            trials.iter().map(|trial| trial.recovered_after).max().unwrap().as_secs_f32()
        ));
    }
    let failures: Vec<&str> = results.iter().filter_map(|result| result.as_ref().err()).map(String::as_str).collect();
    assert!(failures.is_empty(), "{} of {} failed:\n{}", failures.len(), results.len(), failures.join("\n\n"));
    let blinded = results.iter().flatten().filter(|trial| trial.told_after.is_some()).count();
    assert!(blinded * 4 >= results.len(), "only {blinded} faults blinded a rig, so the campaign shows little");
}

#[test]
fn a_short_campaign_finds_no_rig_blind_while_healthy() {
    campaign(1, 4, 4);
}

#[test]
#[ignore = "takes five minutes"]
fn the_whole_campaign_finds_no_rig_blind_while_healthy() {
    campaign(2, 12, 18);
}
