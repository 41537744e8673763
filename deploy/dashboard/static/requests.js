export class Refusal extends Error {}
export class LoggedOut extends Error {}

export async function ask(path, options = {}) {
  // From the origin, since a page that was opened with a login in its URL may not fetch relative to that.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(3000), ...options });
  if (response.status === 401 || response.status === 429) throw new LoggedOut("the password has changed; load the page again");
  return response;
}

export async function post(path, fields) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, signal: AbortSignal.timeout(25000) };
  const reply = await (await ask(path, { ...options, body: JSON.stringify(fields) })).json();
  if (!reply.ok) throw new Refusal(reply.error);
}

export function notDone(error) {
  const isKnown = error instanceof Refusal || error instanceof LoggedOut;
  return `Not done: ${isKnown ? error.message.replace(/\.$/, "") : "the device does not answer"}.`;
}
