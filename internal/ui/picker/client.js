// The HTTP client for the facade's list routes.
import { createResponseError, describeStrayCharacter, diagnoseNetworkError, RequestError } from "./errors.js";

/**
 * @typedef {object} RequestOptions
 * @property {AbortSignal} signal
 * @property {boolean} [revalidate] Sends `Cache-Control: no-cache`.
 */

const DEFAULT_TIMEOUT_SECONDS = 20;

// The facade that served this script. For a module script or a copy elsewhere, it is the page's origin.
const SCRIPT_URL = document.currentScript instanceof HTMLScriptElement ? document.currentScript.src : "";
const DEFAULT_BASE_URL = SCRIPT_URL.match(/^.*\/truenas\/picker\.js/)?.[0] ?? "/";

/**
 * Returns the URL that precedes `/truenas/`, from the facade's root URL or from that of its API, page or script.
 * @param {string} text
 */
function normalizeBaseUrl(text) {
  const url = /^(https?:\/\/|\.{0,2}\/)/i.test(text) ? URL.parse(text, document.baseURI) : null;
  if (!url) throw new RequestError(`base-url "${text}" is not a URL that starts with https://, http:// or /.`);
  return url.origin + url.pathname.replace(/(\/truenas(\/ui|\/picker\.js)?|(\/truenas)?\/api\/v2\.0)?\/*$/, "");
}

/** @param {string} text */
function normalizeToken(text) {
  const token = text.trim().replace(/^Bearer\s+/i, "");
  const problem = describeStrayCharacter(token, /[^ -~]/); // not valid in an HTTP header
  if (problem) throw new RequestError(problem);
  return token;
}

/** @param {string} text */
function parseOptionalJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export class FacadeClient {
  #baseUrl;
  #token;
  #timeoutSeconds;

  /** @param {{baseUrl?: string, token?: string, timeoutSeconds?: number}} options */
  constructor({ baseUrl = "", token = "", timeoutSeconds = 0 }) {
    this.#baseUrl = baseUrl.trim() || DEFAULT_BASE_URL;
    this.#token = token;
    this.#timeoutSeconds = timeoutSeconds > 0 ? Math.min(timeoutSeconds, 3600) : DEFAULT_TIMEOUT_SECONDS;
  }

  /**
   * Sends a GET with `query`, or a POST with `body`. Rejects with a RequestError.
   * @param {string} route
   * @param {RequestOptions & {query?: Record<string, string>, body?: object}} options
   * @returns {Promise<{items: any[], totalCount: number}>}
   */
  async fetchList(route, { query, body, signal, revalidate }) {
    const baseUrl = normalizeBaseUrl(this.#baseUrl);
    const token = normalizeToken(this.#token);
    const url = new URL(`${baseUrl}/truenas/api/v2.0/${route}`);
    url.search = new URLSearchParams(query).toString();
    const timeoutSignal = AbortSignal.timeout(Math.ceil(this.#timeoutSeconds * 1000));
    const requestSignal = AbortSignal.any([signal, timeoutSignal]);

    let response;
    let responseBody;
    try {
      response = await fetch(url, {
        method: body ? "POST" : "GET",
        body: body ? JSON.stringify(body) : null,
        headers: {
          Accept: "application/json", // oauth2-proxy then responds with 401 and not with its sign-in page
          ...(body && { "Content-Type": "application/json" }),
          ...(token && { Authorization: `Bearer ${token}` }),
        },
        cache: revalidate ? "reload" : "default",
        redirect: "manual",
        signal: requestSignal,
      });
      responseBody = parseOptionalJson(await response.text());
    } catch {
      if (timeoutSignal.aborted) {
        throw new RequestError(`Timeout: the facade at ${url.origin} did not respond in ${this.#timeoutSeconds} s.`);
      }
      if (response) throw new RequestError(`The connection to ${url.origin} closed during the response.`);
      throw await diagnoseNetworkError(baseUrl, requestSignal);
    }
    if (!response.ok || !Array.isArray(responseBody)) throw createResponseError(response, responseBody, token);
    return { items: responseBody, totalCount: Number(response.headers.get("X-Total-Count") ?? responseBody.length) };
  }
}
