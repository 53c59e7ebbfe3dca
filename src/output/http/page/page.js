// Asks the daemon for its status, pictures and messages, but only while the page can be seen.

import { plot, record } from "./charts.js";
import { describe, draw, title, tone } from "./views.js";

const MAX_EVENTS = 50;
const CHECKS = { passed: "good", reference: "good", failed: "bad" };
const ALIGNMENTS = { calibrated: "good", assumed: "warn", suspect: "bad" };

const byId = (id) => document.getElementById(id);
// An address with a login in it cannot be fetched, so the login is left to the browser.
const address = (path) => new URL(path, location.origin + location.pathname);
let stream = null;
let latest = null;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function row(left, right, className) {
  const item = element("li", "", className);
  item.append(element("span", left), element("span", right));
  return item;
}

async function ask(path) {
  const response = await fetch(address(path), { signal: AbortSignal.timeout(8000) });
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response;
}

async function repeat(milliseconds, work) {
  for (;;) {
    const pause = new Promise((done) => setTimeout(done, milliseconds));
    // The status tells of any failure. Here it only slows the asking.
    if (!document.hidden) await work().catch(() => new Promise((done) => setTimeout(done, 1000)));
    await pause;
  }
}

function hear({ data }) {
  const message = JSON.parse(data);
  latest = { message, at: performance.now() };
  record(message.latency_ms);
  for (const event of message.events ?? []) {
    const verb = { enter: "entered", leave: "left", dwell: "stays in", cross: "crossed" }[event.type];
    const time = new Date(message.time).toLocaleTimeString([], { hour12: false });
    byId("events").prepend(row(`${title(event)} ${verb} ${event.zone ?? event.line}`, time));
    byId("events").children[MAX_EVENTS]?.remove();
  }
}

function listen() {
  if (document.hidden) stream?.close();
  else if (!stream || stream.readyState === EventSource.CLOSED) {
    stream = Object.assign(new EventSource(address("messages")), { onmessage: hear });
  }
}

function showMessage() {
  const message = latest && performance.now() - latest.at < 10000 ? latest.message : null;
  byId("objects").dataset.empty = message ? "Nothing in view" : "No messages";
  byId("zones").dataset.empty = message ? "This rig has no zones" : "No messages";
  byId("objects").replaceChildren(...(message?.detections ?? []).map((object) => {
    const heat = object.max_temperature_c === undefined ? "" : `${object.max_temperature_c.toFixed(1)} °C · `;
    return row(title(object), `${heat}${Math.round(object.score * 100)}%`, tone(object));
  }));
  const zones = Object.entries(message?.occupancy ?? {});
  byId("zones").replaceChildren(...zones.map(([zone, count]) => row(zone, count ? `${count} inside` : "empty")));
  plot();
}

function badges({ phase, mode, recent, alignment, misalignment_px, cameras, model, mqtt, last_message_s, health }) {
  const two = Object.keys(cameras).length === 2;
  const live = phase === "running" && mode && last_message_s < 10;
  const delivers = mqtt?.connected && !health.problems.some(({ name }) => name === "mqtt");
  const apart = misalignment_px === null ? "" : `, ${misalignment_px.toFixed(1)} px apart`;
  return [
    live ? [mode.replace("_", " "), two && mode !== "fused" ? "warn" : "good"] : [phase === "running" ? "no messages" : phase, "warn"],
    live && [`${recent.messages_per_second.toFixed(1)} messages/s`],
    two && alignment && [alignment + apart, ALIGNMENTS[alignment]],
    model && [`${model.precision} ${model.check}`, CHECKS[model.check] ?? "warn"],
    mqtt && [mqtt.connected ? "MQTT connected" : "MQTT down", delivers ? "good" : "bad"],
  ].filter(Boolean);
}

function facts({ model, mqtt, jetson, uptime_s, memory_mb, version, cameras }) {
  const dropped = Object.values(cameras).reduce((sum, camera) => sum + (camera.drops.busy ?? 0), 0);
  const hottest = Math.max(...Object.values(jetson?.temperatures_c ?? {}));
  return [
    model && ["Model", `${model.family} ${model.id}`],
    model && ["Runs on", model.runs_on],
    ["Frames skipped", dropped],
    mqtt && ["MQTT waiting", mqtt.waiting],
    Number.isFinite(hottest) && ["Hottest sensor", `${hottest.toFixed(0)} °C`],
    ["Running for", `${Math.floor(uptime_s / 3600)} h ${Math.floor(uptime_s / 60) % 60} min`],
    [`pitviper ${version}`, `${Math.round(memory_mb)} MB`],
  ].filter(Boolean);
}

function verdict(health) {
  if (!health) return ["No connection", "bad"];
  if (health.healthy) return ["Healthy", "good"];
  return health.problems.every(({ name }) => name === "starting") ? ["Not healthy yet", "warn"] : ["Not healthy", "bad"];
}

// The same line as /healthz gives, and when the problem began.
function reason({ name, cause, fix, since }) {
  const line = element("p", `${name}: ${cause}; ${fix}`, name === "starting" ? "warn" : "");
  line.append(element("small", `since ${since}`));
  return line;
}

// `health` is undefined when the daemon does not answer.
function showHealth(health) {
  const [mark, style] = verdict(health);
  const reasons = health?.problems.map(reason) ?? [element("p", "The daemon does not answer. This page keeps trying.")];
  // These are read aloud each time that they change.
  if (byId("verdict").textContent !== mark) Object.assign(byId("verdict"), { textContent: mark, className: style });
  if (byId("problems").textContent === reasons.map((line) => line.textContent).join("")) return;
  byId("problems").replaceChildren(...reasons);
}

function showWork(work) {
  byId("work").hidden = !work;
  if (!work) return;
  const [text, bar] = byId("work").children;
  text.textContent = `${work.doing} (${Math.floor(work.seconds / 60)}:${String(work.seconds % 60).padStart(2, "0")})`;
  if (work.fraction === null) bar.removeAttribute("value");
  else bar.value = work.fraction;
}

async function showStatus() {
  const status = await ask("status").then((response) => response.json()).catch(() => null);
  describe(status?.cameras, status?.recent.frames_per_second);
  showHealth(status?.health);
  showWork(status?.work);
  const shown = status ? badges(status) : [];
  byId("badges").replaceChildren(...shown.map(([text, style]) => element("li", text, style)));
  if (!status) return;
  [byId("rig").textContent, document.title] = [status.rig, `${status.rig} · pitviper`];
  byId("facts").replaceChildren(...facts(status).map(([name, value]) => row(name, value)));
  listen();
}

document.addEventListener("visibilitychange", listen);
repeat(500, showStatus);
repeat(250, async () => showMessage());
repeat(110, async () => draw(new Uint8Array(await (await ask("view")).arrayBuffer())));
