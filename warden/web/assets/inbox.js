// Keeps the inbox up to date, by fetching the page again and merging its rows.
//
// Nothing that can be pressed moves by itself: new rows go to the end, and one that has ended keeps
// its place, until the reader has the list sorted again. Until then rows are never rebuilt, so focus
// and ticks stay.

const PAUSE_MS = 2000;
const PATIENCE_MS = 15000;
const MOST_ROWS = 100; // as many as can be denied at once
const LIVE = "Live, most urgent first";

const part = (id, page = document) => page.getElementById(id);
const list = part("requests");
const rows = (selector = "li") => [...list.querySelectorAll(selector)];
const keys = parent => [...parent.children].map(row => row.dataset.key).join();
let troubled = false, latest = null;

function say(text, trouble = false) {
  troubled = trouble;
  part("news").classList.toggle("trouble", trouble);
  if (part("news").textContent !== text) part("news").textContent = text;
}

function end(row) {
  row.classList.add("ended");
  row.querySelector(".left").replaceChildren(row.dataset.seq ? "Ended" : "Unfolded");
  const box = row.querySelector("input");
  if (!box) return;
  if (box === document.activeElement) row.querySelector("a").focus({ preventScroll: true });
  Object.assign(box, { checked: false, disabled: true });
}

// A request that was asked again has the same place and action under a new id.
function renew(row, fresh) {
  row.querySelector("a")?.setAttribute("href", fresh.querySelector("a").getAttribute("href"));
  const box = row.querySelector("input"), freshBox = fresh.querySelector("input");
  if (box && freshBox) box.value = freshBox.value;
  const [parts, freshParts] = [row, fresh].map(li => li.querySelectorAll("[data-live], .left"));
  parts.forEach((old, i) => {
    const due = element => element.querySelector("time")?.dateTime ?? element.textContent;
    if (due(old) !== due(freshParts[i])) old.replaceWith(freshParts[i].cloneNode(true));
  });
}

function append(added) {
  if (added.length && !list.querySelector(".added")) {
    const heading = Object.assign(document.createElement("li"), { className: "part added" });
    heading.append(Object.assign(document.createElement("h2"), { textContent: "Added since" }));
    list.append(heading);
  }
  list.append(...added.map(row => row.cloneNode(true)));
}

function mergeRows(freshList) {
  const fresh = new Map([...freshList.children].map(row => [row.dataset.key, row]));
  const waiting = new Set(freshList.dataset.waiting.split(" "));
  let ended = 0;
  for (const row of rows("[data-key]:not(.ended)")) {
    if (fresh.has(row.dataset.key)) {
      renew(row, fresh.get(row.dataset.key));
    } else if (row.matches(".part")) {
      row.querySelector("[data-live]").replaceChildren();
    } else if (!waiting.has(row.dataset.seq)) {
      end(row);
      ended += row.matches("[data-seq]");
    }
    fresh.delete(row.dataset.key);
  }
  const added = [...fresh.values()].filter(row => !row.matches(".part"));
  const fits = rows("[data-seq]").length + added.length <= MOST_ROWS;
  if (fits) append(added);
  return { ended, added: added.length, fits };
}

function mergeOptions(select, fresh) {
  if (select === document.activeElement) return;
  const known = new Set([...select.options].map(option => option.value));
  for (const { value } of fresh.options) if (!known.has(value)) select.add(new Option(value));
}

function mergePager(page) {
  const link = part("pages").firstElementChild, fresh = part("pages", page).firstElementChild;
  if (link && fresh) link.setAttribute("href", fresh.getAttribute("href"));
  else part("pages").replaceChildren(fresh?.cloneNode(true) ?? "");
}

function sort() {
  const ticked = new Set(rows("li:has(:checked)").map(row => row.dataset.key));
  list.replaceChildren(...part("requests", latest).cloneNode(true).children);
  for (const box of rows("input")) box.checked = ticked.has(box.closest("li").dataset.key);
  mergePager(latest);
  part("tidy").hidden = true;
  part("empty").hidden = list.children.length > 0;
}

function merge(page) {
  const before = part("count").textContent, count = part("count", page).textContent;
  latest = page;
  if (list.children.length === 0) sort();
  const { ended, added, fits } = mergeRows(part("requests", page));
  for (const id of ["agent", "tool"]) mergeOptions(part(id), part(id, page));
  if (fits) mergePager(page); // else the fresh link would skip what is not shown
  part("count").textContent = count;
  part("tidy").hidden = keys(list) === keys(part("requests", page));
  document.title = `${count} · warden`;

  const news = [added && `${added} new`, ended && `${ended} ended`].filter(Boolean);
  if (news.length || count !== before) say([...news, count].join(", "));
  else if (troubled) say(LIVE);
}

async function update() {
  try {
    const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
    const address = new URL(location.href);
    for (const row of rows("[data-seq]:not(.ended)")) address.searchParams.append("seq", row.dataset.seq);
    const reply = await fetch(address, options);
    if (reply.type === "opaqueredirect" || reply.status === 403) say("Signed out. Reload.", true);
    else if (!reply.ok) throw new Error(reply.statusText);
    else merge(new DOMParser().parseFromString(await reply.text(), "text/html"));
  } catch {
    say("Not updating. Trying again.", true);
  }
}

async function keepUp() {
  if (!document.hidden) await update();
  setTimeout(keepUp, PAUSE_MS);
}

if (list) {
  part("tidy").addEventListener("click", () => {
    sort();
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
