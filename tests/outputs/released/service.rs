//! What a running daemon shows to other programs: messages, the status, metrics, HTTP routes and MQTT topics.

use std::io::{BufRead, BufReader};

use super::listing::{self, Listing, add_fields, assert_kept, assert_kept_over_time};
use crate::support::*;

const HTTP: &str = "http: {listen: '127.0.0.1:0'}";

const ROUTES: [&str; 12] = [
    "/",
    "/charts.js",
    "/healthz",
    "/messages",
    "/metrics",
    "/page.css",
    "/page.js",
    "/snapshot/infrared.jpg",
    "/snapshot/visible.jpg",
    "/status",
    "/view",
    "/views.js",
];

/// Labels whose values are fixed words, on which queries depend.
const WORD_LABELS: [&str; 5] = ["camera", "cause", "output", "stage", "state"];

/// Both cameras, and a zone that holds the whole scene, so that events come however many frames are dropped.
fn busy_rig() -> Rig {
    let mut rig = Rig::full();
    let porch = "[[330, 260], [470, 260], [470, 310], [330, 310]]";
    assert!(rig.text.contains(porch));
    rig.text = rig.text.replace(porch, "[[0, 0], [2000, 0], [2000, 2000], [0, 2000]]");
    rig
}

/// A daemon with every output, on a made-up Jetson, and with a problem to report.
fn daemon_with_everything(rig: &Rig, broker: &Broker) -> Daemon {
    rig.configure(&format!("{}, {HTTP}", broker.outputs("")));
    let daemon = rig.launch_on_jetson();
    daemon.makes(5);
    rig.configure("unknown: true");
    daemon.reload();
    daemon
}

#[test]
fn the_message_keeps_its_fields_and_their_types() {
    assert_kept("message-fields.txt", &listing::of_schema("message-schema"));
}

#[test]
fn the_status_keeps_its_fields_and_their_types() {
    require!("mosquitto");
    let rig = busy_rig();
    let broker = Broker::new("");
    let daemon = daemon_with_everything(&rig, &broker);
    daemon.status_when("the end of the work on the model", |status| status["work"].is_null());
    assert_kept_over_time("status-fields.txt", || {
        let mut listing = Listing::new();
        add_fields(&mut listing, "status", &daemon.status());
        listing
    });
}

/// Each metric's type, and a line for each of its labels.
fn metrics_listing(text: &str) -> Listing {
    let mut listing = Listing::new();
    for line in text.lines() {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            listing.insert(name_and_type.replace(' ', ": "));
        }
        let Some((name, rest)) = line.split_once('{').filter(|_| !line.starts_with('#')) else { continue };
        let (labels, _) = rest.rsplit_once('}').unwrap();
        for pair in labels.split(',').filter(|pair| !pair.is_empty()) {
            let (label, _) = pair.split_once('=').unwrap();
            let kept = if WORD_LABELS.contains(&label) { pair } else { label };
            listing.insert(format!("{name}{{{kept}}}"));
        }
    }
    listing
}

#[test]
fn every_metric_keeps_its_type_and_its_labels() {
    require!("mosquitto");
    let rig = busy_rig();
    let broker = Broker::new("");
    let daemon = daemon_with_everything(&rig, &broker);
    assert_kept_over_time("metrics.txt", || metrics_listing(&get(&daemon.address(), "/metrics").text()));
}

/// The media type of a successful answer. Only the head is read, since a stream has no end.
fn media_type(address: &str, route: &str) -> Option<String> {
    let answer = BufReader::new(open(address, &format!("GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n")));
    let mut head = answer.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    if !head.next()?.contains(" 200 ") {
        return None;
    }
    let header = head.find(|line| line.to_lowercase().starts_with("content-type:"))?;
    Some(header.split([':', ';']).nth(1)?.trim().to_owned())
}

#[test]
fn every_route_keeps_its_media_type() {
    let rig = Rig::full();
    let daemon = rig.start(HTTP);
    let address = daemon.address();
    let describe = |route| format!("{route}: {}", wait_for(route, || media_type(&address, route)));
    assert_kept("routes.txt", &ROUTES.map(describe).into());
}

#[test]
fn every_topic_keeps_its_payload_and_whether_it_is_retained() {
    require!("mosquitto", "mosquitto_sub");
    let rig = busy_rig();
    let broker = Broker::new("");
    let subscriber = broker.subscribe();
    let _daemon = rig.start(&broker.outputs("home_assistant: true"));
    assert_kept_over_time("topics.txt", || {
        let mut listing: Listing = broker.retained().keys().map(|topic| format!("{topic} is retained")).collect();
        for (topic, mut payload) in subscriber.all() {
            if topic.ends_with("/status") {
                // The rest is the status, which has its own listing.
                payload.as_object_mut().unwrap().retain(|key, _| ["state", "detecting", "rig"].contains(&key.as_str()));
            }
            add_fields(&mut listing, &topic, &payload);
        }
        listing
    });
    assert!(!broker.retained().keys().any(|topic| topic.ends_with("/detections") || topic.ends_with("/events")));
}
