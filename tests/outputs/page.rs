//! The live page in Chromium.

use serde_json::json;

use crate::support::*;

const MARKUP: &str = "<img src=x onerror=window.ran=1>";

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

#[test]
fn the_page_shows_the_rig_on_a_desktop_and_a_phone_and_rests_while_hidden() {
    require!("chromium");
    let mut browser = Browser::start();
    let rig = Rig::full();
    let mut daemon = rig.start("http: {listen: '127.0.0.1:0'}");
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
    assert_eq!(json!(browser.events("Runtime.exceptionThrown")), json!([]));
    let asked = browser.events("Network.requestWillBeSent");
    let addresses = asked.iter().map(|event| event["request"]["url"].as_str().unwrap());
    assert_eq!(addresses.filter(|address| !address.starts_with(&url) && !address.starts_with("data:")).count(), 0);

    browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": false }));
    let window = browser.call("Browser.getWindowForTarget", json!({}))["windowId"].take();
    let set = |state: &str| json!({ "windowId": window, "bounds": { "windowState": state } });
    browser.call("Browser.setWindowBounds", set("minimized"));
    browser.shows("document.hidden");
    let mut traffic_after_a_while = || {
        daemon.makes(40);
        // Any call collects the events that have come meanwhile.
        browser.eval("0");
        ["Network.requestWillBeSent", "Network.eventSourceMessageReceived"].map(|kind| browser.events(kind).len())
    };
    let first = traffic_after_a_while();
    let second = traffic_after_a_while();
    assert_eq!(first, second);
    browser.call("Browser.setWindowBounds", set("normal"));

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
           return { ...(await read.call(this)), work: { doing: 'building', fraction: 0.4, seconds: 65 } };
         }",
    );
    browser.shows(&format!(
        "{} && document.querySelector('#work:not([hidden]) progress').value == 0.4",
        says("#work", "building (1:05)")
    ));
    assert_eq!(json!(browser.events("Runtime.exceptionThrown")), json!([]));
}
