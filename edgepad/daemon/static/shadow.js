// Where the shadow model and each door's own differ.
import { ask } from "./api.js";
import { byId, fill, make, says, when } from "./dom.js";

const REFRESH_MS = 2000;
const DIFFERENCES = 5;
let fetchedAt = -Infinity;

export async function drawShadow(status) {
  if (!status.has_shadow) return clearShadow();
  if (performance.now() - fetchedAt < REFRESH_MS) return;
  const response = await ask("v1/shadow").catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!response) return clearShadow(); // A reload has just removed it.
  const report = await response.json();
  fetchedAt = performance.now();
  byId("shadow").hidden = false;
  fill(byId("comparison"), report, ({ problem, skipped, cameras }) => [
    make("p", problem ?? `It drives nothing. Frames that it missed: ${skipped}.`, problem ? "warning" : "dim"),
    ...cameras.flatMap(comparison),
  ]);
}

export function clearShadow() {
  fetchedAt = -Infinity;
  byId("shadow").hidden = true;
  fill(byId("comparison"), null, () => []);
}

const opinion = (side) => says(side) + (side.score === null ? "" : ` (${side.score.toFixed(3)})`);

const comparison = ({ camera, shadow, frames, differ, pairs, differences }) => [
  make("h3", `${camera || "/v1/check"}: differs on ${differ} of ${frames} frames`),
  make("p", `${shadow.model}, spoof at ${shadow.threshold} and above`, "dim"),
  make("ul", pairs.map((pair) => make("li", `door ${pair.door}, shadow ${pair.shadow}: ${pair.frames}`))),
  make("ol", differences.slice(0, DIFFERENCES).map(difference), "rows"),
];

const difference = ({ time, door, shadow }) =>
  make("li", [make("span", when(time), "dim"), make("span", `door ${opinion(door)}`), make("span", `shadow ${opinion(shadow)}`)]);
