// Two facades on one host, behind the nginx configuration of docs/deploying.md.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { launchChromium } from "../browser/launch.js";
import { findFreePorts, startFacade, startProcess, WAIT_OPTIONS, waitForOutput } from "./services.js";

const TOKEN = "example-token";
const CLIENTS = `anonymous: {datasets: [tank/media]}
clients:
  - name: apps
    routes: [pool/dataset, pool/dataset/id]
    datasets: [tank/apps]
    token_sha256: ${createHash("sha256").update(TOKEN).digest("hex")}
`;
const FACADE_ARGS = [
  "--allow.routes=pool,pool/dataset,pool/dataset/id,filesystem/listdir",
  "--listen.trusted-proxies=127.0.0.1/32",
  "--clients.token-header=X-Facade-Token",
];

/** Starts nginx with the manual's locations, and resolves to its URL. */
async function startNginx(t, facadesByName) {
  const manual = readFileSync(new URL("../../../docs/deploying.md", import.meta.url), "utf8");
  const locations = /```nginx\n(.*?)```/s
    .exec(manual)[1]
    .replaceAll(/http:\/\/facade-(\w+):8080/g, (_, name) => facadesByName[name].url);
  const [port] = await findFreePorts(1);
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path nginx;`);
  writeFileSync(
    "nginx.conf",
    `daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; ${temporaryPaths.join(" ")} server { listen 127.0.0.1:${port}; ${locations} } }`,
  );
  startProcess(t, "nginx", ["-p", process.cwd(), "-c", "nginx.conf", "-e", "stderr"]);
  const url = `http://127.0.0.1:${port}`;
  await t.waitFor(async () => assert.equal((await fetch(`${url}/nas1/healthz`)).status, 200), WAIT_OPTIONS);
  return url;
}

test("two facades share a host and a clients file", async (t) => {
  const facadesByName = {
    nas1: await startFacade(t, CLIENTS, FACADE_ARGS),
    nas2: await startFacade(t, CLIENTS, FACADE_ARGS),
  };
  const url = await startNginx(t, facadesByName);
  const browser = await launchChromium();
  t.after(() => browser.close());

  for (const [name, facade] of Object.entries(facadesByName)) {
    await t.test(`the token has its scope on ${name}, although nginx decodes the id`, async () => {
      const headers = { "X-Facade-Token": TOKEN, "User-Agent": name };
      const getDataset = (id) => fetch(`${url}/${name}/truenas/api/v2.0/pool/dataset/id/${id}`, { headers });
      assert.equal((await (await getDataset("tank%2Fapps")).json()).name, "tank/apps");
      assert.equal((await getDataset("tank%2Fmedia")).status, 404);
      await waitForOutput(t, facade, new RegExp(` - apps \\[.* 200 .*"${name}"`));
    });

    await t.test(`${name} logs the address that nginx forwards`, async () => {
      await fetch(`${url}/${name}/truenas/api/v2.0/pool`, { headers: { "X-Forwarded-For": "192.0.2.7" } });
      await waitForOutput(t, facade, /^192\.0\.2\.7 - /m);
    });

    await t.test(`the pages of ${name} stay under its prefix`, async () => {
      const page = await browser.newPage();
      page.setDefaultTimeout(WAIT_OPTIONS.timeout);
      const wrongUrls = [];
      page.on("response", (response) => {
        const isForeign = response.url().startsWith(url) && !response.url().startsWith(`${url}/${name}/`);
        if ((isForeign || response.status() >= 400) && !response.url().endsWith("/favicon.ico")) {
          wrongUrls.push(response.url());
        }
      });
      await page.goto(`${url}/${name}/truenas/ui/`);
      await page.locator("truenas-dataset-picker .label").getByText("photos", { exact: true }).waitFor();
      await page.goto(`${url}/${name}/truenas/docs`);
      await page.getByText("/filesystem/listdir").first().waitFor();
      assert.deepEqual(wrongUrls, []);
    });
  }
});
