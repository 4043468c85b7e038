// What the daemon listens on and what it has turned away, and why there is no rule yet.

import { ask, html } from "./dom.js";
import { breakable, name, when } from "./parts.js";
import { count, counted, now, site } from "./words.js";

const RECENT = 3_600_000;
const WHY_EVERY = 10_000;
let why = { said: [], events: 0, stale: 0 };

export const needsSaying = () => !site.rules || site.rejections.some(({ time }) => now() - Date.parse(time) < RECENT);

/** The two busiest types are the pair that someone trying it out has sent. */
async function whyNoRule() {
  const [body, head] = (await ask("types", { limit: 2 })).items.map((type) => type.name);
  if (!head) return [html("p", "", body ? ["Only ", name(body), " has come, and a rule takes two types."] : "No event has come.")];
  const { reasons } = await ask("why", { body, head });
  return [html("p", "", "The busiest types are ", name(body), " and ", name(head), "."), reasons.map((reason) => html("p", "", breakable(reason)))];
}

export async function hearing() {
  if (!site.rules && (why.events !== site.events || Date.now() > why.stale)) {
    why = { events: site.events, stale: Date.now() + WHY_EVERY, said: await whyNoRule() };
  }
  return [
    !site.rules && html("div", "", html("h3", "", "Why there is no rule yet"), why.said.flat().map((line) => line.cloneNode(true))),
    html("div", "",
      html("h3", "", "Listening on"),
      html("p", "", site.topics.map((topic, index) => [index > 0 && ", ", html("code", "", breakable(topic))]), " at ", site.broker)),
    site.rejected > 0 && html("div", "",
      html("h3", "", `${counted(site.rejected, "message")} rejected`),
      site.rejections.length < site.rejected && html("p", "quiet", `The log has the causes of ${site.rejections.length ? `all but these ${count(site.rejections.length)}` : "those"}.`),
      site.rejections.toReversed().map(({ time, topic, cause }) => html("p", "message", name(topic), ": ", cause, " ", when(time)))),
  ];
}
