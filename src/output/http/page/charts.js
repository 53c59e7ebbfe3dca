// One small chart for each stage. Each has its own scale, from zero to its peak.

import { shape } from "./views.js";

const STAGES = ["capture", "pairing", "preprocess", "inference", "postprocess", "fusion", "total"];
const LENGTH = 300;

const history = [];
const charts = STAGES.map((stage) => {
  const [card, heading, figures, median, peak] = ["div", "h3", "p", "b", "span"].map((tag) => document.createElement(tag));
  const svg = shape("svg", { viewBox: `0 0 ${LENGTH} 100`, preserveAspectRatio: "none" });
  const line = svg.appendChild(shape("polyline", {}));
  [card.className, heading.textContent, median.textContent] = ["chart", stage, "–"];
  figures.append(median, peak);
  card.append(heading, figures, svg);
  document.getElementById("charts").append(card);
  return { stage, median, peak, line };
});

const text = (ms) => ms.toFixed(ms < 10 ? 2 : ms < 100 ? 1 : 0);

export function record(latency) {
  if (history.push(latency) > LENGTH) history.shift();
}

export function plot() {
  if (!history.length) return;
  for (const { stage, median, peak, line } of charts) {
    const values = history.map((latency) => latency[stage]);
    const sorted = [...values].sort((a, b) => a - b);
    const [top, step] = [sorted.at(-1), LENGTH / Math.max(values.length - 1, 1)];
    [median.textContent, peak.textContent] = [text(sorted[sorted.length >> 1]), `▴${text(top)}`];
    line.setAttribute("points", values.map((ms, index) => [index * step, 96 - (88 * ms) / (top || 1)]).join(" "));
  }
}
