import { Card, element } from "./card.js";
import { ask, LoggedOut } from "./requests.js";

const REFRESH_MS = 500;
const [list, lost, card] = [document.querySelector("#tiles"), document.querySelector("#lost"), new Card(document.querySelector("section"))];
const tiles = new Map();
let heardAt = new Date();
let tapped = null;

const chosen = () => new URLSearchParams(location.hash.slice(1)).get("table");

function newTile(name) {
  const link = Object.assign(element("a", element("b", name), element("span"), element("span")), { href: `#${new URLSearchParams({ table: name })}` });
  link.onclick = () => void (tapped = name);
  return element("li", link);
}

function showTiles(tables, shown) {
  const items = tables.map(({ name, state, attention, resident, words }) => {
    if (!tiles.has(name)) tiles.set(name, newTile(name));
    const link = tiles.get(name).firstChild;
    Object.assign(link.dataset, { state, attention });
    link.ariaCurrent = name === shown;
    [link.children[1].textContent, link.children[2].textContent] = [resident, words];
    return tiles.get(name);
  });
  if (items.length !== list.children.length || items.some((item, index) => item !== list.children[index])) list.replaceChildren(...items);
  list.hidden = tables.length < 2;
}

async function refresh() {
  const { tables, table } = await (await ask(`tables?${new URLSearchParams({ table: chosen() ?? "" })}`)).json();
  showTiles(tables, table?.name);
  card.root.hidden = !table;
  Object.assign(lost, { hidden: tables.length > 0, textContent: "No table has been heard from yet." });
  heardAt = new Date();
  if (!table) return;
  card.show(table);
  if (table.name === tapped) {
    card.root.scrollIntoView();
    tapped = null;
  }
  await card.showPicture(table.has_picture);
}

function hideAll(...words) {
  list.hidden = card.root.hidden = true;
  lost.replaceChildren(...words);
  lost.hidden = false;
}

// A phone that comes out of a pocket must not show the last hour's figures.
document.onvisibilitychange = () => document.hidden && (list.hidden = card.root.hidden = true);

for (;;) {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error instanceof LoggedOut) break;
    hideAll(`No connection to the device since ${heardAt.toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" })}.`);
  }
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
hideAll("The password has changed. ", Object.assign(element("a", "Sign in again"), { href: location.origin + location.pathname }));
