// Levels with thousands of entries, and directories that the facade cannot list in full.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { assertAccessible, openEmbeddingPage, openPickerPage, pressKeys, saveScreenshot } from "./harness.js";
import { startFacadeWithNas } from "./processes.js";

test("a level of 3,000 datasets loads by page, and is searched by typing", async (t) => {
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

  // The text is not used as a pattern.
  for (const filter of [".*", "(\\"]) {
    await datasets.filterInput.fill(filter);
    await datasets.getRow(`0 matches for “${filter}”`).waitFor();
  }
  await datasets.filterInput.fill("WEB");
  await datasets.element.getByText(/^[1-9]\d+ matches for “WEB”/).click();
  await datasets.element.getByText("201 of 3,000").waitFor(); // the selected dataset follows the two pages
  assert.equal(await datasets.filterInput.inputValue(), "");
});

test("a page that fails keeps the loaded rows, and Retry repeats it", async (t) => {
  const { page, paths } = await openPickerPage(t, await startFacadeWithNas(t, []));
  await paths.clickRows("fast", "wide");
  await page.route("**/listdir", (route) => route.fulfill({ status: 502, json: { message: "down" } }), { times: 1 });
  await paths.clickRows("Show 100 more");
  assert.match(await paths.getRow("Not loaded").innerText(), /Down \(HTTP 502\)/);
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
  await paths.element.getByText("101 of 3,000").waitFor();
  assert.equal(await paths.selectedLabel.innerText(), "Directory 1201");
  await paths.tree.focus();
  await page.keyboard.type("2999");
  await paths.getRow("1 match for “2999”").waitFor();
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

test("a directory with a million files or a FIFO opens with one request, for directories only", async (t) => {
  const { paths, requests } = await openPickerPage(t, await startFacadeWithNas(t, []));
  for (const name of ["large", "fifo"]) {
    await paths.clickRows("fast", name, "subdirectory0");
    assert.equal(await paths.getValue(), `/mnt/fast/${name}/subdirectory0`);
    await paths.getRow(name).locator(".toggle").click();
  }
  const bodies = requests.map((request) => request.postDataJSON()).filter(Boolean);
  for (const body of bodies) assert.deepEqual(body["query-filters"], [["type", "=", "DIRECTORY"]]);
  assert.equal(bodies.filter(({ path }) => path === "/mnt/fast/large").length, 1);
});

async function runMeasurement(...args) {
  const { stdout } = await promisify(execFile)("node", ["measure-picker.js", ...args], { cwd: import.meta.dirname });
  return JSON.parse(stdout);
}

test("the benchmark's script times searches and levels", async (t) => {
  const facadeUrl = await startFacadeWithNas(t, ["-datasets=200"]);
  const search = await runMeasurement(facadeUrl, "--measure=search", "--rounds=2");
  assert.ok(search.search_ms > 0 && search.search_max_ms >= search.search_ms, JSON.stringify(search));
  const levels = await runMeasurement(facadeUrl, "--measure=levels", "--rounds=2", "--pause-ms=0");
  assert.ok(levels.level_ms > 0 && levels.level_request_ms > 0 && levels.level_count === 2, JSON.stringify(levels));
});

for (const [shape, fanOut] of Object.entries({ wide: 20000, deep: 3 })) {
  test(`a ${shape} tree of 20,000 datasets costs under 100 KB, with the script`, async (t) => {
    const facadeUrl = await startFacadeWithNas(t, ["-datasets=20000", `-fanout=${fanOut}`]);
    const result = await runMeasurement(facadeUrl, "--rounds=0");
    const { first_paint_bytes, leaf_selected_bytes, leaf_depth } = result;
    assert.ok(first_paint_bytes > 5_000 && leaf_selected_bytes < 100_000, JSON.stringify(result));
    assert.ok(shape === "wide" ? leaf_depth === 1 : leaf_depth >= 8, JSON.stringify(result));
  });
}
