const MOST_PRINTED = 4000; // lines of one statistic; the page says how many regions that leaves out

// A statistic's section. It shows one chosen region, or a page of the regions found and more on request.
function statisticSection(statistic, node, onChange) {
  const controls = node.querySelector(".controls"), results = node.querySelector(".results"), ownControls = html("span");
  controls.append(ownControls);
  const chart = CHARTS[statistic.kind](statistic, ownControls, () => { draw(); chart.below?.show(view.chosen); onChange(); });
  const isHeld = (region) => region < statistic.held;
  const overall = () => (!IS_SINGLE && !HAS_ALL && chart.hasOverall?.() ? [OVERALL] : []);
  let view, found, limit, order = 0;

  function ordered() {
    if (!order) return found;
    const figures = new Map(found.map((region) => [region, chart.measure.of(region)])), sign = order === 1 ? -1 : 1;
    return [...found].sort((a, b) => (figures.get(a) === null) - (figures.get(b) === null) || sign * (figures.get(a) - figures.get(b)));
  }

  function chosenNodes(isPrinted) {
    if (!isHeld(view.chosen)) return [html("p", { class: "empty" }, "This page has no room for this region's figures. They are in the CSV files.")];
    const beside = [...holdersOf(view.chosen), ...overall()];
    if (chart.drawOne) return chart.drawOne(view.chosen, beside);
    return ((isPrinted && chart.print) || chart.draw)([view.chosen, ...beside]);
  }

  // All regions together come first, as the measure of the others.
  const withWhole = (regions) => (view.isSearch ? regions : [...new Set([...(HAS_ALL ? [0] : overall()), ...regions])].filter(isHeld));

  function listedNodes() {
    const all = ordered(), rest = all.length - limit;
    if (!all.length) return [html("p", { class: "empty" }, "No region here matches the search.")];
    const more = () => {
      const next = all[limit];
      limit += 4 * chart.page;
      draw();
      (results.querySelector(`[data-region="${next}"]`) ?? results.querySelector(".more") ?? results).focus();
    };
    return [...chart.draw(withWhole(all.slice(0, limit))), rest > 0 && button(`Show more (${whole(rest)} not shown)`, more, "more")];
  }

  function printedNodes() {
    const all = view.isSearch ? ordered() : [...new Set([...range(FINEST.start), ...ordered(), ...regionsOf(FINEST)])].filter(isHeld);
    const most = Math.max(1, Math.floor(MOST_PRINTED / (chart.linesPerRegion ?? 1)));
    if (!all.length) return listedNodes();
    return [
      all.length > most && html("p", { class: "warning" }, `Only the first ${whole(most)} of ${whole(all.length)} regions are printed. The CSV files hold them all.`),
      ...(chart.print ?? chart.draw)(withWhole(all.slice(0, most))),
    ];
  }

  function draw(isPrinted = false) {
    const nodes = view.chosen !== null ? chosenNodes(isPrinted) : isPrinted ? printedNodes() : listedNodes();
    results.replaceChildren(html("div", {}, nodes));
  }

  function downloadRows() {
    const regions = view.chosen === null ? range(data.regions.length) : [view.chosen, ...holdersOf(view.chosen)];
    download(statistic.name, chart.rows([...regions.filter(isHeld), ...overall()]));
  }

  const orders = chart.measure && ["as listed", `highest ${chart.measure.name}`, `lowest ${chart.measure.name}`];
  const orderControl = orders && chooser("Order", orders, 0, (index) => { order = index; draw(); });
  if (orderControl) controls.append(orderControl);
  if (chart.rows) controls.append(button("Download CSV", downloadRows));
  if (chart.below) results.after(chart.below.node);
  return {
    draw,
    measure: chart.measure && { ...chart.measure, name: `${statistic.label}: ${chart.measure.name}` },
    show(wanted) {
      view = wanted;
      found = view.found.filter(isHeld);
      limit = found.length <= 1.5 * chart.page ? found.length : chart.page;
      if (orderControl) orderControl.hidden = view.chosen !== null;
      draw();
      chart.below?.show(view.chosen);
    },
  };
}
