const NO_FIGURE = "#c9ced1", SHADES = 5;

// Returns the function that draws the map around the regions found.
function regionMap(section, measures, onChoose) {
  const canvas = section.querySelector("canvas"), pointed = section.querySelector(".pointed");
  const dots = data.dots.flatMap((flat, at) => range(flat.length / 2).map((k) => ({ region: FINEST.start + at, lat: flat[2 * k], lon: flat[2 * k + 1] })));
  // Longitudes within 180° of a central one, so that the date line splits nothing.
  const centre = dots.map((dot) => dot.lon).sort(ascending)[dots.length >> 1];
  for (const dot of dots) dot.lon = centre + ((dot.lon - centre + 900) % 360) - 180;
  let measure = measures[0], found = [], colours = [];

  function colourRegions() {
    if (!measure) {
      colours = data.regions.map((_, region) => `hsl(${(region * 137.5) % 360} 50% 50%)`);
      return;
    }
    const figures = data.regions.map((_, region) => (region < FINEST.start ? null : measure.of(region)));
    const sorted = figures.filter((figure) => figure !== null).sort(ascending);
    const starts = sorted.length ? [...new Set(range(SHADES).map((k) => sorted[Math.floor((k * sorted.length) / SHADES)]))] : [];
    const palette = starts.map((_, k) => shade(0.25 + (0.75 * k) / Math.max(1, starts.length - 1)));
    colours = figures.map((figure) => (figure === null ? NO_FIGURE : palette[starts.findLastIndex((start) => start <= figure)]));
    const entries = starts.map((start, k) => [palette[k], `from ${measure.units(start)}`]);
    if (sorted.length < FINEST.count) entries.push([NO_FIGURE, "no figure"]);
    section.querySelector(".ramp").replaceChildren(...entries.map((entry) => swatch(...entry)));
  }

  // A range that leaves out far islands, which would shrink the rest.
  function limits(degrees) {
    const sorted = degrees.sort(ascending), trimmed = Math.floor(sorted.length * 0.03);
    const [low, high] = [sorted[trimmed], sorted.at(-1 - trimmed)], reach = 0.25 * (high - low);
    return extent(sorted.filter((degree) => degree >= low - reach && degree <= high + reach));
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas, wanted = new Set(found.length ? within(found) : []);
    const chosen = dots.filter((dot) => wanted.has(dot.region)), framed = chosen.length ? chosen : dots;
    const [south, north] = limits(framed.map((dot) => dot.lat)), [west, east] = limits(framed.map((dot) => dot.lon));
    const squeeze = Math.max(0.1, Math.cos(((south + north) * Math.PI) / 360)), room = framed.length < dots.length ? 1.8 : 1.08;
    const zoom = Math.min(width / (Math.max(east - west, 0.1) * squeeze), height / Math.max(north - south, 0.1)) / room;
    for (const dot of dots) {
      dot.x = width / 2 + (dot.lon - (west + east) / 2) * squeeze * zoom;
      dot.y = height / 2 - (dot.lat - (south + north) / 2) * zoom;
    }
    const visible = dots.filter(({ x, y }) => x >= 0 && x <= width && y >= 0 && y <= height);
    const radius = Math.min(7, Math.max(1.2, (0.3 * height) / Math.sqrt(visible.length + 1)));
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const inFront of [false, true]) {
      pen.globalAlpha = inFront ? 1 : 0.18;
      for (const { region, x, y } of visible.filter((dot) => wanted.has(dot.region) === inFront)) {
        pen.fillStyle = colours[region];
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  function regionAt({ offsetX, offsetY }) {
    let region = null, nearest = 20 ** 2;
    for (const dot of dots) {
      const distance = (dot.x - offsetX) ** 2 + (dot.y - offsetY) ** 2;
      if (distance < nearest) [region, nearest] = [dot.region, distance];
    }
    return region;
  }

  canvas.addEventListener("pointermove", (event) => {
    const region = regionAt(event), figure = region === null ? null : measure?.of(region) ?? null;
    pointed.textContent = region === null ? "" : data.regions[region] + (figure === null ? "" : `: ${measure.units(figure)}`);
  });
  canvas.addEventListener("click", (event) => {
    const region = regionAt(event);
    if (region !== null) onChoose(region);
  });
  addEventListener("resize", draw);
  if (measure) {
    const recolour = (index) => { measure = measures[index]; colourRegions(); draw(); };
    section.querySelector(".controls").append(chooser("Colour by", measures.map((each) => each.name), 0, recolour));
  }
  return (regions) => { found = regions; colourRegions(); draw(); };
}
