// What has happened: the arming, the alarms with their pictures and clips, the near misses and the zone events.

import { address, askJson, connection } from "./daemon.js";
import {
  byId, clock, dayAndClock, degrees, duration, element, joined, percent, row, setChildren, setText, title,
} from "./elements.js";

const LIMIT = 50;
// Messages tell of new events, but a busy daemon may refuse their stream.
const EVENTS_AT_LEAST_EVERY_MS = 10_000;
const CLIP_RETRY_MS = 1500;
const VERBS = { enter: "entered", leave: "left", dwell: "stays in", cross: "crossed" };
const DIRECTIONS = { left_to_right: "left to right", right_to_left: "right to left" };
const ENDINGS = {
  gone: "until it was gone",
  still: "until it kept still",
  cooled: "until it cooled",
  blind: "until the rig could not see",
  disarmed: "until it was disarmed",
  reloaded: "until a reload",
  stopped: "until the daemon stopped",
  interrupted: "then interrupted",
};

const review = byId("review");
const video = review.querySelector("video");
// By id. They are kept from one list to the next, because the daemon lets no picture be cached.
let cards = new Map();
let reviewed = null;
let alarmsVersion = null;
let eventsVersion = null;
let eventsHeard = 0;

const names = (rules) => rules.map((rule) => rule.name).join(", ");

function armingMark({ arming, rules }) {
  if (arming === "armed") return { text: "Armed", style: "good" };
  if (arming === "disarmed") return { text: "Disarmed", style: "warn loud" };
  const armed = rules.filter((rule) => rule.armed).length;
  if (armed === 0) return { text: "By schedule: not armed now", style: "warn" };
  const share = armed === rules.length ? "armed" : `${armed} of ${rules.length} armed`;
  return { text: `By schedule: ${share}`, style: "good" };
}

function banner({ arming, rules }) {
  const active = rules.filter((rule) => rule.active > 0);
  const armed = rules.filter((rule) => rule.armed);
  if (active.length) return { text: `ALARM: ${names(active)}`, style: "bad loud" };
  if (arming !== "disarmed") return { text: "No alarm is active", style: "quiet" };
  const text = armed.length ? `Disarmed, except for ${names(armed)}` : "Disarmed: no alarm will be raised";
  return { text, style: "warn loud" };
}

function ruleItem({ name, armed, active }) {
  if (active) return element("li", `${name}: active`, "bad");
  return armed ? element("li", `${name}: armed`, "good") : element("li", `${name}: not armed`, "warn");
}

function showMark(node, { text, style }) {
  setText(node, text);
  node.className = style;
}

// `alarms` is that of the status. It is absent on a rig without alarms, and while the daemon does not answer.
export function showArming(alarms) {
  byId("arming").hidden = !alarms;
  byId("banner").hidden = !alarms;
  document.body.classList.toggle("alarming", Boolean(alarms?.rules.some((rule) => rule.active > 0)));
  setChildren(byId("rules"), alarms?.rules.map(ruleItem) ?? []);
  if (!alarms) return;
  showMark(byId("arming"), armingMark(alarms));
  showMark(byId("banner"), banner(alarms));
}

// Only the id goes into an address.
const fileOf = (alarm, name) => address(`alarms/${encodeURIComponent(alarm.id)}/${name}`);

function subject(item) {
  return joined([item.label && title(item), percent(item.score), degrees(item.temperature_c)]);
}

function whatHappened(alarm) {
  const zone = alarm.zone && `in ${alarm.zone}`;
  const line = alarm.line && `crossed ${alarm.line} ${DIRECTIONS[alarm.direction] ?? ""}`;
  const cameras = alarm.seen_by && `seen by ${alarm.seen_by.join(" and ")}`;
  return joined([subject(alarm), zone, line, cameras]);
}

function howLong({ ended, seconds, reason }) {
  if (!ended) return "active now";
  return [duration(seconds ?? 0), ENDINGS[reason] ?? reason].filter(Boolean).join(", ");
}

function newPicture() {
  const picture = element("img");
  picture.alt = "The alarm's picture";
  picture.loading = "lazy";
  picture.fetchPriority = "low";
  return picture;
}

function setSource(media, source) {
  if (media.getAttribute("src") !== source) media.src = source;
}

function newCard() {
  const card = { item: element("li"), frame: element("span", "", "frame"), words: element("span", "", "words") };
  const button = element("button");
  button.append(card.frame, card.words);
  button.addEventListener("click", () => openReview(card));
  card.item.append(button);
  return card;
}

// A better picture may replace the first until the alarm ends, and only a new address makes the browser ask again.
function showPicture(frame, alarm, revision) {
  if (!alarm.snapshot) return frame.replaceChildren();
  if (!frame.firstChild) frame.append(newPicture());
  setSource(frame.firstChild, fileOf(alarm, alarm.ended ? "snapshot.jpg" : `snapshot.jpg?revision=${revision}`));
}

function updateCard(card, alarm, revision) {
  card.alarm = alarm;
  card.revision = revision;
  card.item.className = alarm.ended ? "" : "active";
  showPicture(card.frame, alarm, revision);
  const when = joined([dayAndClock(alarm.time), howLong(alarm), alarm.clip && "▶ clip"]);
  setChildren(card.words, [element("b", alarm.name), element("span", whatHappened(alarm)), element("small", when)]);
}

function showAlarms(alarms, revision) {
  const list = byId("alarms");
  const kept = new Map(alarms.map(({ id }) => [id, cards.get(id) ?? newCard()]));
  for (const [id, card] of cards) {
    if (!kept.has(id)) card.item.remove();
  }
  cards = kept;
  alarms.forEach((alarm, index) => {
    const card = cards.get(alarm.id);
    updateCard(card, alarm, revision);
    // A card that is moved loses the focus, so those in their place are left there.
    if (list.children[index] !== card.item) list.insertBefore(card.item, list.children[index] ?? null);
  });
  if (reviewed) showReview();
}

function offerDownload(link, alarm, name, exists) {
  link.hidden = !exists;
  link.href = fileOf(alarm, name);
  link.download = `alarm-${alarm.id}-${name}`;
}

function clipNote({ clip, ended }) {
  if (!clip) return "This alarm has no clip.";
  if (video.error) return "The clip cannot be played here. Try again in a moment, or download it.";
  return ended ? "" : "The clip may still be growing. Open it again to see more.";
}

function showReview() {
  const { alarm, revision } = reviewed;
  setText(byId("review-name"), alarm.name);
  setText(byId("review-facts"), joined([dayAndClock(alarm.time), whatHappened(alarm), howLong(alarm)]));
  showPicture(byId("review-picture"), alarm, revision);
  video.hidden = !alarm.clip;
  if (video.error) unloadClip();
  if (alarm.clip) setSource(video, fileOf(alarm, "clip.mp4"));
  setText(byId("review-note"), clipNote(alarm));
  offerDownload(byId("download-clip"), alarm, "clip.mp4", alarm.clip);
  offerDownload(byId("download-picture"), alarm, "snapshot.jpg", alarm.snapshot);
}

function openReview(card) {
  reviewed = card;
  showReview();
  review.showModal();
}

// A video that is only paused goes on loading.
function unloadClip() {
  video.removeAttribute("src");
  video.load();
}

// A clip that has only just begun may have nothing to play yet.
function onClipError() {
  if (!reviewed) return;
  setText(byId("review-note"), clipNote(reviewed.alarm));
  if (reviewed.alarm.ended) return;
  setTimeout(() => {
    if (reviewed && video.error) showReview();
  }, CLIP_RETRY_MS);
}

function closeReview() {
  // The event comes late, and another alarm may be open by now.
  if (review.open) return;
  reviewed = null;
  unloadClip();
  byId("review-picture").replaceChildren();
}

// Pictures and clips have no time limit, so on a dead network they would hold the browser's connections for good.
// The next list asks for them again.
export function suspendAlarms() {
  alarmsVersion = null;
  if (video.hasAttribute("src")) unloadClip();
  for (const picture of document.querySelectorAll("img")) {
    if (!picture.complete || !picture.naturalWidth) picture.removeAttribute("src");
  }
}

function nearMissRow(miss) {
  const item = row(joined([miss.name, subject(miss)]), dayAndClock(miss.time));
  item.firstChild.append(element("small", `${miss.why} (${miss.failed})`));
  return item;
}

// Asks for the lists only when they may have changed. Returns false on a failure.
export async function refreshAlarms(status) {
  byId("alarm-card").hidden = !status.alarms;
  byId("alarm-key").hidden = !status.alarms;
  if (!status.alarms) return true;
  const { revision } = status.alarms;
  const version = [connection.epoch, status.run_id, revision].join();
  if (version === alarmsVersion) return true;
  const alarms = await askJson(`alarms?limit=${LIMIT}`);
  if (!alarms || document.hidden) return false;
  showAlarms(alarms, revision);
  const misses = await askJson(`near-misses?limit=${LIMIT}`);
  if (!misses || document.hidden) return false;
  setChildren(byId("near-misses"), misses.map(nearMissRow));
  setText(byId("near-miss-count"), misses.length < LIMIT ? String(misses.length) : `the last ${LIMIT}`);
  alarmsVersion = version;
  return true;
}

function eventRow(event) {
  const words = [title(event), VERBS[event.type], event.zone ?? event.line];
  if (event.direction) words.push(DIRECTIONS[event.direction]);
  if (event.seconds !== undefined) words.push(`after ${duration(event.seconds)}`);
  return row(words.join(" "), clock(event.time));
}

export function eventsHappened() {
  eventsHeard += 1;
}

// The daemon's list is the only one, so no event is shown twice or missed. Returns false on a failure.
export async function refreshEvents() {
  const period = Math.floor(performance.now() / EVENTS_AT_LEAST_EVERY_MS);
  const version = [connection.epoch, eventsHeard, period].join();
  if (version === eventsVersion) return true;
  const events = await askJson("events");
  if (!events) return false;
  setChildren(byId("events"), events.map(eventRow));
  eventsVersion = version;
  return true;
}

review.addEventListener("close", closeReview);
video.addEventListener("error", onClipError);
