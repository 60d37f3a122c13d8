CHARTS.count = (statistic, controls, redraw) =>
  figureChart(statistic, controls, redraw, barStyle(statistic.weighted ? "weighted count" : "count", unitsOf(statistic), whole));
