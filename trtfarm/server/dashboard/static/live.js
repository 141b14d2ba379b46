// Keeps an open page up to date. Every page also works without it.
"use strict";

const sleep = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));

async function get(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(30000) });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

// Calls `step` for as long as it returns a pause, and rests while the tab is hidden.
async function repeat(pause, step) {
  while (pause) {
    await sleep(pause);
    if (document.hidden) continue;
    const started = performance.now();
    try {
      pause = await step();
      document.body.classList.remove("stale");
    } catch {
      pause = 3;
      document.body.classList.add("stale");
    }
    // A busy server is asked less often.
    if (pause) pause = Math.max(pause, Math.min((performance.now() - started) / 200, 10));
  }
}

// Changes only what differs, so that focus, selections, scrolling and open <details> stay as they are.
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || (old.id === "log" && fresh.id === "log")) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id || old.nodeType !== Node.ELEMENT_NODE) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const before = [...old.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, index) => (index < before.length ? patch(before[index], node) : old.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

const main = document.querySelector("main");
repeat(Number(main.dataset.refresh), async () => {
  const page = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
  patch(main, page.querySelector("main"));
  document.title = page.title;
  return Number(main.dataset.refresh);
});

const log = document.getElementById("log");
if (log) {
  log.scrollTop = log.scrollHeight;
  repeat(log.dataset.more && 0.1, async () => {
    const piece = await (await get(`${location.pathname}/log?cursor=${log.dataset.cursor}`)).json();
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
    // Until the log has a line of its own, each answer holds the whole of what there is to say.
    if (log.dataset.cursor === "0") log.textContent = piece.text;
    else if (piece.text) log.append(piece.text);
    log.dataset.cursor = piece.cursor;
    if (atEnd) log.scrollTop = log.scrollHeight;
    return piece.done ? 0 : piece.more ? 0.05 : 0.7;
  });
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input")) {
    event.preventDefault();
    document.querySelector("header input[type=search]")?.focus();
  }
});
