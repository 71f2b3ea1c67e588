// One camera or door, drawn from the daemon's description of it and from nothing else.
import { ask } from "./api.js";
import { drawCommissioning, listenToCommissioning } from "./commissioning.js";
import { byId, fill, make, setImage, setText, setTone } from "./dom.js";

export class Card {
  #picture = { wanted: null, shown: null, isLoading: false };

  constructor(name) {
    this.name = name;
    this.element = byId("camera").content.firstElementChild.cloneNode(true);
    listenToCommissioning(this.#part, name);
    // If it fails, the back-off stays on the page, which says all that is needed.
    this.#part("clear").onclick = () => ask("v1/back-off", { camera: name }, "DELETE").catch(() => {});
  }

  #part = (name) => this.element.querySelector(`.${name}`);

  draw(view, isDoor, backOff) {
    const part = this.#part;
    const isSeen = view.latency_ms !== null;
    const isDegraded = view.state === "running" && view.degraded;
    setText(part("name"), view.camera);
    setText(part("state"), isDegraded ? "degraded" : isDoor ? "posted frames" : view.state);
    setTone(part("state"), view.state === "running" && !view.fault && !isDegraded ? "good" : "warning");
    setText(part("verdict"), view.headline.text);
    setTone(part("verdict"), view.headline.tone);
    setText(part("detail"), view.headline.detail);
    setText(part("advice"), view.headline.advice);
    setText(part("degraded"), view.degraded ?? "");
    setText(part("latency"), isSeen ? `${view.latency_ms.toFixed(2)} ms` : "none");
    setText(part("quality"), isSeen ? (view.quality ?? "good") : "none");
    setText(part("model"), `${view.model}, spoof at ${view.threshold} and above`);
    fill(part("eyes"), view.eyes, (eyes) => eyes.map(eyeRow));
    part("back-off").hidden = !backOff;
    setText(part("strikes"), backOff ? backOffText(backOff) : "");
    part("view").hidden = isDoor;
    this.#drawScores(view.scores, view.threshold);
    this.#drawPicture(view.picture);
    drawCommissioning(part, view);
  }

  remove() {
    this.#drawPicture(null);
    this.element.remove();
  }

  #drawScores(scores, threshold) {
    const y = (score) => 38 - 36 * score;
    const dots = (wanted) =>
      scores.map((s, i) => (s !== null && wanted(s) ? `M${150 - scores.length + i} ${y(s)}h0` : "")).join("");
    this.#part("under").setAttribute("d", dots((score) => score < threshold));
    this.#part("over").setAttribute("d", dots((score) => score >= threshold));
    for (const end of ["y1", "y2"]) this.#part("threshold").setAttribute(end, y(threshold));
  }

  async #drawPicture(serial) {
    const picture = this.#picture;
    const image = this.element.querySelector("img");
    // Twenty doors cost only as much as those on the screen.
    const { top, bottom } = this.#part("view").getBoundingClientRect();
    picture.wanted = document.hidden || bottom < 0 || top > innerHeight ? null : serial;
    if (picture.wanted === null) setImage(image, (picture.shown = null));
    if (picture.isLoading || picture.wanted === picture.shown) return;
    picture.isLoading = true;
    const blob = await ask("v1/picture", { camera: this.name })
      .then((response) => (response.status === 200 ? response.blob() : null))
      .catch(() => null);
    picture.isLoading = false;
    picture.shown = blob && picture.wanted !== null ? serial : null;
    setImage(image, picture.shown === null ? null : blob);
  }
}

const backOffText = ({ strikes }) =>
  `Back-off after ${strikes} suspect look${strikes === 1 ? "" : "s"}: it asks for a clearer eye.`;

function eyeRow(eye, index, eyes) {
  const name = [eyes.length > 1 && `${index + 1}.`, eye.eye, "eye"].filter(Boolean).join(" ");
  const score = eye.score === null ? "no score" : `score ${eye.score.toFixed(3)}`;
  // With one eye, the line below gives the same hint.
  const text = eye.score === null && eyes.length === 1 ? "" : eye.text;
  return make("li", [make("span", name, "dim"), make("span", score, `score ${eye.tone}`), make("span", text)]);
}
