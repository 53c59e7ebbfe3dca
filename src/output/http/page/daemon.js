// Asks the daemon, but only while the page can be seen, and knows whether it answers.

const STATUS_EVERY_MS = 400;
// How long to wait for a status, by the state of the connection. While it is live, the waits add up to less than 3 s.
// While it is refused, the browser may be showing its login box, which goes away when the request is given up.
const STATUS_PATIENCE_MS = { opening: 4000, live: 1800, lost: 3000, refused: 60_000 };
const PROBE_PATIENCE_MS = { opening: 1000, live: 300, lost: 1000, refused: 1000 };
const SECOND_PATIENCE_MS = 400;
// The daemon may wait longer than this for a slow rig's frame, but it keeps the frame for the next request.
const PATIENCE_MS = 4000;
const RETRY_AFTER_MS = 1000;
const STREAM_LAG_MS = 2500;

// `state` is opening, live, lost or refused. `epoch` grows whenever something may have been missed.
export const connection = { state: "opening", epoch: 0 };

const requests = new Set();
let stream = null;
let heardAt = 0;

// An address with a login in it cannot be fetched, so the login is left to the browser.
export const address = (path) => new URL(path, location.origin + location.pathname).href;

const sleep = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

// The patience covers the body too, since a network can drop in the middle of one.
async function ask(path, read, { patience = PATIENCE_MS, credentials = "same-origin" } = {}) {
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(), patience);
  requests.add(request);
  try {
    const response = await fetch(address(path), { signal: request.signal, credentials });
    if (!response.ok) throw Object.assign(new Error(`${path} answered ${response.status}`), { code: response.status });
    return await read(response);
  } finally {
    clearTimeout(timer);
    requests.delete(request);
  }
}

// These give null on a failure. The status tells of its cause.
export const askJson = (path) => ask(path, (response) => response.json()).catch(() => null);
export const askBytes = (path) => ask(path, (response) => response.arrayBuffer()).catch(() => null);

// Does `work` again and again while the daemon answers. It returns false when it has failed, and is then slowed.
export async function repeat(milliseconds, work) {
  for (;;) {
    const pause = sleep(milliseconds);
    const isDue = !document.hidden && connection.state === "live";
    const outcome = isDue ? await work().catch(reportError) : true;
    if (outcome === false) await sleep(RETRY_AFTER_MS);
    await pause;
  }
}

function closeStream() {
  stream?.close();
  stream = null;
}

// A stream on a dead connection reports no error. It shows only in that the status tells of messages which never came.
function keepStream(status, onMessage) {
  const silence = performance.now() - heardAt;
  const isBehind = status.last_message_s !== null && silence > 1000 * status.last_message_s + STREAM_LAG_MS;
  if (stream && !isBehind) return;
  closeStream();
  heardAt = performance.now();
  stream = new EventSource(address("messages"));
  stream.onopen = () => (connection.epoch += 1);
  stream.onerror = closeStream;
  stream.onmessage = ({ data }) => {
    heardAt = performance.now();
    onMessage(JSON.parse(data));
  };
}

// A browser that shows its login box holds back the 401, so the request seems unanswered. One without the login
// brings up no box, and tells the two cases apart.
async function wantsLogin() {
  const options = { patience: PROBE_PATIENCE_MS[connection.state], credentials: "omit" };
  return ask("healthz", () => false, options).catch((error) => error.code === 401);
}

async function askStatus(patience) {
  try {
    return { state: "live", status: await ask("status", (response) => response.json(), { patience }) };
  } catch (error) {
    // To go on after a 401 would bring back the login box that the user has just dismissed.
    if (error.code === 401) return { state: "refused", status: null, isFinal: true };
    return { state: "lost", status: null, isUnanswered: error.name === "AbortError" };
  }
}

async function examine() {
  const first = await askStatus(STATUS_PATIENCE_MS[connection.state]);
  const mayBeHeldBack = first.isUnanswered && !document.hidden && (await wantsLogin());
  if (!mayBeHeldBack) return first;
  // The network works now, so the first request may only have met a gap in it.
  const second = await askStatus(SECOND_PATIENCE_MS);
  return second.isUnanswered ? { state: "refused", status: null } : second;
}

function enter(state) {
  if (state === "live" && connection.state !== "live") connection.epoch += 1;
  connection.state = state;
  if (state === "live") return;
  // A browser has six connections to a host, and dead ones must not use them up.
  closeStream();
  for (const request of requests) request.abort();
}

// `onStatus` gets each status, or null when none came.
export async function watch(onStatus, onMessage) {
  document.addEventListener("visibilitychange", closeStream);
  for (;;) {
    const pause = sleep(STATUS_EVERY_MS);
    if (!document.hidden) {
      const { state, status, isFinal } = await examine();
      enter(state);
      if (status && !document.hidden) keepStream(status, onMessage);
      // A fault in showing one status must not leave the page frozen on it.
      await Promise.resolve(status).then(onStatus).catch(reportError);
      if (isFinal) return;
    }
    await pause;
  }
}
