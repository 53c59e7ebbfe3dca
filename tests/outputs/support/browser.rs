//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{PATIENCE, Process, wait_until};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --remote-debugging-pipe";

/// A Chromium with one tab.
pub struct Browser {
    process: Process,
    _profile: tempfile::TempDir,
    replies: Receiver<Value>,
    calls: u64,
    session: Option<Value>,
    /// Everything that the browser has said unasked.
    events: Vec<Value>,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh"]);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        if rustix::process::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let pipe = BufReader::new(process.child.stdout.take().unwrap());
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            for text in pipe.split(0).map_while(Result::ok) {
                if sender.send(serde_json::from_slice(&text).unwrap()).is_err() {
                    break;
                }
            }
        });
        let mut browser = Self { process, _profile: profile, replies, calls: 0, session: None, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime.enable", "Network.enable", "Log.enable"] {
            browser.call(domain, json!({}));
        }
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.reply_to(method, params);
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    fn reply_to(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.process.child.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let reply = self.replies.recv_timeout(PATIENCE).expect("Chromium does not answer");
            if reply["id"] == self.calls {
                return reply;
            }
            self.events.push(reply);
        }
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// A page that is being replaced answers with an error, and is asked again.
    #[track_caller]
    pub fn shows(&mut self, condition: &str) {
        let params = json!({ "expression": condition, "returnByValue": true });
        wait_until(condition, || {
            self.reply_to("Runtime.evaluate", params.clone())["result"]["result"]["value"] == true
        });
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let is_phone = width.min(height) < 500;
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn open(&mut self, address: &str) {
        self.call("Page.navigate", json!({ "url": format!("http://{address}/") }));
    }

    /// Returns when the old page is gone, so that nothing on it is taken for the new one.
    pub fn reload(&mut self) {
        self.eval("window.isOld = true; location.reload()");
        self.shows("!window.isOld");
    }

    /// Minimises or restores the window.
    pub fn set_hidden(&mut self, hidden: bool) {
        self.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": false }));
        let window = self.call("Browser.getWindowForTarget", json!({}))["windowId"].take();
        let state = if hidden { "minimized" } else { "normal" };
        self.call("Browser.setWindowBounds", json!({ "windowId": window, "bounds": { "windowState": state } }));
        self.shows(&format!("document.hidden == {hidden}"));
    }

    /// The point of the window that lies at these shares of an element's width and height.
    #[track_caller]
    pub fn point_in(&mut self, selector: &str, [across, down]: [f64; 2]) -> [f64; 2] {
        let point = self.eval(&format!(
            "{{ const node = document.querySelector('{selector}');
               node.scrollIntoView({{ block: 'nearest' }});
               const {{ x, y, width, height }} = node.getBoundingClientRect();
               [x + {across} * width, y + {down} * height] }}"
        ));
        serde_json::from_value(point).expect(selector)
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let middle = self.point_in(selector, [0.5, 0.5]);
        self.drag(middle, middle);
    }

    /// With the mouse.
    pub fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        for (kind, [x, y]) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// With a finger.
    pub fn swipe(&mut self, from: [f64; 2], to: [f64; 2]) {
        let finger = |[x, y]: [f64; 2]| json!([{ "x": x, "y": y }]);
        for (kind, points) in [("touchStart", finger(from)), ("touchMove", finger(to)), ("touchEnd", json!([]))] {
            self.call("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }));
        }
    }

    /// Replaces a field's text.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.eval("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    #[track_caller]
    pub fn assert_no_exceptions(&self) {
        assert_eq!(json!(self.events("Runtime.exceptionThrown")), json!([]));
    }

    pub fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).map(|event| &event["params"]).collect()
    }

    /// Saves a picture in the folder that `PITVIPER_SCREENSHOTS` names, if it is set.
    pub fn screenshot(&mut self, name: &str) {
        let Some(folder) = std::env::var_os("PITVIPER_SCREENSHOTS") else { return };
        let encoded = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&encoded, self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap()).unwrap();
        let file = std::fs::File::create(std::path::Path::new(&folder).join(name)).unwrap();
        super::run(Command::new("base64").arg("-d").arg(encoded.path()).stdout(file));
    }
}

impl Drop for Browser {
    /// It ends, with all its helpers, when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.child.stdin.take());
        while self.replies.recv_timeout(std::time::Duration::from_secs(5)).is_ok() {}
    }
}
