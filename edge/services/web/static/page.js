// The page: health at the top, then the panels, all polled while the tab is visible.

import { ask, byId, html, show } from "./dom.js";
import { hearing, needsSaying } from "./hearing.js";
import { incidents, siteModes } from "./incidents.js";
import { Panel } from "./panel.js";
import * as rows from "./rows.js";
import * as watched from "./watched.js";
import { count, counted, sentence, setSite } from "./words.js";

const POLL_EVERY = 1500;
const tabs = [...document.querySelectorAll("nav a")];
const panels = Object.entries({ incidents, ...watched, ...rows }).map(([route, kind]) => new Panel(route, kind, refresh));
let tab;

function showHealth(kind, word, explanation) {
  byId("health").className = `badge ${kind}`;
  show(byId("health"), word);
  byId("problem").hidden = !explanation;
  show(byId("problem"), explanation);
}

function showStatus(status) {
  setSite(status);
  document.body.classList.remove("lost");
  document.title = `${status.incidents ? `(${count(status.incidents)}) ` : ""}edge-ne · ${status.device}`;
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
    tile("Incidents", status.incidents, "open now", status.incidents ? "late" : ""),
    tile("Events", status.events, counted(status.types, "type") + (status.rejected ? `, ${count(status.rejected)} rejected` : ""), "lesser"),
    tile("Rules", status.rules, `${count(status.alerting_rules)} alerting`, "lesser"),
    tile("Expected", status.waiting, refused ? `${count(refused)} refused` : "next"),
    tile("Overdue", status.missing, "missing", status.missing ? "late" : ""));
  show(byId("modes"), siteModes());
  byId("read-only").hidden = status.actions;
}

async function showHearing() {
  const section = byId("hearing");
  section.hidden = tab !== "types" && !needsSaying();
  if (section.offsetParent) show(section, await hearing());
}

function showFailure(error) {
  if (error.refused === 401) return location.reload(); // The token has changed, and the page then asks for it.
  const away = "The device does not answer, so what is shown may be out of date. Trying again.";
  showHealth("bad", "No answer", error.refused ? `${sentence(error.message)}.` : away);
  document.body.classList.add("lost");
}

function refresh(panel) {
  return panel.refresh().catch(showFailure);
}

async function refreshAll() {
  try {
    showStatus(await ask("status"));
    await Promise.all([...panels.map(refresh), showHearing()]);
  } catch (error) {
    showFailure(error);
  }
}

function showTab() {
  // On a wide screen the side panels are always there, and have no tab.
  const chosen = tabs.find((link) => link.hash === location.hash && link.offsetParent) ?? tabs[0];
  tab = chosen.hash.slice(1);
  for (const link of tabs) link.setAttribute("aria-current", link === chosen);
  for (const section of document.querySelectorAll("section")) section.classList.toggle("current", section.dataset.tabs.split(" ").includes(tab));
}

async function poll() {
  if (!document.hidden) await refreshAll();
  setTimeout(poll, POLL_EVERY);
}

addEventListener("acted", refreshAll);
addEventListener("hashchange", () => {
  showTab();
  refreshAll();
});
addEventListener("resize", () => {
  showTab();
  for (const panel of panels) panel.redrawSoon();
});
// A cookie holds the link's token by now, so it need not stay in the address bar.
history.replaceState(null, "", location.pathname + location.hash);
showTab();
poll();
