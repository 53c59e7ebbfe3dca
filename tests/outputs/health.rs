//! Everything that shows health shows the same verdict.

use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

const HTTP: &str = "http: {listen: '127.0.0.1:0'}";
const LOST: &str = "camera_infrared";
/// The page's overall mark, and its reasons.
const PAGE: &str = "['verdict', 'problems'].map((id) => document.getElementById(id)?.textContent).join('|')";

/// Listens as systemd does, and keeps the last `STATUS` line.
fn listen_for_status(socket: UnixDatagram) -> Arc<Mutex<String>> {
    let last = Arc::new(Mutex::new(String::new()));
    let shared = last.clone();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count) = socket.recv(&mut bytes) {
            if let Some(line) = String::from_utf8_lossy(&bytes[..count]).strip_prefix("STATUS=") {
                *shared.lock().unwrap() = line.to_owned();
            }
        }
    });
    last
}

/// A daemon, and every place that shows its health.
struct Witnesses {
    daemon: Daemon,
    rig: Rig,
    browser: Browser,
    subscriber: Subscriber,
    systemd: Arc<Mutex<String>>,
}

impl Witnesses {
    fn start(rig: Rig, broker: &Broker) -> Self {
        let mut browser = Browser::start();
        let subscriber = broker.subscribe();
        let socket = rig.path("notify");
        let systemd = listen_for_status(UnixDatagram::bind(&socket).unwrap());
        rig.configure(&format!("{}, {HTTP}", broker.outputs("")));
        let daemon = Daemon::launch_with(&mut rig.command("run"), rig.path("rig.yaml"), |command| {
            command.env("NOTIFY_SOCKET", socket)
        });
        browser.call("Page.navigate", json!({ "url": format!("http://{}/", daemon.address()) }));
        Self { daemon, rig, browser, subscriber, systemd }
    }

    fn metric(&self, name: &str) -> Vec<String> {
        let text = get(&self.daemon.address(), "/metrics").text();
        text.lines().filter(|line| line.starts_with(&format!("pitviper_{name}{{"))).map(str::to_owned).collect()
    }

    fn healthy_gauge(&self) -> f64 {
        self.metric("healthy")[0].rsplit(' ').next().unwrap().parse().unwrap()
    }

    fn mqtt_health(&self) -> Value {
        self.subscriber.on("pitviper/demo/status").pop().unwrap_or_default()["health"].take()
    }

    fn all_say_healthy(&mut self) {
        self.daemon.status_when("health", |status| status["health"]["healthy"] == true);
        wait_until("/healthz", || get(&self.daemon.address(), "/healthz").code == 200);
        wait_until("the text", || !run(&mut self.rig.command("status")).contains("NOT healthy"));
        wait_until("systemd", || self.systemd.lock().unwrap().starts_with("healthy"));
        wait_until("the metrics", || self.healthy_gauge() == 1.0 && self.metric("problem").is_empty());
        wait_until("MQTT", || self.mqtt_health()["healthy"] == true && self.mqtt_health()["problems"] == json!([]));
        wait_until("the page", || self.browser.eval(PAGE) == "Healthy|");
    }

    /// The places that do not show the problem as `status --json` has it now.
    fn dissenters(&mut self, problem: &Value) -> Vec<&'static str> {
        let [name, cause, fix, since] = ["name", "cause", "fix", "since"].map(|key| problem[key].as_str().unwrap());
        let line = format!("{name}: {cause}; {fix}");
        let healthz = get(&self.daemon.address(), "/healthz");
        let text = run(&mut self.rig.command("status"));
        let page = self.browser.eval(PAGE).as_str().unwrap().to_owned();
        let mqtt = self.mqtt_health();
        let in_metrics = self.metric("problem").iter().any(|series| series.contains(&format!("subject=\"{name}\"")));
        let agreement = [
            ("/healthz", healthz.code == 503 && healthz.text().contains(&line)),
            ("status", ["NOT healthy", name, cause, fix, since].iter().all(|part| text.contains(part))),
            ("systemd", self.systemd.lock().unwrap().contains(&format!("PROBLEM {line}"))),
            ("the log", self.daemon.log().contains(&format!("PROBLEM {line}"))),
            ("the metrics", in_metrics && self.healthy_gauge() == 0.0),
            ("MQTT", mqtt["healthy"] == false && mqtt["problems"].as_array().unwrap().contains(problem)),
            ("the page", page.starts_with("Not healthy|") && page.contains(&format!("{line}since {since}"))),
        ];
        agreement.into_iter().filter(|(_, agrees)| !agrees).map(|(place, _)| place).collect()
    }
}

#[test]
fn every_place_gives_the_same_verdict_on_a_lost_camera_and_on_its_return() {
    require!("mosquitto", "mosquitto_sub", "chromium");
    let camera = NetworkCamera::start();
    let broker = Broker::new("");
    let mut witnesses = Witnesses::start(camera.rig(""), &broker);
    witnesses.all_say_healthy();

    camera.set(Feed::Unplugged);
    wait_until("all to agree", || {
        let problem = witnesses.daemon.has_problem(LOST, "lost");
        let dissenters = witnesses.dissenters(&problem);
        println!("{dissenters:?} lack {problem}");
        dissenters.is_empty()
    });
    witnesses.browser.screenshot("unhealthy.png");

    camera.set(Feed::Live);
    witnesses.all_say_healthy();
    witnesses.daemon.logs(&format!("the problem `{LOST}` is over"));
    assert_eq!(json!(witnesses.browser.events("Runtime.exceptionThrown")), json!([]));
}

#[test]
fn a_rig_that_cannot_reach_its_max_fps_says_so_and_what_limits_it() {
    let mut rig = Rig::light();
    rig.text = format!("max_fps: 60\n{}", rig.text);
    let daemon = rig.start(HTTP);
    daemon.has_problem("rate", "where `max_fps` is 60, limited by camera");
    let rate = daemon.status()["health"]["rate"].take();
    assert_eq!([&rate["keeps_up"], &rate["asked"]], [&json!(false), &json!(60.0)]);
    assert!(get(&daemon.address(), "/healthz").text().contains("lower `max_fps`"));

    rig.text = rig.text.replace("max_fps: 60", "max_fps: 2");
    rig.configure(HTTP);
    daemon.reload();
    let status = daemon.status_when("the rate to be met", |status| status["health"]["rate"]["keeps_up"] == true);
    assert_eq!(status["health"]["rate"]["limited_by"], "max_fps");
    daemon.loses_problem("rate");
}

#[test]
fn a_log_that_nobody_reads_is_a_problem_and_stops_nothing() {
    let camera = NetworkCamera::start();
    let rig = camera.rig("");
    let address = format!("127.0.0.1:{}", free_port());
    rig.configure(&format!("http: {{listen: '{address}'}}"));
    let (_reader, writer) = full_pipe();
    let mut daemon =
        Daemon::launch_with(&mut rig.command("run"), rig.path("rig.yaml"), |command| command.stderr(writer));
    daemon.makes(5);
    daemon.has_problem("log", "nothing reads the log");
    assert!(get(&address, "/healthz").text().contains("log: nothing reads"));

    camera.set(Feed::Unplugged);
    daemon.has_problem(LOST, "lost");
    camera.set(Feed::Live);
    daemon.loses_problem(LOST);
    daemon.makes(5);
    assert_eq!(daemon.process.end(Signal::TERM), Some(0));
}
