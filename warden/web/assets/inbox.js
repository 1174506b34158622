// Keeps the inbox up to date, by fetching the page again and merging its rows.
//
// Nothing that can be pressed moves by itself: new rows go to the end, and one that has ended keeps
// its place until the reader clears it. Rows are never rebuilt, so focus and ticks stay.

const PAUSE_MS = 2000;
const PATIENCE_MS = 15000;
const LIVE = "Live, oldest first";

const part = (id, page = document) => page.getElementById(id);
const list = part("requests");
const rows = (selector = "li") => [...list.querySelectorAll(selector)];
let troubled = false;

function say(text, trouble = false) {
  troubled = trouble;
  part("news").classList.toggle("trouble", trouble);
  if (part("news").textContent !== text) part("news").textContent = text;
}

function end(row) {
  row.classList.add("ended");
  row.querySelector(".left").replaceChildren("Ended");
  const box = row.querySelector("input");
  if (!box) return;
  if (box === document.activeElement) row.querySelector("a").focus({ preventScroll: true });
  Object.assign(box, { checked: false, disabled: true });
}

// A request that was asked again has the same place and action under a new id.
function renew(row, fresh) {
  row.querySelector("a").setAttribute("href", fresh.querySelector("a").getAttribute("href"));
  const box = row.querySelector("input"), freshBox = fresh.querySelector("input");
  if (box && freshBox) box.value = freshBox.value;
}

function mergeRows(freshList) {
  const fresh = new Map([...freshList.children].map(row => [row.dataset.seq, row]));
  const last = Number(freshList.dataset.next) || Infinity;
  let ended = 0;
  for (const row of rows("li:not(.ended)")) {
    if (fresh.has(row.dataset.seq)) {
      renew(row, fresh.get(row.dataset.seq));
    } else if (Number(row.dataset.seq) <= last) {
      end(row);
      ended++;
    }
    fresh.delete(row.dataset.seq);
  }
  const added = [...fresh.values()].slice(0, Number(list.dataset.size) - list.children.length);
  list.append(...added);
  return { ended, added: added.length, heldBack: fresh.size - added.length };
}

function mergeOptions(select, fresh) {
  if (select === document.activeElement) return;
  const known = new Set([...select.options].map(option => option.value));
  for (const { value } of fresh.options) if (!known.has(value)) select.add(new Option(value));
}

// The link starts after the last row that is shown, so that it skips none that were held back.
function mergePager(more) {
  const pager = part("pages");
  if (!more || pager.firstElementChild) return;
  const target = new URL(location.href);
  target.searchParams.set("after", list.lastElementChild.dataset.seq);
  const link = { href: target, rel: "next", textContent: "Newer requests" };
  pager.append(Object.assign(document.createElement("a"), link));
}

function merge(page) {
  const before = part("count").textContent, count = part("count", page).textContent;
  const { ended, added, heldBack } = mergeRows(part("requests", page));
  for (const id of ["agent", "tool"]) mergeOptions(part(id), part(id, page));
  mergePager(heldBack > 0 || part("requests", page).dataset.next !== "0");
  part("count").textContent = count;
  part("empty").hidden = list.children.length > 0;
  part("tidy").hidden = rows(".ended").length === 0;
  document.title = `${count} · warden`;

  const news = [added && `${added} new`, ended && `${ended} ended`].filter(Boolean);
  if (news.length || count !== before) say([...news, count].join(", "));
  else if (troubled) say(LIVE);
}

async function update() {
  try {
    const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
    const reply = await fetch(location.href, options);
    if (reply.type === "opaqueredirect" || reply.status === 403) say("Signed out. Reload.", true);
    else if (!reply.ok) throw new Error(reply.statusText);
    else merge(new DOMParser().parseFromString(await reply.text(), "text/html"));
  } catch {
    say("Not updating. Trying again.", true);
  }
}

function tidy() {
  for (const row of rows(".ended")) row.remove();
  part("tidy").hidden = true;
  part("empty").hidden = list.children.length > 0;
  part("pages").replaceChildren();
}

async function keepUp() {
  if (!document.hidden) await update();
  setTimeout(keepUp, PAUSE_MS);
}

if (list) {
  part("tidy").addEventListener("click", () => {
    tidy();
    part("count").focus({ preventScroll: true });
  });
  part("tick-all")?.removeAttribute("hidden");
  part("tick-all")?.addEventListener("click", () => {
    const boxes = rows("input:enabled"), tick = boxes.some(box => !box.checked);
    for (const box of boxes) box.checked = tick;
  });
  say(LIVE);
  setTimeout(keepUp, PAUSE_MS);
}
