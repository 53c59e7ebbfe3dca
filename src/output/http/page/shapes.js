// The drawn regions, what the rig file would refuse in them, and their YAML.
//
// A drawing is `{ size, regions }`. A region is `{ kind, name, points, classes, dwell }`, in the scene's pixels. Its
// kind is zone, line or mask, and a mask has no name. The limits are those of `config/regions.rs`.

const MAX_REGIONS = 64;
const MAX_POINTS = 256;
const MAX_NAME_CHARACTERS = 64;
const KINDS = ["zone", "line", "mask"];

export const fewestPoints = (kind) => (kind === "line" ? 2 : 3);

// The daemon holds 32-bit floats, so its 0.1 may arrive as 0.10000000149.
const tidy = (number) => Number(number.toPrecision(7));

function fromRig(kind, { name, polygon, from, to, classes, dwell_s }) {
  const points = (polygon ?? [from, to]).map((point) => point.map(tidy));
  const dwell = typeof dwell_s === "number" ? tidy(dwell_s) : null;
  return { kind, name: name ?? null, points, classes: classes ?? [], dwell };
}

// `scene` is that of /view.
export function drawingOf(scene) {
  const regions = KINDS.flatMap((kind) => scene[`${kind}s`].map((region) => fromRig(kind, region)));
  return { size: scene.size, regions };
}

const namesIn = (drawing) => drawing.regions.map((region) => region.name).filter((name) => name !== null);

export function newRegion(kind, drawing) {
  const taken = namesIn(drawing);
  let number = 1;
  while (taken.includes(`${kind}-${number}`)) number += 1;
  const name = kind === "mask" ? null : `${kind}-${number}`;
  return { kind, name, points: [], classes: [], dwell: null };
}

function nameFault({ name }, drawing) {
  if (name === null) return null;
  if (/^\p{White_Space}*$/u.test(name)) return "It needs a name.";
  if ([...name].length > MAX_NAME_CHARACTERS) return `A name has at most ${MAX_NAME_CHARACTERS} characters.`;
  if (/[/+#\p{Cc}\p{Cs}]/u.test(name)) return "A name cannot hold /, +, # or control characters.";
  const isUsedTwice = namesIn(drawing).filter((other) => other === name).length > 1;
  return isUsedTwice ? "Another zone or line has this name." : null;
}

function hasArea(points) {
  const [x0, y0] = points[0];
  return points.slice(1).some(([x2, y2], before) => {
    const [x1, y1] = points[before];
    return (x1 - x0) * (y2 - y0) !== (x2 - x0) * (y1 - y0);
  });
}

function pointsFault({ kind, points }) {
  if (points.length > MAX_POINTS) return `It has more than ${MAX_POINTS} points.`;
  if (points.flat().every((value) => value >= 0 && value <= 1)) return "It is too small.";
  if (kind === "line") return String(points[0]) === String(points[1]) ? "It has no length." : null;
  return hasArea(points) ? null : "Its points lie on one line.";
}

// Why the rig file would refuse this region, or null.
export const faultOf = (region, drawing) => nameFault(region, drawing) ?? pointsFault(region);

// What concerns no single region. `original` is the rig's own drawing.
export function warningsOf(drawing, original) {
  const count = (kind) => drawing.regions.filter((region) => region.kind === kind).length;
  const tooMany = KINDS.filter((kind) => count(kind) > MAX_REGIONS);
  const gone = namesIn(original).filter((name) => !namesIn(drawing).includes(name));
  return [
    ...tooMany.map((kind) => `The rig file takes at most ${MAX_REGIONS} ${kind}s.`),
    ...gone.map((name) => `“${name}” is gone. If an alarm names it, change the alarm too.`),
  ];
}

// Every name is quoted, or `no` and `12` would not be text. A JSON string is a YAML string too, once the characters
// that YAML takes for line breaks or forbids are escaped.
function quoted(text) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

const list = (items) => `[${items.join(", ")}]`;

function regionYaml({ kind, name, points, classes, dwell }) {
  const keys = [];
  if (name !== null) keys.push(`name: ${quoted(name)}`);
  if (kind === "line") keys.push(`from: ${list(points[0])}`, `to: ${list(points[1])}`);
  else keys.push(`polygon: ${list(points.map(list))}`);
  if (classes.length) keys.push(`classes: ${list(classes.map(quoted))}`);
  if (dwell !== null) keys.push(`dwell_s: ${dwell}`);
  return `  - ${keys.join("\n    ")}`;
}

export function yamlOf({ size, regions }) {
  const lines = [`scene_size: ${list(size)}`];
  for (const kind of KINDS) {
    const ofKind = regions.filter((region) => region.kind === kind);
    lines.push(ofKind.length ? `${kind}s:` : `${kind}s: []`);
    lines.push(...ofKind.map(regionYaml));
  }
  return `${lines.join("\n")}\n`;
}
