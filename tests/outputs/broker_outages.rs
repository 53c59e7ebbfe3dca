//! Whatever the broker does, detection goes on and every message arrives, in order.

use std::time::{Duration, Instant};

use crate::support::*;

fn wait_until_disconnected(daemon: &Daemon) {
    daemon.status_when("the connection to be lost", |status| status["mqtt"]["connected"] == false);
}

#[test]
fn a_broker_that_is_cut_off_for_a_minute() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    let cable = Cable::to(broker.port);
    let daemon = rig.start(&format!("mqtt: {{url: 'mqtt://127.0.0.1:{}'}}", cable.port));
    subscriber.has_every_seq(&daemon);

    cable.cut();
    let cut = Instant::now();
    wait_until_disconnected(&daemon);
    let before = daemon.process.descriptors();
    while cut.elapsed() < Duration::from_secs(60) {
        daemon.makes(9);
        std::thread::sleep(Duration::from_secs(2));
    }
    let after = daemon.process.descriptors();
    assert!(after <= before + 3, "{before} descriptors became {after}");
    assert!(daemon.status()["mqtt"]["spooled"].as_u64() > Some(100));
    assert_eq!(broker.retained()["pitviper/demo/status"]["reason"], "lost");

    cable.reconnect();
    subscriber.has_every_seq(&daemon);
    assert_eq!(broker.retained()["pitviper/demo/status"]["state"], "online");
    wait_until("the spool to go", || !rig.path("state/spool/demo.redb").exists());
}

#[test]
fn a_broker_that_is_absent_at_the_start_and_then_restarts() {
    require!("mosquitto", "mosquitto_sub");
    let mut broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    broker.stop();
    let daemon = rig.start(&broker.outputs(""));
    daemon.makes(25);
    daemon.logs("check `url`, and that the broker runs");
    broker.start();
    subscriber.has_every_seq(&daemon);

    broker.stop();
    wait_until_disconnected(&daemon);
    daemon.makes(5);
    broker.start();
    subscriber.has_every_seq(&daemon);
    daemon.loses_problem("mqtt");
}

#[test]
fn a_broker_that_accepts_and_never_reads() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    let daemon = rig.start(&broker.outputs("keep_alive_s: 2"));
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
    let broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    let daemon = rig.start(&broker.outputs(""));
    subscriber.has_every_seq(&daemon);
    let held = || daemon.process.descriptors() + daemon.process.threads();
    let before = held();
    for turn in 2..40 {
        rig.configure(&broker.outputs(&format!("client_id: rig-{turn}")));
        daemon.process.signal(Signal::HUP);
        daemon.status_when("the next connection", |status| status["mqtt"]["connections"].as_u64() >= Some(turn));
    }
    subscriber.has_every_seq(&daemon);
    wait_until("the old links to go", || held() <= before);
}
