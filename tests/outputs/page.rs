//! The live page in Chromium.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const MARKUP: &str = "<img src=x onerror=window.ran=1>";
const HTTP: &str = "http: {listen: '127.0.0.1:0'}";
const NO_OVERFLOW: &str = "document.documentElement.scrollWidth == document.documentElement.clientWidth";
/// How many messages the latency charts hold.
const CHARTED: &str = "document.querySelector('.chart polyline').points.length";

fn count(selector: &str) -> String {
    format!("document.querySelectorAll('{selector}').length")
}

fn says(selector: &str, text: &str) -> String {
    format!("[...document.querySelectorAll('{selector}')].some((node) => node.textContent.includes('{text}'))")
}

/// The picture has more than one colour.
fn is_painted(selector: &str) -> String {
    format!(
        "(({{width, height}}, canvas = document.querySelector('{selector}')) => \
         new Set(canvas.getContext('2d').getImageData(0, 0, width, height).data).size > 20)\
         (document.querySelector('{selector}'))"
    )
}

fn is_live() -> String {
    [says("#verdict", "Healthy"), format!("{} == 0", count("figure.stale:not([hidden])"))].join("&&")
}

#[test]
fn the_page_shows_the_rig_on_a_desktop_and_a_phone_and_rests_while_hidden() {
    require!("chromium");
    let mut browser = Browser::start();
    let rig = Rig::full();
    let mut daemon = rig.start(HTTP);
    let url = format!("http://{}/", daemon.address());
    browser.resize(1440, 830);
    browser.call("Page.navigate", json!({ "url": url }));
    for canvas in ["#visible canvas", "#infrared canvas", "#overlay canvas", "#warped"] {
        browser.shows(&is_painted(canvas));
    }
    browser.shows(&format!("{} > 0 && {} > 0", count("#visible .box.both"), count("#infrared .box.both")));
    browser
        .shows(&[says("#overlay svg", "porch"), says("#overlay svg", "road"), says("#objects", "person #")].join("&&"));
    browser.shows(
        "[...document.querySelectorAll('.chart polyline')].filter((line) => line.points.length > 9).length == 7",
    );
    browser.shows(&says("#objects", "car #"));
    browser.shows(&says("#events", "road"));
    browser.screenshot("desktop.png");
    // Night falls, and only the infrared camera sees.
    browser.shows(&format!("{} > 0", count("#overlay .box.infrared")));

    browser.resize(390, 1300);
    let seen =
        "[...document.querySelectorAll('figure')].filter((pane) => pane.clientWidth > 340).map((pane) => pane.id)";
    browser.shows(&format!("{seen} == 'overlay' && document.documentElement.scrollWidth == 390"));
    browser.eval("document.querySelector('[data-view=infrared]').click()");
    browser.shows(&format!("{seen} == 'infrared'"));
    browser.eval("document.querySelector('[data-view=overlay]').click()");
    daemon.makes(15);
    browser.screenshot("phone.png");
    browser.assert_no_exceptions();
    let asked = browser.events("Network.requestWillBeSent");
    let addresses = asked.iter().map(|event| event["request"]["url"].as_str().unwrap());
    assert_eq!(addresses.filter(|address| !address.starts_with(&url) && !address.starts_with("data:")).count(), 0);

    browser.set_hidden(true);
    let mut traffic_after_a_while = || {
        daemon.makes(40);
        // Any call collects the events that have come meanwhile.
        browser.eval("0");
        ["Network.requestWillBeSent", "Network.eventSourceMessageReceived"].map(|kind| browser.events(kind).len())
    };
    let first = traffic_after_a_while();
    let second = traffic_after_a_while();
    assert_eq!(first, second);
    browser.set_hidden(false);

    daemon.process.end(Signal::TERM);
    browser.shows(&format!("{} && {} == 3", says("#problems", "does not answer"), count("figure.stale")));
}

#[test]
fn names_stay_text_behind_a_token_and_build_progress_is_shown() {
    require!("chromium");
    let mut browser = Browser::start();
    let mut rig = Rig::light();
    rig.text =
        rig.text.replace("name: demo", &format!("name: 'rig {MARKUP}'")).replace("yard", &format!("'zone {MARKUP}'"));
    rig.text += &format!("  labels: ['{MARKUP}', car]\n");
    rig.write("token", "0123456789abcdef");
    let daemon = rig.start("http: {listen: '127.0.0.1:0', token_file: token}");
    browser.call("Page.navigate", json!({ "url": format!("http://me:0123456789abcdef@{}/", daemon.address()) }));
    for (place, text) in
        [("h1", "rig "), ("#infrared svg", "zone "), ("#zones", "zone "), ("#objects", ""), ("#events", "")]
    {
        browser.shows(&says(place, &format!("{text}{MARKUP}")));
    }
    browser.shows(&says("#infrared svg", &format!("{MARKUP} #")));
    assert_eq!(browser.eval(&format!("[{}, window.ran ?? 0]", count("img"))), json!([0, 0]));
    assert_eq!(browser.eval(&count("figure:not([hidden])")), 1);

    // No engine is built without a GPU, so a build's progress is put into the real status on its way to the page.
    browser.eval(
        "const read = Response.prototype.json;
         Response.prototype.json = async function () {
           return Object.assign(await read.call(this), { work: { doing: 'building', fraction: 0.4, seconds: 65 } });
         }",
    );
    browser.shows(&format!(
        "{} && document.querySelector('#work:not([hidden]) progress').value == 0.4",
        says("#work", "building (1:05)")
    ));
    browser.assert_no_exceptions();
}

#[test]
fn an_alarm_named_in_markup_shows_its_picture_and_plays_its_clip() {
    require!("chromium");
    let name = format!("{MARKUP}/../x");
    let mut browser = Browser::start();
    let mut rig = Rig::full();
    rig.text = rig.text.replace("name: intruder", &format!("name: '{name}'"));
    let daemon = rig.start(HTTP);
    browser.open(&daemon.address());
    browser.shows(&[says("#banner.bad", &name), says("#alarms b", &name), says("#arming.good", "armed")].join("&&"));
    browser.shows(&format!("{} > 0", count(".box.alarmed")));
    browser.shows(&says("#alarms li:last-child", "clip"));

    for (width, height) in [(390, 844), (1280, 720)] {
        browser.resize(width, height);
        browser.click("#alarms li:last-child button");
        browser.shows(&says("#review[open] h2", &name));
        for picture in ["#alarms li:last-child img", "#review img"] {
            browser.shows(&format!("document.querySelector('{picture}').naturalWidth > 100"));
        }
        browser.shows("document.querySelector('video').currentTime > 0.3");
        browser.shows(&format!("{NO_OVERFLOW} && review.scrollWidth == review.clientWidth"));
        browser.screenshot(&format!("alarm-{width}.png"));
        browser.click("#review form button");
        browser.shows("!document.querySelector('video').hasAttribute('src')");
    }
    assert_eq!(browser.eval("window.ran ?? 0"), 0);
    for request in browser.events("Network.requestWillBeSent") {
        let address = request["request"]["url"].as_str().unwrap();
        assert!(!address.contains("onerror") && !address.ends_with("/x"), "{address}");
        assert_eq!(request["request"]["method"], "GET");
    }
    browser.assert_no_exceptions();
}

#[test]
fn events_outlast_a_hidden_tab_and_a_reload_and_crossings_show_their_direction() {
    require!("chromium");
    let mut browser = Browser::start();
    let mut rig = Rig::light();
    // It points up, so its right is the picture's. The first car drives that way.
    rig.text = rig.text.replace("model:", "lines: [{name: road, from: [160, 205], to: [160, 165]}]\nmodel:");
    let daemon = rig.start(HTTP);
    let address = daemon.address();
    browser.open(&address);
    browser.shows(&says("#events", "entered yard"));
    browser.shows("Math.round(document.querySelector('#infrared .arrow').getCTM().a) == 1");

    browser.set_hidden(true);
    wait_until("a crossing", || get(&address, "/events").text().contains("left_to_right"));
    browser.set_hidden(false);
    let history = [says("#events", "crossed road left to right"), says("#events li:last-child", "entered")].join("&&");
    browser.shows(&history);
    browser.reload();
    browser.shows(&history);
    browser.assert_no_exceptions();
}

#[test]
fn the_verdict_and_the_figures_are_those_of_the_present() {
    require!("chromium");
    let mut browser = Browser::start();
    let camera = NetworkCamera::start();
    let rig = camera.rig("frozen_s: 1");
    let address = format!("127.0.0.1:{}", free_port());
    let outputs = format!("http: {{listen: '{address}'}}");
    let mut daemon = rig.start(&outputs);
    browser.open(&daemon.address());
    browser.shows(&is_live());

    camera.set(Feed::Frozen);
    browser.shows(&[says("#verdict", "Not healthy"), says("#infrared.stale", "frozen")].join("&&"));
    wait_until("the reasons of /healthz", || {
        let shown = browser.eval("problems.textContent");
        get(&address, "/healthz").text().lines().all(|line| shown.as_str().unwrap().contains(line))
    });
    camera.set(Feed::Live);
    // The camera sends ten pictures a second.
    browser.shows("parseFloat(document.querySelector('#infrared span').textContent.split('·')[1]) > 5");
    browser.shows(&format!("parseFloat(badges.children[1].textContent) > 3 && {CHARTED} > 20"));
    browser.shows(
        "{ const medians = [...document.querySelectorAll('.chart b')].slice(0, -1).map((b) => b.textContent);
           document.querySelector('.slowest b').textContent == Math.max(...medians) }",
    );

    // The new run gets no pictures, so any latency on the page would be the old run's.
    camera.set(Feed::Silent);
    daemon.process.end(Signal::TERM);
    let _daemon = rig.start(&outputs);
    browser.shows(&format!("{CHARTED} == 0 && {} == 0", count(".slowest")));
    browser.assert_no_exceptions();
}

#[test]
fn a_silent_network_is_marked_and_outlived_and_a_new_token_asks_for_a_login() {
    require!("chromium");
    let mut browser = Browser::start();
    let rig = Rig::light();
    rig.write("token", "0123456789abcdef");
    let port = free_port();
    let daemon = rig.start(&format!("http: {{listen: '127.0.0.1:{port}', token_file: token}}"));
    daemon.makes(1);
    let cable = Cable::to(port);
    browser.open(&format!("me:0123456789abcdef@127.0.0.1:{}", cable.port));
    let all_is_live = [is_live(), says("#objects", "person #")].join("&&");
    browser.shows(&all_is_live);

    // The page keeps the time itself, so that a test that is slow to look adds nothing.
    let is_marked = [says("#verdict", "No connection"), says("#infrared.stale", "no connection")].join("&&");
    browser.eval(&format!("setInterval(() => {{ if ({is_marked}) window.markedAt ??= performance.now() }}, 20)"));
    cable.cut();
    browser.eval("window.cutAt = performance.now()");
    let marked_after = wait_for("the mark", || browser.eval("markedAt - cutAt").as_f64());
    assert!(marked_after < 3000.0, "marked after {marked_after} ms");
    cable.reconnect();
    browser.shows(&all_is_live);

    // This is too short to be marked, but it kills the stream of messages.
    cable.cut();
    std::thread::sleep(Duration::from_millis(300));
    cable.reconnect();
    let mut heard = || {
        browser.eval("0");
        browser.events("Network.eventSourceMessageReceived").len()
    };
    let before = heard();
    wait_until("more messages", || heard() > before + 5);
    browser.shows(&all_is_live);

    rig.write("token", "fedcba9876543210");
    daemon.reload();
    browser.shows(&[says("#problems button", "Sign in"), says("#infrared.stale", "signed out")].join("&&"));
    assert_eq!(browser.eval(&says("#problems", "does not answer")), false);
    browser.assert_no_exceptions();
}

#[test]
fn a_picture_fits_each_screen_and_can_fill_it_without_its_labels() {
    require!("chromium");
    let mut browser = Browser::start();
    for (rig, pane) in [(Rig::full(), "#overlay"), (Rig::light(), "#infrared")] {
        let daemon = rig.start(HTTP);
        browser.open(&daemon.address());
        browser.shows(&format!("{} && {} > 0", says("#verdict", "Healthy"), count(&format!("{pane} text"))));
        // As on an iPhone.
        browser.eval("delete Element.prototype.requestFullscreen");
        let stage = format!("document.querySelector('{pane} .stage').getBoundingClientRect()");
        for (width, height) in [(390, 844), (844, 390), (1280, 720), (1440, 830)] {
            browser.resize(width, height);
            browser.eval("scrollTo(0, 0)");
            let fits = format!("{NO_OVERFLOW} && {stage}.right <= {width} && {stage}.bottom <= {height}");
            browser.shows(&format!("{fits} && {stage}.width > 360"));
            browser.click(&format!("{pane} .fill"));
            browser.shows(&format!("{fits} && ({stage}.width > {width} - 1 || {stage}.height > {height} - 1)"));
            for shown in [false, true] {
                browser.click(&format!("{pane} .labels"));
                browser.shows(&format!("document.querySelector('{pane} text').getBBox().width > 0 == {shown}"));
            }
            browser.click(&format!("{pane} .fill"));
        }
    }
    browser.assert_no_exceptions();
}

/// The light rig, with `regions` in place of its zone.
fn rig_with(regions: &str) -> Rig {
    let mut rig = Rig::light();
    let own = rig.text.lines().find(|line| line.starts_with("zones:")).unwrap();
    rig.text = rig.text.replace(own, regions);
    rig
}

#[test]
fn what_is_drawn_with_a_mouse_and_a_finger_passes_the_check_and_acts() {
    require!("chromium");
    const NAME: &str = r#"no: 'a", [b] \n"#;
    let mut browser = Browser::start();
    // The scene has twice the pixels of the camera.
    let rig = rig_with(
        "scene_size: [640, 512]
zones:
  - {name: porch, polygon: [[64, 64], [192, 64], [192, 128]], classes: [person], dwell_s: 0.1}
  - {name: old, polygon: [[500, 20], [600, 20], [600, 90]]}",
    );
    let daemon = rig.start(HTTP);
    browser.resize(1280, 720);
    browser.open(&daemon.address());
    browser.shows("!edit.disabled");
    browser.click("#edit");
    let at = |browser: &mut Browser, [x, y]: [u32; 2]| {
        browser.point_in("#board svg", [f64::from(x) / 640.0, f64::from(y) / 512.0])
    };
    let drag = |browser: &mut Browser, from, to| {
        let ends = [at(browser, from), at(browser, to)];
        browser.drag(ends[0], ends[1]);
    };

    browser.click("#regions li:last-child .delete");
    browser.shows(&says("#warnings", "“old” is gone"));
    // The whole porch is moved, and then one of its corners.
    drag(&mut browser, [170, 80], [180, 100]);
    drag(&mut browser, [202, 148], [210, 160]);
    browser.click("[data-add=zone]");
    for corner in [[10, 250], [630, 250], [630, 500], [10, 500], [10, 250]] {
        drag(&mut browser, corner, corner);
    }
    for (name, fault) in [("a/b", "cannot hold"), ("porch", "has this name"), (" ", "needs a name")] {
        browser.fill("#regions li:last-child input", name);
        browser.shows(&says("#regions li:last-child .fault", fault));
    }
    browser.fill("#regions li:last-child input", NAME);
    browser.click("[data-add=line]");
    drag(&mut browser, [320, 410], [320, 330]);
    browser.screenshot("editor.png");

    browser.resize(390, 844);
    browser.click("[data-add=mask]");
    let corners = [at(&mut browser, [400, 20]), at(&mut browser, [600, 100])];
    browser.swipe(corners[0], corners[1]);
    browser.shows(&format!("{} == 4 && {} == 0", count("#regions li"), count(".fault:not(:empty)")));

    // As on plain http.
    browser.eval("delete Navigator.prototype.clipboard");
    browser.eval("document.addEventListener('copy', () => (window.copied = String(getSelection())))");
    browser.click("#copy");
    browser.shows("window.copied?.trim() == yaml.value.trim()");
    let Value::String(yaml) = browser.eval("yaml.value") else { panic!("the page has no YAML") };
    let expected = r#"scene_size: [640, 512]
zones:
  - name: "porch"
    polygon: [[74, 84], [202, 84], [210, 160]]
    classes: ["person"]
    dwell_s: 0.1
  - name: "no: 'a\", [b] \\n"
    polygon: [[10, 250], [630, 250], [630, 500], [10, 500]]
lines:
  - name: "line-1"
    from: [320, 410]
    to: [320, 330]
masks:
  - polygon: [[400, 20], [600, 20], [600, 100], [400, 100]]
"#;
    assert_eq!(yaml, expected);
    browser.assert_no_exceptions();

    drop(daemon);
    let pasted = rig_with(&yaml);
    pasted.configure(HTTP);
    run(&mut pasted.command("check"));
    let daemon = pasted.start(HTTP);
    browser.open(&daemon.address());
    browser.shows(&format!("document.querySelector('#events').textContent.includes('entered ' + {})", json!(NAME)));
}
