// A region is a position in `data.regions`, which lists the levels from coarse to fine.
const OVERALL = -1; // all regions together, where no level holds them
const FINEST = data.levels.at(-1), HAS_ALL = data.levels[0].name === "all", IS_SINGLE = data.regions.length === 1;

const regionsOf = (level) => range(level.count).map((at) => level.start + at);
const levelOf = (region) => data.levels.findLast((level) => level.start <= region);
const parentOf = (region) => data.parents?.[region] ?? null;
const holdersOf = (region) => (parentOf(region) === null ? [] : [parentOf(region), ...holdersOf(parentOf(region))]);
const isEverything = (region) => region === OVERALL || levelOf(region).name === "all" || (IS_SINGLE && data.regions[0] === "all");
const regionName = (region) => (isEverything(region) ? "All regions" : data.regions[region]);
const regionCells = (region) => [data.regions[region] ?? "all", ...(data.parents ? [levelOf(region)?.name ?? "all"] : [])];
const REGION_TITLES = data.parents ? ["region", "level"] : ["region"];

// The finest regions that lie in any of these.
function within(regions) {
  const wanted = new Set(regions);
  return regionsOf(FINEST).filter((region) => wanted.has(region) || holdersOf(region).some((holder) => wanted.has(holder)));
}

function addressOf(region) {
  const level = levelOf(region) === FINEST ? {} : { level: levelOf(region).name };
  return `#${new URLSearchParams({ region: data.regions[region], ...level })}`;
}

function regionLink(region) {
  if (region === OVERALL || IS_SINGLE) return html("span", { class: "name" }, regionName(region));
  const level = levelOf(region) !== FINEST && !isEverything(region) && html("small", {}, ` ${levelOf(region).name}`);
  return html("a", { class: "name", href: addressOf(region), "data-region": region }, regionName(region), level);
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const searchNames = data.regions.map((_, region) => folded(regionName(region)));

// One spelling of a postcode, as `postcode_key` gives it.
function postcodeKey(code) {
  const zip = /^(\d{3,5})$/.exec(code) ?? /^(\d{3,5})[- ]?\d{4}$/.exec(code);
  return zip ? zip[1].padStart(5, "0") : code.replace(/^([a-z]\d[a-z])[- ]?\d[a-z]\d$/, "$1");
}

let lookups;
function buildLookups() {
  const [names, codes, postcodes] = [new Map(), new Map(), new Map()];
  searchNames.forEach((name, region) => names.set(name, region).set(data.regions[region], region)); // the finest wins
  for (const region of regionsOf(FINEST)) {
    for (const code of [searchNames[region], ...(data.codes?.[region - FINEST.start] ?? []).map((each) => each.toLowerCase())]) {
      const key = postcodeKey(code);
      codes.set(code, region);
      // A map that splits one zip by ZIP+4 says nothing about the rest of that zip.
      postcodes.set(key, (postcodes.has(key) && postcodes.get(key) !== region) ? null : region);
    }
  }
  return { names, codes, postcodes };
}

// The region of that name or with that code, or null.
function lookUp(text) {
  const { names, codes, postcodes } = (lookups ??= buildLookups()), wanted = folded(text), key = postcodeKey(wanted);
  return names.get(text) ?? names.get(wanted) ?? codes.get(wanted) ?? codes.get(key) ?? postcodes.get(key) ?? null;
}

// The regions whose name holds the text, or that have a code that begins with it.
function matching(text) {
  const wanted = folded(text), hasCode = (region) =>
    data.codes?.[region - FINEST.start]?.some((code) => code.toLowerCase().startsWith(wanted));
  return range(searchNames.length).filter((region) => searchNames[region].includes(wanted) || hasCode(region));
}
