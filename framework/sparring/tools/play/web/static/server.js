// Calls the server, and remembers which of its games is this tab's.

const KEY = "sparring-game";
const CLAIM_MILLISECONDS = 700; // A page that is being reloaded lets go within this time.

export async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new Error("The server does not answer. Is sparring play still running?");
  }
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

export function keepGame(name) {
  sessionStorage.setItem(KEY, name);
  return claim(name);
}

// A duplicated tab has a copy of the storage, so the lock decides whose game it is.
export async function keptGame() {
  const name = sessionStorage.getItem(KEY);
  return name && (await claim(name)) ? name : null;
}

function claim(name) {
  return new Promise((resolve) => {
    const holdForever = () => new Promise(() => resolve(true));
    const signal = AbortSignal.timeout(CLAIM_MILLISECONDS);
    navigator.locks.request(name, { signal }, holdForever).catch(() => resolve(false));
  });
}
