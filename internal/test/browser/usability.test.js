// What a user sees and does on the page at /truenas/ui/.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import {
  applyToken,
  assertAccessible,
  isInsideTree,
  openPage,
  openPickerPage,
  pressKeys,
  saveScreenshot,
} from "./harness.js";
import { forwardRequest, issueToken, startDemo, startFacade, startServer, startTestNas } from "./processes.js";

const MARKUP_NAME = "<img src=x onerror=alert(1)>";

test("symlinks and files have no rows", async (t) => {
  const { paths } = await openPickerPage(t, await startDemo(t, "--allow.paths=/mnt/tank/share"));
  await paths.getRow("Projects").waitFor();
  assert.deepEqual(await paths.getLabels(), ["/mnt/tank/share", MARKUP_NAME, "Projects"]);
});

test("a directory that returns 403 or 422 is invalid, and keeps the error on its row", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t));
  await paths.clickRows("tank");
  // Two directories have changed since their parent was listed: one to a symlink, and one has been deleted.
  const replacements = { "/mnt/tank/app": "/mnt/tank/share/out", "/mnt/tank/media": "/mnt/tank/deleted" };
  await page.route("**/listdir", (route) => {
    const body = route.request().postDataJSON();
    return route.continue({ postData: { ...body, path: replacements[body.path] ?? body.path } });
  });
  await paths.clickRows("app", "media");
  assert.match(await paths.getProperty("validationMessage"), /does not exist/);

  await paths.clickRows("apps");
  assert.equal(await paths.getValue(), "/mnt/tank/apps");
  assert.match(await paths.getRow("app").innerText(), /symlink.*HTTP 403/);
  assert.match(await paths.getRow("media").innerText(), /does not exist.*HTTP 422/);
  await assertAccessible(page);
  await saveScreenshot(page, "row-errors.png");

  await page.unrouteAll({ behavior: "wait" });
  await paths.getRow("media").getByText("Retry").click();
  await paths.getRow("films").waitFor();
  assert.doesNotMatch(await paths.getRow("media").innerText(), /HTTP/);
});

test("a slow directory does not overwrite a later selection", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t));
  await paths.clickRows("tank");
  const release = Promise.withResolvers();
  await page.route("**/listdir", async (route) => {
    if (route.request().postDataJSON().path === "/mnt/tank/media") await release.promise;
    await route.continue();
  });
  await paths.getRow("media").click();
  await paths.getRow("apps").click();
  await paths.getRow("gitea").waitFor();
  assert.equal(await paths.getRow("media").getAttribute("aria-busy"), "true");
  release.resolve();
  await paths.getRow("films").waitFor();
  assert.equal(await paths.getValue(), "/mnt/tank/apps");
});

test("an empty directory says that it has no subdirectories", async (t) => {
  const { paths } = await openPickerPage(t, await startDemo(t));
  await paths.clickRows("fast", "scratch");
  const labels = await paths.getLabels();
  assert.equal(labels[labels.indexOf("scratch") + 1], "No subdirectories");
  assert.equal(await paths.getValue(), "/mnt/fast/scratch");
});

test("Home, End and ArrowLeft scroll the active row into view", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t));
  await paths.clickRows("fast", "tank", "apps", "nextcloud", "media", "photos", "private", "share");
  for (const [keys, expectedLabel] of [
    [["Home"], "/mnt"],
    [["End", "ArrowLeft", "ArrowLeft", "ArrowLeft"], "tank"],
  ]) {
    await pressKeys(page, "End");
    assert.equal(await paths.getRow(expectedLabel).evaluate(isInsideTree), false);
    await pressKeys(page, ...keys);
    assert.equal(await paths.activeRow.locator(".label").innerText(), expectedLabel);
    assert.equal(await paths.activeRow.evaluate(isInsideTree), true);
  }
});

test("a click in the indent selects the row, and the selection survives collapse and reload", async (t) => {
  const { page, datasets, paths } = await openPickerPage(t, await startDemo(t));
  for (const [picker, expectedValue] of [
    [datasets, "tank/apps/gitea"],
    [paths, "/mnt/tank/apps/gitea"],
  ]) {
    const { selectedLabel } = picker;
    await picker.clickRows("tank", "apps");
    await picker.getRow("gitea").click({ position: { x: 4, y: 12 } });
    await picker.waitUntilLoaded();
    assert.equal(await picker.getValue(), expectedValue);

    await picker.getRow("apps").locator(".toggle").click();
    assert.equal(await picker.getRow("gitea").count(), 0);
    await picker.getRow("apps").locator(".toggle").click();
    assert.equal(await selectedLabel.innerText(), "gitea");

    for (const reload of [() => picker.clickButton("Reload"), () => applyToken(page, "")]) {
      await Promise.all([page.waitForRequest(/api\/v2\.0/), reload()]);
      assert.equal(await selectedLabel.innerText(), "gitea");
      assert.equal(await picker.getValue(), expectedValue);
    }
  }
});

test("at 320 to 390 px names are readable, targets are touch-sized, and neither page overflows", async (t) => {
  const facadeUrl = await startDemo(t);
  const { page, datasets, paths } = await openPickerPage(t, facadeUrl);
  await datasets.clickRows("tank", "private", "vault", "apps", "nextcloud");
  await paths.clickRows("tank", "apps", "nextcloud", "data", "uploads", "share");
  const { page: docsPage } = await openPage(t, `${facadeUrl}/truenas/docs`);
  for (const operation of ["listDatasets", "listDirectory"]) {
    const block = docsPage.locator(`.opblock[id$=-${operation}]`);
    await block.locator(".opblock-summary-control").click();
    await block.getByRole("button", { name: "Execute" }).click();
    await block.locator(".live-responses-table").waitFor();
  }

  for (const width of [320, 390]) {
    for (const [name, current] of Object.entries({ page, docsPage })) {
      await current.setViewportSize({ width, height: 700 });
      await saveScreenshot(current, `${name}-${width}.png`);
      assert.equal(await current.evaluate(() => document.documentElement.scrollWidth), width, name);
    }
    const wrappedLabels = await page
      .locator(".entry .label")
      .evaluateAll((labels) =>
        labels
          .filter((label) => label.offsetHeight > 30 || label.scrollWidth > label.clientWidth)
          .map((label) => label.textContent),
      );
    assert.deepEqual(
      wrappedLabels.filter((label) => label !== MARKUP_NAME),
      [],
    );
    const targetSizes = await page
      .locator(".toggle, button:visible, input, a")
      .evaluateAll((targets) => targets.map((target) => Math.min(target.offsetWidth, target.offsetHeight)));
    assert.equal(Math.min(...targetSizes), 44);
  }
});

test("a stopped facade is reported as unreachable, and Retry recovers", async (t) => {
  const { url, child } = await startFacade(t, "demo");
  const { datasets } = await openPickerPage(t, url);
  await datasets.clickRows("tank");
  child.kill("SIGKILL");
  await once(child, "exit");
  await datasets.clickButton("Reload");
  await datasets.waitForMessage(/^Cannot connect to the facade at .* stopped or unreachable\.$/);
  await startFacade(t, "demo", `--listen.addr=${new URL(url).host}`);
  await datasets.clickButton("Retry");
  await datasets.getRow("tank").waitFor();
  assert.ok(await datasets.tree.evaluate((tree) => tree.matches(":focus")));
});

test("a frozen facade is reported as a timeout, and Retry recovers", async (t) => {
  const { url, child } = await startFacade(t, "demo");
  const { datasets } = await openPickerPage(t, url);
  await datasets.getRow("tank").waitFor();
  child.kill("SIGSTOP");
  await datasets.element.evaluate((element) => element.setAttribute("timeout", "0.2"));
  await datasets.waitForMessage(/^Timeout: .* did not respond in 0\.2 s/);
  assert.ok(await datasets.element.getByRole("button", { name: "Retry" }).isVisible());
  child.kill("SIGCONT");
  await datasets.element.evaluate((element) => element.removeAttribute("timeout"));
  await datasets.getRow("tank").waitFor();
});

test("a proxy's HTML 502 is reported with its status, and Retry recovers", async (t) => {
  const facadeUrl = await startDemo(t);
  let isFailing = true;
  const proxyUrl = await startServer(t, (incoming, outgoing) => {
    if (!isFailing || !/api\/|whoami/.test(incoming.url)) forwardRequest(facadeUrl + incoming.url, incoming, outgoing);
    else outgoing.writeHead(502, { "Content-Type": "text/html" }).end("<html><h1>502 Bad Gateway</h1></html>");
  });
  const { page, datasets, paths } = await openPickerPage(t, proxyUrl);
  for (const picker of [datasets, paths]) await picker.waitForMessage(/proxy.*HTTP 502 Bad Gateway.*may be stopped/);
  await page.locator("#pool-status", { hasText: "HTTP 502" }).waitFor();
  await assertAccessible(page);
  await saveScreenshot(page, "proxy-error.png");
  isFailing = false;
  await page.locator("#pools").getByRole("button", { name: "Retry" }).click();
  await page.locator("#pool-list", { hasText: "tank" }).waitFor();
  for (const picker of [datasets, paths]) await picker.getRow("tank").waitFor();
});

test("a stray character in a token is named, and surrounding white space is ignored", async (t) => {
  const { token, clientsFlag } = issueToken();
  const { page, datasets } = await openPickerPage(t, await startDemo(t, clientsFlag));
  await datasets.waitForMessage(/requires a valid token/);
  for (const [text, expectedMessage] of [
    [`${token.slice(0, 4)}\u200b${token.slice(4)}`, /stray character \(U\+200B\) at position 5\./],
    [`“${token}”`, /stray character \(U\+201C\) at position 1\./],
    [`"${token}"`, /rejected the token.*stray character \(U\+0022\) at position 1\./],
    [`${token}x`, /rejected the token \(HTTP 401\)\.$/],
  ]) {
    await applyToken(page, text);
    await datasets.waitForMessage(expectedMessage);
  }
  await applyToken(page, ` Bearer ${token}\u00a0`);
  await datasets.getRow("tank").waitFor();
});

test("locked datasets, volumes and unhealthy pools are marked, and an ancestor cannot be selected", async (t) => {
  const { facadeFlags: nasFlags } = await startTestNas(t);
  const { page, datasets } = await openPickerPage(t, (await startFacade(t, ...nasFlags)).url);
  await datasets.clickRows("tank", "private", "fast", "vms");
  for (const [label, badge] of Object.entries({
    vault: "locked",
    router: "volume",
    tank: "unhealthy",
    fast: "degraded",
  })) {
    await datasets.getRow(label).locator(".badge", { hasText: badge }).waitFor();
  }
  await page.locator("#pool-list li", { hasText: /tank.*unhealthy/ }).waitFor();

  const scoped = await openPickerPage(
    t,
    (await startFacade(t, ...nasFlags, "--allow.datasets=tank/apps/nextcloud")).url,
  );
  await scoped.datasets.getRow("db").waitFor();
  assert.deepEqual(await scoped.datasets.getLabels(), ["tank", "apps", "nextcloud", "data", "db"]);
  for (const label of ["apps", "tank"]) {
    assert.match(await scoped.datasets.getRow(label).innerText(), /outside your scope/);
    await scoped.datasets.clickRows(label);
    await pressKeys(scoped.page, "Enter");
    assert.equal(await scoped.datasets.getValue(), "");
  }
  await scoped.paths.getRow("db").waitFor();
  assert.deepEqual(await scoped.paths.getLabels(), ["/mnt/tank/apps/nextcloud", "data", "db"]);
  await assertAccessible(scoped.page);
  await saveScreenshot(scoped.page, "scoped.png");
});

test("on CORE 13 a pool's capacity is that of its root dataset", async (t) => {
  const { page } = await openPickerPage(t, await startDemo(t, "--release=13"));
  await page.locator("#pool-list", { hasText: "free of" }).waitFor();
  assert.match(
    await page.locator("#pool-list").innerText(),
    /tank\s+online\s+9\.6 TiB free of 16\.0 TiB.*fast\s+degraded\s+464\.0 GiB.*old backup\s+offline\s+Capacity unknown/s,
  );
});

test("allowed paths outside /mnt are the path picker's roots", async (t) => {
  const { paths } = await openPickerPage(t, await startDemo(t, "--allow.paths=/etc"));
  await paths.clickRows("secret");
  assert.equal(await paths.getValue(), "/etc/secret");

  const mixed = await openPickerPage(t, await startDemo(t, "--allow.paths=/mnt/tank/apps,/etc"));
  await mixed.paths.getRow("/etc").waitFor();
  assert.deepEqual(await mixed.paths.getLabels(), ["/etc", "/mnt/tank/apps"]);
});

test("a token without the pool route gets the datasets and their capacity", async (t) => {
  const { token, clientsFlag } = issueToken("--routes=pool/dataset");
  const { page, datasets, paths } = await openPickerPage(t, await startDemo(t, clientsFlag));
  await applyToken(page, token);
  await datasets.clickRows("tank", "media");
  assert.equal(await datasets.getValue(), "tank/media");
  await page.locator("#pool-list li", { hasText: /tank.*9\.6 TiB free/ }).waitFor();
  assert.equal(await page.locator("#pool-status").innerText(), "");
  await paths.waitForMessage(/does not have the route filesystem\/listdir/);
});

test("an instance without the pool route shows no error", async (t) => {
  const { page, datasets } = await openPickerPage(t, await startDemo(t, "--allow.routes=pool/dataset"));
  await page.locator("#pool-list li", { hasText: /tank.*9\.6 TiB free/ }).waitFor();
  await datasets.clickRows("tank", "media");
  assert.equal(await page.locator("#pool-status").innerText(), "");
  assert.doesNotMatch((await datasets.getLabels()).join(), /Pool health/);
});

test("markup in a name stays text", async (t) => {
  const { page, paths } = await openPickerPage(t, await startDemo(t));
  await paths.clickRows("tank", "share", MARKUP_NAME);
  assert.equal(await paths.element.locator("[part=value]").innerText(), `/mnt/tank/share/${MARKUP_NAME}`);
  assert.equal(await page.locator("img").count(), 0);
});

test("both pickers are operable by keyboard", async (t) => {
  const { page, datasets, paths } = await openPickerPage(t, await startDemo(t));
  await paths.getRow("tank").waitFor();
  await datasets.getRow("old backup").waitFor();
  await page.getByRole("button", { name: "Apply" }).focus();
  await pressKeys(page, "Tab", "Tab", "Tab", "ArrowRight");
  await datasets.getRow("vms").waitFor();
  await pressKeys(page, "ArrowRight", "ArrowDown", "ArrowRight");
  await datasets.getRow("router").waitFor();
  await pressKeys(page, "PageDown", "ArrowUp", "ArrowUp", "Enter");
  assert.equal(await datasets.getValue(), "fast/vms/router");
  await pressKeys(page, "ArrowLeft", "ArrowLeft");
  assert.equal(await datasets.getRow("router").count(), 0);
  await pressKeys(page, "Tab", "Enter");
  assert.equal(await datasets.getValue(), "");

  await pressKeys(page, "Tab", "Tab", "Tab", "End", " ");
  await paths.getRow("media").waitFor();
  assert.equal(await paths.getValue(), "/mnt/tank");
});

for (const colorScheme of ["light", "dark"]) {
  test(`the page passes axe-core in the ${colorScheme} scheme`, async (t) => {
    const { page, datasets, paths } = await openPickerPage(t, await startDemo(t), {
      colorScheme,
      viewport: { width: 1120, height: 860 },
    });
    await datasets.clickRows("tank", "private", "media", "photos");
    await paths.clickRows("tank", "share", "Projects");
    await assertAccessible(page);
    await paths.getRow("share").locator(".toggle").click();
    await paths.clickRows("media", "photos", "2026");
    await page.mouse.move(0, 0);
    await saveScreenshot(page, `picker-${colorScheme}.png`);
    await page.setViewportSize({ width: 360, height: 740 });
    await assertAccessible(page);
    await saveScreenshot(page, `phone-${colorScheme}.png`);
  });
}
