// The three pictures, and what is drawn over them. Names only ever become text nodes.

const IDENTITY = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const TRAIL_MS = 3000;
// A camera that is missing from one pair of frames is not yet gone.
const STALE_MS = 1000;

const panes = Object.fromEntries(["visible", "infrared", "overlay"].map((name) => {
  const figure = document.getElementById(name);
  const [stage, canvas, svg, note] = [".stage", "canvas", "svg", "p"].map((part) => figure.querySelector(part));
  return [name, { figure, stage, canvas, svg, note, size: null, painted: -Infinity }];
}));
const warped = document.getElementById("warped");
warped.getContext("2d", { willReadFrequently: true });
const trails = new Map();

export const tone = (object) => (object.seen_by.length > 1 ? "both" : object.seen_by[0]);
export const title = (object) => (object.track === undefined ? object.label : `${object.label} #${object.track}`);

export function shape(kind, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", kind);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function paint(canvas, bitmap) {
  [canvas.width, canvas.height] = [bitmap.width, bitmap.height];
  const context = canvas.getContext("2d");
  context.drawImage(bitmap, 0, 0);
  return context;
}

function show(pane, picture) {
  paint(pane.canvas, picture.bitmap);
  [pane.size, pane.painted] = [picture.size, performance.now()];
  pane.stage.style.aspectRatio = picture.size.join(" / ");
  // Side by side, pictures of different shapes get the same height.
  pane.figure.style.flexGrow = (100 * picture.size[0]) / picture.size[1];
}

// Lays the infrared picture over the visible one. It goes from dark blue through red to yellow, so that an error
// shows as a coloured fringe.
function warp(picture, [[a, b, c], [d, e, f], [g, h, i]]) {
  const context = paint(warped, picture.bitmap);
  const pixels = context.getImageData(0, 0, warped.width, warped.height);
  for (let at = 0, data = pixels.data; at < data.length; at += 4) {
    const level = data[at];
    data[at] = 2.2 * level - 90;
    data[at + 1] = Math.max(0.35 * level, 2.2 * level - 280);
    data[at + 2] = Math.max(70, 190 - 1.4 * Math.abs(level - 90));
  }
  context.putImageData(pixels, 0, 0);
  const scale = panes.overlay.stage.clientWidth / panes.overlay.size[0];
  const matrix = [a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i];
  const [width, height] = picture.size.map((side) => `${side}px`);
  Object.assign(warped.style, { width, height, transform: `scale(${scale}) matrix3d(${matrix})` });
}

function follow(objects) {
  const now = performance.now();
  for (const { track, box } of objects.filter((object) => object.track !== undefined)) {
    trails.set(track, [...(trails.get(track) ?? []), { at: now, point: [(box[0] + box[2]) / 2, box[3]] }]);
  }
  for (const [track, trail] of trails) {
    const recent = trail.filter((step) => now - step.at < TRAIL_MS);
    if (recent.length) trails.set(track, recent);
    else trails.delete(track);
  }
}

// `map` takes the pixels of the message's boxes to those of the pane's camera.
function annotate(pane, view, map) {
  const width = pane.stage.clientWidth;
  if (!pane.size || !width) return;
  const place = ([x, y]) => {
    const [u, v, w] = map.map((row) => row[0] * x + row[1] * y + row[2]);
    return [u, v].map((value) => (value / w) * (width / pane.size[0]));
  };
  const outline = (kind, points, style) => shape(kind, { class: style, points: points.map(place).join(" ") });
  const caption = (text, [x, y], style) =>
    shape("text", { class: style, x: Math.max(2, Math.min(x, width - 7.5 * text.length)), y: Math.max(12, y) }, text);
  const nodes = view.masks.map((mask) => outline("polygon", mask.polygon, "mask"));
  for (const zone of view.zones) {
    const [x, y] = zone.polygon.map(place).reduce((a, b) => (b[1] - b[0] > a[1] - a[0] ? b : a));
    nodes.push(outline("polygon", zone.polygon, view.message?.occupancy?.[zone.name] > 0 ? "zone occupied" : "zone"));
    nodes.push(caption(zone.name, [x + 4, y - 4], "zone"));
  }
  for (const line of view.lines) {
    const [x, y] = place(line.from);
    nodes.push(outline("polyline", [line.from, line.to], "zone"), caption(line.name, [x + 4, y], "zone"));
  }
  for (const object of view.message?.detections ?? []) {
    const [left, top, right, bottom] = object.box;
    const corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
    const [x, y] = place(corners[0]);
    nodes.push(outline("polyline", (trails.get(object.track) ?? []).map((step) => step.point), tone(object)));
    nodes.push(outline("polygon", corners, `box ${tone(object)}`), caption(title(object), [x, y - 5], tone(object)));
  }
  pane.svg.replaceChildren(...nodes);
}

// Draws an answer from /view: a line of JSON, and then the JPEGs that it lists.
export async function draw(bytes) {
  let at = bytes.indexOf(10) + 1;
  const view = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  const pictures = {};
  for (const { camera, size, bytes: length } of view.pictures) {
    pictures[camera] = { size, bitmap: await createImageBitmap(new Blob([bytes.subarray(at, (at += length))])) };
  }
  follow(view.message?.detections ?? []);
  if (pictures.visible) [panes.visible, panes.overlay].forEach((pane) => show(pane, pictures.visible));
  if (pictures.infrared) show(panes.infrared, pictures.infrared);
  if (pictures.infrared && panes.overlay.size) warp(pictures.infrared, view.from_infrared);
  annotate(panes.visible, view, IDENTITY);
  annotate(panes.infrared, view, view.to_infrared ?? IDENTITY);
  annotate(panes.overlay, view, IDENTITY);
  Object.values(pictures).forEach((picture) => picture.bitmap.close());
}

// An old picture must never pass for a live one. `cameras` is null when the daemon does not answer.
export function describe(cameras, rates = {}) {
  const trouble = (name) => {
    const state = cameras?.[name]?.state;
    if (!cameras) return "no connection";
    if (state !== "streaming") return state === "shutter" ? "the shutter is closed" : `${name} camera ${state ?? "opening"}`;
    return performance.now() - panes[name].painted > STALE_MS + 2000 / Math.max(rates[name] ?? 1, 0.2) ? "waiting for a picture" : "";
  };
  const notes = { visible: trouble("visible"), infrared: trouble("infrared") };
  notes.overlay = notes.visible || notes.infrared;
  for (const [name, pane] of Object.entries(panes)) {
    pane.note.textContent = notes[name];
    pane.figure.classList.toggle("stale", notes[name] !== "");
  }
  const names = Object.keys(cameras ?? {});
  if (!names.length) return;
  document.getElementById("views").classList.toggle("single", names.length === 1);
  for (const [name, pane] of Object.entries(panes)) pane.figure.hidden = names.length === 1 && name !== names[0];
  for (const name of names) {
    const { state, detail } = cameras[name];
    const rate = state === "streaming" ? ` · ${(rates[name] ?? 0).toFixed(1)} fps` : "";
    panes[name].figure.querySelector("span").textContent = detail + rate;
  }
}

document.getElementById("mix").addEventListener("input", (event) => (warped.style.opacity = event.target.value / 100));
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => {
    document.getElementById("views").dataset.chosen = button.dataset.view;
    for (const other of button.parentNode.children) other.setAttribute("aria-pressed", other === button);
  });
}
