CHARTS.mwem = heatMaps;

const MOST_ROWS = 60, MOST_COLUMNS = 30;

function heatMaps(statistic, controls, redraw) {
  // Each axis of the view runs down, runs across, is held at one category, or (at -1) is summed over.
  let view, down, side, held;

  function open(index) {
    view = statistic.views[index];
    [down, side] = view.axes.length > 1 ? [0, 1] : view.axes[0]?.labels.length > 8 ? [0, -1] : [-1, 0];
    held = view.axes.map(() => (view.counts ? -1 : 0));
  }

  function showControls() {
    const then = (change) => (index) => { change(index); showControls(); redraw(); };
    const names = view.axes.map((axis) => axis.name), first = view.counts ? ["all"] : [];
    const choosers = [
      statistic.views.length > 1 && chooser("Table", statistic.views.map((each) => each.title), statistic.views.indexOf(view), then(open)),
      names.length > 2 && chooser("Rows", names, down, then((axis) => { [down, side] = [axis, axis === side ? down : side]; })),
      names.length > 2 && chooser("Columns", names, side, then((axis) => { [down, side] = [axis === down ? side : down, axis]; })),
      ...view.axes.map(({ name, labels }, axis) => axis !== down && axis !== side &&
        chooser(name, [...first, ...labels], held[axis] + first.length, then((index) => { held[axis] = index - first.length; }))),
    ];
    controls.replaceChildren(...choosers.filter(Boolean));
  }

  const labelsOf = (axis) => view.axes[axis]?.labels ?? [""];
  const isSummed = () => view.margins === null ||
    held.some((category, axis) => category < 0 && axis !== down && axis !== side && labelsOf(axis).length > 1);

  function cellsOf(region) {
    const sizes = view.axes.map((axis) => axis.labels.length), size = sizes.reduce((a, b) => a * b, 1);
    const strides = sizes.map((_, axis) => sizes.slice(axis + 1).reduce((a, b) => a * b, 1));
    const fixed = range(sizes.length).filter((axis) => axis !== down && axis !== side && held[axis] >= 0);
    const cells = labelsOf(down).slice(0, MOST_ROWS).map(() => labelsOf(side).slice(0, MOST_COLUMNS).map(() => ({ value: 0, margin: null })));
    const summed = isSummed();
    for (let index = 0; index < size; index++) {
      const category = (axis) => (view.axes[axis] ? Math.floor(index / strides[axis]) % sizes[axis] : 0);
      const cell = cells[category(down)]?.[category(side)];
      if (!cell || fixed.some((axis) => category(axis) !== held[axis])) continue;
      const value = view.values[region * size + index];
      cell.value = value === null ? null : cell.value + value;
      if (!summed) cell.margin = view.margins[region * size + index];
    }
    return cells;
  }

  function cellNode({ value, margin }, low, high) {
    if (value === null) return html("td", { class: "unsure", title: "Withheld: too few contributors" }, "–");
    const share = high > low ? (value - low) / (high - low) : 0, unsure = margin !== null && Math.abs(value) < margin;
    const text = view.counts && Math.abs(value) < 1e5 ? whole(value) : short(value);
    const node = html("td", { class: unsure ? "unsure" : "" }, text,
      margin !== null && html("small", {}, `±${short(view.counts ? Math.ceil(margin) : margin)}`));
    // What cannot be told from zero stays pale, so that noise draws no pattern.
    node.style.background = unsure && view.counts ? "#f1f3f4" : shade(share);
    node.style.color = share > 0.55 && !(unsure && view.counts) ? "#fff" : "";
    return node;
  }

  function heatMap(region, cells) {
    const [low, high] = extent([0, ...cells.flat().map((cell) => cell.value ?? 0)]), width = cells[0].length;
    const nameOf = (axis) => view.axes[axis]?.name ?? "";
    return html("figure", { class: width > 6 ? "heatmap broad" : "heatmap" },
      (data.regions.length > 1 || data.regions[0] !== "all") && html("figcaption", { class: "name" }, data.regions[region]),
      html("table", {},
        html("tr", {}, html("th"), html("th", { class: "axis", colspan: width }, nameOf(side))),
        html("tr", {}, html("th", { class: "axis", scope: "row" }, nameOf(down)),
          labelsOf(side).slice(0, width).map((label) => html("th", { scope: "col" }, label))),
        cells.map((line, index) => html("tr", {},
          html("th", { scope: "row" }, labelsOf(down)[index]), line.map((cell) => cellNode(cell, low, high))))));
  }

  function notes(cells) {
    const cut = labelsOf(down).length > MOST_ROWS || labelsOf(side).length > MOST_COLUMNS, summed = isSummed();
    return [
      summed && "These are sums of noisy cells, with no margin of their own.",
      summed && view.margins?.includes(null) && "Cells are modelled: how these columns relate may not have been measured.",
      summed && view.margins !== null && "Choose a category in each list above to see single cells.",
      !summed && cells.some((cell) => cell.margin !== null) && "± is the margin. A figure in italics is within its margin of zero.",
      !summed && cells.some((cell) => cell.margin === null && cell.value !== null) &&
        "A figure with no ± is modelled: estimated from other figures, with no known margin. How its rows and columns relate may not have been measured, so read no pattern, or lack of one, into it.",
      cells.some((cell) => cell.value === null) && "A dash (–) is a mean that is withheld: its group has too few contributors.",
      cut && `Only the first ${MOST_ROWS} rows and ${MOST_COLUMNS} columns are drawn.`,
    ].filter(Boolean).join(" ");
  }

  open(0);
  showControls();
  return {
    page: 6,
    draw(regions) {
      const cells = regions.map(cellsOf);
      return [
        html("div", { class: "heatmaps" }, regions.map((region, index) => heatMap(region, cells[index]))),
        html("p", { class: "note" }, notes(cells.flat(2))),
      ];
    },
  };
}
