// What the pickers send, and how they recover from failures.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openEmbeddingPage, openPickerPage, saveScreenshot } from "./harness.js";
import { startDemo, startFacade, startProxy, startTestNas, TIMEOUT_MS } from "./processes.js";

const isApiRequest = ({ method, url }) => method !== "OPTIONS" && url.includes("/api/v2.0/");

/** Opens `body` on another origin than the facade's. `intercept` is as for startProxy. */
function openBehindProxy(t, body, intercept) {
  const startFacadeFor = async (origin) => startProxy(t, await startDemo(t, `--cors.origins=${origin}`), intercept);
  return openEmbeddingPage(t, startFacadeFor, body);
}

test("further levels accept a stale response, and Reload revalidates each resource once", async (t) => {
  const directives = { "pool/dataset": [], "filesystem/listdir": [] };
  const preflightUrls = [];
  const { datasets, paths } = await openBehindProxy(
    t,
    "<truenas-dataset-picker></truenas-dataset-picker><truenas-path-picker></truenas-path-picker>",
    ({ method, url, headers }) => {
      if (method === "OPTIONS") preflightUrls.push(url);
      else if (!url.includes("select=mountpoint"))
        directives[/v2\.0\/([^?]*)/.exec(url)?.[1]]?.push(headers["cache-control"]);
    },
  );
  for (const picker of [datasets, paths]) await picker.clickRows("tank", "apps");
  for (const values of Object.values(directives)) {
    assert.deepEqual(values.splice(0), [undefined, "max-stale", "max-stale"]);
  }
  // The browser caches a preflight by URL and header, and all listings have one URL.
  const preflightCount = preflightUrls.length;
  await paths.clickRows("nextcloud");
  assert.equal(preflightUrls.length, preflightCount);

  directives["filesystem/listdir"].length = 0;
  for (const picker of [datasets, paths]) {
    await picker.clickButton("Reload");
    await picker.selectedLabel.waitFor();
  }
  assert.deepEqual(directives["pool/dataset"], ["no-cache", "max-stale", "max-stale"]);
  assert.deepEqual(directives["filesystem/listdir"], Array(4).fill("no-cache"));
});

test("a reset connection is retried, and is not blamed on CORS", async (t) => {
  let resetCount = 3; // Chromium repeats a request once by itself
  const { page, datasets } = await openBehindProxy(
    t,
    "<truenas-dataset-picker></truenas-dataset-picker>",
    (incoming) => {
      if (!isApiRequest(incoming) || resetCount-- <= 0) return false;
      incoming.socket.resetAndDestroy();
      return true;
    },
  );
  await datasets.getRow("old backup").waitFor();
  assert.equal(await page.locator("[part=status]").innerText(), "");

  resetCount = Infinity;
  await datasets.clickButton("Reload");
  await datasets.waitForMessage(/is running, but each connection closed before its response/);
});

for (const status of [429, 503]) {
  test(`a ${status} with Retry-After shows its cause, and is retried no sooner`, async (t) => {
    const requestTimes = [];
    const noticeSeen = Promise.withResolvers();
    const proxyUrl = await startProxy(t, await startDemo(t), async ({ url }, outgoing) => {
      if (!url.includes("parent=tank")) return false;
      if (requestTimes.push(performance.now()) > 1) return noticeSeen.promise;
      outgoing.writeHead(status, { "Retry-After": "1" }).end('{"message": "the queue is full"}');
      return true;
    });
    const { page, datasets } = await openPickerPage(t, proxyUrl);
    await datasets.getRow("tank").click();
    await datasets.element.getByText(`The queue is full (HTTP ${status}). Retrying…`).waitFor();
    await saveScreenshot(page, "retry.png");
    noticeSeen.resolve(false);
    await datasets.getRow("media").waitFor();
    assert.equal(await datasets.element.locator("[part=status]").innerText(), "");
    assert.ok(requestTimes[1] - requestTimes[0] >= 990, `requestTimes=${requestTimes}`);
  });
}

test("retries end with one loaderror", async (t) => {
  let requestCount = 0;
  const proxyUrl = await startProxy(t, await startDemo(t), ({ url }, outgoing) => {
    if (!url.includes("parent=tank")) return false;
    requestCount++;
    outgoing.writeHead(503, { "Retry-After": "0" }).end('{"message": "the queue is full"}');
    return true;
  });
  const { datasets } = await openPickerPage(t, proxyUrl);
  const details = await datasets.element.evaluateHandle((picker) => {
    const log = [];
    picker.addEventListener("loaderror", ({ detail }) => log.push(detail));
    return log;
  });
  await datasets.clickRows("tank");
  assert.deepEqual(await details.jsonValue(), [{ message: "The queue is full (HTTP 503).", status: 503 }]);
  assert.equal(requestCount, 5);
});

/** Opens the picker page in front of ./testnas, and waits for the first levels. */
async function openWithTestNas(t, ...flags) {
  const { facadeFlags, sendCommand } = await startTestNas(t);
  const view = await openPickerPage(t, (await startFacade(t, ...facadeFlags, ...flags)).url);
  await view.paths.getRow("tank").waitFor();
  await view.page.locator("#pool-list", { hasText: "free of" }).waitFor();
  return { ...view, sendCommand };
}

test("a NAS that hangs is named as the cause of a timeout", async (t) => {
  const { paths, sendCommand } = await openWithTestNas(t);
  await sendCommand("hang");
  await paths.setProperties({ timeout: "1", value: "/mnt/tank/apps" });
  await paths.element.getByText("the facade is running, but TrueNAS did not respond in 1 s. Retrying…").waitFor();
});

test("a picker's Reload also reloads the pool cards and the other tree", async (t) => {
  const { page, datasets, paths, sendCommand } = await openWithTestNas(t, "--cache.max-age=1s");
  await sendCommand("stop");
  // The facade serves its last response until that expires.
  await t.waitFor(
    async () => assert.ok((await page.request.get(new URL("../api/v2.0/pool", page.url()).href)).status() >= 500),
    { timeout: TIMEOUT_MS },
  );
  await datasets.clickButton("Reload");
  await page.locator("#pool-status.error", { hasText: /HTTP 50\d/ }).waitFor();
  assert.doesNotMatch(await page.locator("#pool-list").innerText(), /online|degraded/);
  await paths.getRow("tank").waitFor({ state: "detached" });
});

for (const release of ["24.04", "27"]) {
  test(`on ${release} the page gets no error response, and does not offer /mnt/.ix-apps`, async (t) => {
    const statuses = new Set();
    const { page, paths } = await openPickerPage(
      t,
      await startDemo(t, `--release=${release}`, "--allow.routes=pool/dataset,filesystem/listdir"),
    );
    page.on("response", (response) => statuses.add(response.status()));
    await page.reload();
    await paths.getRow("tank").waitFor();
    assert.deepEqual(await paths.getLabels(), ["/mnt", "fast", "tank"]);
    await paths.clickRows("tank");
    await page.locator("#pool-list", { hasText: "free of" }).waitFor();
    assert.deepEqual(
      [...statuses].filter((status) => status >= 400),
      [],
    );
  });
}
