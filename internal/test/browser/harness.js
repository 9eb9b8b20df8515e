// Processes, servers and page objects for the Chromium tests. FACADE_BINARY names the binary under test.
// If SCREENSHOTS names a directory, the tests also save screenshots there.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import axe from "axe-core";
import { launchChromium } from "./launch.js";

const binary = process.env.FACADE_BINARY ?? "truenas-facade";
const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "facade-"));
const browser = await launchChromium();
after(async () => {
  await browser.close();
  temporaryDirectory.remove();
});

/** Resolves to the first match of `pattern` in the lines of `stream`, and discards the rest. */
function waitForLine(stream, pattern) {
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

/** Starts ./testnas, and returns the facade's flags for it. */
export async function startTestNas(t, ...flags) {
  const child = spawn("go", ["run", "./testnas", ...flags], {
    cwd: import.meta.dirname,
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => child.stdin.end());
  return (await waitForLine(child.stdout, /^--truenas.*/)).split(" ");
}

/** Returns a token with the scope in `flags`, and the flag for a clients file that has it. */
export function issueToken(...flags) {
  const { stdout, stderr } = spawnSync(binary, ["token", "--name=page", ...flags], { encoding: "utf8" });
  const path = join(temporaryDirectory.path, `${crypto.randomUUID()}.yaml`);
  writeFileSync(path, `clients:\n${stdout}`);
  return { token: /tnf_\w+/.exec(stderr)[0], clientsFlag: `--clients.file=${path}` };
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

/** Opens `url`. The test fails on an exception, a dialog, a policy violation or a request beyond loopback. */
export async function openPage(t, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1120, height: 800 }, ...options });
  page.setDefaultTimeout(Number(process.env.TEST_TIMEOUT_MS ?? 60_000));
  const requests = [];
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
  page.on("request", (pageRequest) => {
    if (!/^(data:|blob:|http:\/\/127\.0\.0\.1:)/.test(pageRequest.url())) problems.push(pageRequest.url());
    if (pageRequest.url().includes("/api/v2.0/")) requests.push(pageRequest);
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return {
    page,
    requests,
    datasets: new PickerDriver(page.locator("truenas-dataset-picker")),
    paths: new PickerDriver(page.locator("truenas-path-picker")),
  };
}

export function openPickerPage(t, facadeUrl, options) {
  return openPage(t, `${facadeUrl}/truenas/ui/`, options);
}

/** Opens `body` on another origin, with a strict policy. `startFacadeFor` gets that origin and returns the facade's URL. */
export async function openEmbeddingPage(t, startFacadeFor, body) {
  const origin = await startServer(t, (_, response) => {
    response.writeHead(200, {
      "Content-Type": "text/html; charset=utf-8",
      "Content-Security-Policy": `default-src 'none'; script-src ${facadeUrl}; connect-src http://127.0.0.1:*; img-src data:`,
    });
    response.end(`<!doctype html><html lang="en"><title>Form</title><link rel="icon" href="data:,">
      <script src="${facadeUrl}/truenas/picker.js"></script><main><h1>Form</h1>${body}</main>`);
  });
  const facadeUrl = await startFacadeFor(origin);
  return { facadeUrl, ...(await openPage(t, origin)) };
}

export async function applyToken(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Apply" }).click();
}

export async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run());
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
}

export async function saveScreenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, name), fullPage: true });
}

class PickerDriver {
  constructor(element) {
    this.element = element;
    this.tree = element.getByRole("tree");
    this.filterInput = element.getByRole("searchbox");
    this.activeRow = element.locator(".row.active");
  }

  getRow(label) {
    const labelLocator = this.element.page().locator(".label").getByText(label, { exact: true });
    return this.element.locator(".row").filter({ has: labelLocator });
  }

  getLabels() {
    return this.element.locator(".label").allTextContents();
  }

  getValue() {
    return this.element.evaluate((element) => element.value);
  }

  /** Clicks each row in turn, and waits for its level. */
  async clickRows(...labels) {
    for (const label of labels) {
      await this.getRow(label).last().locator(".label").click();
      await this.waitUntilLoaded();
    }
  }

  clickButton(name) {
    return this.element.getByRole("button", { name }).click();
  }

  waitUntilLoaded() {
    return this.element.locator("[aria-busy]").first().waitFor({ state: "detached" });
  }

  /** Waits for the message that replaces the tree. */
  waitForMessage(pattern) {
    return this.element.locator("[part=message]", { hasText: pattern }).waitFor();
  }
}
