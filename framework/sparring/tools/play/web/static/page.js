// Shows the position that the server describes, and sends what the person does.

import { Board } from "./board.js";
import { byId, element, enable, onPress, piece, show } from "./elements.js";
import { call, keepGame, keptGame } from "./server.js";

const PAUSE_MILLISECONDS = 600; // Before a move of the agent, so that each can be followed.
const LEVEL_NAMES = { 1: "1, beginner", 5: "5, strongest" };
const LONGEST_LINE = 70; // A text with longer lines is no drawing, and may wrap.
const SHOWN_REPLIES = 6;

const board = new Board(byId("board"), choose);
let setup;
let name; // Of this tab's game.
let position;
let timer;
let queue = Promise.resolve();

// Talking to the server. Each task waits for the one before it.

function run(task) {
  queue = queue.then(task).catch(async (error) => {
    if (error.status === 409) await call("GET", `games/${name}`).then(accept, () => {});
    else if (position) drawStatus();
    show("notice", error.message);
  });
}

function change(path, body = {}) {
  const seen = position;
  run(async () => {
    if (position !== seen) return; // A double click.
    const reply = await call("POST", `games/${name}/${path}`, { version: seen.version, ...body });
    show("notice", null);
    // A text, unlike a board, would keep no trace of the person's own move, such as a roll.
    const isDrawn = reply.board || reply.picture;
    accept(reply, path === "advance" || !isDrawn ? PAUSE_MILLISECONDS : 0);
  });
}

function accept(reply, pause = 0) {
  position = reply;
  draw();
  clearTimeout(timer);
  if (position.result) return;
  if (!position.moves.length) timer = setTimeout(() => change("advance"), pause);
  else if (byId("analyze").checked) advise();
}

async function start(seat, level) {
  clearTimeout(timer);
  if (level < 5) show("status", "Setting up. A run's first game below level 5 can take a minute…");
  const reply = await call("POST", "games", { seat, level });
  if (name) await call("DELETE", `games/${name}`);
  name = reply.name;
  await keepGame(name);
  board.forget();
  show("notice", null);
  accept(reply);
}

function advise() {
  const seen = position;
  run(async () => {
    if (position !== seen || !seen.moves.length) return;
    drawAdvice(await call("POST", `games/${name}/advice`, { version: seen.version }));
  });
}

async function save() {
  const record = JSON.stringify(await call("GET", `games/${name}/record`), null, 2);
  const href = URL.createObjectURL(new Blob([record], { type: "application/json" }));
  Object.assign(element("a"), { href, download: "game.json" }).click();
}

function choose(moves, isDone) {
  if (isDone && moves.length === 1) change("move", { action: moves[0].action });
  else drawMoves(moves);
}

// Drawing.

const who = (seat) => (seat === position.seat ? "You" : setup.seats[seat]);
const signed = (value) => value.toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 2, maximumFractionDigits: 2 });

function draw() {
  const showsBoard = drawView();
  drawSeats(showsBoard && !position.picture && position.board.seats_have_colours);
  drawStatus();
  drawMoves(position.moves);
  drawHistory();
  drawAdvice(null);
  enable(byId("hint"), position.moves.length > 0);
  enable(byId("undo"), position.can_undo);
  enable(byId("save"), position.has_record);
  byId("save").title = position.has_record ? "" : "The record comes when the game is over.";
}

function drawView() {
  const { picture, text, moves } = position;
  const isOverlay = Boolean(picture && position.board?.fits_picture);
  // Beside a picture, a second board is worth its room only if it can be clicked.
  setup.hasClicks ||= moves.some((move) => move.clicks.length);
  const showsBoard = Boolean(position.board) && (!picture || setup.hasClicks);

  byId("picture").hidden = !picture;
  if (picture) byId("picture").src = picture;
  byId("board").hidden = !showsBoard;
  byId("board").classList.toggle("overlay", isOverlay);
  byId("moves").classList.toggle("minor", showsBoard && setup.hasClicks);
  if (showsBoard) {
    const { cells, columns } = position.board;
    byId("view").style.setProperty("--aspect", (columns * columns) / cells.length);
    board.draw(position.board, moves, setup.seats.map((_, seat) => who(seat)));
  }

  const isDrawn = Boolean(picture) || (showsBoard && (setup.hasClicks || !position.is_own_text));
  const isFolded = isDrawn && (setup.is_open || !position.is_own_text);
  show("text", isFolded ? null : text);
  show("folded-text", text);
  byId("text").classList.toggle("prose", (text ?? "").split("\n").some((line) => line.length > LONGEST_LINE));
  byId("text").classList.toggle("wraps", !setup.is_open || !position.is_own_text);
  byId("as-text").hidden = !(isFolded && text);
  return showsBoard;
}

function drawSeats(hasColours) {
  const chips = setup.seats.map((seatName, seat) => {
    const role = seat === position.seat ? "you" : `level ${position.level}`;
    const chip = element("li", `${seatName} (${role})`, position.movers.includes(seat) ? "to-move" : "");
    if (hasColours) chip.prepend(piece(seat));
    return chip;
  });
  byId("seats").replaceChildren(...chips);
}

function drawStatus() {
  const { result, moves, movers, history } = position;
  const turn = moves.length ? "Your turn." : `${movers.map(who).join(" and ")} is thinking…`;
  show("status", result ? result.verdict : turn);

  const lastOwn = history.findLastIndex((move) => move.seat === position.seat);
  const recent = history.slice(Math.min(lastOwn + 1, history.length - 1)).slice(-SHOWN_REPLIES);
  const turns = [];
  for (const move of recent) {
    if (turns.at(-1)?.seat !== move.seat) turns.push({ seat: move.seat, names: [] });
    turns.at(-1).names.push(move.name);
  }
  const sentences = turns.map((each) => `${who(each.seat)} played ${each.names.join(", ")}.`);
  if (result) sentences.push(`Result: ${result.scores}.`);
  byId("last").textContent = sentences.join(" ");
  byId("stage").classList.toggle("over", Boolean(result));
}

function drawMoves(moves) {
  const list = byId("moves");
  const hadFocus = list.contains(document.activeElement);
  const buttons = moves.map((move) => {
    const button = element("button", move.name);
    button.dataset.action = move.action;
    onPress(button, () => change("move", { action: move.action }));
    return button;
  });
  list.replaceChildren(...buttons);
  list.tabIndex = -1; // It holds the focus while the agent moves.
  if (hadFocus) (buttons[0] ?? list).focus({ preventScroll: true });
}

function drawHistory() {
  const list = byId("history");
  show("history-title", position.shows_moves ? "Moves" : "Your moves");
  list.start = position.earlier_moves + 1;
  list.replaceChildren(...position.history.map((move) => element("li", `${who(move.seat)}: ${move.name}`)));
  list.scrollTop = list.scrollHeight;
}

function drawAdvice(advice) {
  const find = (action) => position.moves.find((move) => move.action === action);
  const best = advice && find(advice.moves[0].action);
  board.hint(best);
  for (const button of byId("moves").children) {
    button.classList.toggle("hinted", Number(button.dataset.action) === best?.action);
  }
  byId("advice").hidden = !advice;
  if (!advice) return;

  const value = advice.value === null ? "" : ` It expects a return of ${signed(advice.value)} for you.`;
  show("value", `The agent would play ${best.name}.${value}`);
  show("share", advice.searched ? "Of its search" : "Probability");
  byId("worth").hidden = !advice.searched;
  const rows = advice.moves.map((move) => {
    const texts = [find(move.action).name, `${Math.round(100 * move.share)}%`];
    if (advice.searched) texts.push(move.value === null ? "" : signed(move.value));
    const row = element("tr");
    row.append(...texts.map((text) => element("td", text)));
    return row;
  });
  byId("best").replaceChildren(...rows);
}

// Starting.

function listen() {
  onPress(byId("hint"), advise);
  onPress(byId("undo"), () => run(() => change("undo"))); // After a move that is on its way.
  onPress(byId("save"), () => run(save));
  byId("analyze").addEventListener("change", () => (byId("analyze").checked ? advise() : drawAdvice(null)));
  byId("setup").addEventListener("submit", (event) => {
    event.preventDefault();
    run(() => start(Number(byId("seat").value), Number(byId("level").value)));
  });
  byId("moves").addEventListener("keydown", (event) => {
    if (event.key === "ArrowLeft") event.target.previousElementSibling?.focus();
    if (event.key === "ArrowRight") event.target.nextElementSibling?.focus();
  });
  document.addEventListener("keydown", (event) => {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && event.target.tagName !== "SELECT";
    if (isPlain) document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
  });
}

async function open() {
  setup = { ...(await call("GET", "setup")), hasClicks: false };
  show("title", setup.title);
  document.title = `${setup.title} - Sparring`;
  byId("seat").append(...setup.seats.map((seatName, seat) => new Option(seatName, seat)));
  byId("level").append(...setup.levels.map((level) => new Option(LEVEL_NAMES[level] ?? level, level)));
  byId("undo").hidden = !setup.is_open;

  name = await keptGame();
  const kept = name && (await call("GET", `games/${name}`).catch(() => null));
  const wasLost = Boolean(name) && !kept;
  if (kept) accept(kept);
  else await start(setup.seat, setup.level);
  if (wasLost) show("notice", "The server no longer has this tab's game, so this is a new one.");
  // A board that is guessed may leave something out.
  byId("as-text").open = !position.picture && (position.is_own_text || !setup.is_open);
  byId("seat").value = position.seat;
  byId("level").value = position.level;
  listen();
}

run(open);
