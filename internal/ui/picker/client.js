// The HTTP client for the facade: credentials, cache directives, timeouts and retries.
import {
  createNetworkError,
  createResponseError,
  describeStrayCharacter,
  diagnoseNetworkError,
  diagnoseTimeout,
  RequestError,
  toRequestError,
} from "./errors.js";

/**
 * @typedef {object} ClientOptions
 * @property {AbortSignal} signal Aborts every request.
 * @property {string} [baseUrl]
 * @property {string} [token]
 * @property {string} [tokenHeader] Carries the token in place of Authorization.
 * @property {number} [timeoutSeconds]
 * @property {boolean} [revalidate] Whether the user has requested a reload.
 * @property {(message: string) => void} onRetry Gets the cause while a request is retried, and then "".
 */

/**
 * @typedef {object} Identity The response of /truenas/whoami.
 * @property {string | null} client
 * @property {boolean} is_token_accepted
 * @property {boolean} requires_token
 * @property {string[]} routes
 * @property {string[]} paths
 */

/**
 * @typedef {object} FacadeRequest
 * @property {string} path What follows /truenas/, with the query string.
 * @property {(body: any) => boolean} isExpectedBody
 * @property {object} [body] Makes it a POST.
 * @property {AbortSignal} [signal]
 * @property {RequestCache} [cache]
 * @property {Record<string, string>} [headers]
 */

const DEFAULT_TIMEOUT_SECONDS = 20;
const RETRY_DELAYS_MS = [100, 250, 500, 1000];
const MAX_RETRY_AFTER_MS = 60_000;

// The facade that served this script. For a module script or a copy elsewhere, it is the page's origin.
const SCRIPT_URL = document.currentScript instanceof HTMLScriptElement ? document.currentScript.src : "";
const DEFAULT_BASE_URL = SCRIPT_URL.match(/^.*\/truenas(?=\/picker\.js|\/ui\/page\.js)/)?.[0] ?? "/";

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

/**
 * @param {string} token
 * @param {string} tokenHeader
 * @returns {Record<string, string>}
 */
function createTokenHeaders(token, tokenHeader) {
  if (!/^[\w-]*$/.test(tokenHeader)) throw new RequestError(`token-header "${tokenHeader}" is not a header name.`);
  if (!token) return {};
  return /^(authorization)?$/i.test(tokenHeader) ? { Authorization: `Bearer ${token}` } : { [tokenHeader]: token };
}

/** Serves one load of a tree. Its methods reject with a RequestError. */
export class FacadeClient {
  #options;
  #baseUrl;
  #tokenHeader;
  #timeoutSeconds;
  /** @type {Promise<Identity> | undefined} */
  #identity;
  /** @type {Set<string>} The resources that have had a response, so that a stale one is good enough. */
  #loadedResources = new Set();
  /** @type {Map<FacadeRequest, string>} */
  #retryMessages = new Map();

  /** @param {ClientOptions} options */
  constructor(options) {
    const { baseUrl = "", tokenHeader = "", timeoutSeconds = 0 } = options;
    this.#options = options;
    this.#baseUrl = baseUrl || DEFAULT_BASE_URL;
    this.#tokenHeader = tokenHeader;
    this.#timeoutSeconds = timeoutSeconds > 0 ? Math.min(timeoutSeconds, 3600) : DEFAULT_TIMEOUT_SECONDS;
  }

  /** Sends at most one request. */
  fetchIdentity() {
    const request = { path: "whoami", isExpectedBody: (/** @type {any} */ body) => Array.isArray(body?.routes) };
    this.#identity ??= this.#sendWithRetries(request).then(({ body }) => body);
    return this.#identity;
  }

  /** @returns {Promise<{token_header: string | null}>} */
  async fetchInstance() {
    const request = { path: "instance.json", isExpectedBody: (/** @type {any} */ body) => Array.isArray(body?.routes) };
    return (await this.#sendWithRetries(request)).body;
  }

  /**
   * Sends a GET with `query`, or a POST with `body`.
   * @param {string} route
   * @param {{query?: Record<string, string>, body?: {path: string}, signal?: AbortSignal}} options
   * @returns {Promise<{items: any[], totalCount: number}>}
   */
  async fetchList(route, { query, body, signal }) {
    const { revalidate } = this.#options;
    // The facade caches each directory separately, so a reload must revalidate each one.
    const resource = revalidate && body ? body.path : route;
    const acceptsStale = this.#loadedResources.has(resource);
    const response = await this.#sendWithRetries({
      path: `api/v2.0/${route}${query ? `?${new URLSearchParams(query)}` : ""}`,
      isExpectedBody: Array.isArray,
      body,
      signal,
      // "reload" sends Cache-Control: no-cache. Unlike a header that the script sets, it causes no preflight.
      cache: revalidate && !acceptsStale ? "reload" : "default",
      headers: acceptsStale ? { "Cache-Control": "max-stale" } : {},
    });
    this.#loadedResources.add(resource);
    return { items: response.body, totalCount: Number(response.headers.get("X-Total-Count") ?? response.body.length) };
  }

  /** @param {FacadeRequest} request */
  async #sendWithRetries(request) {
    const signal = AbortSignal.any([this.#options.signal, request.signal ?? this.#options.signal]);
    try {
      for (const backoffMs of RETRY_DELAYS_MS) {
        const result = await this.#send(request, signal).catch(toRequestError);
        if (!(result instanceof RequestError)) return result;
        const { message, retryAfterMs = Infinity } = result;
        if (retryAfterMs > MAX_RETRY_AFTER_MS) throw result;
        this.#reportRetry(request, `${message} Retrying…`);
        const delayMs = Math.max(backoffMs, retryAfterMs) * (1 + Math.random() / 4);
        await new Promise((resolve) => setTimeout(resolve, delayMs));
      }
      return await this.#send(request, signal);
    } catch (error) {
      if (!toRequestError(error).isNetworkError) throw error;
      throw await diagnoseNetworkError(normalizeBaseUrl(this.#baseUrl), this.#tokenHeader);
    } finally {
      if (this.#retryMessages.has(request)) this.#reportRetry(request, "");
    }
  }

  /**
   * @param {FacadeRequest} request
   * @param {string} message Empty if the request has ended.
   */
  #reportRetry(request, message) {
    if (message) this.#retryMessages.set(request, message);
    else this.#retryMessages.delete(request);
    if (!this.#options.signal.aborted) this.#options.onRetry([...this.#retryMessages.values()].at(-1) ?? "");
  }

  /**
   * @param {FacadeRequest} request
   * @param {AbortSignal} signal
   * @returns {Promise<{headers: Headers, body: any}>}
   */
  async #send({ path, isExpectedBody, body, cache, headers }, signal) {
    const baseUrl = normalizeBaseUrl(this.#baseUrl);
    const token = normalizeToken(this.#options.token ?? "");
    const tokenHeaders = createTokenHeaders(token, this.#tokenHeader);
    const timeoutSignal = AbortSignal.timeout(Math.ceil(this.#timeoutSeconds * 1000));
    let response;
    let responseBody;
    try {
      response = await fetch(`${baseUrl}/truenas/${path}`, {
        method: body ? "POST" : "GET",
        body: body ? JSON.stringify(body) : null,
        headers: {
          Accept: "application/json", // oauth2-proxy then responds with 401 and not with its sign-in page
          ...(body && { "Content-Type": "application/json" }),
          ...tokenHeaders,
          ...headers,
        },
        cache,
        redirect: "manual",
        signal: AbortSignal.any([signal, timeoutSignal]),
      });
      responseBody = parseOptionalJson(await response.text());
    } catch {
      if (signal.aborted) throw new RequestError("The request was aborted.");
      if (timeoutSignal.aborted) throw await diagnoseTimeout(baseUrl, tokenHeaders, this.#timeoutSeconds);
      throw createNetworkError(new URL(baseUrl).origin);
    }
    if (!response.ok || !isExpectedBody(responseBody)) throw createResponseError(response, responseBody, token);
    return { headers: response.headers, body: responseBody };
  }
}
