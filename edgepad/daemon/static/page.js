// Every name and message is set as textContent, so none can become markup.
const REFRESH_MS = 150;
const RETRY_MS = 1000;
const SHOWN_S = 3;

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const cards = new Map();
const verdicts = new Map();

// A fragment is never sent to the server. It leaves the address bar at once.
let token = decodeURIComponent(location.hash.replace(/^#(token=)?/, ""));
history.replaceState(null, "", location.pathname);
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
});

async function get(path, signal = AbortSignal.timeout(3000)) {
  const headers = { Authorization: `Bearer ${token.replace(/[^!-~]/g, "?")}` };
  const response = await fetch(path, { headers, signal });
  if (!response.ok) throw Object.assign(new Error(), { status: response.status });
  return response;
}

function set(element, text, style) {
  if (element.textContent !== text) element.textContent = text;
  if (style !== undefined) element.className = style;
}

function headline(camera) {
  if (camera.fault && camera.state !== "replaying") return ["Camera fault", "undecided", camera.fault];
  const last = verdicts.get(camera.camera);
  if (last && !camera.hint && (camera.in_view || performance.now() < last.until)) {
    if (last.reason === "replayed") return ["Live recording", "undecided", "opens no door"];
    if (last.verdict === "live" && performance.now() >= last.until) return ["Live", "", "expired"];
    if (last.verdict === "live") return ["Live", "live", `decided on ${last.frames} frames`];
    if (last.verdict === "spoof") return ["Spoof", "spoof", last.attack ?? ""];
    return ["Undecided", "undecided", last.reason];
  }
  if (camera.hint) return ["Waiting", "undecided", camera.hint];
  return camera.in_view ? ["Decided", "", "look away, then try again"] : ["Ready", "", ""];
}

function drawScores(part, scores, threshold) {
  const y = (score) => 38 - 36 * score;
  const dots = (wanted) =>
    scores.map((s, i) => (s !== null && wanted(s) ? `M${150 - scores.length + i} ${y(s)}h0` : "")).join("");
  part("under").setAttribute("d", dots((score) => score < threshold));
  part("over").setAttribute("d", dots((score) => score >= threshold));
  for (const end of ["y1", "y2"]) part("threshold").setAttribute(end, y(threshold));
}

async function drawPicture(image, name) {
  const response = await get(`v1/picture?camera=${encodeURIComponent(name)}`);
  const old = image.src;
  if (response.status === 200) image.src = URL.createObjectURL(await response.blob());
  image.hidden = response.status !== 200;
  if (old !== image.src) URL.revokeObjectURL(old);
}

async function drawCamera(camera, threshold) {
  if (!cards.has(camera.camera)) {
    const card = byId("camera").content.firstElementChild.cloneNode(true);
    cards.set(camera.camera, byId("cameras").appendChild(card));
  }
  const card = cards.get(camera.camera);
  const part = (name) => card.querySelector(`.${name}`);
  const [text, style, detail] = headline(camera);
  const seen = camera.latency_ms !== null;
  set(part("name"), camera.camera);
  set(part("state"), camera.state, `state ${camera.state}`);
  set(part("verdict"), text, `verdict ${style}`);
  set(part("detail"), detail);
  set(part("score"), (seen && camera.scores.at(-1)?.toFixed(3)) || "none");
  set(part("latency"), seen ? `${camera.latency_ms.toFixed(2)} ms` : "none");
  set(part("quality"), seen ? (camera.quality ?? "good") : "none");
  drawScores(part, camera.scores, threshold);
  await drawPicture(card.querySelector("img"), camera.camera);
}

function keepCards(names) {
  for (const [name, card] of cards) {
    if (!names.includes(name)) {
      URL.revokeObjectURL(card.querySelector("img").src);
      card.remove();
      cards.delete(name);
    }
  }
}

async function refresh() {
  const status = await (await get("v1/status")).json();
  const health = status.problems.length ? "degraded" : "ok";
  byId("login").hidden = true;
  set(byId("model"), `${status.model}, spoof at ${status.threshold} and above`);
  set(byId("health"), health, health);
  byId("problems").replaceChildren(
    ...status.problems.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
  byId("cameras").dataset.empty = "No camera is configured.";
  keepCards(status.cameras.map((camera) => camera.camera));
  await Promise.all(status.cameras.map((camera) => drawCamera(camera, status.threshold)));
}

// EventSource cannot send the token, so the stream is read with fetch.
async function listen() {
  const reader = (await get("v1/events", null)).body.pipeThrough(new TextDecoderStream()).getReader();
  byId("cameras").dataset.listening = true;
  for (let text = "", chunk; !(chunk = await reader.read()).done; ) {
    const messages = (text + chunk.value).split("\n\n");
    text = messages.pop();
    for (const message of messages.filter((m) => m.startsWith("event: presentation"))) {
      const event = JSON.parse(message.slice(message.indexOf("{")));
      const seconds = event.expires_at ? event.expires_at - event.time : SHOWN_S;
      verdicts.set(event.camera, { ...event, until: performance.now() + 1000 * seconds });
    }
  }
}

function stopListening() {
  byId("cameras").dataset.listening = false;
  verdicts.clear();
  return pause(RETRY_MS);
}

function showFailure(error) {
  const locked = error.status === 401;
  byId("login").hidden = !locked;
  byId("cameras").dataset.empty = "";
  set(byId("health"), locked ? (token ? "wrong token" : "needs the token") : "no answer from the daemon", "");
  // An old picture or verdict must not stand as if it were current.
  keepCards([]);
  return pause(RETRY_MS);
}

async function forever(work) {
  for (;;) await work();
}

forever(() => refresh().then(() => pause(REFRESH_MS), showFailure));
forever(() => listen().catch(() => {}).then(stopListening));
