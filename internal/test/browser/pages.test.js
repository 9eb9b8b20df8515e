// The picker page and the docs page: identity, path prefixes, and a token in another header.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  applyToken,
  assertAccessible,
  openEmbeddingPage,
  openPage,
  openPickerPage,
  saveScreenshot,
} from "./harness.js";
import { issueToken, issueTokens, startDemo, startPrefixProxy, startProxy } from "./processes.js";

const TOKEN_HEADER_FLAG = "--clients.token-header=X-Facade-Token";

/** Removes Authorization, as Kubernetes' service proxy does. */
const startServiceProxy = (t, facadeUrl) =>
  startProxy(t, facadeUrl, ({ headers }) => void delete headers.authorization);

async function authorizeInDocs(page, token) {
  await page.getByRole("button", { name: "Authorize", exact: true }).click();
  const bearerForm = page.locator(".auth-container", { hasText: "clientToken" }).first();
  await bearerForm.locator("input").fill(token);
  await bearerForm.locator(".authorize").click();
  await bearerForm.locator(".btn-done").click();
}

async function executeOperation(page, operation, expectedText) {
  const block = page.locator(`.opblock[id$=-${operation}]`);
  await block.locator(".opblock-summary-control").click();
  await block.getByRole("button", { name: "Execute" }).click();
  await block.locator(".live-responses-table", { hasText: expectedText }).waitFor();
}

test("the page says which identity is in use", async (t) => {
  const { tokens, clientsFlag } = issueTokens({ apps: ["--datasets=tank/apps"] }, "anonymous: {datasets: [fast]}\n");
  const { page, datasets } = await openPickerPage(t, await startDemo(t, clientsFlag));
  await page.getByText("You see the anonymous scope", { exact: true }).waitFor();
  await applyToken(page, tokens.apps);
  await page.getByText("Signed in as apps").waitFor();
  await datasets.getRow("gitea").waitFor();
  await applyToken(page, `${tokens.apps}x`);
  await page.getByText("The token was not accepted. You see the anonymous scope.").waitFor();
  await datasets.getRow("vms").waitFor();
  await assertAccessible(page);
  await saveScreenshot(page, "identity.png");

  const open = await openPickerPage(t, await startDemo(t));
  await applyToken(open.page, tokens.apps);
  await open.page.getByText("The token is ignored: this facade has no clients file").waitFor();
});

test("both pages work under a path prefix, with and without a trailing slash", async (t) => {
  const rootUrl = `${await startPrefixProxy(t, await startDemo(t), "/nas2")}/nas2`;
  for (const path of ["/truenas/ui/", "/truenas/ui", "/"]) {
    const { page, datasets, paths } = await openPage(t, rootUrl + path);
    for (const picker of [datasets, paths]) await picker.clickRows("tank", "media");
    await page.locator("#pool-list", { hasText: "free of" }).waitFor();
    assert.equal(await page.locator("main").evaluate((main) => getComputedStyle(main).display), "grid");
    assert.equal(await page.getByRole("link").evaluate((link) => link.href), `${rootUrl}/truenas/docs`);
  }
  for (const path of ["/truenas/docs", "/truenas/docs/"]) {
    const { page, requests } = await openPage(t, rootUrl + path);
    await executeOperation(page, "listPools", '"healthy": true');
    assert.equal(requests[0].url(), `${rootUrl}/truenas/api/v2.0/pool`);
  }
});

test("the script finds its facade under a path prefix, also under one named truenas", async (t) => {
  const { paths } = await openEmbeddingPage(
    t,
    async (origin) =>
      `${await startPrefixProxy(t, await startDemo(t, `--cors.origins=${origin}`), "/truenas")}/truenas`,
    "<truenas-path-picker></truenas-path-picker>",
  );
  await paths.clickRows("tank");
  assert.equal(await paths.getValue(), "/mnt/tank");
});

test("the docs page sends requests with a token", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/apps");
  const { page, requests } = await openPage(t, `${await startDemo(t, clientsFlag)}/truenas/docs`);
  await authorizeInDocs(page, token);
  await executeOperation(page, "listPools", '"healthy": true');
  await executeOperation(page, "listDatasets", '"tank/apps/gitea"');
  await executeOperation(page, "listDirectory", '"/mnt/tank"');
  assert.deepEqual(
    requests.map((request) => request.url().split("/api/v2.0/")[1]),
    ["pool", "pool/dataset", "filesystem/listdir"],
  );
});

test("the docs page marks the routes that are off", async (t) => {
  const { page } = await openPage(t, `${await startDemo(t, "--allow.routes=pool,pool/dataset/id")}/truenas/docs`);
  await page.getByText("Off: add filesystem/listdir to --allow.routes.").waitFor();
  const enabledPaths = await page
    .locator(".opblock", { hasNotText: "Off: add" })
    .locator(".opblock-summary-path")
    .evaluateAll((elements) => elements.map(({ dataset }) => dataset.path));
  assert.deepEqual(enabledPaths, ["/pool", "/pool/dataset/id/{id}"]);
  await saveScreenshot(page, "docs.png");
});

test("both pages send the token in the header of --clients.token-header", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/apps");
  const proxyUrl = await startServiceProxy(t, await startDemo(t, clientsFlag, TOKEN_HEADER_FLAG));
  const { page, datasets, paths } = await openPickerPage(t, proxyUrl);
  await applyToken(page, token);
  await page.getByText("Signed in as page").waitFor();
  for (const picker of [datasets, paths]) await picker.getRow("gitea").waitFor();

  const docs = await openPage(t, `${proxyUrl}/truenas/docs`);
  await authorizeInDocs(docs.page, token);
  await executeOperation(docs.page, "listDatasets", '"tank/apps/gitea"');
});

test("token-header works across origins, and another name than the facade's is reported", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/apps");
  const { datasets } = await openEmbeddingPage(
    t,
    async (origin) =>
      startServiceProxy(t, await startDemo(t, clientsFlag, TOKEN_HEADER_FLAG, `--cors.origins=${origin}`)),
    `<truenas-dataset-picker token-header="x-facade-token" token="${token}"></truenas-dataset-picker>`,
  );
  await datasets.getRow("gitea").waitFor();
  await datasets.setProperties({ tokenHeader: "X-Other" });
  await datasets.waitForMessage(/does not have X-Other as its --clients\.token-header/);
  await datasets.setProperties({ tokenHeader: "X-Other:" });
  await datasets.waitForMessage(/is not a header name/);
});
