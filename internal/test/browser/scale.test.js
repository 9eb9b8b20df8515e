// Levels with thousands of entries, and directories that the facade cannot list in full.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import {
  assertAccessible,
  openEmbeddingPage,
  openPickerPage,
  pressKeys,
  saveScreenshot,
  startFacade,
  startTestNas,
} from "./harness.js";

const startFacadeWithNas = async (t, nasFlags, ...flags) =>
  (await startFacade(t, ...(await startTestNas(t, ...nasFlags)), ...flags)).url;

test("a level of 3,000 datasets loads by page, and is filtered by typing", async (t) => {
  const { page, datasets, requests } = await openPickerPage(
    t,
    await startFacadeWithNas(t, ["-datasets=3001", "-fanout=3000"]),
  );
  assert.match(await datasets.getRow("Show 100 more").innerText(), /100 of 3,000/);
  const parents = requests.map((request) => new URL(request.url()).searchParams.get("parent"));
  assert.deepEqual(parents.filter(Boolean), ["tank"]);
  await datasets.tree.focus();
  await pressKeys(page, "End", "Enter");
  await datasets.element.getByText("200 of 3,000").waitFor();
  assert.equal(await datasets.activeRow.getAttribute("aria-posinset"), "101");
  assert.equal(new Set(await datasets.getLabels()).size, 202);

  // ArrowDown waits for the matches, so that it never moves to a row of the unfiltered level.
  await page.keyboard.type("2999");
  await pressKeys(page, "ArrowDown");
  await datasets.element.locator(":focus > .active").waitFor();
  await datasets.getRow("1 match for “2999”").waitFor();
  await assertAccessible(page);
  await pressKeys(page, "Enter");
  assert.match(await datasets.getValue(), /^tank\/[a-z]+2999$/);

  // The parent's name is not matched, and neither is the text used as a pattern.
  for (const filter of ["tank", ".*", "(\\"]) {
    await datasets.filterInput.fill(filter);
    await datasets.getRow(`0 matches for “${filter}”`).waitFor();
  }
  await datasets.filterInput.fill("WEB");
  await datasets.element.getByText(/^[1-9]\d+ matches for “WEB”/).click();
  await datasets.element.getByText("100 of 3,000").waitFor();
  assert.equal(await datasets.filterInput.inputValue(), "");
});

test("a page that fails keeps the loaded rows, and Retry repeats it", async (t) => {
  const { page, paths } = await openPickerPage(t, await startFacadeWithNas(t, []));
  await paths.clickRows("fast", "wide");
  await page.route("**/listdir", (route) => route.abort(), { times: 1 });
  await paths.clickRows("Show 100 more");
  assert.match(await paths.getRow("Not loaded").innerText(), /Cannot connect/);
  await paths.getRow("Not loaded").getByText("Retry").click();
  await paths.element.getByText("200 of 3,000").waitFor();
  assert.equal((await paths.getLabels()).filter((label) => label.startsWith("Directory")).length, 200);
});

test("a directory of 3,000 subdirectories is filtered, and reveals a value beyond its first page", async (t) => {
  const { page, paths } = await openPickerPage(t, await startFacadeWithNas(t, []));
  await paths.clickRows("fast", "wide");
  await page.keyboard.type("tory 12");
  await paths.getRow("100 matches for “tory 12”").waitFor();
  await paths.clickRows("Directory 1201");
  await saveScreenshot(page, "filter.png");
  await paths.clickButton("Reload");
  await paths.getRow("1 match for “Directory 1201”").waitFor();
  assert.equal(await paths.element.locator("[aria-selected=true] .label").innerText(), "Directory 1201");
  await paths.tree.focus();
  await page.keyboard.type("2999");
  await paths.getRow("1 match for “2999”").waitFor();

  await paths.clickRows("links");
  await paths.getRow("50 more symlinks. Type to filter.").waitFor();
  await page.keyboard.type("LINK149");
  await paths.getRow("link149").waitFor();
});

test("a picker that loads in a closed dialog shows its value and has its aria-label", async (t) => {
  const { page, paths } = await openEmbeddingPage(
    t,
    (origin) => startFacadeWithNas(t, [], `--cors.origins=${origin}`),
    '<dialog><truenas-path-picker aria-label="Backup target" value="/mnt/fast/wide/Directory 0050"></truenas-path-picker></dialog>',
  );
  await paths.element.locator(".active[aria-selected=true]").waitFor({ state: "attached" });
  await page.locator("dialog").evaluate((dialog) => dialog.showModal());
  const visibleRatio = await paths.activeRow.evaluate(async (row) => {
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return new Promise((resolve) =>
      new IntersectionObserver(([entry]) => resolve(entry.intersectionRatio)).observe(row),
    );
  });
  assert.ok(visibleRatio > 0.9, `visibleRatio=${visibleRatio}`);
  assert.equal(await paths.tree.getAttribute("aria-label"), "Backup target");
});

test("a directory opens although its symlinks cannot be listed", async (t) => {
  // "large" has a million files. The lower limit makes its full listing fail sooner.
  const { paths } = await openPickerPage(t, await startFacadeWithNas(t, [], "--truenas.max-reply=1MiB"));
  await paths.clickRows("fast", "large");
  await paths.element.getByText(/^Symlinks are not listed.*HTTP 422/).waitFor();
  await paths.clickRows("subdirectory0");
  assert.equal(await paths.getValue(), "/mnt/fast/large/subdirectory0");
  await paths.getRow("large").locator(".toggle").click();

  await paths.clickRows("fifo", "subdirectory0");
  assert.equal(await paths.getValue(), "/mnt/fast/fifo/subdirectory0");
});

for (const [shape, fanOut] of Object.entries({ wide: 20000, deep: 3 })) {
  test(`a ${shape} tree of 20,000 datasets costs under 100 KB, with the script`, async (t) => {
    const facadeUrl = await startFacadeWithNas(t, ["-datasets=20000", `-fanout=${fanOut}`]);
    const { stdout } = await promisify(execFile)("node", ["measure-picker.js", facadeUrl, "--rounds=0"], {
      cwd: import.meta.dirname,
    });
    const { first_paint_bytes, leaf_selected_bytes, leaf_depth } = JSON.parse(stdout);
    assert.ok(first_paint_bytes > 5_000 && leaf_selected_bytes < 100_000, stdout);
    assert.ok(shape === "wide" ? leaf_depth === 1 : leaf_depth >= 8, stdout);
  });
}
