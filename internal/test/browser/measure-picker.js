// For the benchmark: measures the dataset picker in Chromium, and prints one JSON object.
//
//   node measure-picker.js FACADE_URL [--token=TOKEN] [--rounds=N]
//
// first_paint_bytes    Response headers and bodies until the first level is displayed, with picker.js.
// leaf_selected_bytes  The same, after the first dataset of each level has been clicked, down to a leaf at leaf_depth.
// first_paint_ms       From requesting picker.js until the frame after the first level's rows are inserted.
// full_list_ms         From requesting GET /pool/dataset until the frame after a row for each dataset is inserted.
//
// Times are medians of N rounds in a new page, with an empty browser cache and a warm facade. --rounds=0 omits them.
import { parseArgs } from "node:util";
import { launchChromium } from "./launch.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { token: { type: "string", default: "" }, rounds: { type: "string", default: "9" } },
});
const { origin } = new URL(positionals[0] ?? "");
const { token } = values;

// Chromium uses the CPU for a while after it has created a context, which would add to both times.
const CONTEXT_STARTUP_MS = 700;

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
  const [pickerMs = 0, fullListMs = 0] = samples.map((times) => times.sort((a, b) => a - b)[times.length >> 1]);
  return {
    first_paint_ms: Number(pickerMs.toFixed(1)),
    full_list_ms: Number(fullListMs.toFixed(1)),
    speedup: Number((fullListMs / pickerMs).toFixed(1)),
  };
}

try {
  const roundCount = Number(values.rounds);
  console.log(JSON.stringify({ ...(await measureBytes()), ...(roundCount > 0 && (await measureTimes(roundCount))) }));
} finally {
  await browser.close();
}
