// Small SVG charts, drawn at the width that they are shown at so that their text keeps its size.

import { html, svg } from "./dom.js";
import { count } from "./words.js";

const HEIGHT = 170, LEFT = 38, RIGHT = 10, TOP = 20, FLOOR = HEIGHT - 24;
const LAG_TICKS = [
  ["ms", 0.001, [1, 2, 5, 10, 20, 50, 100, 200, 500]],
  ["s", 1, [1, 2, 3, 5, 10, 20, 30]],
  ["min", 60, [1, 2, 3, 5, 10, 20, 30]],
  ["h", 3600, [1, 2, 3, 6, 12]],
  ["d", 86_400, [1, 2, 4, 7, 14, 30, 90, 365]],
].flatMap(([unit, size, steps]) => steps.map((step) => [step * size, `${step} ${unit}`]));

const box = (kind, x, y, width, height, title) =>
  svg("rect", { class: kind, x, y, width: Math.max(width, 0.5), height, rx: 1.5 }, title && svg("title", {}, title));
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);

/** An empty chart with a round upper limit, and its vertical scale. */
function frame(width, description, highest, say) {
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const limit = magnitude * [1, 2, 4, 6, 8, 10].find((step) => step * magnitude >= highest * (1 - 1e-9));
  const y = (value) => FLOOR - ((FLOOR - TOP) * value) / limit;
  const grid = [0, limit / 2, limit].flatMap((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
    label(LEFT - 7, y(value) + 4, say(value), "end"),
  ]);
  const attributes = { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description };
  return [svg("svg", attributes, grid), y];
}

/** A line along the tops of bars with these edges. */
const steps = (edges, heights) =>
  svg("path", { class: "compared", d: `M${edges[0]} ${heights[0]}` + heights.map((y, i) => `V${y}H${edges[i + 1]}`).join("") });

const legend = (...entries) =>
  html("p", "legend quiet", entries.map(([kind, text]) => html("span", "", html("i", kind), text)));

export function lagCurve(rule, width) {
  const bars = rule.curve;
  // The first bar may reach down to no lag at all, which a log scale cannot show.
  const low = bars.length > 1 ? Math.max(bars[0].low, bars[1].low ** 2 / bars[1].high) : bars[0].low;
  const high = bars.at(-1).high;
  const x = (lag) => LEFT + ((width - LEFT - RIGHT) * Math.log(Math.min(Math.max(lag, low), high) / low)) / Math.log(high / low);
  const highest = Math.max(2, ...bars.flatMap((bar) => [bar.after, bar.before]));
  const [chart, y] = frame(width, `Lag curve: ${rule.sentence}`, highest, count);
  chart.prepend(box("window", x(rule.lag_low), TOP - 4, x(rule.lag_high) - x(rule.lag_low), FLOOR - TOP + 4));
  chart.append(
    ...bars.map((bar) => {
      const title = `${bar.after} after, ${bar.before} before`;
      return box("bar", x(bar.low) + 0.75, y(bar.after), x(bar.high) - x(bar.low) - 1.5, FLOOR - y(bar.after), title);
    }),
    steps([...bars.map((bar) => x(bar.low)), x(high)], bars.map((bar) => y(bar.before))),
    label(x(rule.lag), TOP - 9, `${rule.said.lag_low} to ${rule.said.lag_high}`),
  );
  let taken = 0;
  for (const [lag, text] of LAG_TICKS) {
    if (lag < low || x(lag) > width - 22 || x(lag) < taken) continue;
    chart.append(svg("line", { class: "grid", x1: x(lag), x2: x(lag), y1: FLOOR, y2: FLOOR + 5 }), label(x(lag), HEIGHT - 6, text));
    taken = x(lag) + 48;
  }
  const keys = legend(["bar", "Came this long after"], ["compared", "Came as long before"], ["window", "Expected"]);
  return html("figure", "", chart, keys);
}

/** The site's share of events in each slot, against the prior's. */
export function profile(description, shares, prior, names, width, labelEvery) {
  const say = (share) => `${Number((100 * share).toFixed(1))}%`;
  const [chart, y] = frame(width, description, Math.max(...shares, ...prior), say);
  const slot = (width - LEFT - RIGHT) / shares.length;
  const edges = [...shares, 0].map((_, index) => LEFT + index * slot);
  shares.forEach((share, index) => {
    const title = `${names[index]}: ${say(share)} here, ${say(prior[index])} in the prior`;
    chart.append(box("bar", edges[index] + 1, y(share), slot - 2, FLOOR - y(share), title));
    if (index % labelEvery === 0) chart.append(label(edges[index] + slot / 2, HEIGHT - 6, names[index]));
  });
  chart.append(steps(edges, prior.map(y)));
  return chart;
}

export const profileLegend = () => legend(["bar", "At this site"], ["compared", "The prior"]);

export function sparkline(shares) {
  const scale = 24 / Math.max(...shares);
  const bars = shares.map((share, index) => box("bar", 4 * index, 25 - share * scale, 3, 1 + share * scale));
  return svg("svg", { class: "spark", viewBox: "0 0 96 26", "aria-hidden": "true" }, bars);
}
