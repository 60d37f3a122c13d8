// The method of `veilmark_engine.quantiles.rank_lookup`, which explains it. A test holds the two to the same answers.
const OUTERMOST = 0.001, STRAIGHT = 0.06, BENT = 0.4, BEYOND = 0.5, UNKNOWN_BEND = 0.4, TIED = 0.625, ROUNDING = 1, USUAL_SPREAD = 0.7;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The normal distribution function, as its density times the series z + z³/3 + z⁵/(3·5) + …
function normalShare(score) {
  const z = clamp(score, -8, 8);
  let total = 0;
  for (let term = z, odd = 3; Math.abs(term) > 1e-17; term *= (z * z) / odd, odd += 2) total += term;
  return clamp(0.5 + (total * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI), 0, 1);
}

const knownScores = new Map();
function normalScore(share) {
  if (!knownScores.has(share)) {
    let score = 0;
    for (let step = 4; step > 1e-13; step /= 2) score += normalShare(score) < share ? step : -step;
    knownScores.set(share, score);
  }
  return knownScores.get(share);
}

// The curve through points of { quantile, value, margin, low, high }, of which there is at least one.
function curveThrough(points) {
  const last = points.length - 1, values = points.map((point) => point.value).sort(ascending);
  const scores = points.map((point) => normalScore(clamp(point.quantile, OUTERMOST, 1 - OUTERMOST)));
  const [least, most] = extent(values.map(Math.abs)), knee = values[0] > 0 || values[last] < 0 ? least / 10 : most || 1;
  const logs = values.map((value) => Math.asinh(value / knee));
  const slope = (from, to) => (logs[to] - logs[from]) / (scores[to] - scores[from]);
  const half = (last + 1) >> 1, outerSlope = (isAbove) => (isAbove ? slope(last - half, last) : slope(0, half)) || USUAL_SPREAD;

  function bendAt(index) {
    if (last < 2) return UNKNOWN_BEND;
    const inner = clamp(index, 1, last - 1), before = slope(inner - 1, inner), after = slope(inner, inner + 1);
    return before + after > 0 ? Math.abs(after - before) / (before + after) : 1;
  }

  function locate(figure) {
    const below = values.filter((value) => value < figure).length, upTo = values.filter((value) => value <= figure).length;
    const isEqual = upTo > below, isBeyond = upTo === 0 || below > last;
    const left = clamp(isEqual ? below : below - 1, 0, last), right = clamp(isEqual ? upTo - 1 : below, 0, last);
    const gap = scores[right] - scores[left], height = logs[right] - logs[left], rise = Math.asinh(figure / knee) - logs[left];
    const part = height > 0 ? rise / height : 0.5, past = isBeyond ? rise / outerSlope(below > last) : 0;
    const bend = Math.max(bendAt(left), bendAt(right)), doubt = STRAIGHT + BENT * bend;
    const inside = isEqual ? Math.max(TIED * gap, doubt * bend) : gap * doubt * 2 * Math.sqrt(part * (1 - part));
    return { score: scores[left] + part * gap + past, error: isBeyond ? Math.abs(past) * Math.min(BEYOND + doubt, 1) : inside, left, right, part };
  }

  function allowance(index, end) {
    const { margin, [end]: other } = points[index];
    if (margin === null) return NaN;
    if (other === null || other === values[index]) return margin;
    return Math.max(margin, 100 * Math.abs(normalShare(2 * scores[index] - locate(other).score) - normalShare(scores[index])));
  }

  const tenths = (points) => (Number.isNaN(points) ? null : clamp(Math.round(10 * points) / 10, 0, 100));
  return {
    // A figure's rank and the ends of its range, in points.
    place(figure) {
      const { score, error, left, right, part } = locate(figure), rank = 100 * normalShare(score);
      const [low, high] = [[-1, "high"], [1, "low"]].map(([sign, end]) => {
        const noise = (1 - part) * allowance(left, end) + part * allowance(right, end);
        return tenths(rank + sign * Math.hypot(noise, 100 * normalShare(score + sign * error) - rank, ROUNDING));
      });
      return { rank: tenths(rank), low, high };
    },
    // The figure at a rank from 0 to 1.
    valueAt(share) {
      const score = normalScore(clamp(share, OUTERMOST, 1 - OUTERMOST)), left = Math.max(0, scores.findLastIndex((each) => each <= score));
      const steepness = score < scores[0] || left === last ? outerSlope(score > scores[0]) : slope(left, left + 1);
      return knee * Math.sinh(clamp(logs[left] + steepness * (score - scores[left]), -500, 500));
    },
  };
}
