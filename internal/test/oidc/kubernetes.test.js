// ServiceAccount tokens from a real kube-apiserver, configured as docs/access.md says.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { findFreePorts, startFacade, startProcess, WAIT_OPTIONS, waitForOutput } from "./services.js";

const [etcdPort, etcdPeerPort, apiPort] = await findFreePorts(3);
const issuer = `https://127.0.0.1:${apiPort}`;
const etcdUrl = `http://127.0.0.1:${etcdPort}`;

async function runKubectl(commandLine) {
  const connection = [`--server=${issuer}`, "--certificate-authority=tls.crt", "--token=admin-token"];
  const env = { ...process.env, KUBECONFIG: "kubeconfig", KUBECACHEDIR: "kubecache" };
  return (await promisify(execFile)("kubectl", [...connection, ...commandLine.split(" ")], { env })).stdout.trim();
}

/** Each start has a new signing key. Anonymous requests are limited to the two paths that the facade needs. */
async function startApiServer(t) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync("accounts.key", privateKey.export({ type: "pkcs8", format: "pem" }));
  writeFileSync("tokens.csv", "admin-token,admin,1,system:masters\n");
  writeFileSync(
    "authentication.yaml",
    `apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
anonymous:
  enabled: true
  conditions: [{path: /.well-known/openid-configuration}, {path: /openid/v1/jwks}]
`,
  );
  const apiServer = startProcess(t, "kube-apiserver", [
    `--etcd-servers=${etcdUrl}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${apiPort}`,
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/24",
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    "--token-auth-file=tokens.csv",
    "--authentication-config=authentication.yaml",
    "--authorization-mode=RBAC",
    `--service-account-issuer=${issuer}`,
    "--service-account-key-file=accounts.key",
    "--service-account-signing-key-file=accounts.key",
  ]);
  await t.waitFor(() => runKubectl("get --raw /readyz"), { ...WAIT_OPTIONS, interval: 1000 });
  return apiServer;
}

test("a ServiceAccount token gets the datasets of its namespace", async (t) => {
  const facade = await startFacade(
    t,
    `clients:
  - name: pods
    oidc:
      issuer: ${issuer}
      ca_file: tls.crt
      audience: truenas-facade
      claim: sub
      pattern: "system:serviceaccount:{namespace}:{account}"
    datasets: ["tank/apps/{namespace}"]
`,
  );
  /** Resolves to the datasets' names, or to the status of an error response. */
  async function listDatasets(token) {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(`${facade.url}/truenas/api/v2.0/pool/dataset?select=name`, { headers });
    const body = await response.json();
    return response.ok ? body.map(({ name }) => name) : response.status;
  }
  const waitForDatasets = (token, expected) =>
    t.waitFor(async () => assert.deepEqual(await listDatasets(token), expected), WAIT_OPTIONS);
  const createToken = (namespace) => runKubectl(`create token web --namespace=${namespace} --audience=truenas-facade`);
  const giteaDatasets = ["tank", "tank/apps", "tank/apps/gitea"];

  startProcess(t, "etcd", [
    `--listen-client-urls=${etcdUrl}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=http://127.0.0.1:${etcdPeerPort}`,
  ]);
  const apiServer = await startApiServer(t);
  for (const namespace of ["gitea", "staging"]) {
    await runKubectl(`create namespace ${namespace}`);
    await runKubectl(`create serviceaccount web --namespace=${namespace}`);
  }
  const [giteaToken, stagingToken] = [await createToken("gitea"), await createToken("staging")];

  await t.test("the log names the missing ClusterRoleBinding", async () => {
    assert.equal(await listDatasets(giteaToken), 503);
    await waitForOutput(t, facade, /status 403.*system:service-account-issuer-discovery/);
  });

  await t.test("with the binding, the token works", async () => {
    await runKubectl(
      "create clusterrolebinding issuer-discovery --clusterrole=system:service-account-issuer-discovery --group=system:unauthenticated",
    );
    await waitForDatasets(giteaToken, giteaDatasets);
    await waitForOutput(t, facade, / - system:serviceaccount:gitea:web \[/);
  });

  await t.test("a token for the API server's own audience is 401", async () => {
    assert.equal(await listDatasets(await runKubectl("create token web --namespace=gitea")), 401);
  });

  await t.test("a first-time token works while the API server is down", async () => {
    await apiServer.stop();
    assert.deepEqual(await listDatasets(stagingToken), ["tank", "tank/apps", "tank/apps/staging"]);
  });

  await t.test("a new signing key works without a restart of the facade", async () => {
    await startApiServer(t);
    await waitForDatasets(await createToken("gitea"), giteaDatasets);
  });

  for (const part of giteaToken.split(".")) assert.ok(!facade.output.includes(part), "the log has a part of a token");
});
