// The steps, counts and report of commissioning. The daemon holds them, so every tab agrees.
import { ask } from "./api.js";
import { fill, make, setText, when } from "./dom.js";

const INSTRUCTIONS = {
  aim: "Aim and focus the camera until the picture is good. Nothing is counted yet.",
  honest: "Have people look into the camera, and away between looks. Show no attack.",
  attacks: "Show each attack, and take it away between tries. Keep real eyes out of view.",
};
const NEXT = { aim: ["honest", "attacks"], honest: ["attacks"], attacks: ["honest"] };

export function listenToCommissioning(part, camera) {
  part("commissioning").addEventListener("click", async ({ target: { dataset: { step } } }) => {
    if (!step) return;
    try {
      if (step === "cancel") await ask("v1/commissioning", { camera }, "DELETE");
      else await ask("v1/commissioning", { camera, step }, "POST");
      setText(part("refusal"), "");
    } catch (error) {
      setText(part("refusal"), error.status ? error.message : "no answer; try again");
    }
  });
}

export function drawCommissioning(part, { commissioning: trial, report, baseline, model }) {
  const offered = trial ? [...NEXT[trial.step], "finish", "cancel"] : ["aim", report && "cancel"];
  for (const button of part("commissioning").querySelectorAll("button")) {
    button.hidden = !offered.includes(button.dataset.step);
    if (button.dataset.step === "cancel") setText(button, trial ? "Cancel" : "Close the report");
  }
  setText(part("instruction"), trial ? INSTRUCTIONS[trial.step] : standing(baseline, model));
  setText(part("counts"), trial ? counts(trial) : "");
  fill(part("report"), report, (data) => (data ? reportParts(data) : []));
}

function standing(baseline, model) {
  if (!baseline) return "Not commissioned.";
  return `Commissioned ${when(baseline.time)}${baseline.model === model ? "" : ", with another model"}.`;
}

const counts = ({ honest, attacks, needed }) =>
  `Honest looks: ${honest.looks} of ${needed}, ${honest.live} let in. ` +
  `Attacks: ${attacks.looks}, ${attacks.live} passed.`;

function reportParts({ passed, findings, advice }) {
  const finding = (item) =>
    item.passed === false ? make("li", `Fails. ${item.text}`, "bad") : make("li", item.text);
  return [
    make("h3", passed ? "Pass" : "Fail", passed ? "good" : "bad"),
    make("ul", findings.map(finding)),
    ...(advice.length ? [make("h3", "What to do"), make("ul", advice.map((text) => make("li", text)))] : []),
  ];
}
