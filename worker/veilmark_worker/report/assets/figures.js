// The kinds that publish a few figures for each region and breakdown. Each gives a `style`: its `units`, the `name` of
// its headline figure, `list(lines, title)` to plot lines of { name, text, points }, and optionally `detail(points)`.
const ALL_BREAKDOWNS = -1;
const ESTIMATED_NOTE = "≈ and dashes: an estimate that rests more on the wider area and on earlier periods than on this region";

function figureChart(statistic, controls, redraw, style) {
  const { blocks, size, headline, by, breakdowns } = statistic;
  const choices = [...(blocks.totals ? [ALL_BREAKDOWNS] : []), ...range(breakdowns.length)];
  const labelOf = (choice) => (choice === ALL_BREAKDOWNS ? "all" : breakdowns[choice].join(", "));
  for (const block of Object.values(blocks)) [block.standIns, block.estimated] = [new Set(block.standIns), new Set(block.estimated)];
  let chosen = choices[0];
  if (by.length) controls.append(chooser(capital(by.join(", ")), choices.map(labelOf), 0, (index) => { chosen = choices[index]; redraw(); }));

  function locate(region, choice) {
    if (region === OVERALL) return [blocks.overall, choice];
    return choice === ALL_BREAKDOWNS ? [blocks.totals, region] : [blocks[""], region * breakdowns.length + choice];
  }

  function pointsOf(region, choice = chosen) {
    const [block, group] = locate(region, choice);
    return range(size).map((k) => {
      const index = group * size + k, at = (list) => list?.[index] ?? null;
      const value = at(block.values), isStandIn = block.standIns.has(index), isEstimated = block.estimated.has(index);
      return { k, value, margin: at(block.margins), low: at(block.lows), high: at(block.highs), isStandIn, isEstimated, isOwn: value !== null && !isStandIn };
    });
  }

  const linesOf = (regions, choice) =>
    regions.map((region) => ({ name: regionLink(region), text: regionName(region), points: pointsOf(region, choice) }));
  const subheading = (choice) => by.length > 0 && html("h3", {}, `${capital(by.join(", "))}: ${labelOf(choice)}`);
  const listed = (regions, choice) => [subheading(choice), ...style.list(linesOf(regions, choice), "Region")];
  const statusOf = (point) => (point.value === null ? "withheld" : point.isStandIn ? "all_regions" : point.isEstimated ? "estimated" : "ok");

  function breakdownsOf(region) {
    const line = (choice) => ({ name: html("span", { class: "name" }, labelOf(choice)), text: labelOf(choice), points: pointsOf(region, choice) });
    return [html("h3", {}, `${regionName(region)} by ${by.join(" and ")}`), ...style.list(choices.map(line), capital(by.join(", ")))];
  }

  function trendOf(region) {
    const [block, group] = locate(region, chosen);
    return block.trend ? trendChart(block.trend, group, `The ${style.name} over time`, style.units) : [];
  }

  return {
    page: 12,
    linesPerRegion: choices.length,
    pointsOf,
    choices: () => ({ chosen, by, labelOf, count: breakdowns.length }),
    hasOverall: () => "overall" in blocks,
    measure: {
      name: style.name,
      units: style.units,
      of(region) {
        const point = pointsOf(region)[headline];
        return point.isOwn ? point.value : null;
      },
    },
    draw: (regions) => listed(regions, chosen),
    print: (regions) => choices.flatMap((choice) => listed(regions, choice)),
    drawOne: (region, beside) => [
      ...listed([region, ...beside], chosen),
      ...(style.detail?.(pointsOf(region)) ?? []),
      ...trendOf(region),
      ...(by.length ? breakdownsOf(region) : []),
    ],
    rows(regions) {
      const keys = statistic.quantiles ? ["quantile"] : [];
      const figures = ["value", "margin", "low", "high"].filter((name) => `${name}s` in blocks[""]);
      const rowsOf = (region, choice) => pointsOf(region, choice).map((point) => [
        ...regionCells(region), ...(breakdowns[choice] ?? by.map(() => "all")), ...keys.map(() => statistic.quantiles[point.k]),
        ...figures.map((name) => point[name]), statusOf(point),
      ]);
      return [[...REGION_TITLES, ...by, ...keys, ...figures, "status"], ...regions.flatMap((region) => choices.flatMap((choice) => rowsOf(region, choice)))];
    },
  };
}

// The style of a kind with one figure: a bar, over its likely range or else its margin.
function barStyle(name, units, format = short) {
  const hasRange = ({ low, high }) => low !== null && high !== null;
  const ends = (point) => (hasRange(point) ? [point.low, point.high] : [point.value - point.margin, point.value + point.margin]);
  const doubt = (point) => (hasRange(point) ? `${units(point.low)} to ${units(point.high)}` : point.margin === null ? "" : `±${units(point.margin)}`);

  function row({ name: title, text, points: [point] }, scale) {
    const marks = () => svg("g", { class: point.isEstimated ? "estimated" : "" },
      bar(scale.at(0), scale.at(point.value), 8, 16, "box"), bar(...ends(point).map(scale.at), 27, 4, "band"));
    const isShown = point.value !== null;
    return html("div", { class: "row region single" }, title,
      isShown ? plot(scale, `${capital(name)} for ${text}`, marks()) : html("div", { class: "plot empty" }, "Withheld: it could be noise alone"),
      html("div", { class: "numbers middle" }, isShown && `${point.isEstimated ? "≈" : ""}${units(point.value, format)}`),
      html("span", { class: "margin" }, isShown && doubt(point)));
  }

  return {
    name,
    units,
    list(lines, title) {
      const shown = lines.map((line) => line.points[0]).filter((point) => point.value !== null);
      const scale = scaleFor([0, ...shown.flatMap((point) => [point.value, ...ends(point)])], units);
      const band = shown.some(hasRange) ? "Likely range" : "Margin", head = headRow(scale, title, [capital(name)], band);
      head.classList.add("single");
      const key = html("div", { class: "key" }, keyItem(capital(name), bar(3, 97, 8, 16, "box")), keyItem(band, bar(3, 97, 14, 4, "band")),
        shown.some((point) => point.isEstimated) && keyItem(ESTIMATED_NOTE));
      return [key, head, ...lines.map((line) => row(line, scale))];
    },
  };
}
