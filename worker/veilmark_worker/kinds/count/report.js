CHARTS.count = countBars;

function countBars({ values, margins }) {
  return {
    page: 12,
    measure: { name: "count", of: (region) => values[region] ?? null },
    draw(regions) {
      const ends = (region) => [values[region] - margins[region], values[region] + margins[region]];
      const scale = scaleFor([0, ...regions.flatMap(ends)]);
      const rows = regions.map((region) => html("div", { class: "row region" },
        html("span", { class: "name" }, data.regions[region]),
        plot(scale, `Count for ${data.regions[region]}`, [
          bar(scale.at(0), scale.at(values[region]), 8, 16, "box"), bar(...ends(region).map(scale.at), 27, 4, "band"),
        ]),
        html("div", { class: "numbers middle" }, values[region] === null ? "–" : whole(values[region])),
        html("span", { class: "margin" }, margins[region] === null ? "" : `±${short(margins[region])}`)));
      const key = html("div", { class: "key" }, keyItem("Count", bar(3, 97, 8, 16, "box")), keyItem("Its margin", bar(3, 97, 14, 4, "band")));
      return [key, headRow(scale, ["Count"]), ...rows];
    },
  };
}
