const TEALS = [[240, 248, 246], [140, 205, 205], [30, 125, 155], [14, 45, 90]];
const ORANGES = [[253, 245, 235], [250, 190, 125], [195, 90, 25], [110, 40, 5]];
const GREY = "#e9ebec", PRINTED_COLUMNS = 12;

// The colour scale of the map and the heat maps: pale at 0 and deep at 1.
function shade(share, stops = TEALS) {
  const place = Math.min(Math.max(share, 0), 0.9999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  return `rgb(${from.map((part, index) => Math.round(part + (to[index] - part) * (place % 1)))})`;
}

// A cell is { value, margin }, with null for what is unknown.
const isNoise = ({ value, margin }) => margin !== null && Math.abs(value) <= margin;

// From -1 to 1 for signed figures, and else from 0 to 1. What cannot be told from zero does not stretch it.
function depthScale(cells, isSigned) {
  const [low, high] = extent([0, ...cells.filter((cell) => cell.value !== null && !isNoise(cell)).map((cell) => cell.value)]);
  const most = Math.max(-low, high);
  return { most, depth: (value) => (most === 0 ? 0 : isSigned ? value / most : (value - low) / (high - low)) };
}

function heatCell(cell, { depth }, format, marginFormat = format) {
  if (cell.value === null) return html("td", { class: "unsure", title: "Withheld: too few contributors" }, "–");
  const node = html("td", { class: isNoise(cell) ? "unsure" : cell.margin === null ? "modelled" : "" }, format(cell.value),
    cell.margin !== null && html("small", {}, `±${marginFormat(cell.margin)}`));
  const share = isNoise(cell) ? 0 : depth(cell.value);
  node.style.backgroundColor = isNoise(cell) ? GREY : shade(Math.abs(share), share < 0 ? ORANGES : TEALS);
  if (Math.abs(share) > 0.55) node.style.color = "#fff";
  return node;
}

function swatch(colour, text) {
  const dot = html("i");
  dot.style.background = colour;
  return html("span", {}, dot, text);
}

const divergingKey = ({ most }, format) => html("p", { class: "ramp note" },
  most > 0 && [swatch(shade(1, ORANGES), format(-most)), swatch(shade(0.4, ORANGES), "below zero")],
  swatch(GREY, "within its margin of zero"),
  most > 0 && [swatch(shade(0.4), "above zero"), swatch(shade(1), format(most))]);

// An axis is { name, labels }, and `cells` are nodes by row. Paper cannot scroll, so there a wide table is cut in parts.
function heatTable(caption, down, side, cells, isPrinted) {
  const width = cells[0].length, step = isPrinted ? PRINTED_COLUMNS : width;
  const part = (start) => html("div", { class: "scrolling", tabindex: 0 }, html("table", {},
    html("thead", {},
      html("tr", {}, html("th", { scope: "row" }), html("th", { class: "axis", colspan: Math.min(step, width - start) }, html("span", {}, capital(side.name)))),
      html("tr", {}, html("th", { class: "axis", scope: "row" }, capital(down.name)),
        side.labels.slice(start, Math.min(width, start + step)).map((label) => html("th", { scope: "col" }, label)))),
    html("tbody", {}, cells.map((line, index) => html("tr", {}, html("th", { scope: "row" }, down.labels[index]), line.slice(start, start + step))))));
  return html("figure", { class: width > 6 ? "heatmap broad" : "heatmap" },
    caption && html("figcaption", {}, caption),
    range(Math.ceil(width / step)).map((index) => part(index * step)));
}
