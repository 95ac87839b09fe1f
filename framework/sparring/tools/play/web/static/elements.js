// The only place that puts the game's words into the page, and it does so as text.

const COLOURS = 8;

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function show(id, text) {
  byId(id).textContent = text ?? "";
  byId(id).hidden = !text;
}

export function piece(colour, label = "") {
  return element("span", label, `piece colour-${colour % COLOURS}`);
}

// A button that is really disabled would lose the keyboard's focus.
export function enable(button, isEnabled) {
  button.setAttribute("aria-disabled", String(!isEnabled));
}

export function onPress(button, action) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") !== "true") action();
  });
}
