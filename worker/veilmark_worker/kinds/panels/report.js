CHARTS.histories = CHARTS.employer_moves = classGrids;
CHARTS.employer_effects = classEffects;

const classAxis = (name, classes) =>
  ({ name, labels: range(classes).map((at) => `${at + 1}${at === 0 ? " (pays least)" : at === classes - 1 ? " (pays most)" : ""}`) });

function classGrids({ count: counts, share: shares, wage_change: changes, margin }, controls, redraw) {
  if (margin === null) return { page: 1, draw: () => [note("Withheld: the panel has too few units for its years to show through the noise.")] };
  const classes = Math.round(Math.sqrt(counts.length)), total = sum(counts);
  const inPercent = (share) => `${(100 * share).toFixed(1)}%`;
  const grids = [
    shares && { title: "Shares of moves", format: inPercent, cells: shares.map((value) => ({ value, margin: total > margin ? margin / total : 1 })) },
    { title: shares ? "Weighted moves" : "Moves", format: whole, cells: counts.map((value) => ({ value, margin: Math.ceil(margin) })) },
    changes && {
      title: "Mean change in log wage",
      format: (value) => value.toFixed(3),
      isSigned: true,
      cells: changes.map((value, at) => ({ value: counts[at] > margin ? value : null, margin: null })),
    },
  ].filter(Boolean);
  const [from, to] = ["class of the old employer", "class of the new employer"].map((name) => classAxis(name, classes));
  let shown = 0;
  controls.append(chooser("Figure", grids.map((grid) => grid.title), 0, (index) => { shown = index; redraw(); }));

  function drawGrid({ title, format, cells, isSigned }, isPrinted) {
    const scale = depthScale(cells, isSigned), nodes = cells.map((cell) => heatCell(cell, scale, format));
    return [
      html("h3", {}, title),
      isSigned
        ? note("These have no known margin. Orange is a fall and blue a rise. A dash stands where the number of moves is within its margin of zero.")
        : note("± is the margin. A grey cell is within its margin of zero, so read nothing into it."),
      heatTable(null, from, to, range(classes).map((row) => nodes.slice(row * classes, (row + 1) * classes)), isPrinted),
    ];
  }

  const cellRow = (at) => [Math.floor(at / classes) + 1, (at % classes) + 1, counts[at], margin, (shares ?? changes)[at]];
  return {
    page: 1,
    draw: () => drawGrid(grids[shown], false),
    print: () => grids.flatMap((grid) => drawGrid(grid, true)),
    rows: () => [["origin", "destination", "count", "margin", shares ? "share" : "wage_change"], ...range(counts.length).map(cellRow)],
  };
}

function classEffects({ effects, employers }) {
  const cells = effects.map((value) => ({ value, margin: null })), scale = depthScale(cells, true);
  const rows = () => [cells.map((cell) => heatCell(cell, scale, (value) => value.toFixed(2))), employers.map((count) => html("td", {}, whole(count)))];
  const down = { name: "", labels: ["Mean effect", "Employers"] };
  return { page: 1, draw: () => [heatTable(null, down, classAxis("class of employer", effects.length), rows(), false)] };
}
