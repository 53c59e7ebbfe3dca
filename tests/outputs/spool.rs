//! The spool through crashes, overflow, damage and a full disk.

use serde_json::Value;

use crate::support::*;

const FILE: &str = "state/spool/demo.redb";

/// A stopped broker, with a subscriber that waits for it.
fn outage() -> (Broker, Subscriber, Rig) {
    let mut broker = Broker::new("");
    let subscriber = broker.subscribe();
    broker.stop();
    (broker, subscriber, Rig::light())
}

fn spools(daemon: &Daemon, count: u64) -> Value {
    daemon.status_when("the spool to fill", |status| status["mqtt"]["spooled"].as_u64() >= Some(count))
}

#[test]
fn what_was_spooled_survives_kill_9_and_a_stop_loses_nothing() {
    require!("mosquitto", "mosquitto_sub");
    let (mut broker, subscriber, rig) = outage();
    let mut killed = rig.start(&broker.outputs(""));
    let first = spools(&killed, 30);
    killed.process.end(Signal::KILL);
    let mut stopped = rig.start(&broker.outputs(""));
    let made = stopped.makes(5);
    let second = stopped.status();
    assert_eq!(stopped.process.end(Signal::TERM), Some(0));

    broker.start();
    let daemon = rig.start(&broker.outputs(""));
    subscriber.has_every_seq(&daemon);
    let before_kill = subscriber.seqs(&first["run_id"]);
    let before_stop = subscriber.seqs(&second["run_id"]);
    let events = subscriber.on("pitviper/demo/events").into_iter().filter(|event| event["run_id"] == first["run_id"]);
    assert!((before_kill.len() + events.count()) as u64 >= first["mqtt"]["spooled"].as_u64().unwrap());
    assert!(before_stop.len() as u64 >= made);
    for seqs in [before_kill, before_stop] {
        assert_eq!(seqs, (0..seqs.len() as u64).collect::<Vec<_>>());
    }
    let mut runs: Vec<_> =
        subscriber.on("pitviper/demo/detections").iter().map(|sent| sent["run_id"].clone()).collect();
    runs.dedup();
    assert_eq!(runs, [&first, &second, &daemon.status()].map(|status| status["run_id"].clone()));
}

#[test]
fn a_full_spool_drops_the_oldest_and_counts_them() {
    require!("mosquitto", "mosquitto_sub");
    let (mut broker, subscriber, mut rig) = outage();
    // Without zones there are no events, which would be counted too.
    rig.text = rig.text.replace("zones:", "# zones:");
    let daemon = rig.start(&broker.outputs("spool: {max_mb: 0.1}"));
    let full = daemon.status_when("an overflow", |status| status["output_drops"]["mqtt"].as_u64() > Some(0));
    assert!(full["mqtt"]["spool_bytes"].as_u64() <= full["mqtt"]["spool_limit_bytes"].as_u64());
    assert!(daemon.has_problem("mqtt", "being lost")["fix"].as_str().unwrap().contains("spool.max_mb"));
    broker.start();
    let seqs = subscriber.catches_up(&daemon);
    let dropped = daemon.status()["output_drops"]["mqtt"].as_u64().unwrap();
    assert_eq!(seqs, (dropped..dropped + seqs.len() as u64).collect::<Vec<_>>());
    daemon.logs("because the spool is full");
    daemon.loses_problem("mqtt");
}

#[test]
fn a_damaged_spool_is_set_aside_and_an_empty_one_is_survived() {
    require!("mosquitto", "mosquitto_sub");
    let (mut broker, subscriber, rig) = outage();
    let mut daemon = rig.start(&broker.outputs(""));
    spools(&daemon, 1);
    daemon.process.end(Signal::TERM);
    let whole = std::fs::read(rig.path(FILE)).unwrap();
    let mut flipped = whole.clone();
    for offset in 0..whole.len() {
        if whole[offset..].starts_with(b"latency_ms") {
            flipped[offset] ^= 1;
        }
    }
    broker.start();
    for content in [&flipped[..], &whole[..whole.len() / 3], b"not a spool", b""] {
        std::fs::write(rig.path(FILE), content).unwrap();
        let daemon = rig.start(&broker.outputs(""));
        subscriber.has_every_seq(&daemon);
        let set_aside = std::fs::remove_file(rig.path("state/spool/demo.damaged")).is_ok();
        let is_damaged = !content.is_empty();
        assert_eq!(set_aside, is_damaged);
        assert_eq!(daemon.log().contains("It is set aside"), is_damaged);
    }
    assert!(subscriber.on("pitviper/demo/detections").iter().all(|message| message["latency_ms"].is_object()));
}

#[test]
fn a_full_disk_stops_nothing_else() {
    require!("mosquitto", "mosquitto_sub", "unshare");
    let (mut broker, subscriber, rig) = outage();
    rig.configure(&format!("{}, http: {{listen: '127.0.0.1:0'}}", broker.outputs("")));
    let Some(daemon) = rig.launch_on_small_disk("48m") else { return };
    spools(&daemon, 1);
    let filler = daemon.process.proc_path("cwd/state/filler");
    assert_eq!(std::fs::write(&filler, vec![1; 49 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    daemon.logs("the disk is full");
    daemon.makes(15);
    wait_until("the verdict", || get(&daemon.address(), "/healthz").text().contains("the disk is full"));
    broker.start();
    subscriber.has_every_seq(&daemon);

    std::fs::remove_file(filler).unwrap();
    broker.stop();
    spools(&daemon, 1);
    daemon.loses_problem("spool");
    broker.start();
    subscriber.has_every_seq(&daemon);
}

#[test]
fn without_a_spool_messages_wait_in_memory_and_follow_a_reload_to_another_broker() {
    require!("mosquitto", "mosquitto_sub");
    let (absent, _, rig) = outage();
    let broker = Broker::new("");
    let subscriber = broker.subscribe();
    let daemon = rig.start(&absent.outputs("spool: false"));
    daemon.makes(25);
    rig.configure(&broker.outputs("spool: false"));
    daemon.reload();
    subscriber.has_every_seq(&daemon);
    assert!(!rig.path("state/spool").exists());
}
