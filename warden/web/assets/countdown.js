// Counts down the time that requests have left. It starts from the warden's figure, so a device
// whose clock is wrong still shows the right one.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const UNITS = [[DAY, "d"], [HOUR, "h"], [MINUTE, "m"], [SECOND, "s"]];
const ends = new WeakMap();

// As page_put_time_left() writes it.
function words(ms) {
  let rest = ms - ms % (ms >= 2 * MINUTE ? MINUTE : SECOND);
  const parts = [];
  for (const [size, unit] of UNITS) {
    if (rest >= size) parts.push(Math.floor(rest / size) + unit);
    rest %= size;
  }
  return parts.slice(0, 2).join("") || "no time";
}

// The page reloads by itself then, but not while the device sleeps or is offline.
function expire() {
  for (const part of document.querySelectorAll("[data-while-waiting], .headline .left")) part.remove();
  Object.assign(document.querySelector(".headline .status"), { className: "status expired", textContent: "Expired" });
}

function tick() {
  for (const time of document.querySelectorAll("time[data-left]")) {
    if (!ends.has(time)) ends.set(time, Date.now() + Number(time.dataset.left));
    const left = Math.max(ends.get(time) - Date.now(), 0);
    if (time.textContent !== words(left)) time.textContent = words(left);
    time.parentElement.classList.toggle("soon", left < 5 * MINUTE);
    if (left === 0 && time.closest(".headline")) expire();
  }
}

tick();
setInterval(tick, SECOND);
