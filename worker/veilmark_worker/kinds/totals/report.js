CHARTS.sum = CHARTS.mean = CHARTS.ratio = totalBars;

function totalBars({ kind, values, lows, highs }) {
  const title = { sum: "Total", mean: "Mean", ratio: "Ratio" }[kind];
  return {
    page: 12,
    measure: { name: title.toLowerCase(), of: (region) => values[region] ?? null },
    draw(regions) {
      const isShown = (region) => values[region] !== null;
      const scale = scaleFor([0, ...regions.filter(isShown).flatMap((region) => [lows[region], highs[region]])]);
      const marks = (region) => [
        bar(scale.at(0), scale.at(values[region]), 8, 16, "box"),
        bar(scale.at(lows[region]), scale.at(highs[region]), 27, 4, "band"),
      ];
      const rows = regions.map((region) => html("div", { class: "row region" },
        html("span", { class: "name" }, data.regions[region]),
        plot(scale, `${title} for ${data.regions[region]}`, isShown(region) ? marks(region) : []),
        html("div", { class: "numbers middle" }, isShown(region) ? short(values[region]) : "–"),
        html("span", { class: "margin" }, isShown(region) ? `${short(lows[region])} to ${short(highs[region])}` : "withheld")));
      const head = headRow(scale, [title]);
      head.lastChild.textContent = "Likely range";
      const key = html("div", { class: "key" }, keyItem(title, bar(3, 97, 8, 16, "box")), keyItem("Its likely range", bar(3, 97, 14, 4, "band")));
      return [key, head, ...rows];
    },
  };
}
