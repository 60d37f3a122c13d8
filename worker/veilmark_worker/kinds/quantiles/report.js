CHARTS.quantiles = (statistic, controls, redraw) => {
  const style = boxStyle(statistic), chart = figureChart(statistic, controls, redraw, style);
  return { ...chart, below: placer(statistic, chart, style) };
};

const levelName = (quantile) => (quantile === 0 ? "Min" : quantile === 1 ? "Max" : percent(quantile));
const ring = (x) => svg("circle", { cx: `${x}%`, cy: 16, r: 4, class: "stand-in" });
const ownMark = (x, y) => svg("circle", { cx: `${x}%`, cy: y, r: 4.5, class: "mine" });

function boxStyle(statistic) {
  const { quantiles, headline: middle } = statistic, count = quantiles.length, units = unitsOf(statistic);
  const nearest = (target) =>
    range(count).reduce((best, k) => (Math.abs(quantiles[k] - target) < Math.abs(quantiles[best] - target) ? k : best));
  const listed = count <= 5 ? range(count) : [...new Set([0, nearest(0.25), middle, nearest(0.75), count - 1])];
  const name = quantiles[middle] === 0.5 ? "median" : `${percent(quantiles[middle])} figure`;

  // Stand-ins need not be in order with a region's own figures, so the two are never mixed.
  function curveOf(points) {
    const own = points.filter((point) => point.isOwn), used = own.length ? own : points.filter((point) => point.value !== null);
    return used.length ? curveThrough(used.map((point) => ({ ...point, quantile: quantiles[point.k] }))) : null;
  }

  // The published interval, or else the values at the ranks that the margin allows. It stops short of the data's ends.
  function rangeOf(point, points) {
    if (!point.isOwn || point.margin === null) return null;
    if (point.low !== null && point.high !== null) return [point.low, point.high];
    const quantile = quantiles[point.k], curve = curveOf(points);
    const ends = [-1, 1].map((sign) => curve.valueAt(clamp(quantile + (sign * point.margin) / 100, quantile / 10, 1 - (1 - quantile) / 10)));
    const floor = points.every((each) => !each.isOwn || each.value >= 0) ? 0 : -Infinity;
    return ends.every(Number.isFinite) ? [clamp(ends[0], floor, point.value), Math.max(ends[1], point.value)] : null;
  }

  function key(scale, lines) {
    const any = (test) => lines.some((line) => line.points.some(test));
    const ends = `${levelName(quantiles[0])} and ${levelName(quantiles[count - 1])}`;
    return html("div", { class: "key" },
      lines.some((line) => line.figures) && keyItem("Your figures", ownMark(50, 16)),
      quantiles.includes(0.5) && keyItem("Median (50%): the middle figure", upright(50, 6, 26, "median")),
      quantiles.includes(0.25) && quantiles.includes(0.75) && keyItem("The middle half, 25% to 75%", bar(3, 97, 8, 16, "box")),
      count > 1 && keyItem(`Whiskers: ${ends}`, across(3, 97, 16, "whisker"), upright(3, 11, 21, "whisker"), upright(97, 11, 21, "whisker")),
      any((point) => point.isOwn && point.margin !== null) && keyItem(`Where the ${name} likely lies`, bar(3, 97, 14, 4, "band")),
      any((point) => point.isEstimated) && keyItem(ESTIMATED_NOTE),
      any((point) => point.isStandIn) && keyItem("* All regions together, where the region's own is withheld", ring(50)),
      any((point) => point.value === null) && keyItem("A dash (–) is withheld: too few contributors"),
      scale.log && keyItem("Log scale: equal distances are equal ratios"));
  }

  function marks(points, scale) {
    const own = points.filter((point) => point.isOwn).map((point) => ({ ...point, quantile: quantiles[point.k], x: scale.at(point.value) }));
    const [lower, upper] = [0.25, 0.75].map((quantile) => own.find((point) => point.quantile === quantile));
    const dashed = (parts, mark) => svg("g", { class: parts.some((point) => point.isEstimated) ? "estimated" : "" }, mark);
    const band = rangeOf(points[middle], points)?.map((end) => clamp(scale.at(end) || 0, 0, 100));
    return [
      own.length > 1 && dashed([own[0], own.at(-1)], across(own[0].x, own.at(-1).x, 16, "whisker")),
      Boolean(lower && upper) && dashed([lower, upper], bar(lower.x, upper.x, 8, 16, "box")),
      band && bar(...band, 27, 4, "band"),
      ...own.map((point) => dashed([point], point.quantile === 0.5 ? upright(point.x, 6, 26, "median") : upright(point.x, 11, 21, "whisker"))),
      ...points.filter((point) => point.isStandIn && point.value !== null).map((point) => ring(scale.at(point.value))),
    ];
  }

  const written = (point, format) => `${point.isEstimated ? "≈" : ""}${units(point.value, format)}${point.isStandIn ? "*" : ""}`;
  const figure = (point) => html("span", { class: point.isStandIn ? "borrowed" : point.k === middle ? "middle" : "" },
    html("small", {}, `${levelName(quantiles[point.k])}: `), written(point));

  function row({ name: title, text, points, figures = [] }, scale) {
    const isPublished = points.some((point) => point.value !== null);
    const margined = points[middle].isOwn ? points[middle] : points.find((point) => point.isOwn);
    // Many figures are spread over the plot's height, so that they hide one another less.
    const mine = figures.map((value, index) => ownMark(clamp(scale.at(value) || 0, 0, 100), figures.length > 1 ? 6 + 20 * ((index * 0.618) % 1) : 16));
    return html("div", { class: "row region" }, title,
      isPublished
        ? plot(scale, `Box plot for ${text}`, [...marks(points, scale), ...mine])
        : html("div", { class: "plot empty" }, "Withheld: too few contributors to say anything reliable"),
      html("div", { class: "numbers" }, isPublished && listed.map((k) => figure(points[k]))),
      html("span", { class: "margin" }, margined && (margined.margin === null ? "no margin" : inPoints(margined.margin))));
  }

  function meaning({ k, value, margin, isStandIn, isEstimated }) {
    if (value === null) return "Withheld: too few contributors";
    if (isStandIn) return "The figure for all regions together. This region's own is withheld";
    if (margin === null) return "No known margin";
    const [low, high] = [Math.max(0, Math.floor(100 * quantiles[k] - margin)), Math.min(100, Math.ceil(100 * quantiles[k] + margin))];
    return `${low} to ${high}${isEstimated ? ", estimated" : ""}`;
  }

  return {
    name,
    units,
    curveOf,
    list(lines, title) {
      const published = lines.flatMap((line) => line.points.map((point) => point.value)).filter((value) => value !== null);
      // A reader's figure of zero or less is drawn at the left end, and does not undo a log scale.
      const isPositive = published.every((value) => value > 0);
      const scale = scaleFor([...published, ...lines.flatMap((line) => line.figures ?? []).filter((value) => value > 0 || !isPositive)], units);
      const head = headRow(scale, title, listed.map((k) => levelName(quantiles[k])), "Margin");
      return [key(scale, lines), head, ...lines.map((line) => row(line, scale))];
    },
    detail(points) {
      if (points.every((point) => point.value === null)) return [];
      const rows = points.map((point) =>
        [levelName(quantiles[point.k]), written(point, exact), rangeOf(point, points)?.map((end) => units(end)).join(" to ") ?? "–", meaning(point)]);
      const hasIntervals = points.some((point) => point.low !== null);
      return [plainTable("detail", ["Quantile", "Published", hasIntervals ? "Likely range" : "Range, for the noise alone", "Rank in 100, for the noise alone"], rows)];
    },
  };
}
