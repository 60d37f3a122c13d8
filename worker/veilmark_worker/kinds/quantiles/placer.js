const MOST_PLACED_ROWS = 200, MOST_PLACED_PLOTS = 20, MOST_MARKS = 500; // on screen; the download holds every row
const BASIS_NOTES = {
  estimated: "estimated",
  all_regions: "among all regions together",
  withheld: "The region's figures are withheld",
  unknown_region: "No such region or category",
  no_value: "No figure could be read",
};

// The box in which a reader places their own figures. They stay in the page.
function placer(statistic, chart, style) {
  const id = `figures-${statistic.name}`, output = html("div"), status = html("p", { class: "answer", role: "status" });
  const input = html("textarea", { id, rows: 3, spellcheck: false, autocomplete: "off" });
  const node = html("div", { class: "placer unused" },
    html("h3", {}, html("label", { for: id }, "Where do your own figures stand?")),
    html("p", { class: "lead" }, "Type one figure, or paste a list with a name and a figure on each line. A column headed zip or region gives each line its own region. Nothing is sent anywhere."),
    input, status, output);
  const suffix = statistic.suffix.trim();
  const read = (cell) => parseFigure(cell) ?? parseFigure(cell.replace(statistic.prefix, "").replace(suffix, ""));
  let chosen = null;

  function entries() {
    const { titles, rows, width, valueColumn, ...list } = parseList(input.value, read), { chosen: breakdown, by, labelOf, count } = chart.choices();
    const isOneList = rows.length === 1 && chosen !== null && !/[\t;]/.test(input.value) && rows[0].cells.every((cell) => read(cell) !== null);
    if (isOneList) return rows[0].cells.map((typed) => ({ name: "", typed, value: read(typed), region: chosen, breakdown }));
    // A column of ids may look like zips, so one without a heading counts only where no region is chosen.
    const namesRegions = (column) => column !== valueColumn && rows.slice(0, 50).some(({ cells }) => lookUp(cells[column] ?? "") !== null);
    const regionColumn = list.regionColumn >= 0 || chosen !== null ? list.regionColumn : range(width).findLast(namesRegions) ?? -1;
    const byColumns = by.map((name) => titles?.findIndex((title) => folded(title).replaceAll("_", " ") === folded(name)) ?? -1);
    const breakdowns = new Map(range(count).map((each) => [folded(labelOf(each)), each])), hasBreakdowns = by.length && !byColumns.includes(-1);
    return rows.map(({ cells }) => {
      const at = titles || cells.length === width ? valueColumn : cells.length - 1;
      const region = regionColumn < 0 ? chosen : lookUp(cells[regionColumn] ?? "");
      return {
        name: cells.filter((cell, column) => cell && column !== at && column !== regionColumn).join(", "),
        typed: cells[at] ?? "",
        value: read(cells[at] ?? ""),
        region: region !== null && region < statistic.held ? region : null,
        typedRegion: cells[regionColumn],
        breakdown: hasBreakdowns ? breakdowns.get(folded(byColumns.map((column) => cells[column]).join(", "))) : breakdown,
      };
    });
  }

  // Adds each entry's rank and basis, and returns a line to plot for each group.
  function place(all) {
    const groups = new Map(), { by, labelOf } = chart.choices();
    for (const entry of all) {
      const { region, breakdown, value } = entry, key = `${region} ${breakdown}`;
      entry.basis = region === null || breakdown === undefined ? "unknown_region" : value === null ? "no_value" : null;
      if (entry.basis) continue;
      if (!groups.has(key)) {
        const points = chart.pointsOf(region, breakdown), text = regionName(region) + (by.length ? `, ${labelOf(breakdown)}` : "");
        groups.set(key, { name: html("span", { class: "name" }, text), text, points, curve: style.curveOf(points), figures: [] });
      }
      const { points, curve, figures, text } = groups.get(key);
      entry.basis = !curve ? "withheld" : points.some((point) => point.isEstimated) ? "estimated" : points.some((point) => point.isOwn) ? "region" : "all_regions";
      Object.assign(entry, { group: text }, curve?.place(value));
      if (figures.length < MOST_MARKS) figures.push(value);
    }
    return [...groups.values()];
  }

  const isRanked = (entry) => Number.isFinite(entry.rank);
  const rankText = ({ rank }) => `${clamp(Math.round(rank), 0, 99)}`;
  const rangeText = ({ low, high }) => (low === null ? "unknown" : `${Math.floor(low)} to ${Math.ceil(high)}`);

  function summary(all) {
    const [entry] = all, ranked = all.filter(isRanked).length;
    if (all.every((each) => each.region === null && each.typedRegion === undefined)) return "Choose your region first, with the search above.";
    if (all.length > 1) return `${whole(ranked)} of ${whole(all.length)} lines are placed.`;
    if (!ranked) return `${BASIS_NOTES[entry.basis]}.${entry.basis === "no_value" ? " Write it like 1250000, 1,250,000 or 1.25m." : ""}`;
    const where = entry.basis === "all_regions" ? "all regions together, since this region's own figures are withheld" : entry.group;
    const likely = entry.low === null ? "These figures have no margin." : `Likely range: ${rangeText(entry)}.`;
    const caveat = entry.basis === "estimated" ? " Some of this region's figures are estimated." : "";
    return `${style.units(entry.value, exact)} is higher than about ${rankText(entry)} in every 100 in ${where}. ${likely}${caveat}`;
  }

  function table(all, isPrinted) {
    const hasGroups = new Set(all.map((entry) => entry.group).filter(Boolean)).size > 1 || all.some((entry) => entry.typedRegion);
    const shown = isPrinted ? all.slice(0, MOST_PRINTED) : all.slice(0, MOST_PLACED_ROWS);
    const rows = shown.map((entry, at) => [
      entry.name || `${at + 1}`,
      entry.value === null ? entry.typed : style.units(entry.value, exact),
      isRanked(entry) ? `${rankText(entry)} in 100` : "–",
      [isRanked(entry) && rangeText(entry), BASIS_NOTES[entry.basis]].filter(Boolean).join(", "),
      ...(hasGroups ? [entry.group ?? entry.typedRegion ?? ""] : []),
    ]);
    const csv = () => [["name", "region", "value", "rank", "rank_low", "rank_high", "rank_basis"],
      ...all.map((each) => [each.name, each.region === null ? each.typedRegion : data.regions[each.region], each.value ?? each.typed, each.rank, each.low, each.high, each.basis])];
    return [
      plainTable("ranks", ["Name", "Figure", "Higher than", "Likely range", ...(hasGroups ? ["Region"] : [])], rows),
      shown.length < all.length && note(`These are the first ${whole(shown.length)} lines. The download holds them all.`),
      button("Download these ranks", () => download(`${statistic.name}-ranks`, csv())),
    ];
  }

  function update(isPrinted = false) {
    const all = entries(), lines = place(all), plotted = isPrinted ? lines : lines.slice(0, MOST_PLACED_PLOTS);
    const isUnweighed = statistic.weighted && !statistic.blocks[""].lows;
    node.classList.toggle("unused", !all.length);
    status.textContent = all.length ? summary(all) : "";
    output.replaceChildren(html("div", {},
      lines.length > 0 && style.list(plotted, "Region"),
      plotted.length < lines.length && note(`The first ${plotted.length} of ${whole(lines.length)} regions are plotted.`),
      all.length > 1 && all.some((entry) => entry.region !== null || entry.typedRegion) && table(all, isPrinted),
      lines.length > 0 && note("Ranks are interpolated between the published figures. The range holds the true rank about nine times in ten.",
        isUnweighed && "Large contributors count for less in it, and the range leaves that out.")));
  }

  // A long list is placed once the typing pauses.
  let waiting;
  input.addEventListener("input", () => {
    clearTimeout(waiting);
    if (input.value.length < 200) update();
    else waiting = setTimeout(update, 150);
  });
  addEventListener("beforeprint", () => update(true));
  addEventListener("afterprint", () => update());
  return { node, show(region) { chosen = region; update(); } };
}
