// The server's routes. Paths are relative, so the page also works behind a proxy's prefix.

export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Resolves to the body as a Blob. Only XMLHttpRequest tells how far an upload has got. */
export function request(path, { key, form, signal, onUpload } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(form ? "POST" : "GET", path);
    xhr.responseType = "blob";
    if (key) xhr.setRequestHeader("Authorization", `Bearer ${key}`);
    xhr.upload.onprogress = (event) => onUpload?.(event.loaded / event.total);
    xhr.onload = async () => (xhr.status === 200 ? resolve(xhr.response) : reject(await refusal(xhr)));
    xhr.onerror = () =>
      reject(
        new ServerError(
          0,
          "The request did not go through. Check that the server is running, and that the files have not moved or changed.",
        ),
      );
    xhr.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(form);
  });
}

export async function requestJson(path, options) {
  return JSON.parse(await (await request(path, options)).text());
}

async function refusal(xhr) {
  const explained = xhr.response.type.startsWith("application/problem+json");
  const detail = explained && JSON.parse(await xhr.response.text()).detail;
  return new ServerError(xhr.status, detail || `The server answered ${xhr.status} ${xhr.statusText}`);
}
