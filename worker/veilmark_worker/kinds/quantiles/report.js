CHARTS.quantiles = boxPlots;

const levelName = (quantile) => (quantile === 0 ? "Min" : quantile === 1 ? "Max" : percent(quantile));

function boxPlots(statistic) {
  const { quantiles, values, margins } = statistic, count = quantiles.length, standIns = new Set(statistic.standIns);
  const estimates = new Set(statistic.estimated);
  const nearest = (target) =>
    range(count).reduce((best, k) => (Math.abs(quantiles[k] - target) < Math.abs(quantiles[best] - target) ? k : best));
  const middle = nearest(0.5);
  const listed = count <= 5 ? range(count) : [...new Set([0, nearest(0.25), middle, nearest(0.75), count - 1])];
  const middleName = quantiles[middle] === 0.5 ? "median" : `${percent(quantiles[middle])} figure`;

  const pointsOf = (region) => quantiles.map((quantile, k) => {
    const index = region * count + k, value = values[index], borrowed = standIns.has(index);
    const estimated = estimates.has(index), interval = statistic.intervals.map((ends) => ends[index]);
    return { quantile, value, margin: margins[index], borrowed, estimated, interval, own: value !== null && !borrowed };
  });

  function key(scale, shown) {
    const any = (test) => shown.some((points) => points.some(test));
    const ends = `${levelName(quantiles[0])} and ${levelName(quantiles[count - 1])}`;
    return html("div", { class: "key" },
      quantiles.includes(0.5) && keyItem("Median (50%): the middle figure", upright(50, 6, 26, "median")),
      quantiles.includes(0.25) && quantiles.includes(0.75) && keyItem("The middle half, 25% to 75%", bar(3, 97, 8, 16, "box")),
      count > 1 && keyItem(`Whiskers: ${ends}`, across(3, 97, 16, "whisker"), upright(3, 11, 21, "whisker"), upright(97, 11, 21, "whisker")),
      count > 1 && any((point) => point.margin !== null) && keyItem(`Roughly the ${middleName}'s margin`, bar(3, 97, 14, 4, "band")),
      any((point) => point.borrowed) && keyItem("* All regions together, where the region's own is withheld", ring(50)),
      any((point) => point.estimated) && keyItem("≈ Estimated, mostly from the wider area and earlier periods", dashed(true, bar(3, 97, 8, 16, "box"))),
      any((point) => point.value === null) && keyItem("A dash (–) is withheld: too few contributors"),
      scale.log && keyItem("Log scale: equal distances are equal ratios"));
  }

  function row(region, points, scale, open) {
    const name = data.regions[region], centre = points[middle];
    const published = points.some((point) => point.value !== null);
    const summary = html("summary", { class: "row" },
      html("span", { class: "name" }, name),
      published
        ? plot(scale, `Box plot for ${name}`, marks(points, centre, scale))
        : html("div", { class: "plot empty" }, "Withheld: too few contributors to say anything reliable"),
      html("div", { class: "numbers" }, published ? listed.map((k) => figure(points[k], k === middle)) : []),
      html("span", { class: "margin" }, marginText(points, centre)));
    const details = html("details", { class: "region" }, summary, detail(points));
    details.open = open;
    return details;
  }

  return {
    page: 12,
    measure: { name: middleName, of: (region) => (standIns.has(region * count + middle) ? null : values[region * count + middle] ?? null) },
    draw(regions) {
      const shown = regions.map(pointsOf);
      const scale = scaleFor(shown.flat().map((point) => point.value).filter((value) => value !== null));
      const rows = regions.map((region, index) => row(region, shown[index], scale, regions.length === 1));
      return [key(scale, shown), headRow(scale, listed.map((k) => levelName(quantiles[k]))), ...rows];
    },
  };
}

const ring = (x) => svg("circle", { cx: `${x}%`, cy: 16, r: 4, class: "stand-in" });

const dashed = (estimated, mark) =>
  (estimated ? svg("g", { class: "estimated", "stroke-dasharray": "3 2", "fill-opacity": 0.35 }, mark) : mark);

function marginText(points, centre) {
  const point = centre.own ? centre : points.find((each) => each.own);
  return !point ? "" : point.margin === null ? "no margin" : inPoints(point.margin);
}

function figure({ quantile, value, borrowed, estimated }, isMiddle) {
  const text = value === null ? "–" : (estimated ? "≈" : "") + short(value) + (borrowed ? "*" : "");
  return html("span", { class: borrowed || estimated ? "borrowed" : isMiddle ? "middle" : "" }, html("small", {}, levelName(quantile)), text);
}

// Stand-ins are never joined to a region's own figures, with which they need not be in order.
function marks(points, centre, scale) {
  const own = points.filter((point) => point.own).map((point) => ({ ...point, x: scale.at(point.value) }));
  const [lower, upper] = [0.25, 0.75].map((quantile) => own.find((point) => point.quantile === quantile));
  const banded = own.length > 1 && centre.own && centre.margin !== null;
  const edge = (sign) => between(own, centre.quantile + (sign * centre.margin) / 100);
  return [
    own.length > 1 && dashed(own[0].estimated || own.at(-1).estimated, across(own[0].x, own.at(-1).x, 16, "whisker")),
    Boolean(lower && upper) && dashed(lower.estimated || upper.estimated, bar(lower.x, upper.x, 8, 16, "box")),
    banded && bar(edge(-1), edge(1), 27, 4, "band"),
    ...own.map(({ quantile, x, estimated }) =>
      dashed(estimated, quantile === 0.5 ? upright(x, 6, 26, "median") : upright(x, 11, 21, "whisker"))),
    ...points.filter((point) => point.borrowed).map((point) => ring(scale.at(point.value))),
  ];
}

// Where a rank falls on the plot, by a straight line between the published quantiles around it.
function between(own, quantile) {
  const next = own.findIndex((point) => point.quantile >= quantile);
  if (next <= 0) return own.at(next).x;
  const [from, to] = own.slice(next - 1);
  return from.x + ((to.x - from.x) * (quantile - from.quantile)) / (to.quantile - from.quantile);
}

function detail(points) {
  return html("table", { class: "detail" }, points.map((point) => html("tr", {},
    html("th", { scope: "row" }, levelName(point.quantile)),
    html("td", { class: point.borrowed || point.estimated ? "borrowed" : "" }, point.value === null ? "withheld" : exact(point.value)),
    html("td", {}, meaning(point)))));
}

function meaning({ quantile, value, margin, borrowed, estimated, interval }) {
  if (value === null) return "Too few contributors";
  if (borrowed) return "The figure for all regions together. This region's own is withheld.";
  if (margin === null) return "A noisy figure with no known margin.";
  const [low, high] = [Math.max(0, Math.floor(100 * quantile - margin)), Math.min(100, Math.ceil(100 * quantile + margin))];
  const likely = interval.length > 0 ? `Probably ${interval.map(short).join(" to ")}. ` : "";
  if (estimated) return `${likely}Estimated: this region has too few contributors to settle it alone.`;
  return `${likely}Likely true rank: ${low} to ${high} out of 100`;
}
