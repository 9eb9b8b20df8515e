// The elements in another page's form, and both pages behind a reverse proxy.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertAccessible,
  getFormState,
  openEmbeddingPage,
  openPage,
  openPickerPage,
  recordEvents,
} from "./harness.js";
import { forwardRequest, issueToken, startDemo, startServer } from "./processes.js";

const FORM = `<form><fieldset>
  <label for="dataset">App data</label><truenas-dataset-picker id="dataset" name="dataset" required></truenas-dataset-picker>
  <truenas-path-picker name="path" value="/mnt/tank/media/photos/"></truenas-path-picker>
</fieldset><button type="reset">Reset</button></form>`;

const openForm = (t, ...flags) =>
  openEmbeddingPage(t, (origin) => startDemo(t, `--cors.origins=${origin}`, ...flags), FORM);

test("the elements take part in submission, validation, events and reset", async (t) => {
  const { page, datasets, paths } = await openForm(t);
  const events = await recordEvents(page, "input", "change");
  const initialState = { dataset: "", path: "/mnt/tank/media/photos", isValid: false };
  assert.deepEqual(await getFormState(page), initialState);
  assert.equal(await paths.element.locator("[aria-selected=true] .label").innerText(), "photos");
  await page.getByRole("tree", { name: "App data" }).waitFor();
  assert.equal(await datasets.element.evaluate((element) => element.validationMessage), "Select a dataset.");
  await assertAccessible(page);

  await datasets.clickRows("tank", "tank");
  await datasets.filterInput.fill("med");
  await datasets.getRow("4 matches for “med”").waitFor();
  await paths.clickRows("films");
  assert.deepEqual(await getFormState(page), { dataset: "tank", path: "/mnt/tank/media/films", isValid: true });

  await datasets.filterInput.fill("");
  await datasets.setProperties({ value: "tank/apps/gitea\n" });
  await datasets.element.locator("[aria-selected=true]", { hasText: "gitea" }).waitFor();
  await page.getByRole("button", { name: "Reset" }).click();
  await paths.waitUntilVerified();
  assert.deepEqual(await getFormState(page), initialState);
  assert.deepEqual(await events.jsonValue(), [
    "input dataset=tank",
    "change dataset=tank",
    "input path=/mnt/tank/media/films",
    "change path=/mnt/tank/media/films",
  ]);
});

test("a disabled element is not operable, submitted or validated", async (t) => {
  const { page, datasets, paths } = await openForm(t);
  await datasets.getRow("tank").waitFor();
  await paths.waitUntilVerified();
  await datasets.element.evaluate((element) => Object.assign(element, { disabled: true }));
  await datasets.getRow("tank").click({ force: true });
  assert.equal(await datasets.getValue(), "");
  assert.deepEqual(await getFormState(page), { path: "/mnt/tank/media/photos", isValid: true });
  await assertAccessible(page);

  await datasets.element.evaluate((element) => Object.assign(element, { disabled: false }));
  await datasets.clickRows("tank");
  await page.locator("form > fieldset").evaluate((fieldset) => Object.assign(fieldset, { disabled: true }));
  assert.deepEqual(await getFormState(page), { isValid: true });
  assert.ok(await datasets.filterInput.isDisabled());
});

test("the token property applies a scope, stays out of the DOM, and can be set from loaderror", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/apps");
  const { page, datasets } = await openForm(t, clientsFlag);
  await datasets.waitForMessage(/HTTP 401/);
  await datasets.element.evaluate((element, token) => {
    element.addEventListener("loaderror", ({ detail }) => {
      if (detail.status === 401) element.token = token;
    });
  }, token);
  await datasets.clickButton("Retry");
  await datasets.getRow("gitea").waitFor();
  assert.deepEqual(await datasets.getLabels(), ["tank", "apps", "gitea", "nextcloud", "staging"]);
  assert.ok(!(await page.content()).includes(token));
});

test("properties that are set before the script loads take effect", async (t) => {
  const { token, clientsFlag } = issueToken();
  const origin = await startServer(t, (_, response) =>
    response.writeHead(200, { "Content-Type": "text/html" }).end("<truenas-dataset-picker></truenas-dataset-picker>"),
  );
  const baseUrl = await startDemo(t, clientsFlag, `--cors.origins=${origin}`);
  const { page, datasets } = await openPage(t, origin);
  await datasets.element.evaluate((element, properties) => Object.assign(element, properties), {
    baseUrl,
    token,
    value: "fast/vms",
  });
  for (const type of ["module", ""]) await page.addScriptTag({ url: `${baseUrl}/truenas/picker.js`, type });
  await datasets.element.locator("[aria-selected=true]", { hasText: "vms" }).waitFor();
});

test("base-url accepts the usual spellings, and a cross-origin failure names its cause", async (t) => {
  const { facadeUrl, datasets } = await openForm(t);
  const setBaseUrl = (baseUrl) =>
    datasets.element.evaluate((element, text) => element.setAttribute("base-url", text), baseUrl);
  for (const suffix of ["/", "/truenas", "/truenas/api/v2.0/\n", "/truenas/ui/"]) {
    await setBaseUrl(facadeUrl + suffix);
    await datasets.getRow("tank").waitFor();
  }
  const htmlErrorUrl = await startServer(t, (_, response) => response.writeHead(502).end("<h1>Bad Gateway</h1>"));
  const resetUrl = await startServer(t, (request) => request.socket.destroy());
  for (const [baseUrl, expectedMessage] of [
    [await startDemo(t), /does not have http:\/\/127\.0\.0\.1:\d+ in --cors\.origins/],
    [htmlErrorUrl, /A proxy or another server responded at/],
    [resetUrl, /Cannot connect to the facade/],
    ["/", /does not lead to a facade/],
    ["facade:8080", /base-url "facade:8080" is not a URL/],
  ]) {
    await setBaseUrl(baseUrl);
    await datasets.waitForMessage(expectedMessage);
  }
});

test("custom properties, parts and color-scheme theme an element", async (t) => {
  const { page, datasets } = await openForm(t);
  const getStyle = (part, property) =>
    datasets.element.locator(`[part~=${part}]`).evaluate((element, name) => getComputedStyle(element)[name], property);
  const adoptStyles = (text) =>
    page.evaluate(async (css) => document.adoptedStyleSheets.push(await new CSSStyleSheet().replace(css)), text);
  await datasets.clickRows("tank");
  assert.equal(await getStyle("frame", "backgroundColor"), "rgb(255, 255, 255)");
  await adoptStyles(":root { color-scheme: dark }");
  assert.equal(await getStyle("frame", "backgroundColor"), "rgb(27, 33, 42)");
  await adoptStyles("form { --truenas-background: rgb(1, 2, 3) } ::part(selected) { color: rgb(4, 5, 6) }");
  assert.equal(await getStyle("frame", "backgroundColor"), "rgb(1, 2, 3)");
  assert.equal(await getStyle("selected", "color"), "rgb(4, 5, 6)");
});

test("the page works behind a proxy that exchanges a session cookie for a token", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/media");
  const facadeUrl = await startDemo(t, clientsFlag);
  const proxyUrl = await startServer(t, (incoming, outgoing) => {
    if (incoming.headers.cookie === "session=1") {
      forwardRequest(facadeUrl + incoming.url, incoming, outgoing, { authorization: `Bearer ${token}` });
    } else if (incoming.url === "/login") {
      outgoing.writeHead(302, { "Set-Cookie": "session=1; HttpOnly", Location: "/truenas/ui/" }).end();
    } else {
      outgoing.writeHead(302, { Location: "/login" }).end();
    }
  });
  const { page, datasets, paths } = await openPickerPage(t, proxyUrl);
  for (const picker of [datasets, paths]) await picker.clickRows("films");
  assert.deepEqual([await datasets.getValue(), await paths.getValue()], ["tank/media/films", "/mnt/tank/media/films"]);

  await page.context().clearCookies();
  await paths.clickButton("Reload");
  await paths.waitForMessage(/reload the page to sign in/);
});
