// Talk to the server. Every failure becomes an Error whose message can be shown as it is.

import { sentence } from "./words.js";

const token = new URLSearchParams(location.search).get("token");

/** What the server last said of the gallery. */
export const gallery = {};

/** Options: `query` and `form` are objects, `json` is the body. */
export async function request(method, path, { query = {}, form, json } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  if (json) headers["Content-Type"] = "application/json";
  const body = form ? formData(form) : JSON.stringify(json);
  const response = await fetch(`/api/${path}?${new URLSearchParams(given(query))}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is sparseface serve still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(sentence(detail)), { status: response.status });
}

export const call = async (...parts) => (await request(...parts)).json();
export const get = (path, query) => call("GET", path, { query });

/** A call that changes the gallery. The page on show then loads its content again. */
export const change = (...parts) => call(...parts).finally(() => dispatchEvent(new Event("changed")));

export const thumbnail = (id) => `/api/faces/${id}/thumbnail?token=${token}`;
export const smallPhoto = (id) => `/api/photos/${id}?side=360&token=${token}`;

/** A picture's bytes, and the size of the original, in whose pixels the boxes are. */
export async function picture(...parts) {
  const response = await request(...parts);
  const [width, height] = ["Width", "Height"].map((side) => Number(response.headers.get(`Original-${side}`)));
  return { blob: await response.blob(), width, height };
}

/** Keys and values, with one pair for each item of a list and none for a missing value. */
const given = (values) => Object.entries(values).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each]));

function formData(values) {
  const data = new FormData();
  let bytes = 0;
  for (const [key, value] of given(values)) {
    data.append(key, value);
    bytes += value.size ?? 0;
  }
  if (bytes > gallery.upload_limit) {
    throw new Error(`That is ${Math.ceil(bytes / 1e6)} MB, and an upload may be ${gallery.upload_limit / 1e6} MB at most.`);
  }
  return data;
}
