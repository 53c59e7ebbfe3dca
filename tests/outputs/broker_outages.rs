//! Whatever the broker does, detection goes on and every message arrives, in order.

use std::time::{Duration, Instant};

use crate::support::*;

fn is_connected(daemon: &Daemon, wanted: bool) {
    daemon.status_when("the connection to change", |status| status["mqtt"]["connected"] == wanted);
}

#[test]
fn a_broker_that_is_cut_off_for_a_minute() {
    require!("mosquitto", "mosquitto_sub");
    let (broker, rig) = (Broker::new(""), Rig::light());
    let (subscriber, cable) = (broker.subscribe(), Cable::to(broker.port));
    let daemon = rig.start(&format!("mqtt: {{url: 'mqtt://127.0.0.1:{}'}}", cable.port));
    subscriber.has_every_seq(&daemon);

    cable.set_cut(true);
    let cut = Instant::now();
    is_connected(&daemon, false);
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", daemon.process.0.id())).unwrap().count();
    let before = descriptors();
    while cut.elapsed() < Duration::from_secs(60) {
        daemon.makes(9);
        std::thread::sleep(Duration::from_secs(2));
    }
    assert!(descriptors() <= before + 3, "{before} descriptors became {}", descriptors());
    assert!(daemon.status()["mqtt"]["spooled"].as_u64() > Some(100));
    assert_eq!(broker.retained()["pitviper/demo/status"]["reason"], "lost");

    cable.set_cut(false);
    subscriber.has_every_seq(&daemon);
    assert_eq!(broker.retained()["pitviper/demo/status"]["state"], "online");
    wait_until("the spool to go", || !rig.path("state/spool/demo.redb").exists());
}

#[test]
fn a_broker_that_is_absent_at_the_start_and_then_restarts() {
    require!("mosquitto", "mosquitto_sub");
    let (mut broker, rig) = (Broker::new(""), Rig::light());
    let subscriber = broker.subscribe();
    broker.stop();
    let daemon = rig.start(&broker.outputs(""));
    daemon.makes(25);
    daemon.logs("check `url`, and that the broker runs");
    broker.start();
    subscriber.has_every_seq(&daemon);

    broker.stop();
    is_connected(&daemon, false);
    daemon.makes(5);
    broker.start();
    subscriber.has_every_seq(&daemon);
    assert!(daemon.status()["problems"]["mqtt"].is_null());
}

#[test]
fn a_broker_that_accepts_and_never_reads() {
    require!("mosquitto", "mosquitto_sub");
    let (broker, rig) = (Broker::new(""), Rig::light());
    let (subscriber, daemon) = (broker.subscribe(), rig.start(&broker.outputs("keep_alive_s: 2")));
    subscriber.has_every_seq(&daemon);
    // The kernel goes on accepting connections for a stopped process.
    broker.process.as_ref().unwrap().signal(Signal::STOP);
    daemon.logs("it does not answer");
    daemon.makes(40);
    broker.process.as_ref().unwrap().signal(Signal::CONT);
    subscriber.has_every_seq(&daemon);
}

#[test]
fn many_reconnections_lose_nothing_and_leave_no_descriptor_or_thread_behind() {
    require!("mosquitto", "mosquitto_sub");
    let (broker, rig) = (Broker::new(""), Rig::light());
    let (subscriber, daemon) = (broker.subscribe(), rig.start(&broker.outputs("")));
    subscriber.has_every_seq(&daemon);
    let held = || {
        let count = |kind| std::fs::read_dir(format!("/proc/{}/{kind}", daemon.process.0.id())).unwrap().count();
        count("fd") + count("task")
    };
    let before = held();
    for turn in 2..40 {
        rig.configure(&broker.outputs(&format!("client_id: rig-{turn}")));
        daemon.process.signal(Signal::HUP);
        daemon.status_when("the next connection", |status| status["mqtt"]["connections"].as_u64() >= Some(turn));
    }
    subscriber.has_every_seq(&daemon);
    wait_until("the old links to go", || held() <= before);
}
