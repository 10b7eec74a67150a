// Both charts are built from DOM nodes and text nodes, never from markup.

function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function span(className, textContent) {
  return Object.assign(document.createElement("span"), { className, textContent });
}

/** Three grid cells for each signal: its name, a bar from the centre, and its value. */
export function signalRows(contributions) {
  const largest = Math.max(1, ...Object.values(contributions).map(Math.abs));
  return Object.entries(contributions).flatMap(([name, value]) => {
    const width = (50 * Math.abs(value)) / largest;
    const bar = { class: value < 0 ? "away" : "towards", x: `${value < 0 ? 50 - width : 50}%` };
    return [
      span("name", name),
      svg(
        "svg",
        { "aria-hidden": true },
        svg("rect", { ...bar, width: `${width}%`, height: "100%", rx: 2 }),
        svg("line", { class: "grid", x1: "50%", x2: "50%", y2: "100%" }),
      ),
      span("value", (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2)),
    ];
  });
}

/** The benign mean and standard deviation of log ID by layer, interpolated in log length as the probe does. */
export function referenceAt(reference, tokens) {
  const knots = reference.tokens;
  const below = Math.max(0, knots.findLastIndex((knot) => knot <= tokens));
  const above = Math.min(below + 1, knots.length - 1);
  const share = above === below ? 0 : Math.max(0, Math.log(tokens / knots[below]) / Math.log(knots[above] / knots[below]));
  const mix = (rows) => rows[below].map((value, layer) => value + share * (rows[above][layer] - value));
  return { mean: mix(reference.mean), std: mix(reference.std) };
}

export function profileChart(profile, reference, width) {
  const [height, left, right, top, bottom] = [270, 44, 14, 12, 40];
  const { mean, std } = referenceAt(reference, profile.tokens);
  const benign = (sigmas) => mean.map((value, layer) => Math.exp(value + sigmas * std[layer]));
  const highest = Math.max(...benign(2), ...profile.id.map((id, layer) => id + profile.stderr[layer]));
  const unit = 10 ** Math.floor(Math.log10(highest / 6));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= highest / 6);
  const ticks = Math.ceil(highest / step);
  const pitch = (width - left - right) / profile.id.length;
  const x = (layer) => left + pitch * (layer + 0.5);
  const y = (id) => height - bottom - ((height - top - bottom) * Math.max(id, 0)) / (ticks * step);
  const points = (values) => values.map((value, layer) => `${x(layer)},${y(value)}`);
  const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);

  const chart = svg("svg", { width, height, role: "img", "aria-label": "Intrinsic dimension by layer, over the benign band" });
  for (let tick = 0; tick <= ticks; tick++) {
    const at = y(tick * step);
    chart.append(
      svg("line", { class: "grid", x1: left, x2: width - right, y1: at, y2: at }),
      label(+(tick * step).toPrecision(3), { x: left - 6, y: at + 4, "text-anchor": "end" }),
    );
  }
  for (const sigmas of [2, 1]) {
    const outline = [...points(benign(sigmas)), ...points(benign(-sigmas)).reverse()];
    chart.append(svg("polygon", { class: "band", points: outline.join(" ") }));
  }
  // A layer with no estimate leaves a gap in the curve.
  const curve = points(profile.id).map((point, layer) =>
    profile.id[layer] === null ? "" : (profile.id[layer - 1] == null ? "M" : "L") + point,
  );
  chart.append(
    svg("polyline", { class: "centre", points: points(benign(0)).join(" ") }),
    svg("path", { class: "curve", d: curve.join("") }),
    label("layer", { x: (left + width - right) / 2, y: height - 4 }),
    label("ID", { transform: `translate(11 ${(top + height - bottom) / 2}) rotate(-90)` }),
  );
  profile.id.forEach((id, layer) => {
    if (layer % Math.ceil(24 / pitch) === 0) chart.append(label(layer + 1, { x: x(layer), y: height - bottom + 16 }));
    if (id === null) return;
    const error = profile.stderr[layer] ?? 0;
    const tip = `layer ${layer + 1}: ${id.toFixed(2)} ± ${error.toFixed(2)}, benign ${Math.exp(mean[layer]).toFixed(2)}`;
    chart.append(
      svg("path", { class: "whisker", d: `M${x(layer) - 3},${y(id + error)}h6m-3,0V${y(id - error)}m-3,0h6` }),
      svg("circle", { class: "point", cx: x(layer), cy: y(id), r: 3.5 }, svg("title", {}, tip)),
    );
  });
  return chart;
}
