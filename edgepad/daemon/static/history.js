// The list of recent presentations, and the picture of an alarm.
import { ask } from "./api.js";
import { byId, fill, make, says, setImage, setText, toneOf, when } from "./dom.js";

// A picture is stored a moment after its alarm, and deleted when it is old.
const REFRESH_MS = 2000;
const alarm = byId("alarm");
let fetched = { key: null, at: 0 };
let viewing = null;

alarm.addEventListener("close", () => setImage(alarm.querySelector("img"), null));

export async function drawHistory(status, names) {
  const cameras = byId("of-camera");
  const chosen = cameras.value;
  fill(cameras, names, () => [new Option("all", ""), ...names.map((name) => new Option(name, name))]);
  if (cameras.value !== chosen && names.includes(chosen)) cameras.value = chosen;
  const query = { camera: cameras.value, verdict: byId("of-verdict").value };
  const key = JSON.stringify([query, status.latest_presentation]);
  if (key === fetched.key && performance.now() - fetched.at < REFRESH_MS) return;
  const { presentations } = await (await ask("v1/presentations", query)).json();
  fetched = { key, at: performance.now() };
  fill(byId("presentations"), presentations, (all) => all.map(row));
}

export function clearHistory() {
  fetched.key = null;
  fill(byId("presentations"), [], () => []);
  alarm.close();
}

function row(past) {
  const score = past.score !== null && `score ${past.score.toFixed(3)}`;
  const threshold = past.threshold !== null && `threshold ${past.threshold}`;
  const cells = [
    make("span", when(past.time), "dim"),
    make("span", past.camera, "where"),
    make("span", says(past), `what ${toneOf(past.verdict)}`),
    make("span", [score, threshold, past.model, past.ref].filter(Boolean).join(", "), "why dim"),
  ];
  if (past.picture) cells.push(Object.assign(make("button", "Picture"), { onclick: () => show(past) }));
  return make("li", cells);
}

async function show(past) {
  const caption = `${past.camera}, ${when(past.time)}, ${says(past)}. Id ${past.id}`;
  viewing = past;
  setText(byId("alarm-caption"), caption);
  alarm.showModal();
  try {
    const blob = await (await ask(`v1/presentations/${encodeURIComponent(past.id)}/picture`)).blob();
    if (alarm.open && viewing === past) setImage(alarm.querySelector("img"), blob);
  } catch (error) {
    if (viewing === past) setText(byId("alarm-caption"), `${caption}: ${error.message}`);
  }
}
