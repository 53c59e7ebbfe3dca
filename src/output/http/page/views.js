// The three pictures, and what is drawn over them.

import { byId, joined, setText, svgElement, title } from "./elements.js";

export const IDENTITY = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const TRAIL_MS = 3000;
// A camera that is missing from one pair of frames is not yet gone.
const STALE_MS = 1500;
const ARROW_PX = 22;
const LETTER_PX = 8;

export const panes = { visible: findPane("visible"), infrared: findPane("infrared"), overlay: findPane("overlay") };
const warped = byId("warped");
const trails = new Map();
let lastView = null;

function findPane(name) {
  const figure = byId(name);
  return {
    figure,
    stage: figure.querySelector(".stage"),
    canvas: figure.querySelector("canvas"),
    svg: figure.querySelector("svg"),
    note: figure.querySelector("p"),
    size: null,
    painted: -Infinity,
  };
}

export const tone = (object) => (object.seen_by.length > 1 ? "both" : object.seen_by[0]);

export function project(homography, [x, y]) {
  const [u, v, w] = homography.map((row) => row[0] * x + row[1] * y + row[2]);
  return [u / w, v / w];
}

export function paint(canvas, picture) {
  canvas.width = picture.width;
  canvas.height = picture.height;
  canvas.getContext("2d").drawImage(picture, 0, 0);
}

function show(pane, { bitmap, size }) {
  paint(pane.canvas, bitmap);
  pane.size = size;
  pane.painted = performance.now();
  pane.figure.style.setProperty("--ratio", size[0] / size[1]);
}

// The infrared picture goes from dark blue through red to yellow, so that an error of alignment shows as a fringe.
function paintFalseColour(bitmap) {
  const context = warped.getContext("2d", { willReadFrequently: true });
  paint(warped, bitmap);
  const pixels = context.getImageData(0, 0, warped.width, warped.height);
  const data = pixels.data;
  for (let at = 0; at < data.length; at += 4) {
    const level = data[at];
    data[at] = 2.2 * level - 90;
    data[at + 1] = Math.max(0.35 * level, 2.2 * level - 280);
    data[at + 2] = Math.max(70, 190 - 1.4 * Math.abs(level - 90));
  }
  context.putImageData(pixels, 0, 0);
}

// Lays the infrared picture over the visible one.
function warp([[a, b, c], [d, e, f], [g, h, i]]) {
  if (!panes.overlay.size || !panes.infrared.size) return;
  const scale = panes.overlay.stage.clientWidth / panes.overlay.size[0];
  const matrix = [a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i];
  warped.style.width = `${panes.infrared.size[0]}px`;
  warped.style.height = `${panes.infrared.size[1]}px`;
  warped.style.transform = `scale(${scale}) matrix3d(${matrix})`;
}

export function forgetTrails() {
  trails.clear();
}

function extendTrails(objects) {
  const now = performance.now();
  for (const { track, box } of objects) {
    if (track === undefined) continue;
    if (!trails.has(track)) trails.set(track, []);
    trails.get(track).push({ at: now, point: [(box[0] + box[2]) / 2, box[3]] });
  }
  for (const [track, trail] of trails) {
    const recent = trail.filter((step) => now - step.at < TRAIL_MS);
    if (recent.length) trails.set(track, recent);
    else trails.delete(track);
  }
}

// Draws on a stage. `place` takes a point to the stage's CSS pixels, so that lines and letters keep their size.
export class Pen {
  constructor(stage, place) {
    this.width = stage.clientWidth;
    this.height = stage.clientHeight;
    this.place = place;
  }

  outline(tag, points, style) {
    return svgElement(tag, { class: style, points: points.map(this.place).join(" ") });
  }

  // The position is on the stage, and the text is kept within it.
  caption(text, [x, y], style) {
    const left = Math.max(2, Math.min(x, this.width - LETTER_PX * text.length));
    const baseline = Math.max(12, Math.min(y, this.height - 4));
    return svgElement("text", { class: style, x: left, y: baseline }, text);
  }

  // The name goes by the top left corner, since objects stand in the lower part of a zone.
  zone(name, polygon, style) {
    const corners = polygon.map(this.place);
    const [x, y] = corners.reduce((best, corner) => (corner[0] + corner[1] < best[0] + best[1] ? corner : best));
    return [this.outline("polygon", polygon, style), this.caption(name, [x + 4, y - 5], style)];
  }

  line(name, from, to, style) {
    const [x, y] = this.place(from);
    const stroke = this.outline("polyline", [from, to], `line ${style}`);
    return [stroke, ...this.arrow(from, to, style), this.caption(name, [x + 6, y + 12], style)];
  }

  // Points to the right of someone who stands at `from` and faces `to`.
  arrow(from, to, style) {
    const middle = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
    if (!length) return [];
    // The side is found before placing, because a calibration may mirror the picture.
    const toTheRight = [middle[0] - (to[1] - from[1]) / length, middle[1] + (to[0] - from[0]) / length];
    const [x, y] = this.place(middle);
    const [rightX, rightY] = this.place(toTheRight);
    const angle = Math.atan2(rightY - y, rightX - x);
    const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
    const arrow = svgElement("path", { class: `arrow ${style}`, transform, d: `M-8 0H${ARROW_PX}m-7 -5l7 5l-7 5` });
    const tip = [x + (ARROW_PX + 18) * Math.cos(angle) - 13, y + (ARROW_PX + 9) * Math.sin(angle) + 4];
    return [arrow, this.caption("L→R", tip, `direction ${style}`)];
  }

  object(object, style) {
    const [left, top, right, bottom] = object.box;
    const corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
    const [x, y] = this.place(corners[0]);
    const trail = (trails.get(object.track) ?? []).map((step) => step.point);
    return [
      this.outline("polyline", trail, `trail ${style}`),
      this.outline("polygon", corners, `box ${style}`),
      this.caption(title(object), [x, y - 5], style),
    ];
  }
}

// `homography` takes the pixels of the message's boxes to those of the pane's camera.
function annotate(pane, view, homography) {
  if (!pane.size || !pane.stage.clientWidth) return;
  const scale = pane.stage.clientWidth / pane.size[0];
  const pen = new Pen(pane.stage, (point) => project(homography, point).map((value) => value * scale));
  const nodes = view.masks.map((mask) => pen.outline("polygon", mask.polygon, "mask"));
  for (const { name, polygon } of view.zones) {
    const isOccupied = view.message?.occupancy?.[name] > 0;
    nodes.push(...pen.zone(name, polygon, isOccupied ? "zone occupied" : "zone"));
  }
  for (const { name, from, to } of view.lines) nodes.push(...pen.line(name, from, to, "zone"));
  for (const object of view.message?.detections ?? []) {
    const isAlarmed = view.alarmed?.includes(object.track);
    nodes.push(...pen.object(object, isAlarmed ? `${tone(object)} alarmed` : tone(object)));
  }
  pane.svg.replaceChildren(...nodes);
}

function annotateAll() {
  if (!lastView) return;
  warp(lastView.from_infrared);
  annotate(panes.visible, lastView, IDENTITY);
  annotate(panes.infrared, lastView, lastView.to_infrared ?? IDENTITY);
  annotate(panes.overlay, lastView, IDENTITY);
}

// Draws an answer from /view: a line of JSON, which is returned, and then the JPEGs that it lists.
export async function drawView(bytes) {
  let start = bytes.indexOf(10) + 1;
  const view = JSON.parse(new TextDecoder().decode(bytes.subarray(0, start)));
  const pictures = {};
  for (const { camera, size, bytes: length } of view.pictures) {
    const jpeg = new Blob([bytes.subarray(start, start + length)]);
    pictures[camera] = { size, bitmap: await createImageBitmap(jpeg) };
    start += length;
  }
  if (pictures.visible) {
    show(panes.visible, pictures.visible);
    show(panes.overlay, pictures.visible);
  }
  if (pictures.infrared) {
    show(panes.infrared, pictures.infrared);
    if (panes.overlay.size) paintFalseColour(pictures.infrared.bitmap);
  }
  for (const { bitmap } of Object.values(pictures)) bitmap.close();
  extendTrails(view.message?.detections ?? []);
  lastView = view;
  annotateAll();
  return view;
}

// An old picture must never pass for a live one. The note is empty for one that is live.
function mark(pane, note) {
  setText(pane.note, note);
  pane.figure.classList.toggle("stale", note !== "");
}

export function markAllStale(note) {
  for (const pane of Object.values(panes)) mark(pane, note);
}

function trouble(name, camera, rate = 2) {
  if (camera?.state === "shutter") return "the shutter is closed";
  if (camera?.state !== "streaming") return `${name} camera ${camera?.state ?? "opening"}`;
  const twoFramesMs = 2000 / Math.max(rate, 0.2);
  return performance.now() - panes[name].painted > STALE_MS + twoFramesMs ? "waiting for a picture" : "";
}

export function showCameras(cameras, rates) {
  const visible = trouble("visible", cameras.visible, rates.visible);
  const infrared = trouble("infrared", cameras.infrared, rates.infrared);
  mark(panes.visible, visible);
  mark(panes.infrared, infrared);
  mark(panes.overlay, visible || infrared);
  const names = Object.keys(cameras);
  if (!names.length) return;
  const isSingle = names.length === 1;
  document.body.classList.toggle("single", isSingle);
  for (const [name, pane] of Object.entries(panes)) pane.figure.hidden = isSingle && name !== names[0];
  for (const [name, { state, detail }] of Object.entries(cameras)) {
    const rate = state === "streaming" && `${rates[name]?.toFixed(1) ?? "–"} fps`;
    setText(panes[name].figure.querySelector("span"), joined([detail, rate]));
  }
}

// The style sheet does the filling, because an iPhone has no Fullscreen API. The API only hides the browser's bars.
function fillScreen(filled) {
  for (const { figure } of Object.values(panes)) {
    figure.classList.toggle("filled", figure === filled);
    figure.querySelector(".fill").textContent = figure === filled ? "Close" : "Full screen";
  }
  if (filled) document.documentElement.requestFullscreen?.().catch(() => {});
  else if (document.fullscreenElement) document.exitFullscreen();
}

function toggleLabels() {
  const areHidden = byId("views").classList.toggle("no-labels");
  for (const button of document.querySelectorAll(".labels")) {
    button.textContent = areHidden ? "Show labels" : "Hide labels";
  }
}

function choose(button) {
  byId("views").dataset.chosen = button.dataset.view;
  for (const other of button.parentNode.children) other.setAttribute("aria-pressed", other === button);
}

// No new view comes to a stale picture, so a change of size has to draw the old one again.
const resizes = new ResizeObserver(annotateAll);
for (const { figure, stage } of Object.values(panes)) {
  const toggleFill = () => fillScreen(figure.classList.contains("filled") ? null : figure);
  figure.querySelector(".fill").addEventListener("click", toggleFill);
  stage.addEventListener("dblclick", toggleFill);
  resizes.observe(stage);
}
document.addEventListener("fullscreenchange", () => {
  if (!document.fullscreenElement) fillScreen(null);
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") fillScreen(null);
});
for (const button of document.querySelectorAll(".labels")) button.addEventListener("click", toggleLabels);
for (const button of document.querySelectorAll("nav button")) button.addEventListener("click", () => choose(button));
byId("mix").addEventListener("input", ({ target }) => (warped.style.opacity = target.value / 100));
