// These run against the binary that FACADE_BINARY names, and import the package by its own name.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { hash } from "node:crypto";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { createFacadeClient, type Dataset, type ResolvedPath } from "truenas-facade-client";

const binary = process.env["FACADE_BINARY"] ?? "truenas-facade";
const routes = "pool,pool/id,pool/dataset,pool/dataset/id,filesystem/listdir,filesystem/resolve,metrics,system/info,system/version,core/ping,alert/list,replication";
const token = "tnf_EXAMPLE";
const dir = mkdtempDisposableSync(join(tmpdir(), "facade-"));
writeFileSync(join(dir.path, "clients.yaml"), `clients: [{name: test, routes: [${routes}], token_sha256: "${hash("sha256", token)}"}]`);

const demo = spawn(binary, ["demo", "--listen.addr=127.0.0.1:0", "--allow.routes", routes, "--clients.file", join(dir.path, "clients.yaml")], {
  stdio: ["ignore", "ignore", "pipe"],
});
after(() => {
  demo.kill();
  dir.remove();
});
let baseUrl = "";
for await (const line of createInterface(demo.stderr)) {
  baseUrl = /http:\S+\/v2\.0/.exec(line)?.[0] ?? "";
  if (baseUrl) break;
}
const facade = createFacadeClient({ baseUrl, token });

test("pools have typed, nullable sizes", async () => {
  const { data } = await facade.GET("/pool");
  const free: (number | null | undefined)[] | undefined = data?.map((pool) => pool.free);
  assert.deepEqual(free, [10565619548160, 498216206336, null]);
});

test("datasets are filtered, sorted by several keys and paged", async () => {
  const { data, response } = await facade.GET("/pool/dataset", {
    params: { query: { pool: "tank", sort: ["-encrypted", "-used.parsed"], limit: 2, "extra.properties": ["used", "quota"] } },
  });
  const gibibytes = (dataset: Dataset): number => (dataset.used?.parsed ?? 0) / 2 ** 30;
  assert.deepEqual(data?.map(gibibytes), [96, 65]);
  assert.equal(data[0]?.children?.[0]?.name, "tank/private/documents");
  assert.equal(response.headers.get("X-Total-Count"), "16");
});

test("a directory is listed with a query", async () => {
  const { data } = await facade.POST("/filesystem/listdir", {
    body: { path: "/mnt/tank/media/photos", "query-filters": [["name", "^", "20"]], "query-options": { order_by: ["-name"] } },
  });
  assert.deepEqual(data?.map((entry) => entry.name), ["2026", "2025"]);
});

test("a path is resolved to its dataset", async () => {
  const { data } = await facade.POST("/filesystem/resolve", { body: { path: "/mnt/tank/media/music/" } });
  const resolved: ResolvedPath | undefined = data;
  assert.equal(resolved?.path, "/mnt/tank/media/music");
  assert.equal(resolved.dataset, "tank/media/music");
  assert.equal(resolved.readonly, true);
});

test("metrics are read as text", async () => {
  const { data } = await facade.GET("/metrics", { params: { query: { name: "tank/apps/gitea" } }, parseAs: "text" });
  assert.match(data ?? "", /^truenas_dataset_used_bytes\{.*dataset="tank\/apps\/gitea"/m);
});

test("errors are typed", async () => {
  const { error } = await facade.POST("/filesystem/listdir", { body: { path: "/mnt/tank/missing" } });
  assert.equal(error?.errno, 2);
  const anonymous = await createFacadeClient({ baseUrl }).GET("/pool");
  assert.match(anonymous.error?.message ?? "", /token is required/);
});

test("one level of datasets has its required fields", async () => {
  const { data } = await facade.GET("/pool/dataset", { params: { query: { parent: "fast", fields: ["child_count"] } } });
  const levels: [string, number | undefined][] | undefined = data?.map((dataset) => [dataset.name, dataset.child_count]);
  assert.deepEqual(levels, [["fast/scratch", 0], ["fast/vms", 2]]);
});

test("items are fetched by id, conditionally too", async () => {
  assert.equal((await facade.GET("/pool/id/{id}", { params: { path: { id: 1 } } })).data?.name, "tank");
  const path = { id: "tank/media/photos" };
  const { data, response } = await facade.GET("/pool/dataset/id/{id}", { params: { path } });
  assert.equal(data?.type, "FILESYSTEM");
  const header = { "If-None-Match": response.headers.get("ETag") ?? "" };
  assert.equal((await facade.GET("/pool/dataset/id/{id}", { params: { path, header } })).response.status, 304);
});

test("the system routes are typed", async () => {
  const { data: info } = await facade.GET("/system/info");
  assert.equal(info?.loadavg.length, 3);
  assert.equal((await facade.GET("/system/version")).data, `TrueNAS-${info.version}`);
  assert.equal((await facade.GET("/core/ping")).data, "pong");
  assert.equal((await facade.GET("/alert/list", { params: { query: { level: "CRITICAL" } } })).data?.[0]?.level, "CRITICAL");
  assert.equal((await facade.GET("/replication", { params: { query: { direction: "PUSH" } } })).data?.[0]?.direction, "PUSH");
});

test("invalid requests and misspelled values do not compile", async () => {
  // @ts-expect-error: there is no such route
  assert.equal((await facade.GET("/disk")).response.status, 401);
  // @ts-expect-error: count changes the response's type
  assert.equal((await facade.POST("/filesystem/listdir", { body: { path: "/mnt", "query-options": { count: true } } })).data, 2);
  // @ts-expect-error: there is no such type
  assert.deepEqual((await facade.GET("/pool/dataset", { params: { query: { type: "VOLUMES" } } })).data, []);
  // @ts-expect-error: there is no such status
  assert.equal((await facade.GET("/pool")).data?.some((pool) => pool.status === "ONLNE"), false);
});
