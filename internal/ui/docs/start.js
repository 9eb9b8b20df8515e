// Starts Swagger UI with the spec adapted to this instance. Every URL is relative to this script, so it works under
// any path prefix.
const truenasUrl = new URL("..", /** @type {HTMLScriptElement} */ (document.currentScript).src);
const DISABLED_TAG = "off on this instance";

/** @param {string} name */
async function fetchJson(name) {
  const response = await fetch(new URL(name, truenasUrl));
  if (!response.ok) throw new Error(`GET ${response.url} returned ${response.status}`);
  return response.json();
}

/**
 * Moves the operations whose route is not in `enabledRoutes` to a section of their own.
 * @param {any} spec
 * @param {string[]} enabledRoutes
 */
function markDisabledRoutes(spec, enabledRoutes) {
  const disabledPaths = Object.keys(spec.paths).filter((path) => !enabledRoutes.includes(toRouteName(path)));
  for (const path of disabledPaths) {
    for (const operation of Object.values(spec.paths[path]).filter(({ operationId }) => operationId)) {
      operation.tags = [DISABLED_TAG];
      operation.summary = `Off: add ${toRouteName(path)} to --allow.routes. ${operation.summary}`;
    }
  }
  if (disabledPaths.length > 0) spec.tags.push({ name: DISABLED_TAG, description: "These routes return 401." });
  const usedTags = Object.values(spec.paths).flatMap((item) => Object.values(item).flatMap(({ tags }) => tags));
  spec.tags = spec.tags.filter((/** @type {{name: string}} */ { name }) => usedTags.includes(name));
}

/** @param {string} path */
function toRouteName(path) {
  return path.slice(1).replace("/{id}", "");
}

/**
 * Moves a Bearer token to the header of --clients.token-header, since a proxy may remove Authorization.
 * @param {{headers: Record<string, string>}} request
 * @param {string | null} tokenHeader
 */
function moveToken(request, tokenHeader) {
  const token = request.headers.Authorization?.match(/^Bearer (.*)/)?.[1];
  if (!tokenHeader || !token) return request;
  delete request.headers.Authorization;
  request.headers[tokenHeader] = token;
  return request;
}

async function startViewer() {
  const [spec, instance] = await Promise.all([fetchJson("openapi.json"), fetchJson("instance.json")]);
  markDisabledRoutes(spec, instance.routes);
  for (const server of spec.servers) server.url = new URL(`..${server.url}`, truenasUrl).pathname;
  spec.externalDocs = { description: "openapi.yaml", url: new URL("openapi.yaml", truenasUrl).href };
  SwaggerUIBundle({
    spec,
    dom_id: "#viewer",
    validatorUrl: null,
    tryItOutEnabled: true,
    displayRequestDuration: true,
    syntaxHighlight: false, // highlighting a large dataset list blocks the main thread
    requestInterceptor: (/** @type {any} */ request) => moveToken(request, instance.token_header),
  });
}

startViewer().catch((error) => {
  document.body.textContent = `The API's description did not load: ${error.message}`;
});
