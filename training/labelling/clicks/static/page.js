"use strict";
const part = (selector) => document.querySelector(selector);
let page = { number: 0, photos: 1 };
let points = [];
let choice = 0;
let isTinted = true;
let pictures = 0;
let queue = Promise.resolve();

// One after another, each on the page that the last one left, so that no quick click is lost.
function inTurn(work) {
  queue = queue.then(async () => {
    document.body.ariaBusy = true;
    await work().catch((error) => {
      part("#status").textContent = `Not done: ${error instanceof TypeError ? "platewatch does not answer." : error.message}`;
    });
    document.body.ariaBusy = false;
  });
}

async function send(action, change = {}, number = page.number) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  const response = await fetch(`photos/${number}/${action}`, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  page = answer;
  points = change.points ?? [];
  choice = change.choice ?? 0;
  await show();
}

async function show() {
  const image = part("img");
  image.src = `photos/${page.number}/picture.jpg?${isTinted ? "tinted" : "plain"}=${pictures++}`;
  await image.decode();
  image.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  part("h1").textContent = page.name;
  part("#progress span").textContent = `${page.done} of ${page.photos} photos done`;
  Object.assign(part("progress"), { value: page.done, max: page.photos });
  part("#status").textContent = status();
  part("#classes").replaceChildren(...page.classes.map(classButton));
  part("input").value = page.proposed_class === null ? (page.proposed_name ?? "") : "";
  part("fieldset").disabled = !points.length;
  part("#finish").disabled = points.length > 0;
  part("#undo").disabled = !page.can_undo;
}

function status() {
  if (points.length) return page.proposed_name ? `Proposed: ${page.proposed_name}` : "Choose its class.";
  if (page.done === page.photos) return "Every photo is done and saved.";
  return page.is_done ? "This photo is done." : "";
}

function classButton({ name, colour }, label) {
  const button = Object.assign(document.createElement("button"), { textContent: name, onclick: () => paint(name) });
  button.style.setProperty("--colour", colour);
  button.classList.toggle("proposed", label === page.proposed_class);
  return button;
}

const paint = (name) => inTurn(() => send("paint", { name }));
const turn = (step) => inTurn(() => send("outline", {}, (page.number + step + page.photos) % page.photos));

function clicked(event, isInside) {
  event.preventDefault();
  const { left, top, width, height } = part("img").getBoundingClientRect();
  const share = (offset, length) => Math.min(Math.max(offset / length, 0), 1);
  const point = { x: share(event.clientX - left, width), y: share(event.clientY - top, height), is_inside: isInside };
  inTurn(async () => {
    if (!isInside && !points.length) return;
    part("#status").textContent = "Looking…";
    await send("outline", { points: event.shiftKey || !isInside ? [...points, point] : [point] });
  });
}

part("img").onclick = (event) => clicked(event, true);
part("img").oncontextmenu = (event) => clicked(event, false);
part("form").onsubmit = (event) => {
  event.preventDefault();
  paint(part("input").value);
};
part("#other").onclick = () => inTurn(() => send("outline", { points, choice: choice + 1 }));
part("#cancel").onclick = () => turn(0);
part("#undo").onclick = () => inTurn(() => send("undo"));
part("#back").onclick = () => turn(-1);
part("#skip").onclick = () => turn(1);
part("#finish").onclick = () => {
  const number = page.number; // a double click must not pass the next photo unseen
  inTurn(async () => {
    if (page.number !== number) return;
    await send("finish");
    if (page.next !== null) await send("outline", {}, page.next);
  });
};

const KEYS = { Enter: ".proposed", o: "#other", Escape: "#cancel", d: "#finish", z: "#undo", ArrowLeft: "#back", ArrowRight: "#skip" };
document.onkeydown = (event) => {
  if (event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey || event.repeat) return;
  const button = KEYS[event.key] && part(KEYS[event.key]);
  if (button) {
    event.preventDefault();
    button.click();
  } else if (event.key === "t") {
    isTinted = !isTinted;
    inTurn(show);
  }
};
turn(0);
