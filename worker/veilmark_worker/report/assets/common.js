const data = JSON.parse(document.getElementById("data").textContent);

// Strings become text nodes and are never parsed, so users' text stays text.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child !== null && child !== false && child !== undefined) node.append(child);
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

const inPoints = (margin) => `±${threeDigits(margin < 0.1 ? margin : Math.ceil(10 * margin) / 10)} points`;
const range = (length) => Array.from({ length }, (_, index) => index);
const ascending = (a, b) => a - b;
const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const note = (...sentences) => html("p", { class: "note" }, sentences.filter(Boolean).join(" "));

// Writes a figure with the spec's prefix and suffix.
const unitsOf = ({ prefix, suffix }, factor = 1) => (value, format = short) => {
  if (value === null) return "–";
  const [, sign, digits] = /^(-?)(.*)/.exec(format(value * factor));
  return `${sign}${prefix}${digits}${suffix}`;
};

function chooser(label, options, chosen, onChange) {
  const select = html("select", { "aria-label": label }, options.map((option) => html("option", {}, option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return html("label", {}, label, select);
}

function button(text, onClick, kind = "") {
  const node = html("button", { type: "button", class: kind }, text);
  node.addEventListener("click", onClick);
  return node;
}

// Text that a spreadsheet would take for a formula gets a leading apostrophe.
function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(cell) && !/^[+-]?\d+(\.\d+)?$/.test(cell);
  const text = isFormula ? `'${cell}` : cell;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// The byte order mark makes Excel read the file as UTF-8.
function download(name, rows) {
  const text = `\ufeff${rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  html("a", { href, download: `${data.file}-${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function plainTable(kind, titles, rows) {
  return html("div", { class: "scrolling", tabindex: 0 }, html("table", { class: `plain ${kind}` },
    html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))),
    html("tbody", {}, rows.map(([first, ...others]) =>
      html("tr", {}, html("th", { scope: "row" }, first), others.map((cell) => html("td", {}, cell)))))));
}

// Each kind's script adds the function that draws it. Given the statistic, the node for its controls and a function
// that redraws it, that function returns `page`, the number of regions to list at first, and `draw(regions)`.
// Optionally also: `measure`, to order regions and colour the map by; `drawOne(region)`, for a chosen region;
// `print(regions)`; `rows(regions)`, for a CSV file; `hasOverall()`, if it can draw OVERALL; and `below`, a tool.
const CHARTS = {};
