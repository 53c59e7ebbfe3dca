// Hands what the daemon says to the parts of the page, and lists what the latest message holds.

import { eventsHappened, refreshAlarms, refreshEvents, showArming, suspendAlarms } from "./alarms.js";
import { forgetLatency, plotLatency, recordLatency } from "./charts.js";
import { askBytes, connection, repeat, watch } from "./daemon.js";
import { offerView } from "./editor.js";
import { byId, degrees, joined, percent, row, setChildren, title } from "./elements.js";
import { forgetRates, measureRates, showAbsence, showHealth } from "./health.js";
import { drawView, forgetTrails, markAllStale, showCameras, tone } from "./views.js";

const MESSAGE_LASTS_MS = 10_000;

let status = null;
let latest = null;
let runId = null;

// The model is also absent while the first engine is built, but then the rig is not running.
const hasNoModel = () => status?.phase === "running" && !status.model;

function forgetFigures() {
  latest = null;
  forgetLatency();
  forgetRates();
  forgetTrails();
}

function noteRun(id) {
  if (id !== runId) forgetFigures();
  runId = id;
}

function onMessage(message) {
  noteRun(message.run_id);
  latest = { message, at: performance.now() };
  recordLatency(message.latency_ms);
  if (message.events) eventsHappened();
}

function objectRow(object) {
  return row(title(object), joined([degrees(object.max_temperature_c), percent(object.score)]), tone(object));
}

function zoneRows(message) {
  // Maps, because a zone may be named `constructor`.
  const counts = new Map(Object.entries(message?.occupancy ?? {}));
  const temperatures = new Map(Object.entries(message?.zone_temperatures_c ?? {}));
  const names = new Set([...counts.keys(), ...temperatures.keys()]);
  return [...names].map((name) => {
    const occupancy = counts.get(name) ? `${counts.get(name)} inside` : "empty";
    // Without a model nothing is counted, which is not the same as empty.
    return row(name, joined([degrees(temperatures.get(name)), !hasNoModel() && occupancy]));
  });
}

function showMessage() {
  const isFresh = status && latest && performance.now() - latest.at < MESSAGE_LASTS_MS;
  const message = isFresh ? latest.message : null;
  const noObjects = hasNoModel() ? "This rig runs no model" : "Nothing in view";
  byId("objects").dataset.empty = message ? noObjects : "No messages";
  byId("zones").dataset.empty = message ? "This rig has no zones" : "No messages";
  setChildren(byId("objects"), (message?.detections ?? []).map(objectRow));
  setChildren(byId("zones"), zoneRows(message));
  plotLatency();
}

function onStatus(newStatus) {
  status = newStatus;
  document.body.classList.toggle("offline", !status);
  showArming(status?.alarms);
  if (status) {
    noteRun(status.run_id);
    const rates = measureRates(status);
    showHealth(status, rates);
    showCameras(status.cameras, rates);
    document.body.classList.toggle("no-model", hasNoModel());
    document.title = `${status.rig} · pitviper`;
  } else {
    latest = null;
    forgetRates();
    showAbsence(connection.state);
    markAllStale(connection.state === "refused" ? "signed out" : "no connection");
    suspendAlarms();
  }
  showMessage();
}

async function refreshView() {
  const bytes = await askBytes("view");
  if (!bytes) return false;
  offerView(await drawView(new Uint8Array(bytes)));
  return true;
}

// What was on the page when it was hidden may be hours old when it is seen again.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return;
  forgetFigures();
  showMessage();
  markAllStale("waiting for a picture");
  suspendAlarms();
});

watch(onStatus, onMessage);
repeat(110, refreshView);
repeat(200, () => refreshAlarms(status));
repeat(700, refreshEvents);
