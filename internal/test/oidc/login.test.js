// A Chromium login through oauth2-proxy, with the flags that the KubeApps chart sets, against a real OpenID provider.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { test } from "node:test";
import Provider from "oidc-provider";
import { launchChromium } from "../browser/launch.js";
import { findFreePorts, startFacade, startProcess, WAIT_OPTIONS, waitForOutput } from "./services.js";

const GROUPS_BY_USER = {
  alice: ["staff", "team-apps"],
  bob: ["team-media"],
  carol: ["team-apps", "team-media"],
  dave: ["staff"],
  erin: [...Array.from({ length: 199 }, () => `department-${randomUUID()}`), "team-apps"],
};

async function startProvider(t, proxyUrl) {
  const server = createServer({ key: readFileSync("tls.key"), cert: readFileSync("tls.crt") }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const provider = new Provider(`https://127.0.0.1:${server.address().port}`, {
    clients: [{ client_id: "kubeapps", client_secret: "secret", redirect_uris: [`${proxyUrl}/oauth2/callback`] }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: false, // puts the claims in the ID token, not only in the userinfo response
    findAccount: (_, user) => ({
      accountId: user,
      claims: () => ({ sub: user, email: `${user}@example.com`, email_verified: true, groups: GROUPS_BY_USER[user] }),
    }),
  });
  const handleRequest = provider.callback();
  server.on("request", (request, response) => {
    // The provider's login page would load a web font from the internet.
    response.setHeader("Content-Security-Policy", "default-src 'self' 'unsafe-inline'");
    handleRequest(request, response);
  });
  return provider.issuer;
}

async function logIn(browser, pageUrl, user) {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  page.setDefaultTimeout(WAIT_OPTIONS.timeout);
  await page.goto(pageUrl);
  await page.locator("[name=login]").fill(user);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  await page.waitForURL(pageUrl);
  return page;
}

/** Clicks the row with `label`, and resolves to the picker's value and to the labels of all its rows. */
async function clickRow(page, elementName, label) {
  const picker = page.locator(elementName);
  await picker.locator(".label").getByText(label, { exact: true }).click();
  await picker.locator("[aria-busy]").first().waitFor({ state: "detached" });
  return {
    value: await picker.evaluate((element) => element.value),
    labels: await picker.locator(".label").allTextContents(),
  };
}

/** Sends the request as the KubeApps picker does: from the page, with no token. */
function getListdirStatus(page, path) {
  return page.evaluate(
    async (body) => (await fetch("/truenas/api/v2.0/filesystem/listdir", { method: "POST", body })).status,
    JSON.stringify({ path }),
  );
}

test("each user picks from only their own subtree", async (t) => {
  const [proxyPort] = await findFreePorts(1);
  const proxyUrl = `http://127.0.0.1:${proxyPort}`;
  const issuer = await startProvider(t, proxyUrl);
  const facade = await startFacade(
    t,
    `clients:
  - name: teams
    oidc: {issuer: "${issuer}", ca_file: tls.crt, audience: kubeapps, claim: groups, pattern: "team-{team}"}
    datasets: ["tank/{team}"]
`,
  );
  startProcess(t, "oauth2-proxy", [
    `--http-address=127.0.0.1:${proxyPort}`,
    `--upstream=${facade.url}/truenas/`,
    "--provider=oidc",
    `--oidc-issuer-url=${issuer}`,
    "--provider-ca-file=tls.crt",
    "--client-id=kubeapps",
    "--client-secret=secret",
    `--redirect-url=${proxyUrl}/oauth2/callback`,
    "--scope=openid email groups",
    "--email-domain=*",
    "--pass-basic-auth=false",
    "--pass-access-token=true",
    "--pass-authorization-header=true",
    "--skip-provider-button=true",
    `--cookie-secret=${randomBytes(16).toString("hex")}`,
    "--cookie-secure=false",
  ]);
  await t.waitFor(async () => assert.equal(await (await fetch(`${proxyUrl}/ping`)).text(), "OK"), WAIT_OPTIONS);
  const browser = await launchChromium();
  t.after(() => browser.close());

  for (const { user, team, children, deniedPath } of [
    { user: "alice", team: "apps", children: ["gitea", "nextcloud", "staging"], deniedPath: "/mnt/tank/media" },
    { user: "bob", team: "media", children: ["films", "music", "photos"], deniedPath: "/mnt/tank/apps" },
  ]) {
    await t.test(`${user} in team-${team}`, async () => {
      const page = await logIn(browser, `${proxyUrl}/truenas/ui/`, user);
      const dataset = `tank/${team}/${children[0]}`;
      assert.deepEqual(await clickRow(page, "truenas-dataset-picker", children[0]), {
        value: dataset,
        labels: ["tank", team, ...children],
      });
      assert.deepEqual(await clickRow(page, "truenas-path-picker", children[0]), {
        value: `/mnt/${dataset}`,
        labels: [`/mnt/tank/${team}`, ...children.toSpliced(1, 0, "No subdirectories")],
      });
      assert.equal(await getListdirStatus(page, `/mnt/${dataset}`), 200);
      assert.equal(await getListdirStatus(page, deniedPath), 403);
      await waitForOutput(t, facade, new RegExp(` - ${user} \\[`));
    });
  }

  await t.test("a user in both teams gets both subtrees", async () => {
    const page = await logIn(browser, `${proxyUrl}/truenas/ui/`, "carol");
    assert.deepEqual(await clickRow(page, "truenas-dataset-picker", "media"), {
      value: "tank/media",
      labels: ["tank", "apps", "media", "films", "music", "photos"],
    });
    assert.deepEqual(await clickRow(page, "truenas-path-picker", "/mnt/tank/apps"), {
      value: "/mnt/tank/apps",
      labels: ["/mnt/tank/apps", "gitea", "nextcloud", "staging", "/mnt/tank/media"],
    });
  });

  await t.test("a user in 200 groups is served", async () => {
    const page = await logIn(browser, `${proxyUrl}/truenas/ui/`, "erin");
    assert.equal((await clickRow(page, "truenas-dataset-picker", "gitea")).value, "tank/apps/gitea");
    assert.equal(await getListdirStatus(page, "/mnt/tank/apps"), 200);
    // The proxy forwards the cookies, and the groups twice: in X-Forwarded-Groups, and in the ID token.
    const cookies = await page.context().cookies(proxyUrl);
    const headerBytes = cookies.map(({ value }) => value).join("").length + 2 * GROUPS_BY_USER.erin.join().length;
    assert.ok(headerBytes > 36 * 1024, `headerBytes=${headerBytes} is too small to test the limit`);
  });

  await t.test("a user in no team gets the reason", async () => {
    const page = await logIn(browser, `${proxyUrl}/truenas/ui/`, "dave");
    await page.locator("truenas-dataset-picker").getByText('no value of the claim "groups" matches').first().waitFor();
    assert.equal(await page.locator(".row").count(), 0);
    assert.equal(await getListdirStatus(page, "/mnt"), 403);
  });
});
