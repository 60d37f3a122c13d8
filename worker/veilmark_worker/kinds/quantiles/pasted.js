// Reading what a reader types or pastes. A figure follows the rules of `veilmark_store.placing.typed_figures`.
const CURRENCY = /(?:US|AU|CA|NZ|A|C)?\$|[€£¥]|USD|CAD|AUD|EUR|GBP/i;
const FIGURE = /^([+-]?)\s*((?:[1-9]\d{0,2}(?:[,\s_']\d{3})+|\d+|(?=\.\d))(?:\.\d*)?)(?:e([+-]?\d{1,3}))?\s*(k|thousand|mm?|million|bn?|billion)?$/;
const POWERS = { k: 3, t: 3, m: 6, b: 9 };
const REGION_TITLE = /^(.*[ _])?(region|zip|zip ?code|post ?code|postal code)$/i;

function parseFigure(typed) {
  const match = FIGURE.exec(typed.replace(CURRENCY, "").replace("−", "-").trim().toLowerCase());
  if (!match) return null;
  const [, sign, digits, exponent = 0, scale = ""] = match;
  const value = Number(`${sign}${digits.replace(/[,\s_']/g, "")}e${Number(exponent) + (POWERS[scale[0]] ?? 0)}`);
  return Number.isFinite(value) ? value : null;
}

const splitOn = (line, separator) => line
  .replace(new RegExp(`"(?:[^"]|"")*"|(${separator})`, "g"), (text, found) => (found ? "\0" : text))
  .split("\0").map((cell) => cell.trim().replace(/^"(.*)"$/, "$1").replaceAll('""', '"'));

// A comma parts cells unless it could be a figure's own: "Ann, 1,250,000" has two, and 1,25 is one that cannot be read.
function cellsOf(line, columns) {
  if (/[\t;]/.test(line)) return splitOn(line, line.includes("\t") ? "\t" : ";");
  if (columns > 1 && splitOn(line, ",").length === columns) return splitOn(line, ",");
  const cells = splitOn(line, "(?<!\\d),|,(?!\\d{1,3}(?!\\d))");
  const spaced = cells.length === 1 && parseFigure(cells[0]) === null && /^(.*\p{L}.*?):?\s+(\S+)$/u.exec(cells[0]);
  // The 000 of "Ann 1 250 000" is not a figure of its own.
  return spaced && !/\d\s+\d{3}(\D\S*)?$/.test(cells[0]) && parseFigure(spaced[2]) !== null ? spaced.slice(1) : cells;
}

// Each line as { line, name, typed, value, cells }, with the header's titles if the first line is one.
function parseList(text, read) {
  const lines = text.split(/\r\n?|\n/).map((each, at) => ({ line: at + 1, text: each })).filter((each) => each.text.trim());
  const first = lines.length ? cellsOf(lines[0].text, 0) : [];
  const titles = lines.length > 1 && first.every((cell) => read(cell) === null && !/^\W*\d[\d\W]*$/.test(cell)) ? first : null;
  const rows = lines.slice(titles ? 1 : 0).map((each) => ({ line: each.line, cells: cellsOf(each.text, titles?.length ?? 0) }));
  const width = Math.max(titles?.length ?? 0, rows[0]?.cells.length ?? 0);
  const regionColumn = titles?.findIndex((title) => REGION_TITLE.test(title)) ?? -1;
  const holdsFigures = (column) => column !== regionColumn && rows.slice(0, 50).some(({ cells }) => read(cells[column] ?? "") !== null);
  const named = titles?.findIndex((title) => title.toLowerCase() === "value") ?? -1;
  return { titles, rows, width, regionColumn, valueColumn: named >= 0 ? named : range(width).findLast(holdsFigures) ?? width - 1 };
}
