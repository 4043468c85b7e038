// The page: health at the top, then the panels, all polled while the tab is visible.

import { ask, html, show } from "./dom.js";
import { Panel } from "./panel.js";
import * as kinds from "./rows.js";
import { count, counted, sentence, setClock, setKinds } from "./words.js";

const POLL_EVERY = 1500;
const byId = (id) => document.getElementById(id);
const panels = Object.entries(kinds).map(([route, kind]) => new Panel(route, kind, refresh));

function showHealth(kind, word, explanation) {
  byId("health").className = `badge ${kind}`;
  show(byId("health"), word);
  byId("problem").hidden = !explanation;
  show(byId("problem"), explanation);
}

function showStatus(status) {
  setClock(status.time);
  setKinds(status);
  document.title = `edge-ne · ${status.device}`;
  show(byId("device"), status.device);
  show(byId("about"), [status.broker, status.provider, status.model && `model ${status.model}`].filter(Boolean).join(" · "));
  const offline = status.offline_sources.join(", ");
  const notes = status.problems.map(({ cause, fix }) => `${sentence(cause)}: ${fix}.`);
  if (offline) notes.push(`Nothing is expected of these while they are offline: ${offline}.`);
  if (status.problem) showHealth("bad", status.online ? "Needs attention" : "Not listening", `${sentence(status.problem)}.`);
  else showHealth("good", "Listening", notes.join(" "));
  const tile = (term, number, note, kind) =>
    html("div", kind, html("dt", "quiet", term), html("dd", "figure", count(number)), html("dd", "quiet", note));
  const refused = status.refused_expectations;
  show(byId("tiles"),
    tile("Events", status.events, counted(status.types, "type") + (status.rejected ? `, ${count(status.rejected)} rejected` : "")),
    tile("Rules", status.rules, `${count(status.alerting_rules)} alerting`),
    tile("Expected", status.expectations - status.overdue, refused ? `${count(refused)} refused` : "open now"),
    tile("Overdue", status.overdue, "missing", status.overdue ? "late" : ""));
}

function showFailure(error) {
  const away = "The device does not answer, so what is shown may be out of date. Trying again.";
  showHealth("bad", "No answer", error.refused ? `${sentence(error.message)}.` : away);
}

function refresh(panel) {
  return panel.refresh().catch(showFailure);
}

function showSection() {
  const linked = panels.find(({ route }) => location.hash === `#${route}`)?.route ?? "rules";
  // On a wide screen the side panels are always there, and have no tab.
  const chosen = document.querySelector(`nav [href="#${linked}"]`).offsetParent ? linked : "rules";
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${chosen}`);
  for (const panel of panels) panel.section.classList.toggle("current", panel.route === chosen);
}

async function poll() {
  if (!document.hidden) {
    try {
      showStatus(await ask("status"));
      await Promise.all(panels.map(refresh));
    } catch (error) {
      showFailure(error);
    }
  }
  setTimeout(poll, POLL_EVERY);
}

addEventListener("hashchange", () => {
  showSection();
  panels.forEach(refresh);
});
addEventListener("resize", () => {
  showSection();
  for (const panel of panels) panel.redrawSoon();
});
showSection();
poll();
