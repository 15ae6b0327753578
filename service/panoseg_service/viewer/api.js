// One HTTP request. Paths are relative, so the page also works behind a proxy's prefix.

export class ServerError extends Error {
  /** `field` is the form field at fault, if one is. */
  constructor(message, { status, field, retrySeconds } = {}) {
    super(message);
    Object.assign(this, { status, field, retrySeconds });
  }
}

const NOT_SENT =
  "The request did not go through. Check that the server is running, and that the files have not moved or changed.";
const NOT_PANOSEG =
  "The answer did not come from panoseg. A proxy or a sign-in page may be in the way: reload this page.";

/** Resolves to the body as a Blob. Only XMLHttpRequest tells how far an upload has got. */
export async function request(path, { key, form, signal, onUpload } = {}) {
  signal?.throwIfAborted();
  const xhr = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    xhr.open(form ? "POST" : "GET", path);
    xhr.responseType = "blob";
    // A header holds bytes, and the server compares them with its key in UTF-8.
    if (key) xhr.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
    xhr.upload.onprogress = (event) => onUpload?.(event.loaded / event.total);
    xhr.onload = resolve;
    xhr.onerror = () => reject(new ServerError(NOT_SENT));
    xhr.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(form);
  });
  if (xhr.status !== 200) throw await refusal(xhr);
  if (xhr.response.type.startsWith("text/html")) throw new ServerError(NOT_PANOSEG);
  return xhr.response;
}

export async function parseJson(body) {
  try {
    return JSON.parse(await body.text());
  } catch {
    throw new ServerError(NOT_PANOSEG);
  }
}

export async function healthStatus(signal) {
  const health = await fetch("health", { signal })
    .then((response) => response.json())
    .catch(() => null);
  return health?.status;
}

async function refusal(xhr) {
  const { status } = xhr;
  if (!xhr.response?.type.startsWith("application/problem+json")) {
    const cause = status === 413 ? "does not take files this large" : "did not pass the request on. Try again later";
    return new ServerError(`A proxy in front of the server ${cause} (HTTP ${status}).`);
  }
  const { detail, field } = await parseJson(xhr.response);
  return new ServerError(detail, { status, field, retrySeconds: Number(xhr.getResponseHeader("Retry-After")) });
}
