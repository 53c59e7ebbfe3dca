// One small chart of latency for each stage. Each has its own scale, from zero to its peak.

import { byId, element, setText, svgElement } from "./elements.js";

const STAGES = ["capture", "pairing", "preprocess", "inference", "postprocess", "fusion", "total"];
const LENGTH = 300;

const charts = STAGES.map(addChart);
let history = [];

function addChart(stage) {
  const median = element("b", "–");
  const peak = element("span");
  const figures = element("p");
  figures.append(median, peak);
  const mark = element("em");
  const heading = element("h3", stage);
  heading.append(mark);
  const line = svgElement("polyline", {});
  const svg = svgElement("svg", { viewBox: `0 0 ${LENGTH} 100`, preserveAspectRatio: "none" });
  svg.append(line);
  const card = element("div", "", "chart card");
  card.append(heading, figures, svg);
  byId("charts").append(card);
  return { stage, card, mark, median, peak, line };
}

function figure(ms) {
  if (ms < 10) return ms.toFixed(2);
  return ms.toFixed(ms < 100 ? 1 : 0);
}

export function recordLatency(latency) {
  history.push(latency);
  if (history.length > LENGTH) history.shift();
}

export function forgetLatency() {
  history = [];
}

// Returns the stage's median.
function plotStage(chart) {
  const values = history.map((latency) => latency[chart.stage]);
  const sorted = [...values].sort((a, b) => a - b);
  const median = sorted[Math.floor(sorted.length / 2)];
  const peak = sorted.at(-1);
  setText(chart.median, values.length ? figure(median) : "–");
  setText(chart.peak, values.length ? `▴${figure(peak)}` : "");
  const step = LENGTH / Math.max(values.length - 1, 1);
  const points = values.map((ms, index) => [index * step, 96 - (88 * ms) / (peak || 1)]);
  chart.line.setAttribute("points", points.join(" "));
  return median ?? 0;
}

export function plotLatency() {
  const medians = charts.map(plotStage);
  // The last chart is the total, which is no stage.
  const longest = Math.max(...medians.slice(0, -1));
  const slowest = longest > 0 ? charts[medians.indexOf(longest)] : null;
  for (const chart of charts) {
    chart.card.classList.toggle("slowest", chart === slowest);
    setText(chart.mark, chart === slowest ? "slowest" : "");
  }
}
