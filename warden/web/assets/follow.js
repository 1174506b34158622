// Follows an audit search, by fetching the page again and putting its results in place. The form is
// left alone. Without scripts the whole page is reloaded, and so the form stays hidden.

const PAUSE_MS = 2000;
const PATIENCE_MS = 60000;
const LIVE = "Following.";

const results = document.getElementById("results");
const status = document.getElementById("following");

function say(text) {
  if (status.textContent !== text) status.textContent = text;
}

// New rows would take away what the reader is copying.
const isSelected = () => !getSelection().isCollapsed && results.contains(getSelection().anchorNode);

function replace(fresh) {
  if (fresh.innerHTML === results.innerHTML || isSelected()) return;
  const focused = results.contains(document.activeElement) && document.activeElement.href;
  results.replaceChildren(...fresh.childNodes);
  [...results.querySelectorAll("a")].find(a => a.href === focused)?.focus({ preventScroll: true });
}

async function update() {
  try {
    const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
    const reply = await fetch(location.href, options);
    if (reply.type === "opaqueredirect" || reply.status === 403) return say("Signed out. Reload.");
    if (!reply.ok) throw new Error(reply.statusText);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    replace(page.getElementById("results"));
    say(LIVE);
  } catch {
    say("Not updating. Trying again.");
  }
}

async function keepUp() {
  if (!document.hidden) await update();
  setTimeout(keepUp, PAUSE_MS);
}

document.getElementById("search").hidden = false;
say(LIVE);
setTimeout(keepUp, PAUSE_MS);
