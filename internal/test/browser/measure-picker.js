// For the benchmark: measures the dataset picker in Chromium, and prints one JSON object.
//
//   node measure-picker.js FACADE_URL [--token=TOKEN] [--rounds=N] [--measure=paint|search|levels]
//
// paint, the default:
// first_paint_bytes    Response headers and bodies until the first level is displayed, with picker.js.
// leaf_selected_bytes  The same, after the first dataset of each level has been clicked, down to a leaf at leaf_depth.
// first_paint_ms       From requesting picker.js until the frame after the first level's rows are inserted.
// full_list_ms         From requesting GET /pool/dataset until the frame after a row for each dataset is inserted.
// Times are medians of N rounds in a new page, with an empty browser cache and a warm facade. --rounds=0 omits them.
//
// search:
// search_ms            From the last key until the frame after the matches are inserted. The median of N searches,
// search_max_ms        and their maximum. Each has another text, so that none is in the facade's response cache.
//
// levels:
// level_ms             From a click on a dataset until the frame after its children are inserted. The median of at
//                      most N levels, each opened after a pause of --pause-ms (default 1100). Set that above the TTL.
// level_request_ms     The part of level_ms from the start of the request to the end of its response.
// level_count          The number of levels that were opened.
import { parseArgs } from "node:util";
import { launchChromium } from "./launch.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    token: { type: "string", default: "" },
    rounds: { type: "string", default: "9" },
    measure: { type: "string", default: "paint" },
    "pause-ms": { type: "string", default: "1100" },
  },
});
const { origin } = new URL(positionals[0] ?? "");
const { token } = values;

// Chromium uses the CPU for a while after it has created a context, which would add to both times.
const CONTEXT_STARTUP_MS = 700;
// Longer than the picker's debounce, so that each key starts a search.
const KEY_INTERVAL_MS = 120;

/**
 * Runs in the page. Returns the milliseconds until the root's children, or several roots, are displayed.
 * @param {string} token
 */
async function renderPicker(token) {
  const startTime = performance.now();
  const picker = Object.assign(document.createElement("truenas-dataset-picker"), { token });
  document.body.append(picker, Object.assign(document.createElement("script"), { src: "/truenas/picker.js" }));
  await customElements.whenDefined(picker.localName);
  const shadowRoot = /** @type {ShadowRoot} */ (picker.shadowRoot);
  await new Promise((resolve, reject) => {
    picker.addEventListener("loaderror", (event) => reject(/** @type {CustomEvent} */ (event).detail.message));
    const checkRows = () => shadowRoot.querySelectorAll(".entry").length > 1 && resolve(undefined);
    new MutationObserver(checkRows).observe(shadowRoot, { childList: true, subtree: true });
  });
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - startTime;
}

/**
 * Runs in the page. Returns the milliseconds until one line of text for each dataset is displayed.
 * @param {string} token
 */
async function renderFullList(token) {
  const startTime = performance.now();
  const response = await fetch("/truenas/api/v2.0/pool/dataset", {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
  });
  if (!response.ok) throw new Error(`GET /pool/dataset returned ${response.status}`);
  const list = document.createElement("ul");
  for (const { name, available } of await response.json()) {
    list.append(Object.assign(document.createElement("li"), { textContent: `${name} ${available?.value} free` }));
  }
  document.body.append(list);
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - startTime;
}

/**
 * Runs in the page. Starts a timer at each key or click, and stops it at the frame after a row that matches
 * `selector` and contains `text` is in the picker. The result is in an object, so that the caller need not await it yet.
 * @param {{selector: string, text: string}} expectedRow
 */
function startRowTimer({ selector, text }) {
  const shadowRoot = /** @type {ShadowRoot} */ (document.querySelector("truenas-dataset-picker")?.shadowRoot);
  let startTime = 0;
  const recordTime = (/** @type {Event} */ event) => {
    startTime = event.timeStamp;
  };
  for (const type of ["keydown", "click"]) {
    document.addEventListener(type, recordTime, { capture: true });
  }
  /** @type {Promise<number>} */
  const milliseconds = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (![...shadowRoot.querySelectorAll(selector)].some((row) => row.textContent.includes(text))) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - startTime)));
    });
    observer.observe(shadowRoot, { childList: true, subtree: true });
  });
  return { milliseconds };
}

/** @param {number[]} samples */
function getMedian(samples) {
  return Number((samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? 0).toFixed(1));
}

const browser = await launchChromium();

/** Opens an empty document on the facade's origin, in a new context, which has an empty cache. */
async function openEmptyPage() {
  const page = await browser.newPage();
  await page.goto(`${origin}/healthz`);
  await page.setContent("<!doctype html><p>Dataset</p>");
  await page.waitForTimeout(CONTEXT_STARTUP_MS);
  return page;
}

async function measureBytes() {
  await using page = await openEmptyPage();
  /** @type {import("playwright-core").Request[]} */
  const requests = [];
  page.on("request", (request) => request.url().includes("/truenas/") && requests.push(request));
  const sumBytes = async () => {
    const sizes = await Promise.all(requests.map((request) => request.sizes()));
    return sizes.reduce((sum, size) => sum + size.responseHeadersSize + size.responseBodySize, 0);
  };
  await page.evaluate(renderPicker, token);
  const firstPaintBytes = await sumBytes();
  for (let depth = 0; ; depth++) {
    const row = page.locator(`.entry[aria-level="${depth + 1}"]`).first();
    await row.click({ timeout: 120_000 });
    if ((await row.getAttribute("aria-expanded")) !== null) continue;
    return { first_paint_bytes: firstPaintBytes, leaf_selected_bytes: await sumBytes(), leaf_depth: depth };
  }
}

/** @param {number} roundCount */
async function measureTimes(roundCount) {
  /** @type {[number[], number[]]} */
  const samples = [[], []];
  for (let round = 0; round <= roundCount; round++) {
    for (const [index, render] of [renderPicker, renderFullList].entries()) {
      await using page = await openEmptyPage();
      const milliseconds = await page.evaluate(render, token);
      if (round > 0) samples[index]?.push(milliseconds); // round 0 fills the facade's cache
    }
  }
  const [pickerMs = 0, fullListMs = 0] = samples.map(getMedian);
  return {
    first_paint_ms: pickerMs,
    full_list_ms: fullListMs,
    speedup: Number((fullListMs / pickerMs).toFixed(1)),
  };
}

/** @param {number} roundCount */
async function measurePaint(roundCount) {
  return { ...(await measureBytes()), ...(roundCount > 0 && (await measureTimes(roundCount))) };
}

/** @param {number} roundCount */
async function measureSearch(roundCount) {
  await using page = await openEmptyPage();
  await page.evaluate(renderPicker, token);
  const input = page.getByRole("searchbox");
  const samples = [];
  for (let round = 0; round < roundCount; round++) {
    // Generated names are a word and a number. The texts have from no matches to thousands.
    const text = `${["", "s", "media", "web"][round % 4]}${round + 1}`;
    await input.fill("");
    const timer = await page.evaluateHandle(startRowTimer, { selector: ".action", text: `for “${text}”` });
    await input.pressSequentially(text, { delay: KEY_INTERVAL_MS });
    samples.push(await timer.evaluate(({ milliseconds }) => milliseconds));
  }
  return { search_ms: getMedian(samples), search_max_ms: Number(Math.max(...samples).toFixed(1)) };
}

/** @param {number} roundCount */
async function measureLevels(roundCount) {
  await using page = await openEmptyPage();
  await page.evaluate(renderPicker, token);
  const collapsedRow = page.locator('.entry[aria-expanded="false"]').first();
  const samples = [];
  while (samples.length < roundCount && (await collapsedRow.count()) > 0) {
    await page.waitForTimeout(Number(values["pause-ms"]));
    const childLevel = Number(await collapsedRow.getAttribute("aria-level")) + 1;
    const selector = `#${await collapsedRow.getAttribute("id")} + [aria-level="${childLevel}"]`;
    const timer = await page.evaluateHandle(startRowTimer, { selector, text: "" });
    await collapsedRow.click();
    samples.push(await timer.evaluate(({ milliseconds }) => milliseconds));
  }
  const requestTimes = await page.evaluate(() =>
    performance
      .getEntriesByType("resource")
      .filter(({ name }) => name.includes("parent="))
      .map(({ duration }) => duration),
  );
  const level_request_ms = getMedian(requestTimes.slice(-samples.length));
  return { level_ms: getMedian(samples), level_request_ms, level_count: samples.length };
}

try {
  const measure = { paint: measurePaint, search: measureSearch, levels: measureLevels }[values.measure];
  if (!measure) throw new Error(`--measure=${values.measure} is not paint, search or levels`);
  console.log(JSON.stringify(await measure(Number(values.rounds))));
} finally {
  await browser.close();
}
