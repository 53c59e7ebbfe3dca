// Small helpers for the DOM. Whatever a user has named passes through these, and only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  const node = document.createElement(tag);
  node.textContent = text;
  node.className = className;
  return node;
}

export function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function row(left, right, className = "") {
  const item = element("li", "", className);
  item.append(element("span", left), element("span", right));
  return item;
}

// Needless changes would be read aloud, and would undo a selection and swallow a click.
export function setChildren(parent, nodes) {
  const present = parent.children;
  const isSame = present.length === nodes.length && nodes.every((node, index) => node.isEqualNode(present[index]));
  if (!isSame) parent.replaceChildren(...nodes);
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Parts that are false, null or empty are left out.
export const joined = (parts) => parts.filter(Boolean).join(" · ");

export const title = (object) => (object.track === undefined ? object.label : `${object.label} #${object.track}`);
export const degrees = (celsius) => (typeof celsius === "number" ? `${celsius.toFixed(1)} °C` : "");
export const percent = (share) => (typeof share === "number" ? `${Math.round(share * 100)}%` : "");

export function duration(seconds) {
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// These are in the browser's time zone.
const timeOfDay = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });

export const dayAndClock = (time) => `${day.format(new Date(time))}, ${timeOfDay.format(new Date(time))}`;

// Leaves out today's date, so it is only for lists that are drawn again after midnight.
export function clock(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? timeOfDay.format(new Date(time)) : dayAndClock(time);
}
