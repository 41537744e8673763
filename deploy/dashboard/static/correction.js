import { notDone, post } from "./requests.js";

const form = document.querySelector("form");
form.elements.by.value ||= localStorage.carer ?? "";

form.onsubmit = async (event) => {
  event.preventDefault();
  const changed = [...form.querySelectorAll("input")].filter((input) => input.value !== input.defaultValue || ("always" in input.dataset && input.value));
  const change = Object.fromEntries(changed.map((input) => [input.name, input.value]));
  if (form.elements.meal_ids) change.meal_ids = form.elements.meal_ids.value.split(" ");
  if (event.submitter?.name) change[event.submitter.name] = event.submitter.value;
  localStorage.carer = change.by;
  form.inert = true; // a double tap would enter the meal twice
  try {
    await post(form.dataset.path, change);
    location.replace(document.referrer.startsWith(location.origin) ? document.referrer : "meals");
  } catch (error) {
    Object.assign(form.querySelector("[role=alert]"), { textContent: notDone(error), hidden: false });
    form.inert = false;
  }
};
