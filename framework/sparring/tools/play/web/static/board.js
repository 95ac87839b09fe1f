// The cells of a board. A move has one list of cells for each click that it takes.

import { element, piece } from "./elements.js";

export class Board {
  // `onChoice` gets the moves that fit the clicks so far, and whether no click is left to make.
  constructor(root, onChoice) {
    this.root = root;
    this.onChoice = onChoice;
    this.cells = [];
    this.moves = [];
    this.picked = [];
    this.columns = 0;
    root.addEventListener("keydown", (event) => this.#onKey(event));
  }

  draw(board, moves, seatNames) {
    if (board.cells.length !== this.root.children.length) this.#build(board);
    const changed = board.cells.map(
      (cell, place) => this.cells.length > 0 && cell.colour !== this.cells[place].colour,
    );
    if (changed.includes(true) || !this.cells.length) this.changed = changed;
    Object.assign(this, { cells: board.cells, moves, picked: [] });

    board.cells.forEach((cell, place) => {
      const button = this.root.children[place];
      const isEmpty = cell.colour === null;
      button.replaceChildren(isEmpty ? element("span", cell.label) : piece(cell.colour, cell.label));
      button.className = `shade-${cell.shade}`;
      button.classList.toggle("changed", this.changed[place]);
      const owner = (board.seats_have_colours && seatNames[cell.colour]) || "a piece";
      const row = Math.floor(place / this.columns) + 1;
      const content = isEmpty ? cell.label || "empty" : `${owner} ${cell.label}`;
      button.ariaLabel = `Row ${row}, column ${(place % this.columns) + 1}: ${content}`;
    });
    this.#mark();
  }

  forget() {
    this.cells = [];
  }

  hint(move) {
    const places = move?.clicks.flat() ?? [];
    this.#toggle("hinted", (place) => places.includes(place));
  }

  #build(board) {
    this.columns = board.columns;
    this.root.style.setProperty("--columns", board.columns);
    const buttons = board.cells.map((_, place) => {
      const button = element("button");
      button.tabIndex = place ? -1 : 0;
      button.addEventListener("click", () => this.#click(place));
      button.addEventListener("focus", () => this.#aim(place));
      button.addEventListener("pointerenter", () => this.#aim(place));
      button.addEventListener("pointerleave", () => this.#aim(null));
      return button;
    });
    this.root.replaceChildren(...buttons);
  }

  #fitting(clicks) {
    return this.moves.filter((move) => clicks.every((place, at) => move.clicks[at]?.includes(place)));
  }

  #click(place) {
    const isAgain = this.picked.at(-1) === place;
    const tries = isAgain ? [] : [[...this.picked, place], [place]];
    this.#pick(tries.find((clicks) => this.#fitting(clicks).length) ?? []);
  }

  #pick(clicks) {
    this.picked = clicks;
    this.#mark();
    const fitting = this.#fitting(clicks);
    const isDone = clicks.length > 0 && fitting.every((move) => move.clicks.length === clicks.length);
    this.onChoice(fitting, isDone);
  }

  #mark() {
    const next = this.#fitting(this.picked).map((move) => move.clicks[this.picked.length] ?? []);
    const live = new Set(next.flat());
    const single = new Set(next.filter((places) => places.length === 1).flat());
    const empty = this.cells.filter((cell) => cell.colour === null).length;
    // Dots say nothing where every empty cell may be taken.
    const isPlain = !this.picked.length && live.size === empty;
    const isTarget = (place) => this.picked.length > 0 || this.cells[place].colour === null;
    this.#toggle("live", (place) => live.has(place));
    this.#toggle("dotted", (place) => !isPlain && single.has(place) && isTarget(place));
    this.#toggle("picked", (place) => this.picked.includes(place));
    [...this.root.children].forEach((button, place) => {
      button.title = this.#fitting([...this.picked, place]).map((move) => move.name).join(", ");
    });
  }

  #aim(place) {
    const [move] = this.#fitting([...this.picked, place]);
    const places = move?.clicks[this.picked.length] ?? [];
    this.#toggle("aimed", (each) => places.includes(each));
  }

  #toggle(className, test) {
    [...this.root.children].forEach((button, place) => button.classList.toggle(className, test(place)));
  }

  #onKey(event) {
    if (event.key === "Escape") this.#pick([]);
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns };
    if (!(event.key in steps)) return;
    event.preventDefault();
    const buttons = [...this.root.children];
    const next = buttons[buttons.indexOf(event.target) + steps[event.key]];
    if (!next) return;
    for (const button of buttons) button.tabIndex = button === next ? 0 : -1;
    next.focus();
  }
}
