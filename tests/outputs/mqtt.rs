//! Topics, options and Home Assistant, with a broker that works.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_healthy_link_carries_messages_events_and_status_and_writes_nothing() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    let mut daemon = rig.start(&broker.outputs(""));
    daemon.makes(30);
    subscriber.has_every_seq(&daemon);
    assert!(!rig.path("state/spool").exists());
    let event = &subscriber.on("pitviper/demo/events")[0];
    assert_eq!([&event["type"], &event["zone"], &event["rig"]], ["enter", "yard", "demo"]);
    let message = &subscriber.on("pitviper/demo/detections")[event["seq"].as_u64().unwrap() as usize];
    assert_eq!([&message["events"][0]["track"], &message["time"]], [&event["track"], &event["time"]]);
    let retained = broker.retained();
    assert_eq!(retained.keys().collect::<Vec<_>>(), ["pitviper/demo/status"]);
    assert_eq!(retained["pitviper/demo/status"]["detecting"], true);
    assert!(run(&mut rig.command("status")).contains(&format!("mqtt://127.0.0.1:{}: connected", broker.port)));

    let last_status = || subscriber.on("pitviper/demo/status").pop().unwrap();
    assert_eq!(daemon.process.end(Signal::TERM), Some(0));
    wait_until("the goodbye", || last_status()["reason"] == "stopped");
    let mut daemon = rig.start(&broker.outputs(""));
    wait_until("the return", || last_status()["state"] == "online");
    daemon.process.end(Signal::KILL);
    wait_until("the last will", || last_status()["reason"] == "lost");
}

#[test]
fn a_rate_limit_thins_messages_but_not_events() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let rig = Rig::light();
    let subscriber = broker.subscribe();
    let mut daemon = rig.start(&broker.outputs("max_per_second: 0.001, topic_prefix: site/north"));
    wait_until("events", || subscriber.on("site/north/demo/events").iter().any(|event| event["seq"] != 0));
    daemon.process.end(Signal::TERM);
    assert_eq!(subscriber.on("site/north/demo/detections").len(), 1);
}

#[test]
fn only_non_empty_sends_one_empty_message_when_the_objects_have_gone() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let mut rig = Rig::light();
    // A car drives through from the first second to the eighth.
    rig.text += "  classes: [car]\n";
    let subscriber = broker.subscribe();
    let daemon = rig.start(&broker.outputs("only_non_empty: true"));
    let emptiness = || {
        let messages = subscriber.on("pitviper/demo/detections");
        messages.iter().map(|message| message["detections"] == json!([])).collect::<Vec<_>>()
    };
    wait_until("the car to go", || emptiness().ends_with(&[false, false, true]));
    daemon.makes(10);
    assert!(emptiness().windows(2).all(|empty| empty != [true, true]), "{:?}", emptiness());
}

#[test]
fn a_message_that_the_broker_will_never_take_does_not_block_the_rest() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("max_packet_size 4000");
    let mut rig = Rig::light();
    let small = rig.text.clone();
    let zone = |index| format!("{{name: {}{index}, polygon: [[0, 0], [9, 0], [9, 9]]}}, ", "z".repeat(60));
    rig.text = small.replace("zones: [", &format!("zones: [{}", (0..60).map(zone).collect::<String>()));
    let subscriber = broker.subscribe();
    let daemon = rig.start(&broker.outputs("max_per_second: 0.001"));
    daemon.makes(1);
    rig.text = small;
    rig.configure(&broker.outputs("max_per_second: 0.001"));
    daemon.reload();
    daemon.logs("because the broker hangs up at it");
    wait_until("what came after it", || !subscriber.on("pitviper/demo/events").is_empty());
    assert_eq!(daemon.status()["output_drops"]["mqtt"], 1);
}

#[test]
fn home_assistant_learns_of_zones_and_forgets_those_that_go() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let mut rig = Rig::light();
    let subscriber = broker.subscribe();
    let outputs = broker.outputs("home_assistant: true");
    let announced = || -> Vec<(String, Value)> {
        broker.retained().into_iter().filter(|(topic, _)| topic.starts_with("homeassistant/")).collect()
    };
    let names = || announced().into_iter().map(|(_, entity)| entity["name"].clone()).collect::<Vec<_>>();
    let mut daemon = rig.start(&outputs);
    wait_until("people in the zone", || {
        subscriber.on("pitviper/demo/zones/yard").iter().any(|count| count.as_u64() > Some(0))
    });
    let (topic, entity) = &announced()[0];
    assert_eq!(topic, "homeassistant/binary_sensor/pitviper-demo/yard/config");
    assert_eq!([&entity["state_topic"], &entity["device_class"]], ["pitviper/demo/zones/yard", "occupancy"]);

    rig.text = rig.text.replace("yard", "'Vorhof {{ ü }}'");
    rig.configure(&outputs);
    daemon.reload();
    wait_until("the new name", || names() == ["Vorhof {{ ü }}", "Vorhof {{ ü }} count"]);
    // These are the characters that Home Assistant accepts in a discovery topic.
    assert!(announced().iter().all(|(topic, _)| topic.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c))));
    assert_eq!(daemon.status()["mqtt"]["connections"], 1, "the reload had no need to reconnect");

    daemon.process.end(Signal::TERM);
    rig.text = rig.text.replace("Vorhof {{ ü }}", "gate");
    let _daemon = rig.start(&outputs);
    wait_until("the last run's zone to go", || names() == ["gate", "gate count"]);
}

#[test]
fn home_assistant_is_told_under_the_discovery_prefix() {
    require!("mosquitto", "mosquitto_sub");
    let broker = Broker::new("");
    let rig = Rig::light();
    let _daemon = rig.start(&broker.outputs("home_assistant: {discovery_prefix: attic}"));
    let is_used = |prefix: &str| broker.retained().iter().any(|(topic, _)| topic.starts_with(prefix));
    wait_until("an announcement", || is_used("attic/binary_sensor/"));
    assert!(!is_used("homeassistant/"));
}
