// Tests the SDK that @hey-api/openapi-ts generates into ./facade. .ci/sdks runs it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "./facade/client/index.ts";
import * as sdk from "./facade/index.ts";
import { zPool } from "./facade/zod.gen.ts";

const facades = process.env.FACADE_URLS?.split(" ") ?? assert.fail("FACADE_URLS must list release=URL pairs");

for (const pair of facades) {
  const [release, baseUrl] = pair.split("=");
  for (const auth of ["unscoped", "scoped"]) {
    const isScoped = auth === "scoped";
    const client = createClient({ baseUrl, auth });
    const options = { client, throwOnError: true } as const;

    test(`${release}, ${auth}: pools`, async () => {
      const { data: pools } = await sdk.listPools({ ...options, query: { "extra.is_upgraded": true } });
      assert.equal(pools.length, isScoped ? 1 : 3);
      assert.equal(pools[0].free, release === "13" ? null : 10565619548160);
      assert.equal((await sdk.getPool({ ...options, path: { id: pools[0].id } })).data.name, "tank");
      assert.equal((await sdk.getPool({ client, path: { id: 999 } })).response?.status, 404);
      // @ts-expect-error: a misspelled status does not compile
      assert.deepEqual((await sdk.listPools({ ...options, query: { status: "ONLNE" } })).data, []);
    });

    test(`${release}, ${auth}: datasets`, async () => {
      const query = { "extra.snapshots_count": release !== "25.04" }; // 25.04 fails it for a read-only key
      assert.equal((await sdk.listDatasets({ ...options, query })).data.length, isScoped ? 5 : 21);
      const { data: level } = await sdk.listDatasets({
        ...options,
        query: {
          parent: "tank/apps",
          type: "FILESYSTEM",
          "used.parsed__gt": 100 * 2 ** 30,
          fields: ["child_count", "type"],
        },
      });
      assert.deepEqual(level, [
        { id: "tank/apps/nextcloud", name: "tank/apps/nextcloud", pool: "tank", type: "FILESYSTEM", child_count: 2 },
      ]);
      assert.equal(
        (await sdk.getDataset({ ...options, path: { id: "tank/apps/nextcloud" } })).data.used?.parsed,
        240 * 2 ** 30,
      );
    });

    test(`${release}, ${auth}: directories`, async () => {
      for (const path of ["/mnt", "/mnt/tank", "/mnt/tank/apps/nextcloud/data/uploads"]) {
        assert.notEqual((await sdk.listDirectory({ ...options, body: { path } })).data.length, 0, path);
      }
      const { data: entries } = await sdk.listDirectory({
        ...options,
        body: {
          path: "/mnt/tank/apps/nextcloud",
          "query-filters": [["name", "=", "db"]],
          "query-options": { fields: ["name"] },
        },
      });
      assert.deepEqual(entries, [{ name: "db", path: "/mnt/tank/apps/nextcloud/db", type: "DIRECTORY" }]);
      assert.equal(
        (await sdk.listDirectory({ client, body: { path: "/mnt/tank/apps/nextcloud/missing" } })).error?.errno,
        2,
      );
    });

    test(`${release}, ${auth}: resolve`, async () => {
      const { data } = await sdk.resolvePath({ ...options, body: { path: "/mnt/tank/apps/nextcloud/data/uploads" } });
      assert.equal(data.dataset, "tank/apps/nextcloud/data");
      const { response } = await sdk.resolvePath({ client, body: { path: "/mnt/tank" } });
      assert.equal(response?.status, isScoped ? 403 : 200);
    });

    test(`${release}, ${auth}: metrics`, async () => {
      const { data } = await sdk.getMetrics({ ...options, query: { parent: "tank/apps" } });
      assert.match(data, /dataset="tank\/apps\/nextcloud"/);
      assert.equal(data.includes('dataset="tank/apps/gitea"'), !isScoped);
    });

    test(`${release}, ${auth}: system`, async () => {
      assert.equal((await sdk.getSystemInfo(options)).data.loadavg.length, 3);
      assert.ok((await sdk.getSystemVersion(options)).data.includes(release));
      assert.equal((await sdk.ping(options)).data, "pong");
      assert.notEqual((await sdk.listAlerts(options)).data.length, 0);
      assert.notEqual((await sdk.listReplicationTasks(options)).data.length, 0);
    });
  }
}

test("a counter after an underflow passes response validation", () => {
  const pool = { id: 1, name: "tank", status: "ONLINE", healthy: true, scan: { bytes_issued: 2 ** 64 } };
  assert.equal(zPool.parse(pool).scan?.bytes_issued, 2 ** 64);
});

test("an unknown status passes response validation", () => {
  assert.equal(zPool.parse({ id: 1, name: "tank", status: "HIBERNATING", healthy: true }).status, "HIBERNATING");
});
