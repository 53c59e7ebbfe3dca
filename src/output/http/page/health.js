// What the status says of the rig: the verdict with its reasons, the badges, the facts and the present rates.

import { byId, duration, element, row, setChildren, setText } from "./elements.js";

const CHECKS = { passed: "good", reference: "good", failed: "bad" };
const ALIGNMENTS = { calibrated: "good", assumed: "warn", suspect: "bad" };
const RATE_OVER_MS = 5000;
const RATE_NEEDS_MS = 700;

let samples = [];

export function forgetRates() {
  samples = [];
}

// The growth each second of `messages` and of each camera's frames. The status has rates too, but of the last summary
// period, which may be a minute old. A rate is absent until it has been measured.
export function measureRates(status) {
  const now = performance.now();
  const counts = { messages: status.messages };
  for (const [name, camera] of Object.entries(status.cameras)) counts[name] = camera.frames;
  // A reload can start a camera's count again.
  const leadsHere = (sample) => Object.keys(counts).every((name) => sample.counts[name] <= counts[name]);
  samples = samples.filter((sample) => now - sample.at < RATE_OVER_MS && leadsHere(sample));
  samples.push({ at: now, counts });
  const oldest = samples[0];
  const rates = {};
  if (now - oldest.at < RATE_NEEDS_MS) return rates;
  const seconds = (now - oldest.at) / 1000;
  for (const name of Object.keys(counts)) rates[name] = (counts[name] - oldest.counts[name]) / seconds;
  return rates;
}

function badges({ phase, mode, alignment, misalignment_px, cameras, model, mqtt, last_message_s, health }, rates) {
  const shown = [];
  const add = (text, style) => shown.push(element("li", text, style));
  const hasTwoCameras = Object.keys(cameras).length === 2;
  if (phase === "running" && mode && last_message_s < 10) {
    add(mode.replace("_", " "), hasTwoCameras && mode !== "fused" ? "warn" : "good");
    add(`${rates.messages?.toFixed(1) ?? "–"} messages/s`);
  } else {
    add(phase === "running" ? "no messages" : phase, "warn");
  }
  if (hasTwoCameras && alignment) {
    const apart = misalignment_px === null ? "" : `, ${misalignment_px.toFixed(1)} px apart`;
    add(alignment + apart, ALIGNMENTS[alignment]);
  }
  if (model) add(`${model.precision} ${model.check}`, CHECKS[model.check] ?? "warn");
  if (mqtt) {
    const delivers = mqtt.connected && !health.problems.some(({ name }) => name === "mqtt");
    add(mqtt.connected ? "MQTT connected" : "MQTT down", delivers ? "good" : "bad");
  }
  return shown;
}

function facts({ model, mqtt, webhook, rtsp, jetson, uptime_s, memory_mb, version, cameras }) {
  const skipped = Object.values(cameras).reduce((sum, camera) => sum + (camera.drops.busy ?? 0), 0);
  const hottest = Math.max(...Object.values(jetson?.temperatures_c ?? {}));
  return [
    row("Model", model ? `${model.family} ${model.id}` : "none"),
    model && row("Runs on", model.runs_on),
    row("Frames skipped", skipped),
    mqtt && row("MQTT waiting", mqtt.waiting),
    webhook && row("Webhook", `${webhook.delivered} delivered, ${webhook.waiting} waiting`),
    rtsp && row("RTSP", `${rtsp.url}, ${rtsp.viewers} watching`),
    Number.isFinite(hottest) && row("Hottest sensor", `${hottest.toFixed(0)} °C`),
    row("Running for", duration(uptime_s)),
    row(`pitviper ${version}`, `${Math.round(memory_mb)} MB`),
  ].filter(Boolean);
}

// The same line as /healthz gives, and when the problem began.
function reason({ name, cause, fix, since }) {
  const line = element("p", `${name}: ${cause}; ${fix}`, name === "starting" ? "warn" : "");
  line.append(element("small", `since ${since}`));
  return line;
}

function signInRequest() {
  const line = element("p", "The daemon asks for a login; its token may have changed. ", "warn");
  const button = element("button", "Sign in");
  button.addEventListener("click", () => location.reload());
  line.append(button, element("small", "Give any name, and the token as the password."));
  return line;
}

function showVerdict(mark, style, reasons) {
  setText(byId("verdict"), mark);
  byId("verdict").className = style;
  setChildren(byId("problems"), reasons);
}

function showWork(work) {
  byId("work").hidden = !work;
  if (!work) return;
  const [text, bar] = byId("work").children;
  const seconds = String(work.seconds % 60).padStart(2, "0");
  setText(text, `${work.doing} (${Math.floor(work.seconds / 60)}:${seconds})`);
  if (work.fraction === null) bar.removeAttribute("value");
  else bar.value = work.fraction;
}

export function showHealth(status, rates) {
  const { healthy, problems } = status.health;
  const reasons = problems.map(reason);
  if (healthy) showVerdict("Healthy", "good", reasons);
  else if (problems.every(({ name }) => name === "starting")) showVerdict("Not healthy yet", "warn", reasons);
  else showVerdict("Not healthy", "bad", reasons);
  showWork(status.work);
  setText(byId("rig"), status.rig);
  setChildren(byId("badges"), badges(status, rates));
  setChildren(byId("facts"), facts(status));
}

// `state` is the connection's.
export function showAbsence(state) {
  if (state === "refused") showVerdict("Signed out", "warn", [signInRequest()]);
  else showVerdict("No connection", "bad", [element("p", "The daemon does not answer. This page keeps trying.")]);
  showWork(null);
  setChildren(byId("badges"), []);
}
