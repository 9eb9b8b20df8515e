// Converts each way in which a request can fail to a RequestError whose message names the cause.

const ELOOP = 40;
const PROBE_TIMEOUT_MS = 3000;

export class RequestError extends Error {
  /** @type {number | undefined} The minimum delay before an automatic retry. Undefined if a retry is futile. */
  retryAfterMs;
  /** Whether the connection failed without a response, which diagnoseNetworkError can explain. */
  isNetworkError = false;

  /**
   * @param {string} message
   * @param {number} [status] The HTTP status, or 0 without a response.
   */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }

  /** Whether the requested name or path is invalid, missing or outside the scope. */
  get concernsValue() {
    return [400, 403, 404, 422].includes(this.status);
  }
}

/**
 * Types the argument of a catch clause around requests. Any other exception is a bug, and is thrown again.
 * @param {unknown} error
 */
export function toRequestError(error) {
  if (error instanceof RequestError) return error;
  throw error;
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
 * @param {Response} response
 * @param {any} body
 * @param {string} token
 */
function describeResponse({ status, statusText, type }, body, token) {
  if (type === "opaqueredirect") {
    return "A proxy redirected the request. If the session has expired, reload the page to sign in.";
  }
  if (typeof body?.message !== "string") {
    const statusLine = `HTTP ${status} ${statusText}`.trim();
    let cause = "The base URL does not lead to a facade.";
    if (status === 401 || status === 403) cause = "Reload the page to sign in.";
    if (status === 429) cause = "It limits the rate of requests.";
    if (status >= 500) cause = "The facade behind it may be stopped.";
    return `A proxy or another server responded with ${statusLine}. ${cause}`;
  }
  const concernsToken = status === 401 && /token/i.test(body.message); // an unknown route is also 401
  if (concernsToken && token) {
    const detail = describeStrayCharacter(token, /[^\w.~+/=-]/); // outside b64token of RFC 6750
    return `The facade rejected the token (HTTP 401). ${detail}`.trim();
  }
  if (concernsToken) return "The facade requires a valid token (HTTP 401).";
  const message = `${body.message.charAt(0).toUpperCase()}${body.message.slice(1)} (HTTP ${status}).`;
  return body.errno === ELOOP ? `${message} Select the directory that the symlink points to.` : message;
}

/**
 * Describes a response that does not have the expected JSON and a 2xx status.
 * @param {Response} response
 * @param {any} body The parsed body, or undefined if it is not JSON.
 * @param {string} token
 */
export function createResponseError(response, body, token) {
  const error = new RequestError(describeResponse(response, body, token), response.status);
  const retryAfter = response.headers.get("Retry-After") ?? "";
  const delayMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  if (!Number.isNaN(delayMs)) error.retryAfterMs = delayMs;
  return error;
}

/** @param {string} origin */
export function createNetworkError(origin) {
  const error = new RequestError(`The connection to ${origin} failed.`);
  return Object.assign(error, { isNetworkError: true, retryAfterMs: 0 });
}

/**
 * Requests a file that does not depend on TrueNAS. Resolves to undefined without a readable response.
 * @param {string} url
 * @param {RequestInit} [options]
 */
function probeUrl(url, options) {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  return fetch(url, { ...options, signal, cache: "no-store" }).catch(() => undefined);
}

/**
 * Finds out whether the facade or TrueNAS is not responding.
 * @param {string} baseUrl
 * @param {Record<string, string>} headers The credentials, which a proxy may require.
 * @param {number} timeoutSeconds
 */
export async function diagnoseTimeout(baseUrl, headers, timeoutSeconds) {
  const response = await probeUrl(`${baseUrl}/truenas/instance.json`, { headers });
  if (!response?.ok) {
    const { origin } = new URL(baseUrl);
    return new RequestError(`Timeout: the facade at ${origin} did not respond in ${timeoutSeconds} s.`);
  }
  const error = new RequestError(`Timeout: the facade is running, but TrueNAS did not respond in ${timeoutSeconds} s.`);
  return Object.assign(error, { retryAfterMs: 0 });
}

/**
 * Finds out why fetch rejected. Browsers report a refused connection, a reset and a CORS failure with the same
 * TypeError. So this requests instance.json, which has the API's CORS rules, and picker.js, which any origin may read.
 * @param {string} baseUrl
 * @param {string} tokenHeader The custom header that the request had, if any.
 */
export async function diagnoseNetworkError(baseUrl, tokenHeader) {
  const { origin, protocol } = new URL(baseUrl);
  const isCrossOrigin = origin !== location.origin;
  const instanceResponse = await probeUrl(`${baseUrl}/truenas/instance.json`);
  if (instanceResponse?.ok) {
    const instance = await instanceResponse.json().catch(() => undefined);
    if (isCrossOrigin && tokenHeader && tokenHeader.toLowerCase() !== instance?.token_header?.toLowerCase()) {
      return new RequestError(`The facade at ${origin} does not have ${tokenHeader} as its --clients.token-header.`);
    }
    return new RequestError(`The facade at ${origin} is running, but each connection closed before its response.`);
  }
  if (isCrossOrigin && (await probeUrl(`${baseUrl}/truenas/picker.js`))?.ok) {
    return new RequestError(`The facade at ${origin} does not have ${location.origin} in --cors.origins.`);
  }
  if (isCrossOrigin && (await probeUrl(`${baseUrl}/truenas/picker.js`, { mode: "no-cors" }))) {
    return new RequestError(
      `A proxy or another server responded at ${origin}. The facade behind it may be stopped or need a sign-in.`,
    );
  }
  if (protocol === "http:" && location.protocol === "https:") {
    return new RequestError(`Cannot connect to the facade at ${origin}. An HTTPS page needs an HTTPS base URL.`);
  }
  return new RequestError(`Cannot connect to the facade at ${origin}. It is stopped or unreachable.`);
}
