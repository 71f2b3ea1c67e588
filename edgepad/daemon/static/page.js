// The page is in one of three states: locked, unanswered, or showing the daemon's last status.
// It polls, because a browser gives one host six connections, and six tabs' streams would take all.
import { ask, hasToken, setToken } from "./api.js";
import { Card } from "./card.js";
import { byId, fill, make, setText, setTone } from "./dom.js";
import { clearHistory, drawHistory } from "./history.js";
import { clearShadow, drawShadow } from "./shadow.js";

const REFRESH_MS = 200;
const RETRY_MS = 1000;
const LATE_MS = 1000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const cards = new Map();
let unlock = () => {};
let lateness;

function showHeader(text, tone, { isLocked = false, isShown = false } = {}) {
  setText(byId("health"), text);
  setTone(byId("health"), tone);
  document.title = `edgepad: ${text}`;
  byId("login").hidden = !isLocked;
  byId("site").hidden = !isShown;
  byId("lock").hidden = !(isShown && hasToken());
}

function drawSite({ problems, cameras, doors, back_off }) {
  const views = [...cameras, ...doors];
  const names = views.map((view) => view.camera);
  fill(byId("problems"), problems, (all) => all.map((text) => make("li", text)));
  for (const [name, card] of cards) {
    if (names.includes(name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const name of names) if (!cards.has(name)) cards.set(name, new Card(name));
  fill(byId("cameras"), names, () => names.map((name) => cards.get(name).element));
  const backOffs = new Map(Object.entries(back_off));
  for (const view of views) cards.get(view.camera).draw(view, doors.includes(view), backOffs.get(view.camera));
  return names;
}

async function refresh() {
  const status = await (await ask("v1/status")).json();
  const isWell = status.problems.length === 0;
  showHeader(isWell ? "ok" : "degraded", isWell ? "good" : "warning", { isShown: true });
  const names = drawSite(status);
  byId("site").classList.remove("late");
  clearTimeout(lateness);
  lateness = setTimeout(() => byId("site").classList.add("late"), LATE_MS);
  await Promise.all([drawHistory(status, names), drawShadow(status)]);
  // A hidden tab's timers are slowed, and what it showed must not greet whoever returns.
  await (document.hidden ? Promise.race([pause(RETRY_MS), returned()]) : pause(REFRESH_MS));
}

let onReturn = () => {};
const returned = () => new Promise((resolve) => (onReturn = resolve));
document.addEventListener("visibilitychange", () => {
  byId("site").classList.add("late");
  onReturn();
});

function showFailure(error) {
  drawSite({ problems: [], cameras: [], doors: [], back_off: {} });
  clearHistory();
  clearShadow();
  if (error.status !== 401) {
    showHeader(error.status ? error.message : "no answer from the daemon", "bad");
    return pause(RETRY_MS);
  }
  showHeader("needs the token", "warning", { isLocked: true });
  setText(byId("token-error"), hasToken() ? "wrong token" : "");
  byId("token").focus();
  return new Promise((resolve) => (unlock = resolve));
}

function useToken(text) {
  setToken(text);
  setText(byId("token-error"), "");
  byId("token").value = "";
  unlock();
}

// A fragment is never sent to the server. It leaves the address bar at once.
function readFragment() {
  const text = location.hash.replace(/^#(token=)?/, "");
  if (!text) return;
  history.replaceState(null, "", location.pathname);
  try {
    useToken(decodeURIComponent(text));
  } catch {
    useToken(text);
  }
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(byId("token").value);
});
byId("lock").addEventListener("click", () => useToken(""));
addEventListener("hashchange", readFragment);
readFragment();
for (;;) await refresh().catch(showFailure);
