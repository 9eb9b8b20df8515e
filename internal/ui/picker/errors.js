// Converts each way in which a request can fail to a RequestError whose message names the cause.

export class RequestError extends Error {
  /** Whether the facade denies this route or path to the client, so that a retry cannot succeed. */
  isDenied = false;

  /**
   * @param {string} message
   * @param {number} [status] The HTTP status, or 0 without a response.
   * @param {string[]} [allowedPaths] The client's root directories, from a 403 for a path outside them.
   */
  constructor(message, status = 0, allowedPaths = undefined) {
    super(message);
    this.status = status;
    this.allowedPaths = allowedPaths;
  }
}

/**
 * Names the first character of `token` that matches `pattern`. The result never contains the token.
 * @param {string} token
 * @param {RegExp} pattern
 */
export function describeStrayCharacter(token, pattern) {
  const index = token.search(pattern);
  if (index < 0) return "";
  const codePoint = token.codePointAt(index)?.toString(16).toUpperCase().padStart(4, "0");
  return `The token has a stray character (U+${codePoint}) at position ${index + 1}.`;
}

/**
 * Describes a response that is not a JSON array with a 2xx status.
 * @param {Response} response
 * @param {any} body The parsed body, or undefined if it is not JSON.
 * @param {string} token
 */
export function createResponseError({ status, statusText, type }, body, token) {
  if (type === "opaqueredirect") {
    return new RequestError("A proxy redirected the request. If the session has expired, reload the page to sign in.");
  }
  if (typeof body?.message !== "string") {
    const statusLine = `HTTP ${status} ${statusText}`.trim();
    let cause = "The base URL does not lead to a facade.";
    if (status === 401 || status === 403) cause = "Reload the page to sign in.";
    if (status >= 500) cause = "The facade behind it may be stopped.";
    return new RequestError(`A proxy or another server responded with ${statusLine}. ${cause}`, status);
  }
  const concernsToken = status === 401 && /token/i.test(body.message); // an unknown route is also 401
  if (concernsToken && token) {
    const detail = describeStrayCharacter(token, /[^\w.~+/=-]/); // outside b64token of RFC 6750
    return new RequestError(`The facade rejected the token (HTTP 401). ${detail}`.trim(), status);
  }
  if (concernsToken) return new RequestError("The facade requires a valid token (HTTP 401).", status);
  const message = body.message.charAt(0).toUpperCase() + body.message.slice(1);
  const error = new RequestError(`${message} (HTTP ${status})`, status, body.allowed_paths);
  error.isDenied = status === 401 || status === 403;
  return error;
}

/**
 * Finds out why fetch rejected. Browsers report a refused connection and a CORS failure with the same
 * TypeError, so this requests picker.js, which every origin may read, with and without CORS.
 * @param {string} baseUrl
 * @param {AbortSignal} signal
 */
export async function diagnoseNetworkError(baseUrl, signal) {
  const { origin, protocol } = new URL(baseUrl);
  /** @param {RequestMode} mode */
  const probeScript = (mode) =>
    fetch(`${baseUrl}/truenas/picker.js`, { mode, signal, cache: "no-store" }).catch(() => undefined);

  if (origin !== location.origin) {
    if ((await probeScript("cors"))?.ok) {
      return new RequestError(`The facade at ${origin} does not have ${location.origin} in --cors.origins.`);
    }
    if (await probeScript("no-cors")) {
      return new RequestError(
        `A proxy or another server responded at ${origin}. The facade behind it may be stopped or need a sign-in.`,
      );
    }
  }
  if (protocol === "http:" && location.protocol === "https:") {
    return new RequestError(`Cannot connect to the facade at ${origin}. An HTTPS page needs an HTTPS base URL.`);
  }
  return new RequestError(`Cannot connect to the facade at ${origin}. It is stopped or unreachable.`);
}
