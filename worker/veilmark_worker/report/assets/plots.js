// Places values from 0% to 100% of a plot's width, on a log scale if they span a wide positive range.
function scaleFor(values, units = (value, format) => format(value)) {
  let [low, high] = values.length ? extent(values) : [0, 1];
  if (low === high) [low, high] = [low - (Math.abs(low) / 2 || 1), high + (Math.abs(high) / 2 || 1)];
  const log = low > 0 && high / low > 20;
  const warp = log ? Math.log : (value) => value;
  const ticks = (log ? logTicks(low, high) : linearTicks(low, high)).filter((tick) => tick >= low && tick <= high);
  const at = (value) => 2 + (96 * (warp(value) - warp(low))) / (warp(high) - warp(low));
  const format = new Set(ticks.map(short)).size === ticks.length ? short : exact;
  return { log, ticks: values.length ? ticks : [], at, label: (tick) => units(tick, format) };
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

const axis = (scale) => svg("svg", { class: "axis", "aria-hidden": true },
  scale.ticks.map((tick) => svg("text", { x: `${scale.at(tick)}%`, y: 14 }, scale.label(tick))));

// On a phone each plot has an axis of its own, since the one in the head row is out of sight.
function plot(scale, label, marks) {
  const grid = scale.ticks.map((tick) => upright(scale.at(tick), -5, 37, "grid"));
  return html("div", { class: "plot" }, svg("svg", { role: "img", "aria-label": label }, grid, marks), axis(scale));
}

function headRow(scale, first, titles, last) {
  return html("div", { class: "row head" },
    html("span", {}, first),
    html("div", { class: "plot" }, axis(scale)),
    html("div", { class: "numbers" }, titles.map((title) => html("span", {}, title))),
    html("span", { class: "margin" }, last));
}

const keyItem = (text, ...marks) => html("span", {}, marks.length > 0 && svg("svg", { "aria-hidden": true }, marks), text);
