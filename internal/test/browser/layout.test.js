// The elements in containers that they do not control.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isInsideTree, openEmbeddingPage, saveScreenshot } from "./harness.js";
import { startFacadeWithNas, TIMEOUT_MS } from "./processes.js";

const LONG_PATH = `/mnt/fast/long/${"component/".repeat(17)}last0`;

const openBody = (t, body) =>
  openEmbeddingPage(t, (origin) => startFacadeWithNas(t, [], `--cors.origins=${origin}`), body);

test("in a dialog without a width, the width does not depend on the rows or the value", async (t) => {
  const { page, paths } = await openBody(
    t,
    "<dialog><fieldset><truenas-path-picker></truenas-path-picker></fieldset></dialog>",
  );
  await page.locator("dialog").evaluate((dialog) => dialog.showModal());
  const getWidth = async () => (await paths.element.boundingBox()).width;
  assert.equal(await getWidth(), 448);
  await paths.clickRows("tank", "share", "Projects");
  assert.equal(await getWidth(), 448);
  await paths.setProperties({ value: `${LONG_PATH}/missing` });
  await paths.waitUntilVerified();
  assert.equal(await getWidth(), 448);

  await page.setViewportSize({ width: 320, height: 700 });
  await saveScreenshot(page, "dialog.png");
  assert.ok(await page.locator("dialog").evaluate((dialog) => dialog.scrollWidth <= dialog.clientWidth));
});

test("on a phone the end of a 190-character value is visible", async (t) => {
  const { page, paths } = await openBody(t, `<truenas-path-picker value="${LONG_PATH}"></truenas-path-picker>`);
  await page.setViewportSize({ width: 360, height: 700 });
  await paths.selectedLabel.waitFor();
  await saveScreenshot(page, "long-value.png");
  const isEndVisible = await paths.element.locator("[part=value]").evaluate((value) => {
    const range = new Range();
    range.selectNodeContents(value);
    range.setStart(value.firstChild.firstChild, value.textContent.lastIndexOf("/"));
    const [endBox, valueBox] = [range.getBoundingClientRect(), value.getBoundingClientRect()];
    return endBox.left >= valueBox.left && endBox.right <= valueBox.right + 1 && endBox.bottom <= valueBox.bottom + 1;
  });
  assert.equal(LONG_PATH.length, 190);
  assert.ok(isEndVisible);
});

test("an error on the bottom row scrolls into view", async (t) => {
  const { page, paths } = await openBody(t, "<truenas-path-picker></truenas-path-picker>");
  await paths.clickRows("fast", "tank");
  await page.route("**/listdir", (route) => route.fulfill({ status: 502, json: { message: "TrueNAS is down" } }));
  await paths.clickRows("share");
  const row = paths.getRow("share").filter({ hasText: "TrueNAS is down" });
  await t.waitFor(async () => assert.ok(await row.evaluate(isInsideTree)), { timeout: TIMEOUT_MS });
  await saveScreenshot(page, "bottom-error.png");
});
