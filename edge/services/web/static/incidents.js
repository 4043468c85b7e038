// What is wrong now: each incident with its cause, the events around it, and what can be done.

import { button } from "./actions.js";
import { againstLimit } from "./charts.js";
import { ask, html } from "./dom.js";
import { badge, breakable, name, when } from "./parts.js";
import { alertKind, clock, count, counted, dated, day, now, sentence, site } from "./words.js";

const MOST_NAMED = 8;
const ENDINGS = { accepted: "accepted as normal", new_normal: "now normal", retired: "no longer watched", expired: "closed" };

const isSnoozed = (incident) => Date.parse(incident.snoozed_until) > now();

function timeline({ timeline: moments, kind }) {
  const rows = moments.map(({ time, event, role }, index) =>
    html("li", role,
      html("time", "quiet", (!index || day(time) !== day(moments[index - 1].time)) && `${day(time)}, `, clock(time)),
      html("span", "",
        event === null ? badge(...alertKind(kind)) : name(event, role === "other" ? "" : "name"),
        role === "body" && html("span", "quiet", " began the wait"))));
  return html("div", "", html("h3", "", "Around it ", html("span", "quiet", `in ${site.timezone}`)), html("ol", "timeline", rows));
}

function spread({ subjects, latest }) {
  const named = subjects.slice(0, MOST_NAMED).map((subject, index) => [index > 0 && ", ", name(subject)]);
  return html("div", "",
    subjects.length > 1 && [
      html("h3", "", "It concerns"),
      html("p", "", named, subjects.length > MOST_NAMED && ` and ${count(subjects.length - MOST_NAMED)} more`)],
    latest.length > 0 && [
      html("h3", "", "Since then"),
      latest.map((alert) => html("p", "message", breakable(alert.message), " ", when(alert.time)))]);
}

function answers(incident) {
  const about = { incident: incident.id };
  if (incident.state === "closed") return html("p", "reasons quiet", `Incident ${incident.id} closed on ${dated(incident.closed)}.`);
  if (!site.actions) {
    return html("p", "reasons quiet",
      "Answer it with ", html("code", "", `edge-ne ack ${incident.id}`), ", or from here once the daemon has ", html("code", "", "--actions"), ".");
  }
  return html("div", "buttons",
    !incident.acknowledged && button("ack", about), button("snooze", about), button("accept", about), incident.first?.rule && button("mute", about));
}

export const incidents = {
  size: 20,
  opensFirst: true,
  key: (incident) => incident.id,
  version: (incident) => JSON.stringify(incident),
  empty({ closed }) {
    if (closed) return "No incident has closed yet.";
    return site.problem ? "No incident is open, but edge-ne cannot do its job, so one may go unseen." : "No incident is open.";
  },
  row: (incident) => html("div", "",
    html("p", "spread",
      html("span", "badges",
        badge(incident.state === "open" && incident.severity !== "info" ? "bad" : "", alertKind(incident.kind)[1]),
        incident.severity !== "warning" && badge(incident.severity === "critical" ? "bad" : "", incident.severity),
        incident.muted && badge("", "muted"),
        incident.alerts > 1 && badge("", counted(incident.alerts, "alert")),
        incident.state === "closed"
          ? badge("good", ENDINGS[incident.ending] ?? "over")
          : [incident.acknowledged && badge("good", "acknowledged"), isSnoozed(incident) && badge("odd", `snoozed until ${dated(incident.snoozed_until)}`)]),
      when(incident.opened)),
    html("p", "cause", breakable(incident.message))),
  async detail({ id }, width) {
    const incident = await ask("incident", { id });
    const plot = incident.plot?.points.length > 0 && incident.plot;
    return [
      answers(incident),
      html("div", "", plot && [html("h3", "", breakable(plot.quantity)), againstLimit(plot, width)]),
      incident.timeline.length > 0 && timeline(incident),
      spread(incident),
    ];
  },
};

/** Whether the site is away or frozen, and the buttons that change that. */
export function siteModes() {
  const mode = site.mode === "home" ? "Watching as usual" : `${sentence(site.mode)} until ${dated(site.mode_until)}`;
  return [
    html("p", "quiet", `${mode}. What is normal ${site.frozen ? "is frozen" : "is still learned"}.`),
    html("div", "buttons", site.mode === "home" ? [button("away"), button("guests")] : button("home"), button(site.frozen ? "thaw" : "freeze")),
  ];
}
