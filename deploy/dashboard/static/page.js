"use strict";
const REFRESH_MS = 500;
const cards = [];
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString();

// Strings become text nodes, so no name can turn into markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
const row = (...cells) => element("tr", ...cells.map((cell) => element("td", cell)));

function ask(path, options = {}) {
  // From the origin, since a page that was opened with a login in its URL may not fetch relative to that.
  return fetch(new URL(path, location.origin + location.pathname), { ...options, signal: AbortSignal.timeout(3000) });
}

class Card {
  constructor(number) {
    this.path = `stations/${number}/`;
    this.root = document.querySelector("#station").content.firstElementChild.cloneNode(true);
    document.querySelector("main").append(this.root);
    this.part("form").onsubmit = (event) => {
      event.preventDefault();
      const subject = this.part("input").value.trim() || null;
      this.send({ command: "start_meal", subject }, "The next steady plate starts the meal.");
    };
    this.part(".end").onclick = () => this.send({ command: "end_meal", meal_id: this.mealId }, "The meal has ended.");
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  async send(command, done) {
    const body = JSON.stringify({ id: `page-${Date.now()}-${Math.random()}`, ...command });
    const reply = await ask(this.path + "command", { method: "POST", headers: { "Content-Type": "application/json" }, body })
      .then((response) => response.json())
      .catch(() => ({ error: "the device does not answer" }));
    this.part(".answer").textContent = reply.ok ? done : `Not done: ${reply.error}.`;
    // Left standing, the name would land on the next person's meal.
    if (reply.ok) this.part("input").value = "";
  }

  show({ name, words, notes, recent, reading, colours, curve = [] }) {
    if (reading?.meal_id && reading.meal_id !== this.mealId) this.part(".answer").textContent = "";
    this.mealId = reading?.meal_id;
    this.root.dataset.state = reading?.state ?? "off";
    this.part(".name").textContent = name;
    this.part(".source").textContent = reading && reading.source !== "live" ? `${reading.source}, not a real meal` : "";
    if (this.part(".words").textContent !== words) this.part(".words").textContent = words;
    this.part(".notes").replaceChildren(...notes.map((note) => element("li", note)));
    this.part(".start").disabled = !reading || Boolean(this.mealId);
    this.part(".end").disabled = !this.mealId;
    this.showAmounts(reading, colours);
    this.showCurve(curve);
    this.showRecent(recent);
  }

  showAmounts(reading, colours) {
    this.part(".total").hidden = !this.mealId;
    if (this.mealId) {
      const bounds = reading.state === "empty" ? "" : ` (${percent(reading.remaining_low)} to ${percent(reading.remaining_high)})`;
      const grams = reading.grams ? `, ${reading.grams.low} to ${reading.grams.high} g` : "";
      this.part(".total b").textContent = percent(reading.remaining);
      this.part(".total span").textContent = `left${bounds}${grams}`;
    }
    const isNamed = Object.keys(reading?.items ?? {}).length > 0;
    const rows = Object.entries((isNamed ? reading.items : reading?.foods) ?? {}).map(([food, { remaining }]) => {
      const bar = Object.assign(element("div"), { className: "bar" });
      Object.assign(bar.style, { width: `${100 * remaining}%`, background: colours[food] });
      return row(food, bar, percent(remaining));
    });
    this.part(".foods").replaceChildren(...rows);
  }

  showCurve(curve) {
    const [from, until] = [curve[0]?.[0], curve.at(-1)?.[0]];
    const point = (seconds, left) => `${40 + (355 * (seconds - from)) / Math.max(until - from, 1)},${110 - 100 * left}`;
    const steps = curve.flatMap(([seconds, left], index) => [point(seconds, curve[index - 1]?.[1] ?? left), point(seconds, left)]);
    this.part("polyline").setAttribute("points", steps.join(" "));
    this.part(".from").textContent = from ? clock(from) : "";
    this.part(".until").textContent = until ? clock(until) : "";
  }

  showRecent(recent) {
    const rows = recent.map((meal) => {
      const eaten = meal.status === "ok" ? `${meal.eaten_percent}% eaten${meal.low_intake ? ", low" : ""}` : `check: ${meal.reason}`;
      const source = meal.source === "live" ? "" : ` (${meal.source})`;
      return row(new Date(meal.start).toLocaleString([], { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" }), meal.subject ?? "", eaten + source);
    });
    this.part(".recent").replaceChildren(...(rows.length ? rows : [row("None yet.")]));
  }

  async showPicture(hasPicture) {
    const view = this.part(".view");
    const { top, bottom } = this.root.getBoundingClientRect();
    if (hasPicture && (bottom < 0 || top > innerHeight)) return;
    const response = hasPicture && (await ask(this.path + "view.jpg"));
    view.hidden = response?.status !== 200;
    if (view.hidden) return;
    const old = view.src;
    view.src = URL.createObjectURL(await response.blob());
    URL.revokeObjectURL(old);
  }
}

async function refresh() {
  try {
    if (document.hidden) return;
    const stations = await (await ask("stations")).json();
    for (const [number, station] of stations.entries()) (cards[number] ??= new Card(number)).show(station);
    for (const [number, station] of stations.entries()) await cards[number].showPicture(station.has_picture);
    document.querySelector("#lost").hidden = true;
  } catch {
    document.querySelector("#lost").hidden = false;
  } finally {
    setTimeout(refresh, REFRESH_MS + 100 * (cards.length - 1));
  }
}
refresh();
