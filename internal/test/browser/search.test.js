// Searching datasets, filtering a directory, and typing a full name or path.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, openEmbeddingPage, openPickerPage, pressKeys, saveScreenshot } from "./harness.js";
import { startDemo, startFacadeWithNas } from "./processes.js";

const getMatches = async (picker) => (await picker.getLabels()).slice(1);

test("typing finds datasets at any depth by any part of the name", async (t) => {
  const { page, datasets } = await openPickerPage(t, await startDemo(t));
  await datasets.getRow("tank").waitFor();
  for (const [text, expectedMatches] of [
    ["db", ["tank/apps/nextcloud/db"]],
    [" XTCLOUD/d", ["tank/apps/nextcloud/data", "tank/apps/nextcloud/db"]],
    ["vms/", ["fast/vms", "fast/vms/builder", "fast/vms/router"]],
    ["/mnt/tank/media/f", ["tank/media/films"]],
  ]) {
    await datasets.search(text);
    assert.deepEqual(await getMatches(datasets), expectedMatches);
  }
  await datasets.search("data");
  await assertAccessible(page);

  await datasets.clickRows("tank/apps/nextcloud/data");
  assert.equal(await datasets.getValue(), "tank/apps/nextcloud/data");
  await saveScreenshot(page, "search.png");
  await pressKeys(page, "Escape");
  await datasets.waitForFocusedRow("data");
  assert.equal(await datasets.selectedLabel.innerText(), "data");
});

test("an exact match precedes the names that sort before it", async (t) => {
  const { datasets } = await openPickerPage(t, await startFacadeWithNas(t, []));
  await datasets.getRow("tank").waitFor();
  await datasets.search("Media");
  assert.deepEqual((await getMatches(datasets)).slice(0, 3), ["tank/media", "fast/media-cache", "tank/media/films"]);
});

test("the pages of a search have each match once", async (t) => {
  const { datasets } = await openPickerPage(t, await startFacadeWithNas(t, ["-datasets=3001", "-fanout=3000"]));
  await datasets.getRow("Show 100 more").waitFor();
  await datasets.search("TANK");
  await datasets.clickRows("Show 100 more");
  await datasets.element.getByText("200 of 3,001").waitFor();
  const matches = (await getMatches(datasets)).slice(0, -1);
  await datasets.filterInput.fill("");
  await datasets.clickRows("Show 100 more");
  const children = (await datasets.getLabels()).slice(1, 200);
  assert.deepEqual(matches, ["tank", ...children.map((label) => `tank/${label}`)]);
});

test("a search finds only the scope, without its ancestors", async (t) => {
  const { datasets } = await openPickerPage(t, await startDemo(t, "--allow.datasets=tank/apps/gitea"));
  await datasets.getRow("gitea").waitFor();
  await datasets.search("tank");
  assert.deepEqual(await datasets.getLabels(), ["1 match for “tank”", "tank/apps/gitea"]);
});

test("a typed or pasted full name or path is selected and revealed by Enter", async (t) => {
  const { page, datasets, paths } = await openPickerPage(t, await startFacadeWithNas(t, []));
  await paths.getRow("tank").waitFor();
  for (const [picker, text, expectedValue] of [
    [datasets, " tank/apps/nextcloud/db/ ", "tank/apps/nextcloud/db"],
    [datasets, "tank/media/films ", "tank/media/films "],
    [datasets, "tank/media/films", "tank/media/films"],
    [paths, "/mnt/tank/media/photos/2026", "/mnt/tank/media/photos/2026"],
    [paths, "/mnt//fast/./numbers/999/", "/mnt/fast/numbers/999"],
    [paths, "/mnt/tank/media/films ", "/mnt/tank/media/films "],
    [paths, "/mnt", "/mnt"],
  ]) {
    await picker.filterInput.fill(text);
    await pressKeys(page, "Enter", "Enter");
    await picker.element.locator(":focus > .active[aria-selected=true]").waitFor();
    assert.equal(await picker.getValue(), expectedValue);
    assert.equal(await picker.filterInput.inputValue(), "");
    assert.equal(await picker.getProperty("validationMessage"), "");
  }
});

test("a path that is pasted into the tree replaces the filter", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t), { permissions: ["clipboard-write"] });
  await paths.clickRows("tank");
  await paths.search("app");
  await page.evaluate(() => navigator.clipboard.writeText("/mnt/fast/scratch\n"));
  await paths.tree.focus();
  await pressKeys(page, "Control+v", "Enter");
  await paths.waitForFocusedRow("scratch");
  assert.equal(await paths.getValue(), "/mnt/fast/scratch");
});

test("a partial path is completed, and one that cannot be selected is explained", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t, "--allow.paths=/mnt/tank/share,/mnt/tank/media"));
  await paths.getRow("/mnt/tank/share").waitFor();
  await paths.search("/mnt/t");
  assert.deepEqual(await getMatches(paths), ["/mnt/tank/media", "/mnt/tank/share"]);
  await paths.search("/mnt/tank/media/PH");
  assert.deepEqual(await getMatches(paths), ["/mnt/tank/media/photos"]);

  for (const [text, expectedReason] of [
    ["/mnt/tank/share/out/secret", /symlink/],
    ["/mnt/tank/share/readme.txt", /not a directory/],
    ["/mnt/tank/share/nowhere", /does not exist/],
    ["/mnt/tank/share/out/..", /“\.\.” component|symlink/],
    ["/mnt/tank/apps", /outside your scope/],
    ["/mnt/tank/share/photos", /symlink.*Select the directory that the symlink points to/],
  ]) {
    await paths.search(text);
    assert.match((await getMatches(paths)).join(), expectedReason);
    await pressKeys(page, "Enter");
    await paths.element.locator("[part=value]", { hasText: text }).waitFor();
    await paths.waitUntilVerified();
    assert.match(await paths.getProperty("validationMessage"), expectedReason);
  }
  await saveScreenshot(page, "symlink.png");
});

test("among 3,000 directories, 219 and Enter twice selects 219, and the preset 9 is revealed", async (t) => {
  const { page, paths } = await openEmbeddingPage(
    t,
    (origin) => startFacadeWithNas(t, [], `--cors.origins=${origin}`),
    '<truenas-path-picker value="/mnt/fast/numbers/9"></truenas-path-picker>',
  );
  assert.equal(await paths.element.locator(".active[aria-selected=true] .label").innerText(), "9");
  // The second Enter comes before the matches, and then after them.
  for (const [name, waitsForMatches] of [
    ["219", false],
    ["220", true],
  ]) {
    await paths.filterInput.fill(name);
    await pressKeys(page, "Enter");
    if (waitsForMatches) await paths.waitForFocusedRow(name);
    await pressKeys(page, "Enter");
    await paths.selectedLabel.getByText(name, { exact: true }).waitFor();
    assert.equal(await paths.getValue(), `/mnt/fast/numbers/${name}`);
    await paths.waitUntilLoaded();
  }
});

test("a form reset clears the filter and the search, and reveals the defaults", async (t) => {
  const { page, datasets, paths } = await openEmbeddingPage(
    t,
    (origin) => startDemo(t, `--cors.origins=${origin}`),
    `<form><truenas-dataset-picker value="tank/media/films"></truenas-dataset-picker>
    <truenas-path-picker value="/mnt/tank/media/films"></truenas-path-picker><button type="reset">Reset</button></form>`,
  );
  for (const picker of [datasets, paths]) {
    await picker.element.locator(".active[aria-selected=true]").waitFor();
    await picker.search("photos");
    assert.equal(await picker.selectedLabel.count(), 0);
  }
  await page.getByRole("button", { name: "Reset" }).click();
  for (const picker of [datasets, paths]) {
    assert.equal(await picker.selectedLabel.innerText(), "films");
    assert.equal(await picker.filterInput.inputValue(), "");
  }
});
