// Asks the panel's server. panel/routes.py lists what it answers.

export const token = new URLSearchParams(location.search).get("token");

/** The server gave no answer at all. */
export class NoAnswer extends Error {}

/** Gives the response to a request. Throws an `Error` with the server's message if that has refused it. */
async function send(path, options) {
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams({ token })}`, options);
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new NoAnswer("gpubake does not answer; start the panel again, and open its new address");
  }
  if (response.ok) return response;

  const isOurs = response.headers.get("Content-Type") === "application/json";
  throw new Error(isOurs ? (await response.json()).error : `the server answered ${response.status}`);
}

export async function get(path) {
  return (await send(path, {})).json();
}

export async function post(path, fields = {}, signal = undefined) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(fields), signal })).json();
}

/** The bytes of a picture or an array that a view names, as a Blob. */
export async function fetchResource(key, signal) {
  return (await send(`/resource/${key}`, { signal })).blob();
}
