// The processes and servers that the tests start, all on loopback. FACADE_BINARY names the binary under test.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

const binary = process.env.FACADE_BINARY ?? "truenas-facade";
const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "facade-"));
after(() => temporaryDirectory.remove());

export const TIMEOUT_MS = Number(process.env.TEST_TIMEOUT_MS ?? 60_000);

/** Resolves to the first match of `pattern` in the lines of `stream`, and discards the rest. */
export function waitForLine(stream, pattern) {
  return new Promise((resolve, reject) => {
    const lines = [];
    createInterface(stream)
      .on("line", (line) => (pattern.test(line) ? resolve(pattern.exec(line)[0]) : lines.push(line)))
      .on("close", () => reject(new Error(`the process exited without printing ${pattern}:\n${lines.join("\n")}`)));
  });
}

/** Starts the binary. `args` may override the listen address. */
export async function startFacade(t, ...args) {
  const listenArgs = args.some((arg) => arg.startsWith("--listen.addr")) ? [] : ["--listen.addr=127.0.0.1:0"];
  const child = spawn(binary, [...args, ...listenArgs], { stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => child.kill("SIGKILL"));
  const port = await waitForLine(child.stderr, /(?<="listening".*?127\.0\.0\.1:)\d+/);
  return { url: `http://127.0.0.1:${port}`, child };
}

export async function startDemo(t, ...flags) {
  return (await startFacade(t, "demo", ...flags)).url;
}

/** Starts ./testnas. Returns the facade's flags for it, and a function that sends it a command. */
export async function startTestNas(t, ...flags) {
  const child = spawn("go", ["run", "./testnas", ...flags], {
    cwd: import.meta.dirname,
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => child.stdin.end());
  const facadeFlags = (await waitForLine(child.stdout, /^--truenas.*/)).split(" ");
  const sendCommand = (command) => {
    child.stdin.write(`${command}\n`);
    return waitForLine(child.stdout, /^done$/);
  };
  return { facadeFlags, sendCommand };
}

export async function startFacadeWithNas(t, nasFlags, ...flags) {
  const { facadeFlags } = await startTestNas(t, ...nasFlags);
  return (await startFacade(t, ...facadeFlags, ...flags)).url;
}

/** Writes a file into a temporary directory, and returns its path. */
export function writeTemporaryFile(name, content) {
  const path = join(temporaryDirectory.path, name);
  writeFileSync(path, content);
  return path;
}

/**
 * Returns a token for each client in `flagsByName`, and the flag for a clients file that has them after `preamble`.
 */
export function issueTokens(flagsByName, preamble = "") {
  const tokens = {};
  let content = `${preamble}clients:\n`;
  for (const [name, flags] of Object.entries(flagsByName)) {
    const { stdout, stderr } = spawnSync(binary, ["token", `--name=${name}`, ...flags], { encoding: "utf8" });
    tokens[name] = /0-tnf\w+/.exec(stderr)[0];
    content += stdout;
  }
  return { tokens, clientsFlag: `--clients.file=${writeTemporaryFile(`${crypto.randomUUID()}.yaml`, content)}` };
}

/** Returns a token with the scope in `flags`, and the flag for a clients file that has it. */
export function issueToken(...flags) {
  const { tokens, clientsFlag } = issueTokens({ page: flags });
  return { token: tokens.page, clientsFlag };
}

export async function startServer(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Acts as a reverse proxy for one request. */
export function forwardRequest(url, incoming, outgoing, headers = {}) {
  const upstream = request(url, { method: incoming.method, headers: { ...incoming.headers, ...headers } });
  upstream.on("response", (response) => response.pipe(outgoing.writeHead(response.statusCode, response.headers)));
  upstream.on("error", () => outgoing.destroy());
  incoming.pipe(upstream);
}

/**
 * Starts a reverse proxy for `facadeUrl`. `intercept` gets each request first, and returns true if it has handled it.
 */
export function startProxy(t, facadeUrl, intercept) {
  return startServer(t, async (incoming, outgoing) => {
    if (!(await intercept(incoming, outgoing))) forwardRequest(facadeUrl + incoming.url, incoming, outgoing);
  });
}

/** Does what nginx does with `location /nas2/ { proxy_pass http://facade/; }`. */
export function startPrefixProxy(t, facadeUrl, prefix) {
  return startServer(t, (incoming, outgoing) => {
    if (!incoming.url.startsWith(`${prefix}/`)) return outgoing.writeHead(404).end();
    forwardRequest(facadeUrl + incoming.url.slice(prefix.length), incoming, outgoing);
  });
}

/**
 * Serves `body` on another origin, with a strict policy.
 * `startFacadeFor` gets that origin, and returns the facade's URL.
 */
export async function startEmbeddingServer(t, startFacadeFor, body) {
  const origin = await startServer(t, (_, response) => {
    const scriptUrl = `${facadeUrl}/truenas/picker.js`;
    response.writeHead(200, {
      "Content-Type": "text/html; charset=utf-8",
      "Content-Security-Policy": `default-src 'none'; script-src ${scriptUrl}; connect-src http://127.0.0.1:*; img-src data:`,
    });
    response.end(`<!doctype html><html lang="en"><title>Form</title><link rel="icon" href="data:,">
      <script src="${scriptUrl}"></script><main><h1>Form</h1>${body}</main>`);
  });
  const facadeUrl = await startFacadeFor(origin);
  return { origin, facadeUrl };
}
