//! Alarms on their way out: to the broker, to Home Assistant and to a webhook, and the commands that arm them.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

/// Such as `start`, or `end interrupted`, for each body of that alarm. A delivery may be repeated.
fn states(bodies: &[Value], id: &str) -> Vec<String> {
    let words = |body: &Value| format!("{} {}", body["state"], body["reason"]).replace('"', "").replace(" null", "");
    let mut states: Vec<String> = bodies.iter().filter(|body| body["id"] == id).map(words).collect();
    states.dedup();
    states
}

#[test]
fn with_both_servers_away_and_kill_9_during_a_clip_every_alarm_arrives_and_every_clip_plays() {
    require!("mosquitto", "mosquitto_sub", "ffprobe", "chromium");
    let furnace = Furnace::new();
    let mut broker = Broker::new("");
    let subscriber = broker.subscribe();
    broker.stop();
    let port = free_port();
    let outputs = format!(
        "outputs: {{{}, webhook: {{url: 'http://127.0.0.1:{port}/hook'}}, http: {{listen: '127.0.0.1:0'}}}}",
        broker.outputs("")
    );
    let mut killed = furnace.start(&outputs);
    killed.makes(20);
    let first = furnace.ignite(&killed);
    furnace.quench(&killed);
    let second = furnace.ignite(&killed);
    killed.has_problem("webhook", "refused");
    wait_until("the second clip's beginning", || furnace.stored(&[])[0]["clip"].is_string());
    // The kill takes a clip's last second.
    killed.makes(30);
    killed.process.end(Signal::KILL);
    furnace.set(20);

    let daemon = furnace.start(&outputs);
    daemon.makes(3);
    broker.start();
    let hook = Hook::start(port, None);
    let published = || subscriber.on("pitviper/demo/alarms");
    wait_until("all alarms", || states(&hook.taken(), &second).len() == 2 && states(&published(), &second).len() == 2);
    for bodies in [hook.taken(), published()] {
        assert_eq!(states(&bodies, &first), ["start", "end cooled"]);
        assert_eq!(states(&bodies, &second), ["start", "end interrupted"]);
    }
    let mut body = hook.taken().remove(0);
    let jpeg = STANDARD.decode(body.as_object_mut().unwrap().remove("snapshot_jpeg_base64").unwrap().as_str().unwrap());
    assert_eq!(image::load_from_memory(&jpeg.unwrap()).unwrap().height(), 360);
    assert_eq!(body, published()[0]);
    assert_eq!((&body["rig"], &body["name"], &body["zone"]), (&json!("demo"), &json!("hot"), &json!("racks")));
    daemon.loses_problem("webhook");

    let mut browser = Browser::start();
    browser.call("Page.navigate", json!({ "url": format!("http://{}/", daemon.address()) }));
    browser.shows("document.title.includes('demo')");
    for id in [first, second] {
        let route = format!("/alarms/{id}/clip.mp4");
        assert!(clip_seconds(&get(&daemon.address(), &route).body) >= 1.0);
        let settings = format!("{{src: '{route}', muted: true, defaultPlaybackRate: 8, playbackRate: 8}}");
        browser.eval(&format!("(window.clip = Object.assign(document.createElement('video'), {settings})).play()"));
        browser.shows("clip.ended && !clip.error && clip.videoWidth == 480 && clip.duration >= 1");
    }
}

#[test]
fn the_webhook_needs_the_right_authority_and_token_and_its_advice_works() {
    require!("openssl");
    let furnace = Furnace::new();
    let rig = &furnace.rig;
    for (name, issuer) in [("ca", None), ("other", None), ("server", Some("ca"))] {
        rig.certify(name, issuer);
    }
    let port = free_port();
    let hook = Hook::start(port, Some(&rig.path("server")));
    hook.answer(|head, body| match body["snapshot_jpeg_base64"] {
        _ if !head.contains("authorization: bearer right-token\r\n") => 401,
        _ if !head.starts_with("post /secret-path ") => 404,
        Value::String(_) => 413,
        _ => 200,
    });
    let webhook = |keys: &str| format!("outputs: {{webhook: {{url: 'https://localhost:{port}/secret-path', {keys}}}}}");
    rig.write("token", "wrong-token\r\n");
    let mut daemon = furnace.start(&webhook("ca_file: other.pem, token_file: token"));
    let id = furnace.ignite(&daemon);
    assert!(daemon.has_problem("webhook", "certificate")["fix"].as_str().unwrap().contains("ca_file"));
    furnace.configure(&webhook("ca_file: ca.pem, token_file: token"));
    daemon.reload();
    assert!(daemon.has_problem("webhook", "401")["fix"].as_str().unwrap().contains("token_file"));
    rig.write("token", "\u{feff}right-token\r\n");
    daemon.reload();
    daemon.logs("only without its picture");
    assert_eq!(states(&hook.taken(), &id), ["start"]);
    let shown = format!("{}{}", daemon.log(), daemon.status());
    assert!(!shown.contains("secret-path") && !shown.contains("-token"));
    daemon.process.end(Signal::TERM);
    assert_eq!(states(&hook.taken(), &id), ["start", "end stopped"]);

    let mut daemon = furnace.start(&webhook("ca_file: ca.pem, token_file: token, picture: false, spool: false"));
    daemon.status_when("a delivery", |status| status["webhook"]["delivered"] == 1);
    assert!(!daemon.log().contains("only without its picture"));
    hook.answer(|_, _| 503);
    daemon.process.end(Signal::TERM);
    daemon.logs("webhook messages lost: 1, at the stop");
}

#[test]
fn a_self_signed_certificate_works_once_it_is_made_as_the_advice_says() {
    require!("openssl");
    let furnace = Furnace::new();
    let serve = |extension: &str| {
        let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=own -keyout own.key \
                    -out own.pem -addext subjectAltName=DNS:localhost";
        let arguments = line.split_whitespace().chain(extension.split_whitespace());
        run(Command::new("openssl").args(arguments).current_dir(furnace.rig.path("")));
        let port = free_port();
        furnace.configure(&format!("outputs: {{webhook: {{url: 'https://localhost:{port}/', ca_file: own.pem}}}}"));
        Hook::start(port, Some(&furnace.rig.path("own")))
    };
    serve("");
    let daemon = furnace.rig.launch(&mut furnace.rig.command("run"));
    furnace.ignite(&daemon);
    let problem = daemon.has_problem("webhook", "certificate");
    let hook = serve(problem["fix"].as_str().unwrap().split('`').nth(1).unwrap());
    daemon.reload();
    wait_until("the delivery", || !hook.taken().is_empty());
}

#[test]
fn arming_works_by_command_and_over_mqtt_and_survives_a_restart() {
    require!("mosquitto", "mosquitto_sub", "mosquitto_pub");
    let furnace = Furnace::new();
    let broker = Broker::new("");
    let publish = |arguments: &[&str]| {
        let address = ["-h", "127.0.0.1", "-p", &broker.port.to_string(), "-t", "pitviper/demo/arming/set"];
        run(Command::new("mosquitto_pub").args(address).args(arguments))
    };
    let outputs = |more| format!("outputs: {{{}}}", broker.outputs(more));
    furnace.configure(&outputs(""));
    assert!(run(&mut furnace.rig.command("disarm")).contains("The heat alarm `hot` is silent too"));
    // A retained command is an old one.
    publish(&["-r", "-m", "arm"]);
    furnace.set(200);
    let mut daemon = furnace.start(&outputs(""));
    daemon.logs("the rig was disarmed (disarmed)");
    wait_until("the arming", || broker.retained().get("pitviper/demo/arming").is_some_and(|state| state == "disarmed"));
    assert_eq!(furnace.stored(&["--near-misses"])[0]["failed"], "disarmed");
    assert!(!furnace.rig.path("state/alarms/demo").read_dir().unwrap().any(|entry| entry.unwrap().path().is_dir()));

    publish(&["-m", "sleep"]);
    daemon.logs("a command is ignored");
    publish(&["-m", "ARM"]);
    daemon.logs("ALARM hot");
    run(&mut furnace.rig.command("disarm"));
    daemon.logs("has ended after");
    publish(&["-m", "arm"]);
    daemon.status_when("the second alarm", |status| status["alarms"]["rules"][0]["raised"] == 2);
    daemon.process.end(Signal::TERM);
    assert_eq!(furnace.stored(&["--near-misses"]).len(), 1);

    let daemon = furnace.start(&outputs("arming: false"));
    daemon.status_when("the broker", |status| status["mqtt"]["connected"] == true);
    publish(&["-m", "disarm"]);
    daemon.makes(10);
    assert_eq!(daemon.status()["alarms"]["arming"], "armed");
    furnace.rig.write("state/alarms/demo/arming.json", "{");
    daemon.has_problem("arming", "so the rig is armed");
    run(furnace.rig.command("arm").arg("--schedule"));
    daemon.loses_problem("arming");
    assert_eq!(daemon.status()["alarms"]["arming"], "schedule");
}

#[test]
fn home_assistant_gets_each_alarm_its_picture_the_temperature_and_the_arming() {
    require!("mosquitto", "mosquitto_sub");
    let mut furnace = Furnace::new();
    furnace.rig.text = furnace.rig.text.replace("name: hot", "name: 'hot/#1'");
    let broker = Broker::new("");
    let daemon = furnace.start(&format!("outputs: {{{}}}", broker.outputs("home_assistant: true")));
    daemon.status_when("a healthy rig", |status| status["health"]["healthy"] == true);
    furnace.ignite(&daemon);
    let state_of = |name: &str, topic_key: &str| {
        let retained = broker.retained();
        let entity = retained.values().find(|entity| entity["name"] == name)?;
        retained.get(entity[topic_key].as_str()?).cloned()
    };
    wait_until("the alarm", || state_of("hot/#1", "state_topic") == Some(json!(1)));
    wait_until("the heat", || state_of("racks temperature", "state_topic").is_some_and(|c| c.as_f64() > Some(199.0)));
    assert_eq!(state_of("Arming", "state_topic").unwrap(), "schedule");
    let picture = STANDARD.decode(state_of("Last alarm", "topic").unwrap().as_str().unwrap()).unwrap();
    image::load_from_memory(&picture).unwrap();
    furnace.quench(&daemon);
    wait_until("the end", || state_of("hot/#1", "state_topic") == Some(json!(0)));
}

#[test]
fn a_fire_does_not_wait_for_the_model() {
    let furnace = Furnace::new();
    furnace.rig.write("worker", "#!/bin/sh\nexec sleep 100\n");
    run(Command::new("chmod").arg("+x").arg(furnace.rig.path("worker")));
    furnace.configure("model: {path: simulated.onnx, backend: cpu}");
    let daemon = furnace.rig.launch(furnace.rig.command("run").env("PITVIPER_WORKER", furnace.rig.path("worker")));
    furnace.ignite(&daemon);
    assert_eq!(
        (&daemon.status()["phase"], &daemon.status()["health"]["detecting"]),
        (&json!("starting"), &json!(false))
    );
    wait_until("the picture", || furnace.stored(&[]).first().is_some_and(|alarm| alarm["snapshot"].is_string()));
}

#[test]
fn with_an_unset_clock_the_rig_stays_armed_and_says_so() {
    require!("faketime");
    let mut furnace = Furnace::new();
    furnace.rig.text = furnace.rig.text.replace("for_s: 0.3", "for_s: 0.3, schedule: {from: '22:00', to: '06:00'}");
    furnace.configure("");
    let preload = run(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
    let mut command = furnace.rig.command("run");
    command.env("LD_PRELOAD", preload.trim()).env("TZ", "UTC").env("FAKETIME", "@2001-01-01 12:00:00");
    let daemon = furnace.rig.launch(command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1"));
    furnace.ignite(&daemon);
    daemon.has_problem("clock", "stay armed");
}
