// Constraints, the verification of a value, and what a new token does to it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, getFormState, openEmbeddingPage, recordEvents, saveScreenshot } from "./harness.js";
import { issueTokens, startDemo, startFacadeWithNas } from "./processes.js";

const createForm = (datasetAttributes, pathAttributes) => `<form>
  <truenas-dataset-picker name="dataset" ${datasetAttributes}></truenas-dataset-picker>
  <truenas-path-picker name="path" ${pathAttributes}></truenas-path-picker></form>`;

const openDemoForm = (t, datasetAttributes = "", pathAttributes = "", ...flags) =>
  openEmbeddingPage(
    t,
    (origin) => startDemo(t, `--cors.origins=${origin}`, ...flags),
    createForm(datasetAttributes, pathAttributes),
  );

const openEdgeCaseForm = (t, release, datasetAttributes, pathAttributes) =>
  openEmbeddingPage(
    t,
    (origin) => startFacadeWithNas(t, [`-release=${release}`], `--cors.origins=${origin}`),
    createForm(datasetAttributes, pathAttributes),
  );

/** Sets the value as a page does, and returns the validation message once it has been verified. */
async function verifyValue(picker, value) {
  await picker.setProperties({ value });
  await picker.waitUntilVerified();
  return picker.getProperty("validationMessage");
}

test("type, writable and unlocked disable the other datasets, with the reason", async (t) => {
  const { page, datasets } = await openDemoForm(t, 'type="Filesystem" writable');
  await datasets.clickRows("tank", "media", "private", "fast", "vms");
  for (const [label, reason] of [
    ["router", /not a filesystem/],
    ["music", /must be writable/],
    ["vault", /must be unlocked/],
  ]) {
    assert.match(await datasets.getRow(label).innerText(), reason);
    await datasets.getRow(label).click({ force: true });
    assert.equal(await datasets.getValue(), "fast/vms");
  }
  await assertAccessible(page);
  await saveScreenshot(page, "constraints.png");
  await datasets.search("music");
  assert.match(await datasets.getRow("tank/media/music").innerText(), /must be writable/);
  assert.match(await verifyValue(datasets, "tank/media/music"), /cannot be selected: must be writable/);

  await datasets.setProperties({ writable: false, unlocked: true });
  assert.equal(await verifyValue(datasets, "tank/media/music"), "");
  assert.match(await verifyValue(datasets, "tank/private/vault"), /must be unlocked/);
  await datasets.setProperties({ type: "volume" });
  assert.match(await verifyValue(datasets, "tank/apps"), /not a volume/);
  assert.equal(await verifyValue(datasets, "fast/vms/router"), "");
  await datasets.setProperties({ type: "zvol" });
  await datasets.waitForMessage(/type "zvol" is neither/);
});

test("value-field submits the mountpoint, and a preset is a name or a mountpoint", async (t) => {
  const { page, datasets } = await openEdgeCaseForm(t, "25.10", 'value-field="mountpoint" value="tank/relocated"', "");
  assert.equal(await datasets.selectedLabel.innerText(), "relocated");
  assert.deepEqual(await getFormState(page), { dataset: "/mnt/elsewhere", path: "", isValid: true });
  await datasets.clickRows("media");
  assert.equal(await datasets.getValue(), "/mnt/tank/media");
  assert.equal(await verifyValue(datasets, "/mnt/elsewhere/"), "");
  assert.equal((await datasets.getProperty("selectedItem")).name, "tank/relocated");
  assert.match(await verifyValue(datasets, "fast/vms/router"), /no mountpoint/);
  assert.equal(await verifyValue(datasets, "tank/media/films "), "");
  assert.equal(await datasets.getValue(), "/mnt/tank/media/films ");
});

test("a page reads selectedItem, and adds a rule with setCustomValidity", async (t) => {
  const { page, datasets, paths } = await openDemoForm(t, 'fields="quota.parsed, compression.value"');
  await datasets.element.evaluate((picker) => {
    picker.addEventListener("verify", () => {
      picker.setCustomValidity(picker.selectedItem?.quota.parsed ? "" : "Select a dataset with a quota.");
    });
  });
  await datasets.clickRows("tank");
  assert.equal(await datasets.getProperty("validationMessage"), "Select a dataset with a quota.");
  await datasets.element.getByText("Select a dataset with a quota.").waitFor();
  assert.equal((await getFormState(page)).isValid, false);
  assert.equal(await verifyValue(datasets, "tank/apps"), "");
  const { name, type, mountpoint, compression } = await datasets.getProperty("selectedItem");
  assert.deepEqual([name, type, mountpoint, compression.value], ["tank/apps", "FILESYSTEM", "/mnt/tank/apps", "ZSTD"]);

  assert.equal(await paths.getProperty("selectedItem"), null);
  await paths.clickRows("tank");
  const expectedItem = { name: "tank", path: "/mnt/tank", locked: false, readonly: false };
  assert.deepEqual(await paths.getProperty("selectedItem"), expectedItem);
});

test("with select-button, opening a parent does not select it", async (t) => {
  const { page, datasets, paths } = await openDemoForm(t, "select-button", "select-button");
  for (const picker of [datasets, paths]) await picker.clickRows("tank", "media");
  assert.deepEqual(await getFormState(page), { dataset: "", path: "", isValid: true });
  await datasets.clickRows("films");
  await paths.getRow("films").getByText("Select").click();
  await paths.waitUntilVerified();
  const expectedState = { dataset: "tank/media/films", path: "/mnt/tank/media/films", isValid: true };
  assert.deepEqual(await getFormState(page), expectedState);
  await assertAccessible(page);
  await page.setViewportSize({ width: 360, height: 740 });
  await saveScreenshot(page, "select-button.png");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  assert.equal(await paths.getValue(), "/mnt/tank/media");
});

test("the form is invalid until a clicked directory has been verified, and stays so if that fails", async (t) => {
  const { page, paths } = await openDemoForm(t);
  await paths.clickRows("tank");
  const events = await recordEvents(page, "input", "change", "submit");
  const heldRoute = Promise.withResolvers();
  await page.route("**/listdir", heldRoute.resolve, { times: 1 });
  await paths.getRow("media").click();
  await page.locator("form").evaluate((form) => form.requestSubmit());
  assert.deepEqual(await getFormState(page), { dataset: "", path: "/mnt/tank/media", isValid: false });
  assert.equal(await paths.getProperty("validationMessage"), "The directory is still being verified.");

  await (await heldRoute.promise).fulfill({ status: 502, json: { message: "TrueNAS is unreachable" } });
  await paths.waitUntilVerified();
  assert.equal(await paths.getProperty("validationMessage"), "TrueNAS is unreachable (HTTP 502).");
  assert.deepEqual(await events.jsonValue(), ["input path=/mnt/tank/media"]);

  await paths.clickButton("Verify again");
  await paths.waitUntilVerified();
  assert.equal((await getFormState(page)).isValid, true);
  assert.doesNotMatch(await paths.getRow("media").innerText(), /HTTP 502/);
  assert.deepEqual(await events.jsonValue(), ["input path=/mnt/tank/media", "change path=/mnt/tank/media"]);
});

for (const release of ["13", "27"]) {
  test(`on ${release} a locked dataset's directory cannot be selected, and a read-only one is marked`, async (t) => {
    const { page, paths } = await openEdgeCaseForm(t, release, "", "");
    await paths.clickRows("tank", "private", "media", "music");
    assert.match(await paths.getRow("vault").innerText(), /locked\s+must be unlocked/);
    assert.match(await paths.getRow("music").innerText(), /read-only/);
    await paths.getRow("vault").click({ force: true });
    assert.deepEqual(await getFormState(page), { dataset: "", path: "/mnt/tank/media/music", isValid: true });
    assert.match(await verifyValue(paths, "/mnt/tank/private/vault"), /must be unlocked/);
    assert.equal(await verifyValue(paths, "/mnt/tank/media/music/album0"), "");
    assert.match(await paths.element.locator("[part=footer]").innerText(), /read-only/);

    await paths.setProperties({ writable: true });
    assert.match(await verifyValue(paths, "/mnt/tank/media/music/album0"), /must be writable/);
    assert.equal(await verifyValue(paths, "/mnt/tank/media/music/inbox/new0"), "");
  });
}

test("without the dataset route a directory is valid, unless a constraint needs that route", async (t) => {
  const { paths } = await openDemoForm(t, "", "", "--allow.routes=filesystem/listdir");
  assert.equal(await verifyValue(paths, "/mnt/tank/apps"), "");
  assert.equal((await paths.getProperty("selectedItem")).locked, null);
  await paths.setProperties({ writable: true });
  assert.match(await verifyValue(paths, "/mnt/tank/apps"), /route pool\/dataset/);
});

test("a preset that cannot be selected is invalid, with the reason", async (t) => {
  const { page, datasets, paths } = await openDemoForm(
    t,
    'value="tank/share/gone"',
    'value="/mnt/tank/share/missing"',
    "--allow.datasets=tank/share",
  );
  await datasets.element.getByText("“tank/share/gone” is not the name of a dataset in your scope.").waitFor();
  await paths.element.locator("[part=validation]", { hasText: "does not exist" }).waitFor();
  assert.deepEqual(await getFormState(page), {
    dataset: "tank/share/gone",
    path: "/mnt/tank/share/missing",
    isValid: false,
  });
  await assertAccessible(page);
  await saveScreenshot(page, "presets.png");
  assert.match(await verifyValue(datasets, "tank"), /not the name of a dataset/);
  assert.match(await verifyValue(paths, "/mnt/tank"), /outside your scope/);
  assert.match(await verifyValue(paths, "/mnt/tank/share/out"), /symlink/);
  assert.match(await verifyValue(paths, "/mnt/tank/share/out/.."), /“\.\.” component/);
  assert.match(await verifyValue(paths, "tank/share"), /not an absolute path/);
});

test("a refreshed token keeps the values, and a token that cannot see them clears them", async (t) => {
  const { tokens, clientsFlag } = issueTokens({
    first: ["--datasets=tank/apps"],
    refreshed: ["--datasets=tank/apps"],
    other: ["--datasets=tank/media,tank/apps/nextcloud/db"],
  });
  const { page, datasets, paths } = await openDemoForm(t, 'value="tank/apps/staging"', "", clientsFlag);
  const setToken = async (token) => {
    for (const picker of [datasets, paths]) await picker.setProperties({ token });
    for (const picker of [datasets, paths]) await picker.waitUntilVerified();
  };
  await datasets.waitForMessage(/HTTP 401/);
  await setToken(tokens.first);
  assert.equal(await datasets.getValue(), "tank/apps/staging");
  await paths.clickRows("nextcloud");
  await datasets.search("staging");
  const events = await recordEvents(page, "change");

  await setToken(tokens.refreshed);
  const expectedState = { dataset: "tank/apps/staging", path: "/mnt/tank/apps/nextcloud", isValid: true };
  assert.deepEqual(await getFormState(page), expectedState);
  assert.deepEqual(await events.jsonValue(), []);

  // For this token the path is an ancestor of the scope, which the facade lists.
  await setToken(tokens.other);
  assert.deepEqual(await getFormState(page), { dataset: "", path: "", isValid: true });
  assert.deepEqual((await events.jsonValue()).sort(), ["change dataset=", "change path="]);
  assert.doesNotMatch(await datasets.element.evaluate((picker) => picker.shadowRoot.textContent), /staging/);
  assert.equal(await datasets.filterInput.inputValue(), "");

  await datasets.clickRows("media");
  await setToken("");
  assert.equal(await datasets.getValue(), "");
});
