// The main paths in Firefox, over WebDriver BiDi: Playwright drives only its own build of Firefox.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { startExample } from "./example.js";
import {
  issueTokens,
  startDemo,
  startEmbeddingServer,
  startFacadeWithNas,
  startPrefixProxy,
  startProxy,
  TIMEOUT_MS,
} from "./processes.js";

const DATASETS = "truenas-dataset-picker";
const PATHS = "truenas-path-picker";

const browser = await puppeteer.launch({
  browser: "firefox",
  executablePath: process.env.FIREFOX ?? execSync("command -v firefox-esr", { encoding: "utf8" }).trim(),
  timeout: TIMEOUT_MS,
  // Puppeteer's profile turns off updates and telemetry. These stop what remains: only loopback is reachable.
  extraPrefsFirefox: { "network.dns.disabled": true, "network.proxy.type": 0 },
});
after(() => browser.close());

/** Opens `url`. The test fails on an exception in the page. */
async function openPage(t, url) {
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.setViewport({ width: 1120, height: 1000 });
  await page.goto(url);
  return page;
}

/** Resolves to the element in the shadow root of `picker` that matches `selector` and has exactly `text`. */
function waitForText(page, picker, selector, text) {
  const findElement = (picker, selector, text) =>
    [...document.querySelector(picker).shadowRoot.querySelectorAll(selector)].find((node) => node.textContent === text);
  return page.waitForFunction(findElement, { polling: 50 }, picker, selector, text);
}

function waitForValidValue(page, picker, value) {
  const hasValue = (picker, value) => {
    const element = document.querySelector(picker);
    return element.value === value && element.validity.valid && !element.shadowRoot.querySelector("[aria-busy]");
  };
  return page.waitForFunction(hasValue, { polling: 50 }, picker, value);
}

/** Clicks the row of each value in turn. A row's label is the last component of its value. */
async function clickValues(page, picker, ...values) {
  for (const value of values) {
    await (await waitForText(page, picker, ".label", value.split("/").at(-1))).click();
    await waitForValidValue(page, picker, value);
  }
}

async function saveScreenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `firefox-${name}`) });
}

test("Firefox: the manual's form is invalid without a dataset, and submits a searched one", async (t) => {
  const page = await openPage(t, await startExample(t));
  await waitForValidValue(page, PATHS, "/mnt/tank/media");
  assert.equal(await page.$eval("form", (form) => form.checkValidity()), false);
  await (await page.$(`${DATASETS} >>> input`)).type("music");
  await waitForText(page, DATASETS, ".detail", "must be writable");
  await page.keyboard.press("Escape");
  await page.keyboard.type("gitea");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await waitForValidValue(page, DATASETS, "tank/apps/gitea");
  await (await page.$(`${PATHS} >>> input`)).type("/mnt/tank/media/photos/2026\n");
  await waitForValidValue(page, PATHS, "/mnt/tank/media/photos/2026");
  await waitForText(page, PATHS, "[aria-selected=true] .label", "2026");
  await saveScreenshot(page, "example.png");

  await Promise.all([page.waitForNavigation(), page.click("form > button")]);
  const text = await page.$eval("body", (body) => body.textContent);
  assert.equal(text, "Installing on tank/apps/gitea with /mnt/tank/media/photos/2026");
});

test("Firefox: under a prefix, the page names the identity, and another token clears the values", async (t) => {
  const { tokens, clientsFlag } = issueTokens({ apps: ["--datasets=tank/apps"], media: ["--datasets=tank/media"] });
  const proxyUrl = await startPrefixProxy(t, await startDemo(t, clientsFlag), "/nas2");
  const page = await openPage(t, `${proxyUrl}/nas2/truenas/ui`);
  const applyToken = async (name) => {
    await page.$eval("#token", (input) => input.select());
    await page.type("#token", `${tokens[name]}\n`);
    await page.waitForSelector(`#identity::-p-text(Signed in as ${name})`);
  };
  await applyToken("apps");
  await clickValues(page, DATASETS, "tank/apps/nextcloud", "tank/apps/nextcloud/db");
  await clickValues(page, PATHS, "/mnt/tank/apps/gitea");
  await saveScreenshot(page, "page.png");
  await applyToken("media");
  for (const picker of [DATASETS, PATHS]) await waitForValidValue(page, picker, "");

  await page.goto(`${proxyUrl}/nas2/truenas/docs/`);
  await page.waitForSelector("::-p-text(Off: add system/info)");
});

test("Firefox: in a dialog the width is stable, typing filters, and a reset restores the default", async (t) => {
  const { origin } = await startEmbeddingServer(
    t,
    (origin) => startFacadeWithNas(t, [], `--cors.origins=${origin}`),
    `<dialog open><form><${PATHS} value="/mnt/fast/numbers/9"></${PATHS}><button type="reset">Reset</button></form></dialog>`,
  );
  const page = await openPage(t, origin);
  await waitForText(page, PATHS, ".active[aria-selected=true] .label", "9");
  await (await page.$(`${PATHS} >>> [role=tree]`)).focus();
  await page.keyboard.type("219\n\n");
  await waitForValidValue(page, PATHS, "/mnt/fast/numbers/219");
  assert.equal(await page.$eval(PATHS, (picker) => picker.offsetWidth), 448);
  await saveScreenshot(page, "dialog.png");
  await page.click("[type=reset]");
  await waitForText(page, PATHS, "[aria-selected=true] .label", "9");
  assert.equal(await page.$eval(`${PATHS} >>> input`, (input) => input.value), "");
});

test("Firefox: max-stale and no-cache reach the facade, whatever the browser has cached", async (t) => {
  const directives = [];
  const proxyUrl = await startProxy(t, await startDemo(t), ({ url, headers }) => {
    if (/parent=tank&|dataset\?extra.*child_count/.test(url)) directives.push(headers["cache-control"]);
  });
  const page = await openPage(t, `${proxyUrl}/truenas/ui/`);
  await clickValues(page, DATASETS, "tank", "tank/apps");
  await (await waitForText(page, DATASETS, "button", "Reload")).click();
  await waitForText(page, DATASETS, "[aria-selected=true] .label", "apps");
  assert.deepEqual(directives, [undefined, "max-stale", "no-cache", "max-stale"]);
});
