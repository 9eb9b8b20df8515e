"""Tests the Python SDK that openapi-generator generates into ./python. .ci/sdks runs it."""

import os
import unittest

from openapi_client import ApiClient, ApiException, Configuration, ListdirRequest, QueryOptions, StorageApi


class SdkTest(unittest.TestCase):
    def create_api(self, base_url: str, token: str) -> StorageApi:
        configuration = Configuration(host=base_url)
        configuration.access_token = token
        client = ApiClient(configuration)
        self.addCleanup(client.rest_client.pool_manager.clear)
        return StorageApi(client)

    def test_default_routes_on_every_release(self) -> None:
        for pair in os.environ["FACADE_URLS"].split(" "):
            release, base_url = pair.split("=")
            for token in ("unscoped", "scoped"):
                with self.subTest(release=release, token=token):
                    api = self.create_api(base_url, token)
                    self.check_pools(api, release, is_scoped=token == "scoped")
                    self.check_datasets(api, is_scoped=token == "scoped")
                    self.check_directories(api)

    def check_pools(self, api: StorageApi, release: str, is_scoped: bool) -> None:
        pools = api.list_pools()
        self.assertEqual(len(pools), 1 if is_scoped else 3)
        self.assertEqual(pools[0].free, None if release == "13" else 10565619548160)

    def check_datasets(self, api: StorageApi, is_scoped: bool) -> None:
        self.assertEqual(len(api.list_datasets()), 5 if is_scoped else 21)
        [dataset] = api.list_datasets(parent="tank/apps", used_parsed__gt=100 << 30, fields=["child_count", "used"])
        self.assertEqual(dataset.name, "tank/apps/nextcloud")
        self.assertEqual(dataset.used.parsed, 240 << 30)
        self.assertEqual(dataset.child_count, 2)

    def check_directories(self, api: StorageApi) -> None:
        request = ListdirRequest(path="/mnt/tank/apps/nextcloud")
        self.assertNotEqual(api.list_directory(request), [])

        request.query_filters = [["name", "=", "db"]]
        request.query_options = QueryOptions(limit=5)
        self.assertEqual([entry.path for entry in api.list_directory(request)], ["/mnt/tank/apps/nextcloud/db"])

        with self.assertRaises(ApiException) as raised:
            api.list_directory(ListdirRequest(path="/etc"))
        self.assertEqual(raised.exception.status, 403)


if __name__ == "__main__":
    unittest.main()
