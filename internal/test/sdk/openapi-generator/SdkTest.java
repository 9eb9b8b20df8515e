import java.net.URI;
import java.util.List;
import java.util.Objects;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.StorageApi;
import org.openapitools.client.model.Dataset;
import org.openapitools.client.model.DirectoryEntry;
import org.openapitools.client.model.ListdirRequest;
import org.openapitools.client.model.Pool;
import org.openapitools.client.model.QueryOptions;

/** Tests the Java SDK that openapi-generator generates into ./java. .ci/sdks runs it. */
public class SdkTest {
  public static void main(String[] arguments) throws Exception {
    checkUnderflowedCounter();
    for (String pair : System.getenv("FACADE_URLS").split(" ")) {
      String[] releaseAndUrl = pair.split("=");
      for (String token : List.of("unscoped", "scoped")) {
        System.out.println("Java: " + releaseAndUrl[0] + ", " + token);
        StorageApi api = createApi(URI.create(releaseAndUrl[1]), token);
        checkPools(api, releaseAndUrl[0], token.equals("scoped"));
        checkDatasets(api, token.equals("scoped"));
        checkDirectories(api);
      }
    }
  }

  static StorageApi createApi(URI baseUrl, String token) {
    ApiClient client = new ApiClient()
        .setScheme(baseUrl.getScheme())
        .setHost(baseUrl.getHost())
        .setPort(baseUrl.getPort())
        .setBasePath(baseUrl.getPath())
        .setRequestInterceptor(request -> request.header("Authorization", "Bearer " + token));
    return new StorageApi(client);
  }

  static void checkUnderflowedCounter() throws Exception {
    String body = "{\"status\":\"HIBERNATING\",\"scan\":{\"bytes_issued\":18446744073709547520}}";
    Pool pool = new ApiClient().getObjectMapper().readValue(body, Pool.class);
    assertEquals(18446744073709547520.0, pool.getScan().getBytesIssued());
  }

  static void checkPools(StorageApi api, String release, boolean isScoped) throws ApiException {
    List<Pool> pools = api.listPools(
        null, null, null, null, null, null, null, null, null, null, null, null, null, null, null);
    assertEquals(isScoped ? 1 : 3, pools.size());
    assertEquals(release.equals("13") ? null : 10565619548160L, pools.get(0).getFree());
  }

  static void checkDatasets(StorageApi api, boolean isScoped) throws ApiException {
    assertEquals(isScoped ? 5 : 21, listDatasets(api, null).size());
    Dataset dataset = listDatasets(api, "tank/apps/nextcloud").get(0);
    assertEquals(240L << 30, dataset.getUsed().getParsed());
    assertEquals(2, dataset.getChildren().size());
  }

  static List<Dataset> listDatasets(StorageApi api, String name) throws ApiException {
    return api.listDatasets(
        null, name, null, null, null, null, null, null, null, null, null, null, null,
        null, null, null, null, null, null, null, null, null, null, null, null, null);
  }

  static void checkDirectories(StorageApi api) throws ApiException {
    ListdirRequest request = new ListdirRequest().path("/mnt/tank/apps/nextcloud");
    assertEquals(false, api.listDirectory(request, null).isEmpty());

    request.queryFilters(List.of(List.of("name", "=", "db"))).queryOptions(new QueryOptions().limit(5L));
    List<String> paths = api.listDirectory(request, null).stream().map(DirectoryEntry::getPath).toList();
    assertEquals(List.of("/mnt/tank/apps/nextcloud/db"), paths);

    try {
      api.listDirectory(new ListdirRequest().path("/etc"), null);
      throw new AssertionError("expected an ApiException for /etc");
    } catch (ApiException exception) {
      assertEquals(403, exception.getCode());
    }
  }

  static void assertEquals(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", actual " + actual);
    }
  }
}
