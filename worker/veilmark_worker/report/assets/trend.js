const TREND_HEIGHT = 150;

// One group's published figures as dots, and their trend as a line in its 90% band.
function trendChart(trend, group, title, units) {
  if (!trend.periods) return [note("This page leaves out the trend. The command veilmark series gives it.")];
  const { periods, months } = trend, count = periods.length;
  const points = periods.map((period, at) => {
    const [value, middle, low, high] = [trend.values, trend.trends, trend.lows, trend.highs].map((list) => list[group * count + at]);
    return { period, value, middle, low, high, x: 3 + (94 * (months[at] - months[0])) / (months.at(-1) - months[0]) };
  });
  const figures = points.flatMap(({ value, low, high }) => [value, low, high]).filter((figure) => figure !== null);
  if (!figures.length) return [];
  const scale = scaleFor(figures, units), y = (value) => TREND_HEIGHT * (1 - scale.at(value) / 100);
  const known = points.filter((point) => point.middle !== null && point.low !== null && point.high !== null);
  const path = (key) => known.map((point) => `${point.x},${y(point[key])}`);
  const named = points.filter((_, at) => (count - 1 - at) % Math.ceil(count / 4) === 0);
  const chart = svg("svg", { role: "img", "aria-label": title, height: TREND_HEIGHT + 22 },
    scale.ticks.map((tick) => [across(0, 100, y(tick), "grid"), svg("text", { x: -6, y: y(tick) + 4, class: "left" }, scale.label(tick))]),
    svg("svg", { viewBox: `0 0 100 ${TREND_HEIGHT}`, preserveAspectRatio: "none", height: TREND_HEIGHT },
      svg("polygon", { points: [...path("low"), ...path("high").reverse()].join(" "), class: "ribbon" }),
      svg("polyline", { points: path("middle").join(" "), class: "course" })),
    points.filter((point) => point.value !== null).map((point) => svg("circle", { cx: `${point.x}%`, cy: y(point.value), r: 3.5, class: "dot" })),
    named.map((point) => svg("text", { x: `${point.x}%`, y: TREND_HEIGHT + 18 }, point.period)));
  const rows = points.map(({ period, value, middle, low, high }) =>
    [period, units(value), units(middle), low === null ? "–" : `${units(low)} to ${units(high)}`]);
  return [html("div", { class: "trend" },
    html("h3", {}, title),
    note("Dots are the published figures. The line filters out their noise, and the band is its likely range.", changeInWords(trend, group, units)),
    html("div", { class: "chart" }, chart),
    html("details", {}, html("summary", {}, "The figures by period"), plainTable("", ["Period", "Published", "Trend", "Likely range"], rows)))];
}

function changeInWords({ periods, changes, changeLows, changeHighs }, group, units) {
  const [change, low, high] = [changes[group], changeLows[group], changeHighs[group]];
  if (change === null || low === null || high === null) return "";
  const signed = (value) => `${value > 0 ? "+" : ""}${units(value)}`, likely = `${signed(low)} to ${signed(high)}`;
  if (low <= 0 && high >= 0) return `There is no clear change since ${periods.at(-2)} (likely ${likely}).`;
  return `It ${change > 0 ? "rose" : "fell"} by about ${units(Math.abs(change))} since ${periods.at(-2)} (likely ${likely}).`;
}
