import { ask, notDone, post } from "./requests.js";

const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString();

// Strings become text nodes, so no name can turn into markup.
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
const row = (...cells) => element("tr", ...cells.map((cell) => element("td", cell)));

// One table in full. What it says of names comes only from the station, so every phone says the same.
export class Card {
  constructor(root) {
    this.root = root;
    this.part("form").onsubmit = async (event) => {
      event.preventDefault();
      const [input, name] = [this.part("input"), event.submitter.value];
      const command = name === "name_meal" && !event.submitter.hidden ? name : "name_next";
      // Left standing, the name would land on the next person's meal.
      if (await this.command({ command, subject: input.value.trim(), meal_id: this.mealId })) input.value = "";
    };
    this.part(".cancel").onclick = () => this.command({ command: "name_next" });
    this.part(".start").onclick = () => this.command({ command: "start_meal" });
    this.part(".end").onclick = () => this.command({ command: "end_meal", meal_id: this.mealId });
    this.part(".remove").onclick = () => this.send(this.path("remove"), {});
    this.part(".undo").onclick = () => {
      const by = (localStorage.carer ||= prompt("Your name") ?? "");
      this.send(this.path("amend"), { meal_ids: [this.endedId], undo_end: true, by, reason: "Ended by mistake" });
    };
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  path(leaf) {
    return `${leaf}?${new URLSearchParams({ table: this.name })}`;
  }

  command(fields) {
    return this.send(this.path("command"), { id: `page-${Date.now()}-${Math.random()}`, ...fields });
  }

  async send(path, fields) {
    if (this.isSending) return false;
    this.isSending = true;
    const refusal = await post(path, fields).then(() => "", notDone);
    this.isSending = false;
    this.part(".answer").textContent = refusal;
    return !refusal;
  }

  say(selector, text) {
    if (this.part(selector).textContent !== text) this.part(selector).textContent = text;
  }

  show(table) {
    const { name, words, notes, recent, reading, colours, curve = [] } = table;
    if (name !== this.name) {
      this.part("input").value = this.part(".answer").textContent = "";
      this.part(".view").hidden = true;
    }
    [this.name, this.mealId, this.endedId] = [name, reading?.meal_id, table.ended_meal_id];
    this.root.dataset.state = reading?.state ?? "off";
    this.say(".name", name);
    this.say(".source", reading && reading.source !== "live" ? `${reading.source}, not a real meal` : "");
    this.say(".words", words);
    this.part(".notes").replaceChildren(...notes.map((note) => element("li", note)));
    this.showNames(table);
    this.part(".start").hidden = !table.can_start;
    this.part(".end").hidden = !this.mealId;
    this.part(".undo").hidden = !this.endedId;
    this.part(".remove").hidden = !table.can_be_removed;
    this.showAmounts(reading?.state === "camera_fault" ? null : reading, colours);
    this.showCurve(curve);
    this.showRecent(recent);
  }

  showNames({ reading, diner, seated }) {
    const { subject, next_subject: next, lapsed_subject: lapsed } = reading ?? {};
    this.part(".whose").hidden = !this.mealId;
    this.say(".whose b", subject ?? (diner ? `${diner}, by the seat plan` : "no name yet"));
    this.part("form").hidden = this.part(".next").hidden = !reading;
    this.part(".next").classList.toggle("lapsed", Boolean(lapsed));
    this.say(".next span", lapsed ? "No tray came within an hour, so this name has lapsed:" : "Next tray:");
    this.say(".next b", next ?? lapsed ?? (seated ? `${seated}, by the seat plan` : "no name"));
    this.part(".cancel").hidden = !(next || lapsed);
    this.say(".cancel", lapsed ? "Dismiss" : "Cancel");
    this.part("[value=name_meal]").hidden = !this.mealId || Boolean(subject);
  }

  showAmounts(reading, colours) {
    this.part(".total").hidden = !reading?.meal_id;
    if (reading?.meal_id) {
      const bounds = reading.state === "empty" ? "" : ` (${percent(reading.remaining_low)} to ${percent(reading.remaining_high)})`;
      const grams = reading.grams ? `, ${reading.grams.low} to ${reading.grams.high} g` : "";
      this.say(".total b", percent(reading.remaining));
      this.say(".total span", `left${bounds}${grams}`);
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
    this.part(".curve").hidden = !curve.length;
    this.part("polyline").setAttribute("points", steps.join(" "));
    this.say(".from", from ? clock(from) : "");
    this.say(".until", until ? clock(until) : "");
  }

  showRecent(recent) {
    // Links that were replaced twice a second could not be tapped.
    if (this.recent === JSON.stringify(recent)) return;
    this.recent = JSON.stringify(recent);
    const rows = recent.map(({ when, subject, words, link }) => row(when, Object.assign(element("a", subject ?? "Claim"), { href: link }), words));
    this.part(".recent").replaceChildren(...(rows.length ? rows : [row("None yet.")]));
  }

  async showPicture(hasPicture) {
    const view = this.part(".view");
    const response = hasPicture && (await ask(this.path("view.jpg")));
    const old = view.src;
    if (response?.status === 200) view.src = URL.createObjectURL(await response.blob());
    view.hidden = response?.status !== 200;
    URL.revokeObjectURL(old);
  }
}
