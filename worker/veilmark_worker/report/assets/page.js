// The page lists the regions of one level or of a search, or shows one chosen region. The address keeps that choice.
const byId = (id) => document.getElementById(id);
const search = byId("search"), chosenCard = byId("chosen"), mapCard = byId("map");
const MOST_LINKS = 12, MOST_INSIDE = 200;
let level = FINEST, view, showOnMap;

const drawMap = () => showOnMap?.(view.found);
const nodes = document.querySelectorAll(".statistic");
const sections = data.statistics.map((statistic, index) => statisticSection(statistic, nodes[index], drawMap));
if (mapCard) showOnMap = regionMap(mapCard, sections.map((each) => each.measure).filter(Boolean), (region) => open(region));

function show(wanted, status) {
  view = wanted;
  byId("found").textContent = status;
  chosenCard.hidden = view.chosen === null || IS_SINGLE;
  byId("levels").hidden = view.chosen !== null || view.isSearch;
  if (!chosenCard.hidden) describe(view.chosen);
  const matches = view.isSearch ? view.found.slice(0, MOST_LINKS) : [];
  byId("matches").replaceChildren(...matches.map(regionLink));
  // A chosen region's figures come before the map.
  if (mapCard) (view.chosen === null ? nodes[0] : byId("statement")).before(mapCard);
  for (const section of sections) section.show(view);
  drawMap();
}

function showList(text = "") {
  const found = text.trim() ? matching(text) : regionsOf(level), isSearch = Boolean(text.trim());
  const status = !isSearch ? `${whole(found.length)} listed` : found.length ? `${whole(found.length)} found` : "No region matches";
  show({ chosen: null, found, isSearch }, status);
}

const isCodeIn = (region, typed) => region >= FINEST.start && searchNames[region] !== folded(typed) && lookUp(typed) === region;

function showRegion(region, typed = "") {
  const status = isCodeIn(region, typed) ? `${typed.trim()} is in ${regionName(region)}` : regionName(region);
  show({ chosen: region, found: [region], isSearch: false }, status);
}

function describe(region) {
  const inside = range(data.regions.length).filter((each) => parentOf(each) === region), holders = holdersOf(region);
  const codes = data.codes?.[region - FINEST.start] ?? [];
  const folding = (title, ...content) => html("details", {}, html("summary", {}, title), html("p", { class: "links" }, ...content));
  chosenCard.querySelector("h2").textContent = regionName(region);
  chosenCard.querySelector(".about").replaceChildren(html("div", {},
    holders.length > 0 && html("p", { class: "links" }, "Part of", holders.map(regionLink)),
    inside.length > 0 && folding(`It holds ${whole(inside.length)}`, inside.slice(0, MOST_INSIDE).map(regionLink), inside.length > MOST_INSIDE && "and more"),
    codes.length > 0 && folding(codes.length === 1 ? "Its code" : `Its ${whole(codes.length)} codes`, codes.join(", "))));
}

function toTop(focus) {
  byId("top").scrollIntoView();
  focus?.focus({ preventScroll: true });
}

function open(region) {
  history.pushState(null, "", region === null ? "#" : addressOf(region));
  search.value = "";
  if (region === null) showList();
  else showRegion(region);
  toTop(region === null ? byId("top") : chosenCard.querySelector("h2"));
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1)), typed = asked.get("region");
  const named = data.levels.find((each) => each.name === asked.get("level"));
  const region = typed === null ? null : (named && regionsOf(named).find((each) => data.regions[each] === typed)) ?? lookUp(typed);
  search.value = region === null ? typed ?? "" : "";
  if (IS_SINGLE) showRegion(0);
  else if (region === null) showList(search.value);
  else showRegion(region, typed);
  if (typed !== null) toTop();
}

search.addEventListener("input", () => {
  // 941 is on the way to 94110, though it is also a spelling of 00941.
  const text = search.value, matches = text.trim() ? matching(text) : [], named = text.trim() ? lookUp(text) : null;
  const isWhole = named !== null && (!matches.length || matches.includes(named));
  const region = isWhole ? named : matches.length === 1 ? matches[0] : null;
  // Only the first of a run of matches enters the history, so that Back leaves the search.
  const address = region === null ? "#" : isCodeIn(region, text) ? `#${new URLSearchParams({ region: text.trim() })}` : addressOf(region);
  history[region !== null && view.chosen === null ? "pushState" : "replaceState"](null, "", address);
  if (region === null) showList(text);
  else showRegion(region, text);
  if (text.trim()) toTop();
});
search.addEventListener("keydown", ({ key }) => {
  if (key === "Enter" && view.chosen !== null) toTop(chosenCard.querySelector("h2"));
  else if (key === "Enter" && view.isSearch && view.found.length) open(view.found[0]);
});

// A link to a part of the page leaves the address as it is, since that holds the chosen region.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const part = byId(link.hash.slice(1));
  if (!part) return open("region" in link.dataset ? Number(link.dataset.region) : null);
  part.scrollIntoView();
  part.focus({ preventScroll: true });
});
addEventListener("popstate", followAddress);

let closed = [];
addEventListener("beforeprint", () => {
  for (const section of sections) section.draw(true);
  closed = [...document.querySelectorAll("details:not([open])")].filter((each) => !chosenCard.contains(each));
  for (const each of closed) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of closed) each.open = false;
  for (const section of sections) section.draw();
});

// The server puts a notice that stays in view on a withdrawn run's page, and the search stays below it.
const banner = byId("withdrawn"), makeRoom = () => document.documentElement.style.setProperty("--banner", `${banner.offsetHeight}px`);
if (banner) {
  makeRoom();
  addEventListener("resize", makeRoom);
}

const listable = data.levels.filter((each) => each.name !== "all");
if (listable.length > 1) {
  const onLevel = (index) => { level = listable[index]; showList(); };
  byId("levels").append(chooser("List by", listable.map((each) => each.name), listable.length - 1, onLevel));
}
followAddress();
