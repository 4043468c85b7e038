// Buttons that change something. Those that are hard to undo, or need a length, ask first.

import { ask, byId, html, show } from "./dom.js";
import { sentence, site } from "./words.js";

const ACTIONS = {
  ack: { label: "Acknowledge", done: "Acknowledged." },
  snooze: {
    label: "Snooze",
    done: "Snoozed.",
    means: "Its alerts and reminders are held back for a while. It stays open.",
    lengths: { "2h": "2 hours", "8h": "8 hours", "1d": "A day", "1w": "A week" },
  },
  accept: {
    label: "Accept as normal",
    done: "Accepted as normal.",
    means: "The incident closes, and its watches learn from what happened. Do this only if nothing is wrong.",
  },
  mute: {
    label: "Mute",
    done: "Muted. It is listed under Watched.",
    means: "The watch that raised this will never alert again, until you unmute it under Watched.",
  },
  unmute: { label: "Unmute", done: "Unmuted." },
  away: {
    label: "Away",
    done: "Set to away.",
    means: "Nobody is expected to be here. Routines and signs of life are not missed, and are not learned.",
    lengths: { "3d": "3 days", "1w": "A week", "2w": "2 weeks", "4w": "4 weeks" },
  },
  guests: {
    label: "Guests",
    done: "Set to guests.",
    means: "Odd hours and unusual bustle raise no alert, and are not learned.",
    lengths: { "1d": "A day", "3d": "3 days", "1w": "A week", "2w": "2 weeks" },
  },
  home: { label: "Back to normal", done: "Back to normal." },
  freeze: { label: "Freeze", done: "Frozen.", means: "What is normal stays as it is now, until you thaw it. Anything new raises an alert." },
  thaw: { label: "Thaw", done: "Thawed.", means: "What is normal may change again." },
};
const TOLD_FOR = 6000;
const [dialog, length] = ["confirm", "length"].map(byId);
let fading;

/** `about` holds the `incident` or the `target`. Nothing, on a page that is read-only. */
export const button = (action, about = {}) =>
  site.actions && html("button", { "data-action": JSON.stringify({ action, ...about }) }, ACTIONS[action].label);

async function send(request) {
  await ask("action", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) });
  dialog.close();
  show(byId("told"), ACTIONS[request.action].done);
  clearTimeout(fading);
  fading = setTimeout(() => show(byId("told")), TOLD_FOR);
  dispatchEvent(new Event("acted"));
}

function prepare(request) {
  const { label, means, lengths = {} } = ACTIONS[request.action];
  for (const id of ["question", "confirmed"]) show(byId(id), label);
  show(byId("means"), means);
  show(byId("refusal"));
  show(length, Object.entries(lengths).map(([value, text]) => html("option", { value }, text)));
  length.parentNode.hidden = !length.length;
  dialog.querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    attempt(length.length ? { ...request, for: length.value } : request);
  };
}

async function attempt(request) {
  try {
    await send(request);
  } catch (error) {
    show(byId("refusal"), error.refused ? `${sentence(error.message)}.` : "The device does not answer, so this may not have been done.");
    if (!dialog.open) dialog.showModal();
  }
}

byId("cancel").onclick = () => dialog.close();
addEventListener("click", ({ target }) => {
  if (!target.dataset?.action) return;
  const request = JSON.parse(target.dataset.action);
  prepare(request);
  if (ACTIONS[request.action].means) dialog.showModal();
  else attempt(request);
});
