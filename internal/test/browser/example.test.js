// The form and the backend in docs/pickers.md.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startExample } from "./example.js";
import { openPage, saveScreenshot } from "./harness.js";
import { issueToken } from "./processes.js";

async function submitForm(formUrl, values, headers = {}) {
  const response = await fetch(formUrl, { method: "POST", body: new URLSearchParams(values), headers });
  return `${response.status} ${await response.text()}`;
}

test("the form submits what the user selects, and the backend accepts it", async (t) => {
  const { page, datasets, paths } = await openPage(t, await startExample(t));
  await datasets.clickRows("apps", "gitea");
  await paths.clickRows("/mnt/tank/media", "music");
  await saveScreenshot(page, "example.png");
  await page.getByRole("button", { name: "Install" }).click();
  await page.getByText("Installing on tank/apps/gitea with /mnt/tank/media/music").waitFor();
});

test("the backend rejects what the form would not submit", async (t) => {
  const formUrl = await startExample(t);
  const validValues = { dataset: "tank/apps/", path: "/mnt/tank/media//films/" };
  assert.equal(await submitForm(formUrl, validValues), "200 Installing on tank/apps with /mnt/tank/media/films");
  for (const dataset of ["", "tank", "tank/share", "tank/apps/gone", "tank/media/music", "tank/private/vault"]) {
    assert.match(await submitForm(formUrl, { ...validValues, dataset }), /^422 /, dataset);
  }
  for (const path of [
    "",
    "/mnt/tank",
    "/etc",
    "/mnt/tank/media/gone",
    "/mnt/tank/media/x/..",
    "/mnt/tank/private/vault",
  ]) {
    assert.match(await submitForm(formUrl, { ...validValues, path }), /^422 /, path);
  }
});

test("the backend applies the scope of the user's token", async (t) => {
  const { token, clientsFlag } = issueToken("--datasets=tank/apps/gitea", "--routes=pool/dataset,filesystem/resolve");
  const formUrl = await startExample(t, clientsFlag);
  const headers = { authorization: `Bearer ${token}` };
  const validValues = { dataset: "tank/apps/gitea", path: "/mnt/tank/apps/gitea" };
  assert.match(await submitForm(formUrl, validValues, headers), /^200 /);
  assert.match(await submitForm(formUrl, validValues), /^422 .*token/);
  assert.match(await submitForm(formUrl, { ...validValues, dataset: "tank/apps" }, headers), /^422 /);
  assert.match(await submitForm(formUrl, { ...validValues, path: "/mnt/tank/apps" }, headers), /^422 /);
});
