CHARTS.flows = flowCuts;

const LOOPS = 0, WITHIN = 1, BETWEEN = 2, GROUP_PREFIX = "group:", NODES_NAMED = 10;

// The moves from one set of nodes to another, as `Network.cut` computes them. A set holds 1 or 0 for each node.
function cutOf({ group, groups }, { layers, affinity }, origins, destinations) {
  const members = groups.map(() => []), nodes = range(group.length);
  nodes.forEach((node) => members[group[node]].push(node));
  const total = (values) => values.reduce((sum, value) => sum + value, 0);
  const byGroup = (values) => members.map((each) => total(each.map((node) => values[node])));

  // For each node, the sum of `values` over the nodes that it is paired with in a layer.
  function reach(layer, values, weights = null) {
    const sums = byGroup(values), all = total(sums);
    const beyond = sums.map((own, from) => (weights ? total(sums.map((sum, to) => sum * weights[from * sums.length + to])) : all - own));
    return nodes.map((node) => (layer === WITHIN ? sums[group[node]] - values[node] : beyond[group[node]]));
  }

  // How many nodes' totals add up to the cut in a modelled layer, or NaN if none do, and their summed pulls.
  function totalsUsed(layer, pulls) {
    const everyone = reach(layer, nodes.map(() => 1));
    const [leaving, entering] = [[origins, destinations], [destinations, origins]].map(([own, other], end) => {
      const reached = reach(layer, other), counted = nodes.filter((node) => own[node] && reached[node] > 0);
      const addsUp = counted.every((node) => reached[node] === everyone[node]);
      return [addsUp ? counted.length : NaN, total(counted.map((node) => pulls[end][node]))];
    });
    return Number.isNaN(leaving[0]) || entering[0] < leaving[0] ? entering : leaving;
  }

  let count = 0, squares = 0, pull = 0;
  layers.forEach(({ counts, out, into, margin, pulls }, layer) => {
    if (!counts) {
      const reached = reach(layer, into.map((factor, node) => factor * destinations[node]), layer === BETWEEN ? affinity : null);
      count += total(nodes.map((node) => origins[node] * out[node] * reached[node]));
      const [used, pulled] = totalsUsed(layer, pulls);
      [squares, pull] = [squares + margin ** 2 * used, pull + pulled];
      return;
    }
    let pair = 0;
    for (const from of counts.length ? nodes : []) {
      for (const to of layer === LOOPS ? [from] : layer === WITHIN ? members[group[from]] : nodes) {
        if (layer === WITHIN ? to === from : layer === BETWEEN && group[to] === group[from]) continue;
        if (origins[from] && destinations[to]) [count, squares, pull] = [count + counts[pair], squares + margin ** 2, pull + (pulls[pair] ?? 0)];
        pair++;
      }
    }
  });
  return { count, margin: Number.isNaN(squares) ? null : Math.sqrt(squares) + Math.abs(pull) };
}

function flowCuts(statistic, controls, redraw) {
  const { nodes, groups, group, networks } = statistic, grouped = groups.length > 1;
  const lower = (name) => name.toLowerCase();
  const positions = (names) => new Map([...names.map((name, at) => [lower(name), at]), ...names.map((name, at) => [name, at])]);
  const nodeAt = positions(nodes), groupAt = positions(groups), find = (known, name) => known.get(name) ?? known.get(lower(name));

  function box(label, value) {
    const input = html("input", { type: "text", value, autocomplete: "off", placeholder: "all other nodes", size: 22 });
    input.addEventListener("input", redraw);
    controls.append(html("label", {}, `${label} `, input));
    return input;
  }
  const boxes = [box("From", grouped ? GROUP_PREFIX + groups[0] : nodes[0] ?? ""), box("To", "")];

  // The set that a box names, or null if it is empty. Names that are not known are added to `unknown`.
  function typed(text, unknown) {
    const isOneName = find(nodeAt, text.trim()) !== undefined;
    const names = (isOneName ? [text] : text.split(",")).map((name) => name.trim()).filter(Boolean);
    const set = nodes.map(() => 0), wanted = new Set();
    for (const name of names) {
      const node = find(nodeAt, name), named = find(groupAt, name.replace(/^group:\s*/i, ""));
      if (node !== undefined) set[node] = 1;
      else if (named !== undefined) wanted.add(named);
      else unknown.push(name);
    }
    return names.length ? set.map((chosen, node) => Number(chosen || wanted.has(group[node]))) : null;
  }

  function answer(region, origins, destinations) {
    const { count, margin } = cutOf(statistic, networks[region], origins, destinations);
    return html("p", { class: "cut" },
      data.regions.length > 1 && html("span", { class: "name" }, `${data.regions[region]}: `),
      html("b", {}, `${whole(count)} moves`),
      margin === null ? ", modelled: estimated from the nodes' totals, with no known margin" : ` ± ${whole(Math.ceil(margin))}`);
  }

  return {
    page: 12,
    draw(regions) {
      const unknown = [], [from, to] = boxes.map((input) => typed(input.value, unknown));
      if (unknown.length) return [html("p", { class: "empty", role: "status" }, `There is no node or group called ${unknown[0]}. The first nodes are ${nodes.slice(0, NODES_NAMED).join(", ")}.`)];
      const others = (set) => nodes.map((_, node) => (set ? 1 - set[node] : 1));
      const origins = from ?? others(to), destinations = to ?? others(from);
      const size = (set) => whole(set.filter(Boolean).length);
      return [
        ...regions.map((region) => answer(region, origins, destinations)),
        html("p", { class: "note", role: "status" }, `From ${size(origins)} to ${size(destinations)} of the ${whole(nodes.length)} nodes.`),
      ];
    },
  };
}
