const data = JSON.parse(document.getElementById("data").textContent);

// Strings become text nodes and are never parsed, so users' text stays text.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const numberFormat = (options) => new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options }).format;
const exact = numberFormat({ maximumSignificantDigits: 12 });
const whole = numberFormat({ maximumFractionDigits: 0 });
const threeDigits = numberFormat({ maximumSignificantDigits: 3 });
const sixDigits = numberFormat({ maximumSignificantDigits: 6 });
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const percent = (quantile) => `${sixDigits(100 * quantile)}%`;

function short(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(1);
  return size >= 1e4 ? compact(value) : size >= 100 ? whole(value) : threeDigits(value);
}

const inPoints = (margin) => `±${threeDigits(margin < 1 ? margin : Math.ceil(10 * margin) / 10)} points`;
const range = (length) => Array.from({ length }, (_, index) => index);
const ascending = (a, b) => a - b;
const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

function chooser(label, options, chosen, onChange) {
  const select = html("select", {}, options.map((option) => html("option", {}, option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return html("label", {}, label, select);
}

// One colour scale for the map and the heat maps: pale at 0 and deep at 1.
function shade(share) {
  const stops = [[240, 248, 246], [140, 205, 205], [30, 125, 155], [14, 45, 90]];
  const place = Math.min(Math.max(share, 0), 0.9999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  return `rgb(${from.map((part, index) => Math.round(part + (to[index] - part) * (place % 1)))})`;
}

// Places values from 0% to 100% of a plot's width, on a log scale if they span a wide positive range.
function scaleFor(values) {
  let [low, high] = values.length ? extent(values) : [0, 1];
  if (low === high) [low, high] = [low - (Math.abs(low) / 2 || 1), high + (Math.abs(high) / 2 || 1)];
  const log = low > 0 && high / low > 20;
  const warp = log ? Math.log : (value) => value;
  const ticks = (log ? logTicks(low, high) : linearTicks(low, high)).filter((tick) => tick >= low && tick <= high);
  const at = (value) => 2 + (96 * (warp(value) - warp(low))) / (warp(high) - warp(low));
  const label = new Set(ticks.map(short)).size === ticks.length ? short : exact;
  return { log, ticks: values.length ? ticks : [], at, label };
}

function linearTicks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 6) ?? 10 * power;
  return range(7).map((index) => (Math.ceil(low / step) + index) * step);
}

function logTicks(low, high) {
  const first = Math.floor(Math.log10(low)), decades = Math.log10(high / low), stride = Math.ceil(decades / 5);
  const powers = range(7).map((index) => 10 ** (first + index * stride));
  return decades < 2.7 ? powers.flatMap((power) => [power, 3 * power]) : powers;
}

const across = (x1, x2, y, kind) => svg("line", { x1: `${x1}%`, x2: `${x2}%`, y1: y, y2: y, class: kind });
const upright = (x, y1, y2, kind) => svg("line", { x1: `${x}%`, x2: `${x}%`, y1, y2, class: kind });
const bar = (x1, x2, y, height, kind) =>
  svg("rect", { x: `${Math.min(x1, x2)}%`, width: `${Math.abs(x2 - x1)}%`, y, height, rx: 2, class: kind });

function plot(scale, label, marks) {
  const grid = scale.ticks.map((tick) => upright(scale.at(tick), -5, 37, "grid"));
  return html("div", { class: "plot" }, svg("svg", { role: "img", "aria-label": label }, grid, marks));
}

function headRow(scale, titles) {
  const ticks = scale.ticks.map((tick) => svg("text", { x: `${scale.at(tick)}%`, y: 15 }, scale.label(tick)));
  return html("div", { class: "row head" },
    html("span", {}, "Region"),
    html("div", { class: "plot" }, svg("svg", { "aria-hidden": true }, ticks)),
    html("div", { class: "numbers" }, titles.map((title) => html("span", {}, title))),
    html("span", { class: "margin" }, "Margin"));
}

const keyItem = (text, ...marks) => html("span", {}, marks.length > 0 && svg("svg", { "aria-hidden": true }, marks), text);

// Each kind's script adds the function that draws it.
const CHARTS = {};
