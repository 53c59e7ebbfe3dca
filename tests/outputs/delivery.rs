//! Each output either delivers or is a problem, and no old picture is served as a live one.

use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const HTTP: &str = "http: {listen: '127.0.0.1:0'}";
const PICTURES: [&str; 2] = ["/snapshot/infrared.jpg", "/view"];

#[track_caller]
fn has_every_seq(broker: &LimitedBroker, daemon: &Daemon) {
    let made = daemon.makes(5);
    wait_until("the backlog", || broker.seqs().iter().any(|&seq| seq >= made));
    let seqs = broker.seqs();
    assert_eq!(seqs, (0..seqs.len() as u64).collect::<Vec<_>>());
    assert_eq!(daemon.status()["output_drops"], json!({}));
}

#[test]
fn a_broker_that_stops_acknowledging_is_a_problem_and_the_replay_keeps_to_its_rate() {
    let broker = LimitedBroker::start(0);
    let rig = Rig::light();
    let daemon = rig.start(&broker.outputs(""));
    let problem = daemon.has_problem("mqtt", "does not acknowledge");
    assert!(problem["fix"].as_str().unwrap().contains("rate limit"));
    daemon.status_when("a backlog and a new connection", |status| {
        status["mqtt"]["waiting"].as_u64() > Some(150) && status["mqtt"]["connections"].as_u64() > Some(1)
    });
    assert_eq!(daemon.problem("mqtt").unwrap()["since"], problem["since"], "a connection alone is no recovery");

    broker.set_limit(100);
    has_every_seq(&broker, &daemon);
    daemon.loses_problem("mqtt");
    wait_until("the spool to go", || !rig.path("state/spool/demo.redb").exists());
}

#[test]
fn a_broker_with_a_much_lower_rate_still_gets_every_message() {
    let broker = LimitedBroker::start(0);
    let rig = Rig::light();
    let daemon = rig.start(&broker.outputs("keep_alive_s: 2"));
    let made = daemon.makes(90);
    broker.set_limit(30);
    wait_until("every message", || {
        let seqs = broker.seqs();
        (0..made).all(|seq| seqs.contains(&seq))
    });
    daemon.loses_problem("mqtt");
}

#[test]
fn a_broker_without_retained_messages_is_explained_and_the_advice_works() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("retain_available false");
    let subscriber = broker.subscribe();
    let rig = Rig::light();
    let mut daemon = rig.start(&broker.outputs(""));
    let problem = daemon.has_problem("mqtt", "no connection");
    assert!(problem["fix"].as_str().unwrap().contains("`retain: false`"), "{problem}");
    rig.configure(&broker.outputs("retain: false"));
    daemon.reload();
    subscriber.has_every_seq(&daemon);
    daemon.loses_problem("mqtt");
    daemon.process.end(Signal::TERM);
    wait_until("the goodbye", || subscriber.on("pitviper/demo/status").pop().unwrap()["reason"] == "stopped");
}

fn start_with_stdout(rig: &Rig, stdout: impl Into<Stdio>) -> Daemon {
    rig.configure(&format!("stdout: true, {HTTP}"));
    Daemon::launch_with(&mut rig.command("run"), rig.path("rig.yaml"), |command| command.stdout(stdout))
}

#[test]
fn standard_output_that_nobody_reads_is_a_problem_until_it_is_read() {
    let (mut reader, writer) = full_pipe();
    let rig = Rig::light();
    let daemon = start_with_stdout(&rig, writer);
    daemon.has_problem("output_stdout", "stalled");
    assert_eq!(get(&daemon.address(), "/healthz").code, 503);
    daemon.reload();
    assert_eq!(daemon.problem("reload"), None);
    std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
    daemon.loses_problem("output_stdout");
}

#[test]
fn standard_output_on_a_full_disk_is_a_problem_until_it_is_turned_off() {
    let rig = Rig::light();
    let daemon = start_with_stdout(&rig, File::options().write(true).open("/dev/full").unwrap());
    daemon.has_problem("output_stdout", "No space left");
    daemon.status_when("many losses", |status| status["output_drops"]["stdout"].as_u64() > Some(20));
    // The output says it once, and so does the verdict.
    assert_eq!(daemon.log().matches("No space left").count(), 2);
    let metrics = get(&daemon.address(), "/metrics").text();
    let drops = metrics.lines().filter(|line| line.starts_with("pitviper_output_dropped_total"));
    assert_eq!(drops.filter(|line| line.ends_with(" 0")).count(), 7, "the other outputs count from zero: {metrics}");

    rig.configure(&format!("stdout: false, {HTTP}"));
    daemon.reload();
    daemon.loses_problem("output_stdout");
}

#[test]
fn a_silent_or_frozen_camera_gives_no_picture_even_while_a_page_keeps_asking() {
    let camera = NetworkCamera::start();
    // The camera is not given up within the test, so only the pictures' age can end them.
    let rig = camera.rig("timeout_s: 3600, frozen_s: 3600");
    let daemon = rig.start(HTTP);
    let address = daemon.address();
    let codes = || PICTURES.map(|path| get(&address, path).code);
    daemon.makes(5);
    for feed in [Feed::Silent, Feed::Frozen] {
        wait_until("pictures", || codes() == [200, 200]);
        camera.set(feed);
        wait_until("no pictures", || codes() == [503, 503]);
        for _ in 0..5 {
            assert_eq!(codes(), [503, 503]);
        }
        camera.set(Feed::Live);
    }
    wait_until("pictures", || codes() == [200, 200]);
}

#[test]
fn a_slow_max_fps_keeps_its_pictures_between_messages() {
    let mut rig = Rig::light();
    rig.text = format!("max_fps: 0.4\n{}", rig.text);
    let daemon = rig.start(HTTP);
    let address = daemon.address();
    daemon.makes(3);
    wait_until("a picture", || get(&address, "/view").code == 200);
    for _ in 0..20 {
        assert_eq!(PICTURES.map(|path| get(&address, path).code), [200, 200]);
        std::thread::sleep(Duration::from_millis(150));
    }
}
