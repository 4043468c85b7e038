// Small SVG charts, drawn at the width that they are shown at so that their text keeps its size.

import { html, svg } from "./dom.js";
import { readable } from "./readings.js";
import { clock, count, counted, dated, day, duration, timeOfDay } from "./words.js";

const HEIGHT = 170, LEFT = 50, RIGHT = 10, TOP = 20, FLOOR = HEIGHT - 24;
const LOG_ABOVE = 20; // times from the least duration to the most, past which a plain scale would flatten the usual ones
const LAG_TICKS = [
  ["ms", 0.001, [1, 2, 5, 10, 20, 50, 100, 200, 500]],
  ["s", 1, [1, 2, 3, 5, 10, 20, 30]],
  ["min", 60, [1, 2, 3, 5, 10, 20, 30]],
  ["h", 3600, [1, 2, 3, 6, 12]],
  ["d", 86_400, [1, 2, 4, 7, 14, 30, 90, 365]],
].flatMap(([unit, size, steps]) => steps.map((step) => [step * size, `${step} ${unit}`]));

const box = (kind, x, y, width, height, more) => svg("rect", { class: kind, x, y, width: Math.max(width, 0.5), height, rx: 1.5, ...more });
const bar = (x, y, width, reading, isFirst) => box(isFirst ? "bar first" : "bar", x, y, width, FLOOR - y, { "data-reading": reading });
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const level = (kind, y, width) => svg("line", { class: kind, x1: LEFT, x2: width - RIGHT, y1: y, y2: y });
const height = (share) => FLOOR - (FLOOR - TOP) * share;

/** From nothing to a round number. A scale has `y` for a value, and `ticks` of a value and its text. */
function plainScale(highest, say, unit = 1) {
  const magnitude = unit * 10 ** Math.floor(Math.log10(highest / unit));
  const limit = magnitude * [1, 2, 3, 4, 6, 8, 10].find((step) => step * magnitude >= highest * (1 - 1e-9));
  const marked = Math.round(limit / magnitude) === 3 ? [limit / 3, (2 * limit) / 3, limit] : [limit / 2, limit];
  return { y: (value) => height(value / limit), ticks: [[0, "0"], ...marked.map((value) => [value, say(value)])] };
}

function durationScale(values) {
  const [least, most] = [Math.max(Math.min(...values), 0.001), Math.max(...values, 0.002)];
  if (most / least < LOG_ABOVE) return plainScale(most, duration, [86_400, 3600, 60, 1].find((unit) => most > 2 * unit));
  const [low, high] = [least / 1.5, most * 1.2];
  const y = (value) => height(Math.log(Math.max(value, low) / low) / Math.log(high / low));
  const ticks = [];
  for (const tick of LAG_TICKS) {
    if (tick[0] >= low && tick[0] <= high && (!ticks.length || y(ticks.at(-1)[0]) - y(tick[0]) > 26)) ticks.push(tick);
  }
  return { y, ticks };
}

const dayScale = () => ({ y: (value) => height(value / 86_400), ticks: [0, 6, 12, 18].map((hour) => [3600 * hour, timeOfDay(3600 * hour)]) });

function frame(width, description, { y, ticks }) {
  const grid = ticks.flatMap(([value, text]) => [level("grid", y(value), width), label(LEFT - 7, y(value) + 4, text, "end")]);
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description }, grid);
}

/** A line along the tops of bars with these edges. */
const steps = (edges, heights) =>
  svg("path", { class: "compared", d: `M${edges[0]} ${heights[0]}` + heights.map((y, i) => `V${y}H${edges[i + 1]}`).join("") });

const legend = (...entries) =>
  html("p", "legend quiet", entries.filter(Boolean).map(([kind, text]) => html("span", "", html("i", kind), text)));

export function lagCurve(rule, width) {
  const bars = rule.curve;
  // The first bar may reach down to no lag at all, which a log scale cannot show.
  const low = bars.length > 1 ? Math.max(bars[0].low, bars[1].low ** 2 / bars[1].high) : bars[0].low;
  const high = bars.at(-1).high;
  const x = (lag) => LEFT + ((width - LEFT - RIGHT) * Math.log(Math.min(Math.max(lag, low), high) / low)) / Math.log(high / low);
  const scale = plainScale(Math.max(2, ...bars.flatMap((each) => [each.after, each.before])), count);
  const [chart, most] = [frame(width, `Lag curve: ${rule.sentence}`, scale), Math.max(...bars.map((each) => each.after))];
  chart.prepend(box("window", x(rule.lag_low), TOP - 4, x(rule.lag_high) - x(rule.lag_low), FLOOR - TOP + 4));
  chart.append(
    ...bars.map((each) => {
      const reading = `${duration(each.low)} to ${duration(each.high)}: ${each.after} after, ${each.before} before`;
      return bar(x(each.low) + 0.75, scale.y(each.after), x(each.high) - x(each.low) - 1.5, reading, each.after === most);
    }),
    steps([...bars.map((each) => x(each.low)), x(high)], bars.map((each) => scale.y(each.before))),
    label(x(rule.lag), TOP - 9, `${rule.said.lag_low} to ${rule.said.lag_high}`),
  );
  let taken = 0;
  for (const [lag, text] of LAG_TICKS) {
    if (lag < low || x(lag) > width - 22 || x(lag) < taken) continue;
    chart.append(svg("line", { class: "grid", x1: x(lag), x2: x(lag), y1: FLOOR, y2: FLOOR + 5 }), label(x(lag), HEIGHT - 6, text));
    taken = x(lag) + 48;
  }
  return readable(chart, legend(["bar", "Came this long after"], ["compared", "Came as long before"], ["window", "Expected"]));
}

/** The site's share of events in each slot, against the prior's. */
export function profile(description, counts, prior, names, width, labelEvery) {
  const say = (share) => `${Number((100 * share).toFixed(1))}%`;
  const [total, most] = [counts.reduce((sum, each) => sum + each) || 1, Math.max(...counts)];
  const scale = plainScale(Math.max(most / total, ...prior), say);
  const [chart, slot] = [frame(width, description, scale), (width - LEFT - RIGHT) / counts.length];
  const edges = [...counts, 0].map((_, index) => LEFT + index * slot);
  counts.forEach((seen, index) => {
    const reading = `${names[index]}: ${count(seen)} here (${say(seen / total)}), prior ${say(prior[index])}`;
    chart.append(bar(edges[index] + 1, scale.y(seen / total), slot - 2, reading, seen === most));
    if (index % labelEvery === 0) chart.append(label(edges[index] + slot / 2, HEIGHT - 6, names[index]));
  });
  chart.append(steps(edges, prior.map(scale.y)));
  return readable(chart);
}

export const profileLegend = () => legend(["bar", "At this site"], ["compared", "The prior"]);

/** The quantity behind an alert, case by case, against its limit and its baseline. */
export function againstLimit({ quantity, unit, points, limit, baseline, limit_name, baseline_name }, width) {
  const values = [...points.map((point) => point.value), limit, baseline].filter((value) => value !== null);
  const say = { seconds: duration, events: (value) => counted(Math.round(value), "event"), clock: timeOfDay }[unit];
  const scale = unit === "clock" ? dayScale() : unit === "events" ? plainScale(Math.max(2, ...values), count) : durationScale(values.length ? values : [1]);
  const [chart, slot] = [frame(width, quantity, scale), (width - LEFT - RIGHT) / points.length];
  if (baseline !== null) chart.append(level("compared", scale.y(baseline), width));
  if (limit !== null) chart.append(level("limit", scale.y(limit), width));
  points.forEach(({ time, value, is_alert, at_least }, index) => {
    const said = value === null ? "it did not come" : at_least ? `${say(value)}, and still waiting` : say(value);
    chart.append(svg("circle", {
      class: ["point", is_alert && "first alarm", (value === null || at_least) && "unended"].filter(Boolean).join(" "),
      cx: LEFT + (index + 0.5) * slot,
      cy: value === null ? TOP - 10 : scale.y(value),
      r: is_alert ? 5 : Math.min(3, Math.max(slot / 2, 2)),
      "data-reading": `${day(1000 * time)}, ${clock(1000 * time)}: ${said}`,
    }));
  });
  const [first, last] = [points[0], points.at(-1)].map((point) => dated(1000 * point.time));
  chart.append(points.length > 1 ? label(LEFT, HEIGHT - 6, first, "start") : "", label(width - RIGHT, HEIGHT - 6, last, "end"));
  return readable(chart, legend(
    ["point alarm", "This time"],
    points.some((point) => point.value === null && !point.is_alert) && ["point unended", "Did not come"],
    limit !== null && ["limit", `${limit_name}: ${say(limit)}`],
    baseline !== null && ["compared", `${baseline_name}: ${say(baseline)}`]));
}

export function sparkline(counts) {
  const scale = 24 / Math.max(...counts, 1);
  const bars = counts.map((seen, index) => box(seen ? "bar" : "track", 4 * index, 25 - seen * scale, 3, 1 + seen * scale));
  return svg("svg", { class: "spark", viewBox: "0 0 96 26", "aria-hidden": "true" }, bars);
}
