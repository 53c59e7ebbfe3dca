// Draws zones, lines and masks on the live picture, with a mouse or a finger. Nothing is sent to the daemon.

import { byId, element, joined, setChildren, setText, svgElement } from "./elements.js";
import { drawingOf, faultOf, fewestPoints, newRegion, warningsOf, yamlOf } from "./shapes.js";
import { IDENTITY, paint, panes, Pen, project } from "./views.js";

// A press that moves less than this is a click, since no finger is still.
const DRAG_PX = 5;
const REACH_PX = { mouse: 9, touch: 20 };
const COPIED_FOR_MS = 2000;

const dialog = byId("editor");
const stage = dialog.querySelector(".stage");
const svg = stage.querySelector("svg");

// The latest view that has a scene.
let view = null;
let drawing = null;
// The YAML that the drawing began with, by which to tell whether there is work to keep.
let pristine = "";
// A region whose points are still being placed. It joins the drawing when it is finished.
let unfinished = null;
let selected = null;
let selectedPoint = null;
// While a pointer is down: `{ pointerId, start, move, end }`.
let gesture = null;
// The list's row for each region.
let rows = new Map();

function camera() {
  const chosen = byId("backdrop").value;
  if (panes[chosen].size && !panes[chosen].figure.hidden) return chosen;
  return chosen === "visible" ? "infrared" : "visible";
}

const stretch = ([x, y], from, to) => [(x * to[0]) / from[0], (y * to[1]) / from[1]];
const stageSize = () => [stage.clientWidth, stage.clientHeight];
const within = (point, size) => point.map((value, axis) => Math.max(0, Math.min(value, size[axis])));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function toStage(point) {
  const homography = camera() === "infrared" ? view.to_infrared ?? IDENTITY : IDENTITY;
  const inCamera = project(homography, stretch(point, drawing.size, view.space_size));
  return stretch(inCamera, panes[camera()].size, stageSize());
}

function toScene(position) {
  const homography = camera() === "infrared" ? view.from_infrared : IDENTITY;
  const inSpace = project(homography, stretch(position, stageSize(), panes[camera()].size));
  return within(stretch(inSpace, view.space_size, drawing.size), drawing.size).map(Math.round);
}

function positionOf(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// A point outside the picture gets its handle at the edge, where it can be reached.
const handleOf = (point) => within(toStage(point), stageSize());

// The places at which a drag adds a point, each after the point of the same index.
function middlesOf({ kind, points }) {
  if (kind === "line") return [];
  return points.map(([x, y], index) => {
    const [nextX, nextY] = points[(index + 1) % points.length];
    return [Math.round((x + nextX) / 2), Math.round((y + nextY) / 2)];
  });
}

function handle(point, radius, style) {
  const [cx, cy] = handleOf(point);
  return svgElement("circle", { class: style, cx, cy, r: radius });
}

function regionNode(pen, region, index) {
  const { kind, name, points } = region;
  const style = `${kind === "mask" ? "mask" : "zone"}${region === selected ? " selected" : ""}`;
  const group = svgElement("g", { "data-region": index });
  if (kind === "line") group.append(pen.outline("polyline", points, "grip"), ...pen.line(name, ...points, style));
  else group.append(...pen.zone(name ?? "mask", points, style));
  return group;
}

function showBoard() {
  if (!dialog.open) return;
  const pen = new Pen(stage, toStage);
  const nodes = drawing.regions.map((region, index) => regionNode(pen, region, index));
  if (unfinished) {
    nodes.push(pen.outline("polyline", unfinished.points, "line zone selected"));
    nodes.push(...unfinished.points.map((point) => handle(point, 6, "handle")));
  } else if (selected) {
    nodes.push(...middlesOf(selected).map((point) => handle(point, 4, "middle")));
    const style = (index) => (index === selectedPoint ? "handle held" : "handle");
    nodes.push(...selected.points.map((point, index) => handle(point, 6, style(index))));
  }
  setChildren(svg, nodes);
  stage.classList.toggle("placing", unfinished !== null);
}

function hint() {
  if (unfinished?.kind === "line") return "Drag from the line's start to its end, or click both.";
  if (unfinished) return "Drag a rectangle, or click each corner and then the first again.";
  if (selected?.kind === "line") return "Drag the line or its ends. The arrow points left_to_right.";
  if (selected) return "Drag the shape or its corners. A small dot adds a corner.";
  return "Add a shape, or pick one to change it.";
}

const canFinish = () => unfinished !== null && unfinished.points.length >= fewestPoints(unfinished.kind);
const canRemovePoint = () => selectedPoint !== null && selected.points.length > fewestPoints(selected.kind);

function nameField(region) {
  const field = element("input");
  field.value = region.name;
  field.setAttribute("aria-label", `Name of the ${region.kind}`);
  field.setAttribute("autocapitalize", "none");
  field.addEventListener("input", () => {
    region.name = field.value;
    show();
  });
  return field;
}

function newRow(region) {
  const pick = element("button", region.kind, "kind");
  const kept = joined([region.classes.join(", "), region.dwell !== null && `dwell ${region.dwell} s`]);
  const name = region.name === null ? element("span", "Objects here are ignored") : nameField(region);
  const discard = element("button", "Delete", "delete");
  const choose = () => {
    select(region);
    show();
  };
  pick.addEventListener("click", choose);
  name.addEventListener("focus", choose);
  discard.addEventListener("click", () => remove(region));
  const item = element("li");
  item.append(pick, name, discard, element("small", kept), element("p", "", "fault"));
  return item;
}

// Rows are kept, so that a name's field keeps the focus while it is typed in.
function showRows() {
  rows = new Map(drawing.regions.map((region) => [region, rows.get(region) ?? newRow(region)]));
  const items = [...rows.values()];
  for (const item of [...byId("regions").children]) {
    if (!items.includes(item)) item.remove();
  }
  for (const [region, item] of rows) {
    if (!item.isConnected) byId("regions").append(item);
    item.classList.toggle("selected", region === selected);
    const fault = faultOf(region, drawing);
    setText(item.querySelector(".fault"), fault ? `The rig file refuses this. ${fault}` : "");
  }
}

function show() {
  showBoard();
  showRows();
  setText(byId("hint"), hint());
  byId("finish").hidden = !canFinish();
  byId("remove-point").hidden = !canRemovePoint();
  byId("reverse").hidden = selected?.kind !== "line";
  for (const button of dialog.querySelectorAll("[data-add]")) {
    button.setAttribute("aria-pressed", button.dataset.add === unfinished?.kind);
  }
  const warnings = warningsOf(drawing, drawingOf(view.scene));
  setChildren(byId("warnings"), warnings.map((warning) => element("li", warning)));
  byId("yaml").value = yamlOf(drawing);
}

function select(region, point = null) {
  unfinished = null;
  selected = region;
  selectedPoint = point;
}

function remove(region) {
  drawing.regions = drawing.regions.filter((other) => other !== region);
  select(null);
  show();
}

function removePoint() {
  selected.points.splice(selectedPoint, 1);
  selectedPoint = null;
  show();
}

function finish() {
  drawing.regions.push(unfinished);
  select(unfinished);
  show();
}

// The index of the nearest of the points that are within reach, or -1.
function nearest(points, position, reach) {
  const distances = points.map((point) => distance(handleOf(point), position));
  const least = Math.min(...distances);
  return least <= reach ? distances.indexOf(least) : -1;
}

// Each of these three begins a gesture, and returns what its moves and its end do.

function dragPoint(region, index) {
  return { move: (position) => (region.points[index] = toScene(position)) };
}

function dragRegion(region, start) {
  const [startX, startY] = toScene(start);
  const before = region.points;
  const move = (position) => {
    const [x, y] = toScene(position);
    region.points = before.map((point) => [point[0] + x - startX, point[1] + y - startY].map(Math.round));
  };
  return { move };
}

function placePoint(region, start, reach) {
  const { kind, points } = region;
  const pressed = nearest(points, start, reach);
  if (pressed >= 0) {
    // The last point closes it too, which makes a double click do so.
    const closes = canFinish() && (pressed === 0 || pressed === points.length - 1);
    return closes ? { end: finish } : dragPoint(region, pressed);
  }
  points.push(toScene(start));
  if (points.length > 1) return { ...dragPoint(region, points.length - 1), end: kind === "line" ? finish : null };
  const [x0, y0] = points[0];
  const move = (position) => {
    const [x, y] = toScene(position);
    const isDragged = distance(position, start) > reach;
    const dragged = kind === "line" ? [[x0, y0], [x, y]] : [[x0, y0], [x, y0], [x, y], [x0, y]];
    region.points = isDragged ? dragged : [[x0, y0]];
  };
  return { move, end: () => canFinish() && finish() };
}

function beginGesture(event, start) {
  const reach = REACH_PX[event.pointerType] ?? REACH_PX.touch;
  if (unfinished) return placePoint(unfinished, start, reach);
  const corner = selected ? nearest(selected.points, start, reach) : -1;
  if (corner >= 0) {
    select(selected, corner);
    return dragPoint(selected, corner);
  }
  // With the full reach, a small shape would have no inside left to drag it by.
  const middle = selected ? nearest(middlesOf(selected), start, 0.6 * reach) : -1;
  if (middle >= 0) {
    selected.points.splice(middle + 1, 0, middlesOf(selected)[middle]);
    select(selected, middle + 1);
    return dragPoint(selected, middle + 1);
  }
  // Of shapes that overlap the selected one is taken, so one that is picked in the list can always be moved.
  const nodes = document.elementsFromPoint(event.clientX, event.clientY);
  const under = nodes.map((node) => drawing.regions[node.closest("[data-region]")?.dataset.region]).filter(Boolean);
  select(under.includes(selected) ? selected : under[0] ?? null);
  return selected ? dragRegion(selected, start) : {};
}

function onPointerDown(event) {
  if (!event.isPrimary || event.button !== 0) return;
  // The nodes under the pointer are replaced as it moves, so the events have to go to one that stays.
  svg.setPointerCapture(event.pointerId);
  const start = positionOf(event);
  gesture = { pointerId: event.pointerId, start, isDrag: false, ...beginGesture(event, start) };
  show();
}

function onPointerMove(event) {
  if (event.pointerId !== gesture?.pointerId) return;
  const position = positionOf(event);
  gesture.isDrag ||= distance(position, gesture.start) >= DRAG_PX;
  if (!gesture.isDrag) return;
  gesture.move?.(position);
  show();
}

function onPointerUp(event) {
  if (event.pointerId !== gesture?.pointerId) return;
  // Escape may have given up the shape while the pointer was down.
  if (unfinished) gesture.end?.();
  gesture = null;
}

function onKey(event) {
  if (!dialog.open || event.target.matches("input, textarea")) return;
  const deletes = event.key === "Delete" || event.key === "Backspace";
  if (event.key === "Enter" && canFinish()) finish();
  else if (event.key === "Escape" && unfinished) toggleAdding(unfinished.kind);
  else if (deletes && canRemovePoint()) removePoint();
  else if (deletes && selected && selectedPoint === null) remove(selected);
  else return;
  event.preventDefault();
}

function toggleAdding(kind) {
  const wasAdding = unfinished?.kind === kind;
  select(null);
  if (!wasAdding) unfinished = newRegion(kind, drawing);
  show();
}

function revert() {
  drawing = drawingOf(view.scene);
  pristine = yamlOf(drawing);
  select(null);
  show();
}

// `navigator.clipboard` exists only on https and on localhost.
async function copy() {
  const text = byId("yaml");
  text.focus();
  text.setSelectionRange(0, text.value.length);
  const write = () => navigator.clipboard?.writeText(text.value).then(() => true, () => false);
  const isCopied = document.execCommand("copy") || (await write());
  setText(byId("copy"), isCopied ? "Copied" : "Copy it by hand");
  setTimeout(() => setText(byId("copy"), "Copy YAML"), COPIED_FOR_MS);
}

function showBackdrop() {
  const pane = panes[camera()];
  paint(stage.querySelector("canvas"), pane.canvas);
  stage.style.setProperty("--ratio", pane.size[0] / pane.size[1]);
  byId("backdrop").hidden = panes.overlay.figure.hidden;
  showBoard();
}

// A still picture does for drawing, but it must not pass for a live one.
function showStaleness() {
  if (!dialog.open) return;
  const note = panes[camera()].note.textContent;
  byId("board-note").hidden = !note;
  setText(byId("board-note"), `Not live: ${note}`);
}

function open() {
  if (!drawing || yamlOf(drawing) === pristine) revert();
  dialog.showModal();
  showBackdrop();
  showStaleness();
  show();
}

// Takes each view once its pictures are painted.
export function offerView(latest) {
  if (latest.scene) view = latest;
  byId("edit").disabled = !view;
  if (dialog.open) showBackdrop();
}

svg.addEventListener("pointerdown", onPointerDown);
svg.addEventListener("pointermove", onPointerMove);
svg.addEventListener("pointerup", onPointerUp);
svg.addEventListener("pointercancel", onPointerUp);
document.addEventListener("keydown", onKey);
for (const button of dialog.querySelectorAll("[data-add]")) {
  button.addEventListener("click", () => toggleAdding(button.dataset.add));
}
byId("edit").addEventListener("click", open);
byId("finish").addEventListener("click", finish);
byId("remove-point").addEventListener("click", removePoint);
byId("revert").addEventListener("click", revert);
byId("copy").addEventListener("click", copy);
byId("reverse").addEventListener("click", () => {
  selected.points.reverse();
  select(selected);
  show();
});
byId("backdrop").addEventListener("change", () => {
  showBackdrop();
  showStaleness();
});
new ResizeObserver(showBoard).observe(stage);
new MutationObserver(showStaleness).observe(byId("pictures"), { subtree: true, attributeFilter: ["class"] });
