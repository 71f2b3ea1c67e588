// Every name and message becomes text nodes, so none can become markup.
export const byId = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent === text) return;
  // A long path may wrap after a slash or an underscore.
  const pieces = text.match(/[^/_]*[/_]|[^/_]+/g) ?? [];
  element.replaceChildren(...pieces.flatMap((piece) => [document.createElement("wbr"), piece]).slice(1));
}

export function setTone(element, tone) {
  for (const name of ["good", "bad", "warning", "plain"]) element.classList.toggle(name, name === tone);
}

export function make(tag, content = "", className = "") {
  const element = Object.assign(document.createElement(tag), { className });
  if (typeof content === "string") setText(element, content);
  else element.append(...content);
  return element;
}

const shown = new WeakMap();

// Built again only when the data changes, so that focus and selected text stay.
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) !== key) element.replaceChildren(...build(data));
  shown.set(element, key);
}

export function setImage(image, blob) {
  URL.revokeObjectURL(image.src);
  if (blob) image.src = URL.createObjectURL(blob);
  else image.removeAttribute("src");
  image.hidden = !blob;
}

export const when = (time) => new Date(1000 * time).toLocaleString();
export const toneOf = (verdict) => ({ live: "good", spoof: "bad" })[verdict] ?? "warning";
export const says = ({ verdict, attack, reason }) => [verdict, reason ?? attack].filter(Boolean).join(": ");
