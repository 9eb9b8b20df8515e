// Page objects for the Chromium tests. If SCREENSHOTS names a directory, the tests also save screenshots there.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import axe from "axe-core";
import { launchChromium } from "./launch.js";
import { startEmbeddingServer, TIMEOUT_MS } from "./processes.js";

const browser = await launchChromium();
after(() => browser.close());

/** Opens `url`. The test fails on an exception, a dialog, a policy violation or a request beyond loopback. */
export async function openPage(t, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1120, height: 800 }, ...options });
  page.setDefaultTimeout(TIMEOUT_MS);
  const requests = [];
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
  page.on("request", (pageRequest) => {
    if (!/^(data:|blob:|http:\/\/127\.0\.0\.1:)/.test(pageRequest.url())) problems.push(pageRequest.url());
    if (pageRequest.url().includes("/api/v2.0/")) requests.push(pageRequest);
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return {
    page,
    requests,
    datasets: new PickerDriver(page.locator("truenas-dataset-picker")),
    paths: new PickerDriver(page.locator("truenas-path-picker")),
  };
}

export function openPickerPage(t, facadeUrl, options) {
  return openPage(t, `${facadeUrl}/truenas/ui/`, options);
}

/** Opens `body` on another origin. `startFacadeFor` gets that origin, and returns the facade's URL. */
export async function openEmbeddingPage(t, startFacadeFor, body) {
  const { origin, facadeUrl } = await startEmbeddingServer(t, startFacadeFor, body);
  return { facadeUrl, ...(await openPage(t, origin)) };
}

/** Returns what the page's form would submit, and whether it is valid. */
export function getFormState(page) {
  return page
    .locator("form")
    .evaluate((form) => ({ ...Object.fromEntries(new FormData(form)), isValid: form.checkValidity() }));
}

/** Returns a handle to an array with an entry for each event of `types` that reaches the document. */
export function recordEvents(page, ...types) {
  return page.evaluateHandle((types) => {
    const log = [];
    for (const type of types) {
      document.addEventListener(type, ({ target }) => log.push(`${type} ${target.name}=${target.value}`));
    }
    return log;
  }, types);
}

/** Returns whether `row` is completely inside its tree's viewport. Runs in the page. */
export function isInsideTree(row) {
  const [rowBox, treeBox] = [row.getBoundingClientRect(), row.parentElement.getBoundingClientRect()];
  return rowBox.top >= treeBox.top - 1 && rowBox.bottom <= treeBox.bottom + 1;
}

export async function applyToken(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Apply" }).click();
}

export async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run());
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
}

export async function saveScreenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, name), fullPage: true });
}

class PickerDriver {
  constructor(element) {
    this.element = element;
    this.tree = element.getByRole("tree");
    this.filterInput = element.getByRole("searchbox");
    this.activeRow = element.locator(".row.active");
    this.selectedLabel = element.locator("[aria-selected=true] .label");
  }

  getRow(label) {
    const labelLocator = this.element.page().locator(".label").getByText(label, { exact: true });
    return this.element.locator(".row").filter({ has: labelLocator });
  }

  getLabels() {
    return this.element.locator(".label").allTextContents();
  }

  getValue() {
    return this.element.evaluate((element) => element.value);
  }

  getProperty(name) {
    return this.element.evaluate((element, name) => element[name], name);
  }

  setProperties(properties) {
    return this.element.evaluate((element, properties) => void Object.assign(element, properties), properties);
  }

  /** Replaces the text in the filter input, and waits for its matches. */
  async search(text) {
    await this.filterInput.fill(text);
    await this.element.locator(".action", { hasText: `for “${text.trim()}”` }).waitFor();
  }

  /** Waits until `label` is the active row, in a focused tree. */
  waitForFocusedRow(label) {
    return this.element.locator(":focus > .active .label").getByText(label, { exact: true }).waitFor();
  }

  /** Waits until the value is either valid or invalid. */
  waitUntilVerified() {
    return this.element.getByText("Verifying…").waitFor({ state: "detached" });
  }

  /** Clicks each row in turn, and waits for its level and its verification. */
  async clickRows(...labels) {
    for (const label of labels) {
      await this.getRow(label).last().locator(".label").click();
      await this.waitUntilLoaded();
      await this.waitUntilVerified();
    }
  }

  clickButton(name) {
    return this.element.getByRole("button", { name }).click();
  }

  waitUntilLoaded() {
    return this.element.locator("[aria-busy]").first().waitFor({ state: "detached" });
  }

  /** Waits for the message that replaces the tree. */
  waitForMessage(pattern) {
    return this.element.locator("[part=message]", { hasText: pattern }).waitFor();
  }
}
