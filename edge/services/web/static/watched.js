// What is watched and what is not, and how the rules chain together.

import { button } from "./actions.js";
import { html } from "./dom.js";
import { badge, breakable, name } from "./parts.js";
import { alertKind, count, counted, sentence } from "./words.js";

const MOST_WATCHES = 12;
const DEEPEST = 4;

export const watches = {
  size: 25,
  key: (thing) => thing.thing,
  summary: ({ things, watched }) => things > 0 && `${count(watched)} of ${counted(things, "thing")} watched`,
  empty: ({ q, unwatched }) => (q ? "No thing matches." : unwatched ? "Nothing is left unwatched." : "Nothing has been heard yet."),
  row: (thing) => html("div", "",
    html("p", "spread",
      name(thing.thing),
      html("span", "badges",
        thing.matters !== "normal" && badge("", `matters ${thing.matters}`),
        thing.sign_of_life && badge("", "sign of life"),
        !thing.watches.length && badge("odd", "not watched"))),
    thing.why_not && html("p", "quiet", `${sentence(thing.why_not)}.`),
    thing.watches.slice(0, MOST_WATCHES).map((watch) =>
      html("p", "watch", html("span", "quiet", alertKind(watch.kind)[1]), html("span", "", breakable(watch.alerts_when)))),
    thing.watches.length > MOST_WATCHES && html("p", "quiet", `And ${count(thing.watches.length - MOST_WATCHES)} more.`)),
};

export const muted = {
  size: 10,
  key: (each) => each.target,
  empty: () => "Nothing is muted.",
  row: ({ what, target }) => [name(what), button("unmute", { target })],
};

function step({ event, depth, body, lag, alerting, repeats }, index, steps) {
  return html("li", `depth-${Math.min(depth, DEEPEST)}${alerting ? " alerting" : ""}`,
    html("span", "",
      name(event), " ",
      body !== null && html("span", "quiet", `${lag} `, body === steps[index - 1].event ? "later" : ["after ", name(body, "")], repeats && ", and round again", " "),
      alerting && badge("good", "watched")));
}

export const chains = {
  size: 10,
  key: (chain) => chain.steps[0].event,
  empty: ({ q }) => (q ? "No chain matches." : "No rules yet, so no chains."),
  row: ({ steps, more }) => html("div", "",
    html("ol", "timeline chain", steps.map(step)),
    more > 0 && html("p", "quiet", `And ${counted(more, "more step")}.`)),
};
