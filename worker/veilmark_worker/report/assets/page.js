const search = document.getElementById("search");
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const searchNames = data.regions.map(folded);
const searchCodes = data.codes?.map((codes) => codes.map((code) => code.toLowerCase()));

// Regions whose name holds the text or that have a code that begins with it, with exact matches first.
function matching(text) {
  const all = range(searchNames.length), wanted = folded(text);
  if (!wanted) return all;
  const code = wanted.replace(/^(\d{5})[- ]?\d{4}$/, "$1").replace(/^([a-z]\d[a-z])[- ]?\d[a-z]\d$/, "$1");
  const isCode = (each) => each === wanted || each === code || (/^\d{3,5}$/.test(code) && each.padStart(5, "0") === code.padStart(5, "0"));
  const exactly = all.filter((region) => searchNames[region] === wanted || isCode(searchNames[region]) || searchCodes?.[region].some(isCode));
  const partly = all.filter((region) => searchNames[region].includes(wanted) || searchCodes?.[region].some((each) => each.startsWith(code)));
  return [...new Set([...exactly, ...partly])];
}

// A statistic's section, which draws a page of the regions found and more on request.
function statisticSection(statistic, node) {
  const controls = node.querySelector(".controls"), results = node.querySelector(".results");
  const chart = CHARTS[statistic.kind](statistic, controls, draw);
  let found = [], limit, order = 0;

  function ordered() {
    const figure = (region) => chart.measure.of(region), sign = order === 1 ? -1 : 1;
    if (!order) return found;
    return [...found].sort((a, b) => (figure(a) === null) - (figure(b) === null) || sign * (figure(a) - figure(b)));
  }

  function draw() {
    const shown = ordered().slice(0, limit), rest = found.length - shown.length;
    results.replaceChildren(...(shown.length ? chart.draw(shown) : [html("p", { class: "empty" }, "No region here matches the search.")]));
    if (!rest) return;
    const more = html("button", { class: "more", type: "button" }, `Show more (${whole(rest)} not shown)`);
    more.addEventListener("click", () => { limit += 4 * chart.page; draw(); });
    results.append(more);
  }

  if (chart.measure && statistic.held > 1) {
    const orders = ["as listed", `highest ${chart.measure.name}`, `lowest ${chart.measure.name}`];
    controls.append(chooser("Order", orders, 0, (index) => { order = index; draw(); }));
  }
  return {
    measure: chart.measure && { ...chart.measure, name: `${node.querySelector("h2").textContent}: ${chart.measure.name}` },
    show(regions) {
      found = regions.filter((region) => region < statistic.held);
      limit = found.length <= 1.5 * chart.page ? found.length : chart.page;
      draw();
    },
  };
}

const nodes = document.querySelectorAll(".statistic");
const sections = data.statistics.map((statistic, index) => statisticSection(statistic, nodes[index]));
const showOnMap = data.dots && regionMap(document.getElementById("map"), sections.map((each) => each.measure).filter(Boolean), (region) => {
  search.value = data.regions[region];
  show([region]);
});

function show(regions) {
  const total = whole(data.regions.length);
  document.getElementById("found").textContent = regions.length === data.regions.length ? `${total} regions` : `${whole(regions.length)} of ${total}`;
  for (const section of sections) section.show(regions);
  if (showOnMap) showOnMap(regions);
}

search.addEventListener("input", () => show(matching(search.value)));
show(matching(search.value));
