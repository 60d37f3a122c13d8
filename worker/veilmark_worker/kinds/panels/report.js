CHARTS.histories = CHARTS.employer_moves = classGrids;
CHARTS.employer_effects = classEffects;

function shadedCell(value, [low, high], format) {
  const share = high > low ? (value - low) / (high - low) : 0, cell = html("td", {}, value === null ? "–" : format(value));
  cell.style.background = shade(share);
  cell.style.color = share > 0.55 ? "#fff" : "";
  return cell;
}

function classTable(title, corner, classes, rows) {
  const heads = range(classes).map((index) => html("th", { scope: "col" }, `${index + 1}`));
  return html("figure", { class: "heatmap broad" },
    html("figcaption", { class: "name" }, title),
    html("table", {},
      html("tr", {}, html("th", { class: "axis" }, corner), heads),
      rows.map(([name, cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells))));
}

function classGrids({ grids, margin }, controls, redraw) {
  const classes = Math.round(Math.sqrt(grids[0].values.length));
  let shown = 0;
  controls.append(chooser("Figure", grids.map((grid) => grid.title), 0, (index) => { shown = index; redraw(); }));
  return {
    page: 1,
    draw() {
      const { title, values } = grids[shown], ends = extent(values), format = shown ? (value) => value.toFixed(3) : whole;
      const rows = range(classes).map((origin) =>
        [`${origin + 1}`, values.slice(origin * classes, (origin + 1) * classes).map((value) => shadedCell(value, ends, format))]);
      const note = shown ? "These figures have no known margin." : `Each count has a margin of ±${whole(Math.ceil(margin))}.`;
      return [classTable(title, "from \\ to", classes, rows), html("p", { class: "note" }, note)];
    },
  };
}

function classEffects({ effects, employers }) {
  const rows = [
    ["Mean effect", effects.map((value) => shadedCell(value, extent(effects), (each) => each.toFixed(2)))],
    ["Employers", employers.map((count) => html("td", {}, whole(count)))],
  ];
  return { page: 1, draw: () => [classTable("Employers by class", "class", effects.length, rows)] };
}
