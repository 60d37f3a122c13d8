CHARTS.mwem = heatMaps;

const ON_SCREEN = { rows: 60, columns: 30 }, ON_PAPER = { rows: 500, columns: 240 }, MOST_PRINTED_VIEWS = 6;
const [OF_TABLE, OF_ROW, COUNTS] = range(3);
const asPercent = numberFormat({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const threeDecimals = numberFormat({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
const roundedUp = (format, step) => (margin) => format(Math.ceil(margin / step) * step);

function heatMaps(statistic, controls, redraw) {
  const { views } = statistic, units = unitsOf(statistic), countName = statistic.weighted ? "weighted counts" : "counts";
  let cut = firstCut(views[0]), shown = statistic.weighted ? OF_TABLE : COUNTS;

  function showControls() {
    const { view, down, side, held } = cut, names = view.axes.map((axis) => axis.name), first = view.isQuery ? [] : ["all"];
    const choose = (label, options, chosen, change) => chooser(label, options, chosen, (index) => {
      change(index);
      showControls();
      [...controls.querySelectorAll("select")].find((select) => select.ariaLabel === label)?.focus();
      redraw();
    });
    controls.replaceChildren(...[
      views.length > 1 && choose("Table", views.map((each) => each.title), views.indexOf(view), (index) => { cut = firstCut(views[index]); }),
      !view.isQuery && choose("Show", ["shares of the table", "shares of each row", countName], shown, (index) => { shown = index; }),
      names.length > 2 && choose("Rows", names, down, (axis) => { [cut.down, cut.side] = [axis, axis === side ? down : side]; }),
      names.length > 2 && choose("Columns", names, side, (axis) => { [cut.down, cut.side] = [axis === down ? side : down, axis]; }),
      ...otherAxes(cut).map((axis) => choose(capital(names[axis]), [...first, ...view.axes[axis].labels], held[axis] + first.length,
        (index) => { held[axis] = index - first.length; })),
    ].filter(Boolean));
  }

  const isShares = ({ view }) => !view.isQuery && shown !== COUNTS;
  const countsOf = (each, region) => cellsOf(each, region === OVERALL ? regionsOf(FINEST) : [region]);
  const addable = ({ view }, regions) => regions.filter((region) => region !== OVERALL || !view.isMean);

  function formats(each) {
    if (isShares(each)) return [asPercent, roundedUp(asPercent, 0.001)];
    const count = (value) => (Math.abs(value) < 1e5 ? whole(value) : short(value));
    if (each.view.isCount) return [count, roundedUp(count, 1)];
    // Three decimals for all, where three digits of each would show far more than the margins allow.
    const [low, high] = extent(each.view.values.filter((value) => value !== null)), size = Math.max(-low, high);
    return [(value) => units(value, size >= 0.05 && size < 1 ? threeDecimals : short)];
  }

  // What the cells are, since paper shows no controls.
  function heading(each) {
    const figures = each.view.isQuery ? each.view.title : [`shares of the table`, "shares of each row", countName][shown];
    const others = otherAxes(each).map((axis) => `${each.view.axes[axis].name}: ${each.view.axes[axis].labels[each.held[axis]] ?? "all"}`);
    return html("h3", {}, capital([figures, ...others.slice(0, 8)].join(" · ")));
  }

  function notes(each, cells, regions, most) {
    const { view, down, side } = each, any = (test) => cells.some(test);
    return note(
      any((cell) => cell.margin !== null) && "± is the margin. A grey cell is within its margin of zero, so read nothing into it.",
      !view.isSigned && "Darker means more, within each table.",
      any((cell) => cell.margin === null && cell.value !== null) &&
        "A hatched figure with no ± is modelled: estimated from other figures, with no known margin. How its rows and columns relate may not have been measured, so read no pattern, or lack of one, into it.",
      any((cell) => cell.value === null) && "A dash (–) is withheld: its group has too few contributors.",
      regions.includes(OVERALL) && (view.isMean ? "Means are not added up over the regions." : "All regions is the sum of the regions."),
      (axisOf(view, down).labels.length > most.rows || axisOf(view, side).labels.length > most.columns) &&
        `Only the first ${most.rows} rows and ${most.columns} columns are drawn. The download holds them all.`);
  }

  function drawCut(each, regions, most) {
    const { view, down, side } = each, drawn = addable(each, regions), [format, marginFormat] = formats(each);
    const tables = drawn.map((region) => {
      const cells = isShares(each) ? asShares(countsOf(each, region), shown === OF_ROW) : countsOf(each, region);
      return cells.slice(0, most.rows).map((line) => line.slice(0, most.columns));
    });
    // Signed figures share one scale, so that a colour means the same in every region.
    const common = view.isSigned && depthScale(tables.flat(2), true);
    const maps = tables.map((cells, at) => {
      const scale = common || depthScale(cells.flat(), false), caption = !(IS_SINGLE && isEverything(0)) && regionLink(drawn[at]);
      const nodes = cells.map((line) => line.map((cell) => heatCell(cell, scale, format, marginFormat)));
      return heatTable(caption, axisOf(view, down), axisOf(view, side), nodes, most === ON_PAPER);
    });
    return [heading(each), common && divergingKey(common, format), notes(each, tables.flat(2), regions, most), html("div", { class: "heatmaps" }, maps)];
  }

  showControls();
  return {
    page: 6,
    linesPerRegion: 10 * Math.min(views.length, MOST_PRINTED_VIEWS),
    hasOverall: () => statistic.held === data.regions.length,
    draw: (regions) => drawCut(cut, regions, ON_SCREEN),
    print(regions) {
      if (views.length <= MOST_PRINTED_VIEWS) return views.flatMap((view) => drawCut(view === cut.view ? cut : firstCut(view), regions, ON_PAPER));
      return [...drawCut(cut, regions, ON_PAPER), note(`This is one of ${whole(views.length)} tables. Choose another on screen to print it.`)];
    },
    rows(regions) {
      const { view, down, side, held } = cut, rounded = (figure) => (figure === null ? null : Number(figure.toPrecision(9)));
      const labels = (row, column) => view.axes.map(({ labels: all }, axis) => all[axis === down ? row : axis === side ? column : held[axis]] ?? "all");
      const rowsOf = (region) => {
        const cells = countsOf(cut, region), shares = view.isQuery ? null : asShares(cells, shown === OF_ROW);
        return cells.flatMap((line, row) => line.map(({ value, margin }, column) =>
          [...regionCells(region), ...labels(row, column), ...[value, margin, ...(shares ? [shares[row][column].value] : [])].map(rounded)]));
      };
      const figures = view.isQuery ? [view.title, "margin"] : ["count", "margin", shown === OF_ROW ? "share_of_row" : "share"];
      return [[...REGION_TITLES, ...view.axes.map((axis) => axis.name), ...figures], ...addable(cut, regions).flatMap(rowsOf)];
    },
  };
}
