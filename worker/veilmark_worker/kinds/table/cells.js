// A *cut* of a view: each axis runs `down`, runs to the `side`, is `held` at one category, or is summed over.
const SUMMED = -1;
// Counts are cut at zero, which raises a sum of those that are lost in the noise. This part of them is allowed for.
const RAISED = 0.5;

function firstCut(view) {
  const [down, side] = view.axes.length > 1 ? [0, 1] : view.axes[0]?.labels.length > 8 ? [0, -1] : [-1, 0];
  return { view, down, side, held: view.axes.map(() => (view.isQuery ? 0 : SUMMED)) };
}

const axisOf = (view, axis) => view.axes[axis] ?? { name: "", labels: [""] };
const otherAxes = ({ view, down, side }) => range(view.axes.length).filter((axis) => axis !== down && axis !== side);

// The cut's cells by row, each { value, margin }, added up over some regions.
function cellsOf(cut, regions) {
  const { view, down, side, held } = cut, sizes = view.axes.map((axis) => axis.labels.length), size = sizes.reduce((a, b) => a * b, 1);
  const strides = sizes.map((_, axis) => sizes.slice(axis + 1).reduce((a, b) => a * b, 1));
  const fixed = otherAxes(cut).filter((axis) => held[axis] !== SUMMED);
  const sums = axisOf(view, down).labels.map(() => axisOf(view, side).labels.map(() => ({ value: 0, squares: 0, lost: 0, parts: 0 })));
  for (let index = 0; index < size; index++) {
    const category = (axis) => (view.axes[axis] ? Math.floor(index / strides[axis]) % sizes[axis] : 0);
    if (fixed.some((axis) => category(axis) !== held[axis])) continue;
    const cell = sums[category(down)][category(side)];
    for (const region of regions) {
      const value = view.values[region * size + index] ?? NaN, margin = view.margins[region * size + index] ?? NaN;
      cell.value += value;
      cell.squares += margin ** 2;
      cell.lost += view.isCount && value < margin ? value : 0;
      cell.parts++;
    }
  }

  // The distance to what was measured of the same sum, and that measurement's own margin.
  const pair = fixed.length ? null : view.pairs[[down, side].sort(ascending)];
  function measuredMargin(value, row, column) {
    const cells = sizes[down] * sizes[side], at = down < side ? row * sizes[side] + column : column * sizes[down] + row;
    const total = (list, power) => sum(regions.map((region) => (list[region * cells + at] ?? NaN) ** power));
    return Math.abs(value - total(pair.centres, 1)) + Math.sqrt(total(pair.radii, 2));
  }

  const known = (figure) => (Number.isFinite(figure) ? figure : null);
  return sums.map((line, row) => line.map(({ value, squares, lost, parts }, column) => {
    const added = Math.hypot(Math.sqrt(squares), parts > 1 ? RAISED * lost : 0);
    return { value: known(value), margin: known(pair && squares !== 0 ? measuredMargin(value, row, column) : added) };
  }));
}

// Each cell as a part of the whole table, or of its row. A whole that is not above zero has no shares.
function asShares(cells, isByRow) {
  const totalOf = (some) => sum(some.map((cell) => cell.value ?? 0)), all = totalOf(cells.flat());
  return cells.map((line) => {
    const total = isByRow ? totalOf(line) : all;
    return line.map(({ value, margin }) => (total > 0 && value !== null
      ? { value: value / total, margin: margin === null ? null : Math.min(margin / total, 1) }
      : { value: null, margin: null }));
  });
}
