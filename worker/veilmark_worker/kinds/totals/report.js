CHARTS.sum = CHARTS.mean = CHARTS.ratio = (statistic, controls, redraw) => {
  const name = { sum: "total", mean: "mean", ratio: "ratio" }[statistic.kind];
  const isPercentage = statistic.kind === "ratio" && statistic.suffix.trim() === "%";
  return figureChart(statistic, controls, redraw, barStyle(name, unitsOf(statistic, isPercentage ? 100 : 1)));
};
