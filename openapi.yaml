openapi: 3.0.3
info:
  title: truenas-facade
  version: 1.2.0
  license:
    name: MIT
    url: https://opensource.org/license/mit
  description: |
    Read-only routes of TrueNAS's REST API, the same on every release from CORE 13 on. Three are
    enabled by default: `pool`, `pool/dataset` and `filesystem/listdir`. The operator enables the
    others with `--allow.routes`. Any route that is not enabled returns 401. A trailing slash is
    accepted, and `HEAD` works wherever `GET` does.

    **This document is the allowlist.** A field that it does not list never leaves the facade.
    A listed field comes as TrueNAS sent it: null stays null, and absent stays absent.

    **Filters.** Beside the declared parameters, `field=value` and `field__op=value` filter a list
    on any listed field, as in `quota.parsed__gt=1000000`. The operators are `eq`, `neq`, `gt`,
    `gte`, `lt`, `lte`, `regex`, `in`, `nin`, `rin`, `rnin`, `^`, `!^`, `$` and `!$`. `in` and `nin`
    take a comma-separated list or a JSON array. A value that cannot have its field's type is a 400.
    A GET without a query string may instead carry `query-filters` and `query-options` in a JSON
    body, as listdir does.

    **Three options change the response's type**, so they are not declared parameters: `count=true`
    returns a bare integer, `get=true` returns the first match as an object or 404, and `select=a,b`
    omits even the required fields. A typed client uses `X-Total-Count`, `limit=1` and `fields`.

    **Known values.** A later TrueNAS release may add a status or a type, so response fields are
    plain strings. `x-known-values` names the schema that enumerates a field's known values.

    **Numbers.** Sizes are `int64`. A field marked `x-counter` is an integer too, but is declared as a
    `double`: after an underflow in ZFS it can be as large as 2^64-1.

    **Freshness.** A request's `Cache-Control` header may have `max-age=N`, for data that is at most
    N seconds old; `max-stale` or `max-stale=N`, to accept expired data, by at most N seconds; or
    `no-cache`, for a reload. The facade limits how often clients can cause a reload, and never serves
    data older than its `--cache.max-age`. `Age` has the actual age.
servers:
  - url: /truenas/api/v2.0
    description: The facade that serves this document
  - url: /api/v2.0
    description: The same routes at TrueNAS's own prefix
security:
  - {}
  - clientPassword: []
  - clientToken: [] # last, because @hey-api/openapi-ts sends its `auth` option under the last scheme
tags:
  - name: storage
    description: Pools, datasets and directories
  - name: system
    description: The whole system. A client needs each of these routes named in its scope.

paths:
  /pool:
    get:
      operationId: listPools
      tags: [storage]
      summary: List pools
      description: The pools that TrueNAS knows, offline ones included, without the boot pool.
      parameters:
        - name: id
          in: query
          description: Only the pool with this id.
          schema: { type: integer, format: int64 }
        - name: name
          in: query
          description: Only the pool with this name.
          schema: { type: string }
        - name: status
          in: query
          description: Only pools with this status.
          schema: { $ref: "#/components/schemas/PoolStatus" }
        - name: status__neq
          in: query
          description: Only pools with any other status.
          schema: { $ref: "#/components/schemas/PoolStatus" }
        - name: healthy
          in: query
          description: Only healthy pools, or only the others.
          schema: { type: boolean }
        - name: free__gt
          in: query
          description: Only pools whose `free` is more than this many bytes.
          schema: { type: integer, format: int64 }
        - name: free__gte
          in: query
          description: Only pools whose `free` is at least this many bytes.
          schema: { type: integer, format: int64 }
        - name: free__lt
          in: query
          description: Only pools whose `free` is less than this many bytes.
          schema: { type: integer, format: int64 }
        - name: free__lte
          in: query
          description: Only pools whose `free` is at most this many bytes.
          schema: { type: integer, format: int64 }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/Sort"
        - $ref: "#/components/parameters/Fields"
        - $ref: "#/components/parameters/ExtraIsUpgraded"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The matching pools.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
            X-Total-Count: { $ref: "#/components/headers/X-Total-Count" }
          content:
            application/json:
              schema:
                type: array
                items: { $ref: "#/components/schemas/Pool" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /pool/id/{id}:
    get:
      operationId: getPool
      tags: [storage]
      summary: Get a pool
      description: Route `pool/id`, opt-in. A pool outside the client's scope is 404, like a missing one.
      parameters:
        - name: id
          in: path
          required: true
          description: The pool's id.
          schema: { type: integer, format: int64 }
        - $ref: "#/components/parameters/ExtraIsUpgraded"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The pool.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Pool" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /pool/dataset:
    get:
      operationId: listDatasets
      tags: [storage]
      summary: List datasets
      description: |
        Filesystems and volumes in TrueNAS's default form: a flat list, parents first, in which each
        dataset also carries its whole subtree in `children`. Filters test the list's own entries.
      parameters:
        - name: id
          in: query
          description: Only the dataset with this id, such as `tank/photos`.
          schema: { type: string }
        - name: name
          in: query
          description: Only the dataset with this full name.
          schema: { type: string }
        - name: pool
          in: query
          description: Only this pool's datasets. The first is the pool's root.
          schema: { type: string }
        - name: parent
          in: query
          description: Only the direct children of the dataset with this full name. Filters, order and paging apply to that level.
          schema: { type: string }
        - name: type
          in: query
          description: Only datasets of this type.
          schema: { $ref: "#/components/schemas/DatasetType" }
        - name: encrypted
          in: query
          description: Only encrypted datasets, or only the others.
          schema: { type: boolean }
        - name: locked
          in: query
          description: Only locked datasets, or only the others.
          schema: { type: boolean }
        - name: name__regex
          in: query
          description: Only names whose start matches this RE2 expression.
          schema: { type: string }
        - name: used.parsed__gt
          in: query
          description: Only datasets whose `used.parsed` is more than this many bytes.
          schema: { type: integer, format: int64 }
        - name: used.parsed__gte
          in: query
          description: Only datasets whose `used.parsed` is at least this many bytes.
          schema: { type: integer, format: int64 }
        - name: used.parsed__lt
          in: query
          description: Only datasets whose `used.parsed` is less than this many bytes.
          schema: { type: integer, format: int64 }
        - name: used.parsed__lte
          in: query
          description: Only datasets whose `used.parsed` is at most this many bytes.
          schema: { type: integer, format: int64 }
        - name: available.parsed__gt
          in: query
          description: Only datasets whose `available.parsed` is more than this many bytes.
          schema: { type: integer, format: int64 }
        - name: available.parsed__gte
          in: query
          description: Only datasets whose `available.parsed` is at least this many bytes.
          schema: { type: integer, format: int64 }
        - name: available.parsed__lt
          in: query
          description: Only datasets whose `available.parsed` is less than this many bytes.
          schema: { type: integer, format: int64 }
        - name: available.parsed__lte
          in: query
          description: Only datasets whose `available.parsed` is at most this many bytes.
          schema: { type: integer, format: int64 }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/Sort"
        - $ref: "#/components/parameters/Fields"
        - name: extra.flat
          in: query
          description: False lists only root datasets, each with its tree. No effect beside a filter.
          schema: { type: boolean }
        - $ref: "#/components/parameters/ExtraRetrieveChildren"
        - $ref: "#/components/parameters/ExtraProperties"
        - $ref: "#/components/parameters/ExtraRetrieveUserProps"
        - $ref: "#/components/parameters/ExtraSnapshotsCount"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The matching datasets.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
            X-Total-Count: { $ref: "#/components/headers/X-Total-Count" }
          content:
            application/json:
              schema:
                type: array
                items: { $ref: "#/components/schemas/Dataset" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /pool/dataset/id/{id}:
    get:
      operationId: getDataset
      tags: [storage]
      summary: Get a dataset
      description: Route `pool/dataset/id`, opt-in. A dataset outside the client's scope is 404, like a missing one.
      parameters:
        - name: id
          in: path
          required: true
          description: The dataset's full name. In the URL, each `/` may be plain or `%2F`.
          schema: { type: string }
        - $ref: "#/components/parameters/ExtraRetrieveChildren"
        - $ref: "#/components/parameters/ExtraProperties"
        - $ref: "#/components/parameters/ExtraRetrieveUserProps"
        - $ref: "#/components/parameters/ExtraSnapshotsCount"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The dataset, with its subtree in `children`.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Dataset" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /filesystem/listdir:
    post:
      operationId: listDirectory
      tags: [storage]
      summary: List a directory
      description: |
        The entries of one directory inside the allowed paths. No symlink is followed, and `.zfs`
        is rejected. The body is read as JSON whatever its content type, up to 64 KiB.
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ListdirRequest" }
            example: { path: /mnt }
      responses:
        "200":
          description: The matching entries, in directory order.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
            X-Total-Count: { $ref: "#/components/headers/X-Total-Count" }
          content:
            application/json:
              schema:
                type: array
                items: { $ref: "#/components/schemas/DirectoryEntry" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/NoDirectory" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /filesystem/resolve:
    post:
      operationId: resolvePath
      tags: [storage]
      summary: Validate a directory
      description: |
        Route `filesystem/resolve`, opt-in. A clients-file entry gets it only by name. It validates a
        submitted path: the status is 200 only for a real directory inside the client's own paths.
        An ancestor of those paths or a symlink is 403, a `..` component 400, and a file or a missing
        path 422. Each request checks the path on TrueNAS, without listing it.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ResolveRequest" }
            example: { path: /mnt/tank/apps }
      responses:
        "200":
          description: The directory, and the state of the dataset that holds it.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ResolvedPath" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/NoDirectory" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /metrics:
    get:
      operationId: getMetrics
      tags: [storage]
      summary: Get Prometheus metrics
      description: |
        Route `metrics`, opt-in. A clients-file entry gets it only by name, and needs no other route.
        It has series for the pools and datasets in the client's scope. An unset quota or a null has no
        series. Any filter of `pool/dataset` limits the datasets; order, paging and field selection are a 400.
      x-record-schema: Dataset
      parameters:
        - name: name
          in: query
          description: Only the dataset with this full name.
          schema: { type: string }
        - name: pool
          in: query
          description: Only this pool's datasets.
          schema: { type: string }
        - name: parent
          in: query
          description: Only the direct children of the dataset with this full name.
          schema: { type: string }
        - name: type
          in: query
          description: Only datasets of this type.
          schema: { $ref: "#/components/schemas/DatasetType" }
        - name: name__regex
          in: query
          description: Only names whose start matches this RE2 expression.
          schema: { type: string }
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The series, in Prometheus's text format.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            text/plain; version=0.0.4:
              schema: { type: string }
              example: |
                # TYPE truenas_pool_healthy gauge
                truenas_pool_healthy{pool="tank"} 1
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /system/info:
    get:
      operationId: getSystemInfo
      tags: [system]
      summary: Get system information
      description: Route `system/info`, opt-in. From 25.04 the facade's key needs the role `READONLY_ADMIN`.
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The version, hardware, load and uptime.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/SystemInfo" }
        "304": { $ref: "#/components/responses/NotModified" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /system/version:
    get:
      operationId: getSystemVersion
      tags: [system]
      summary: Get the TrueNAS version
      description: Route `system/version`, opt-in.
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The version. Its format depends on the release.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            application/json:
              schema: { type: string, example: TrueNAS-13.3-U1.2 }
        "304": { $ref: "#/components/responses/NotModified" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /core/ping:
    get:
      operationId: ping
      tags: [system]
      summary: Ping TrueNAS
      description: Route `core/ping`, opt-in. It succeeds only while TrueNAS accepts the facade's key.
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The string `pong`.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
          content:
            application/json:
              schema: { type: string, example: pong }
        "304": { $ref: "#/components/responses/NotModified" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /alert/list:
    get:
      operationId: listAlerts
      tags: [system]
      summary: List alerts
      description: Route `alert/list`, opt-in. An alert's text can name any dataset or disk, whatever the client's scope.
      parameters:
        - name: klass
          in: query
          description: Only alerts of this class.
          schema: { type: string }
        - name: level
          in: query
          description: Only alerts of this level.
          schema: { $ref: "#/components/schemas/AlertLevel" }
        - name: dismissed
          in: query
          description: Only dismissed alerts, or only the others.
          schema: { type: boolean }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/Sort"
        - $ref: "#/components/parameters/Fields"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The matching alerts.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
            X-Total-Count: { $ref: "#/components/headers/X-Total-Count" }
          content:
            application/json:
              schema:
                type: array
                items: { $ref: "#/components/schemas/Alert" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

  /replication:
    get:
      operationId: listReplicationTasks
      tags: [system]
      summary: List replication tasks
      description: Route `replication`, opt-in. Credentials, keys, dataset names and error texts are redacted.
      parameters:
        - name: id
          in: query
          description: Only the task with this id.
          schema: { type: integer, format: int64 }
        - name: name
          in: query
          description: Only the task with this name.
          schema: { type: string }
        - name: direction
          in: query
          description: Only tasks with this direction.
          schema: { $ref: "#/components/schemas/ReplicationDirection" }
        - name: enabled
          in: query
          description: Only enabled tasks, or only the others.
          schema: { type: boolean }
        - name: state.state
          in: query
          description: Only tasks in this state.
          schema: { $ref: "#/components/schemas/ReplicationStatus" }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/Sort"
        - $ref: "#/components/parameters/Fields"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The matching tasks.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Age: { $ref: "#/components/headers/Age" }
            Cache-Status: { $ref: "#/components/headers/Cache-Status" }
            X-Total-Count: { $ref: "#/components/headers/X-Total-Count" }
          content:
            application/json:
              schema:
                type: array
                items: { $ref: "#/components/schemas/ReplicationTask" }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NoMatch" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/TooManyRequests" }
        "502": { $ref: "#/components/responses/BadGateway" }
        "503": { $ref: "#/components/responses/Busy" }
        "504": { $ref: "#/components/responses/Timeout" }
        default: { $ref: "#/components/responses/Failure" }

components:
  securitySchemes:
    clientToken:
      type: http
      scheme: bearer
      description: A token from `truenas-facade token` or an OIDC issuer's JWT, never a TrueNAS key. Ignored without a clients file.
    clientPassword:
      type: http
      scheme: basic
      description: The same token as the password, with any user name.

  parameters:
    Limit:
      name: limit
      in: query
      description: At most this many entries. 0 means all.
      schema: { type: integer, minimum: 0, maximum: 10000 }
    Offset:
      name: offset
      in: query
      description: Skip this many entries.
      schema: { type: integer, minimum: 0 }
    Sort:
      name: sort
      in: query
      description: Fields to sort by, the first dominating. A leading `-` reverses, as in `-used.parsed`. A number sent as text, such as `used.rawvalue`, sorts as a number.
      explode: false
      schema: { type: array, items: { type: string } }
    Fields:
      name: fields
      in: query
      description: Only these fields, such as `type` and `used.parsed`, and the schema's required fields.
      explode: false
      schema: { type: array, items: { type: string } }
    ExtraIsUpgraded:
      name: extra.is_upgraded
      in: query
      description: Add `is_upgraded` (22.12 and later).
      schema: { type: boolean }
    ExtraRetrieveChildren:
      name: extra.retrieve_children
      in: query
      description: False empties `children`. A list without a filter or `parent` then has only root datasets.
      schema: { type: boolean }
    ExtraProperties:
      name: extra.properties
      in: query
      description: Only these ZFS properties, by ZFS name (`dedup`) or field name.
      explode: false
      schema: { type: array, items: { type: string } }
    ExtraRetrieveUserProps:
      name: extra.retrieve_user_props
      in: query
      description: False omits `user_properties`.
      schema: { type: boolean }
    ExtraSnapshotsCount:
      name: extra.snapshots_count
      in: query
      description: Add `snapshot_count` (22.12 and later). On 25.04 it is a 502 unless the facade's key has the role `DATASET_WRITE`.
      schema: { type: boolean }
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: An earlier response's `ETag`. The status is 304 while the response is unchanged.
      schema: { type: string }

  headers:
    ETag:
      description: The response's validator, for `If-None-Match`.
      schema: { type: string }
    Age:
      description: Seconds since the start of the upstream call that returned the data.
      schema: { type: integer }
    Cache-Status:
      description: "RFC 9211: `truenas-facade; hit`, or `fwd=miss` or `fwd=request` if the client waited for TrueNAS."
      schema: { type: string }
    X-Total-Count:
      description: The number of matches before `limit` and `offset`.
      schema: { type: integer }
    Retry-After:
      description: Seconds to wait before a retry.
      schema: { type: integer }

  responses:
    NotModified:
      description: The response still has the `ETag` in `If-None-Match`.
    BadRequest:
      description: The query or the body is invalid. The message names the parameter.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Unauthorized:
      description: A client token is required, or the route is not enabled.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Forbidden:
      description: The route, path or `Host` is outside the client's scope (errno 13), or the path leads through a symlink (errno 40).
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NoMatch:
      description: No visible item has this id, or nothing matches a query with `get`.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    TooLarge:
      description: The body is over 64 KiB.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NoDirectory:
      description: The directory does not exist (errno 2), is no directory (20), is over the size limit, or TrueNAS cannot list it.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    TooManyRequests:
      description: This client's queue is full. Other clients are not affected.
      headers:
        Retry-After: { $ref: "#/components/headers/Retry-After" }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    BadGateway:
      description: TrueNAS is unreachable, failed, or rejected the facade's key. The facade's log says what to do.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Busy:
      description: The queue is full, or the token's OIDC issuer is unreachable.
      headers:
        Retry-After: { $ref: "#/components/headers/Retry-After" }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Timeout:
      description: The upstream call timed out.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Failure:
      description: Any other error.
      headers:
        Retry-After: { $ref: "#/components/headers/Retry-After" }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }

  # Extensions:
  #   x-normalize     how a filter's value is normalized before an equality test: path or upper
  #   x-known-values  the enum schema with a string's known values. The string is no enum itself,
  #                   because generated clients reject a response with a value outside an enum.
  #   x-counter       an integer from 0 to 2^64-1, since ZFS reports an underflow as a very large value. It is a
  #                   double, because some generators make uint64, or an integer without a format, 32 bits wide.
  #   x-record-schema on an operation whose response is not JSON: the schema of the records that its filters test
  #   x-sdk: false    the bundled clients omit the property
  schemas:
    Error:
      type: object
      description: An error, in TrueNAS's shape.
      required: [message, errno]
      properties:
        message:
          type: string
          description: What went wrong.
          example: "Directory /mnt/tank/x does not exist"
        errno:
          type: integer
          description: A Linux error number.
          example: 2
        allowed_paths:
          type: array
          items: { type: string }
          description: The client's allowed roots. Only in the 403 for a path outside them.
          example: ["/mnt/tank/apps"]

    ListdirRequest:
      type: object
      description: A directory, and a query over its entries. The spellings `query_filters`, `filters`, `query_options` and `options` are accepted too.
      required: [path]
      additionalProperties: false
      properties:
        path:
          type: string
          maxLength: 1024
          description: An absolute path in UTF-8, of at most 1,024 characters and 64 components.
          example: "/mnt/tank"
        query-filters:
          allOf: [{ $ref: "#/components/schemas/QueryFilters" }]
          description: Conditions that must all hold.
        query-options:
          allOf: [{ $ref: "#/components/schemas/QueryOptions" }]
          description: Fields, order and paging.

    ResolveRequest:
      type: object
      description: A directory to validate.
      required: [path]
      additionalProperties: false
      properties:
        path:
          type: string
          maxLength: 1024
          description: An absolute path in UTF-8, of at most 1,024 characters and 64 components, none of them `..`.
          example: "/mnt/tank/apps"

    ResolvedPath:
      type: object
      description: A real directory inside the client's own paths.
      required: [path, dataset, available, readonly, locked]
      properties:
        path:
          type: string
          description: The clean path. Use it in place of the submitted one.
          example: "/mnt/tank/apps/data"
        dataset:
          type: string
          nullable: true
          description: The full name of the dataset that holds it. Null if there is none that the client may see.
          example: "tank/apps"
        available:
          type: integer
          format: int64
          nullable: true
          description: Bytes that can still be written. Null if that is unknown or not visible to the client.
          example: 1073741824
        readonly:
          type: boolean
          nullable: true
          description: Whether the dataset is read-only. Null if that is unknown or not visible to the client.
          example: false
        locked:
          type: boolean
          nullable: true
          description: Whether the dataset is encrypted and its key is not loaded. Null if that is unknown or not visible to the client.
          example: false

    QueryFilters:
      type: array
      nullable: true
      description: Conditions that must all hold.
      items: { $ref: "#/components/schemas/QueryFilter" }
      example: [[type, "=", DIRECTORY]]

    QueryFilter:
      type: array
      description: '`[field, operator, value]` or `["OR", [filter, ...]]`.'
      items: { nullable: true }

    QueryOptions:
      type: object
      nullable: true
      description: What to do with the matches.
      additionalProperties: false
      properties:
        fields:
          type: array
          items: { type: string }
          description: Only these fields, and the schema's required fields.
          example: [size, mode]
        select:
          type: array
          items: {}
          description: Only these fields, even without the required ones. `[field, alias]` renames one.
          example: [name, type]
          x-sdk: false
        order_by:
          type: array
          items: { type: string }
          description: Fields to sort by, the **last** dominating. Prefixes are `nulls_first:`, `nulls_last:` and `-`.
          example: ["name"]
        limit:
          type: integer
          format: int64
          description: At most this many entries, up to 10,000. 0 means all.
          example: 100
        offset:
          type: integer
          format: int64
          description: Skip this many entries.
          example: 0
        count:
          type: boolean
          description: Return the number of matches, not a list.
          x-sdk: false
        get:
          type: boolean
          description: Return the first match, not a list.
          x-sdk: false
        force_sql_filters:
          type: boolean
          description: Accepted, with no effect.
          x-sdk: false
        extra:
          type: object
          description: On a GET route, its `extra.*` parameters without the prefix.
          x-sdk: false

    Pool:
      type: object
      description: "A ZFS pool. Its sizes are raw and include RAIDZ parity: usable space is `used` and `available` of the root dataset. `size`, `allocated` and `free` are null while the pool is offline, and on CORE."
      required: [id, name, status, healthy]
      properties:
        id:
          type: integer
          format: int64
          description: The id in TrueNAS's database.
          example: 1
        name:
          type: string
          description: The pool's name.
          example: "tank"
          x-normalize: path
        guid:
          type: string
          description: The ZFS GUID, in decimal.
          example: "7381920465510293847"
        path:
          type: string
          description: Where the pool is mounted.
          example: "/mnt/tank"
          x-normalize: path
        status:
          type: string
          description: Its status, such as `ONLINE` or `DEGRADED`.
          example: "ONLINE"
          x-normalize: upper
          x-known-values: PoolStatus
        status_code:
          type: string
          nullable: true
          description: ZFS's reason for the status. From 23.10.
          example: "OK"
        status_detail:
          type: string
          nullable: true
          description: The reason, as a sentence.
          example: "One or more devices are faulted."
        healthy:
          type: boolean
          description: Whether the pool needs no attention.
          example: true
        warning:
          type: boolean
          description: Whether ZFS has a notice that is no fault. From 22.12.
          example: false
        size:
          type: integer
          format: int64
          nullable: true
          description: Raw size in bytes.
          example: 8000000000000
        size_str:
          type: string
          nullable: true
          description: "`size` as decimal text."
          example: "8000000000000"
        allocated:
          type: integer
          format: int64
          nullable: true
          description: Raw space in use in bytes.
          example: 3000000000000
        allocated_str:
          type: string
          nullable: true
          description: "`allocated` as decimal text."
          example: "3000000000000"
        free:
          type: integer
          format: int64
          nullable: true
          description: Raw free space in bytes.
          example: 5000000000000
        free_str:
          type: string
          nullable: true
          description: "`free` as decimal text."
          example: "5000000000000"
        freeing:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Space that is still being freed in bytes.
          example: 0
        freeing_str:
          type: string
          nullable: true
          description: "`freeing` as decimal text."
          example: "0"
        fragmentation:
          type: string
          nullable: true
          description: Fragmentation of free space in percent, as text.
          example: "12"
        dedup_table_size:
          type: integer
          format: int64
          nullable: true
          description: Size of the deduplication table in bytes. From 25.04.
          example: 0
        dedup_table_quota:
          type: string
          nullable: true
          description: Its limit. From 25.04.
          example: "auto"
        autotrim:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Whether freed space is trimmed.
        scan:
          allOf: [{ $ref: "#/components/schemas/Scan" }]
          description: The running or last scrub or resilver.
        expand:
          allOf: [{ $ref: "#/components/schemas/Expansion" }]
          description: The running or last RAIDZ expansion. From 24.10.
        topology:
          allOf: [{ $ref: "#/components/schemas/Topology" }]
          description: The pool's devices. Null while it is offline.
        is_upgraded:
          type: boolean
          description: Whether all feature flags are on. Only with `extra.is_upgraded`.
          example: true
        all_sed:
          type: boolean
          nullable: true
          description: Whether all disks are self-encrypting. From 27.0.
          example: false
        encrypt:
          type: integer
          format: int64
          description: The GELI encryption mode; 0 is none. CORE and 22.12.
          example: 0
        is_decrypted:
          type: boolean
          description: Whether a GELI pool is unlocked. CORE and 22.12.
          example: true

    EpochTime:
      type: object
      nullable: true
      description: A point in time.
      properties:
        "$date":
          type: integer
          format: int64
          description: Milliseconds since 1970, UTC.
          example: 1767225600000

    Scan:
      type: object
      nullable: true
      description: A scrub or resilver. The members are null if none has run.
      properties:
        function:
          type: string
          nullable: true
          description: "`SCRUB` or `RESILVER`."
          example: "SCRUB"
          x-normalize: upper
          x-known-values: ScanFunction
        state:
          type: string
          nullable: true
          description: "`SCANNING`, `FINISHED` or `CANCELED`."
          example: "FINISHED"
          x-normalize: upper
          x-known-values: ScanState
        start_time:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it began.
        end_time:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it ended.
        pause:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it was paused.
        percentage:
          type: number
          format: double
          nullable: true
          description: Progress. It can pass 100.
          example: 99.9
        bytes_to_process:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Bytes scanned so far. TrueNAS swaps this name with `bytes_processed`.
          example: 3000000000000
        bytes_processed:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Bytes to scan in all.
          example: 3000000000000
        bytes_issued:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Bytes verified so far.
          example: 3000000000000
        errors:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Errors found.
          example: 0
        total_secs_left:
          type: number
          format: double
          nullable: true
          description: Estimated seconds to go. It is computed from the counters, so it has no bounds.
          example: 120

    Expansion:
      type: object
      nullable: true
      description: The widening of a RAIDZ vdev.
      properties:
        state:
          type: string
          nullable: true
          description: "`SCANNING` or `FINISHED`."
          example: "FINISHED"
          x-normalize: upper
        expanding_vdev:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: The vdev's index.
          example: 0
        start_time:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it began.
        end_time:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it ended.
        bytes_to_reflow:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Bytes to move.
          example: 4000000
        bytes_reflowed:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Bytes moved so far.
          example: 1000000
        waiting_for_resilver:
          nullable: true
          description: Non-zero or true while it waits for a resilver.
          example: 0
        total_secs_left:
          type: number
          format: double
          nullable: true
          description: Estimated seconds to go. It is computed from the counters, so it has no bounds.
          example: 600
        percentage:
          type: number
          format: double
          nullable: true
          description: Progress.
          example: 25.0

    Topology:
      type: object
      nullable: true
      description: A pool's vdevs, by purpose.
      properties:
        data:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: Data vdevs.
        log:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: Intent log devices.
        cache:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: L2ARC devices.
        spare:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: Hot spares.
        special:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: Metadata vdevs.
        dedup:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: Deduplication table vdevs.

    Vdev:
      type: object
      description: A disk, or a group of disks.
      properties:
        name:
          type: string
          description: ZFS's name for it.
          example: "mirror-0"
        type:
          type: string
          description: "`DISK`, `MIRROR`, `RAIDZ1` and so on."
          example: "MIRROR"
          x-normalize: upper
          x-known-values: VdevType
        path:
          type: string
          nullable: true
          description: The device file. Null for a group.
          example: "/dev/sda1"
        guid:
          type: string
          description: The ZFS GUID, in decimal.
          example: "1928374655647382910"
        status:
          type: string
          description: Its state, such as `ONLINE`.
          example: "ONLINE"
          x-normalize: upper
          x-known-values: VdevStatus
        device:
          type: string
          nullable: true
          description: The partition.
          example: "sda1"
        disk:
          type: string
          nullable: true
          description: The disk.
          example: "sda"
        stats:
          allOf: [{ $ref: "#/components/schemas/VdevStats" }]
          description: Sizes and counters.
        children:
          type: array
          items: { $ref: "#/components/schemas/Vdev" }
          description: A group's members.
        unavail_disk:
          allOf: [{ $ref: "#/components/schemas/Disk" }]
          description: What TrueNAS remembers of a disk that is not online.

    VdevStats:
      type: object
      description: A vdev's sizes and counters.
      properties:
        timestamp:
          type: integer
          format: int64
          description: Nanoseconds since the vdev was loaded.
          example: 86400000000000
        read_errors:
          type: number
          format: double
          x-counter: true
          description: Failed reads.
          example: 0
        write_errors:
          type: number
          format: double
          x-counter: true
          description: Failed writes.
          example: 0
        checksum_errors:
          type: number
          format: double
          x-counter: true
          description: Blocks with a wrong checksum.
          example: 0
        size:
          type: integer
          format: int64
          description: Size in bytes.
          example: 8000000000000
        allocated:
          type: integer
          format: int64
          description: Bytes in use.
          example: 3000000000000
        self_healed:
          type: number
          format: double
          x-counter: true
          description: Bytes repaired.
          example: 0
        configured_ashift:
          type: integer
          format: int64
          description: The sector size in use, as a power of two.
          example: 12
        logical_ashift:
          type: integer
          format: int64
          description: The logical sector size, likewise.
          example: 9
        physical_ashift:
          type: integer
          format: int64
          description: The physical sector size, likewise.
          example: 12
        fragmentation:
          type: number
          format: double
          x-counter: true
          nullable: true
          description: Fragmentation in percent. ZFS reports 2^64-1 when it is unknown.
          example: 12
        draid_parity:
          type: integer
          format: int64
          nullable: true
          description: Parity disks per redundancy group. Only on a dRAID vdev, from 23.10.
          example: 2
        draid_data_disks:
          type: integer
          format: int64
          nullable: true
          description: Data disks per redundancy group. Only on a dRAID vdev, from 23.10.
          example: 4
        draid_spare_disks:
          type: integer
          format: int64
          nullable: true
          description: Distributed spares. Only on a dRAID vdev, from 23.10.
          example: 1
        ops:
          type: array
          items: { type: number, format: double, x-counter: true }
          description: Operations by kind; index 1 is reads and 2 is writes.
          example: [0, 120, 340, 0, 0, 0, 0]
        bytes:
          type: array
          items: { type: number, format: double, x-counter: true }
          description: Bytes by kind, likewise.
          example: [0, 491520, 1392640, 0, 0, 0, 0]

    Disk:
      type: object
      nullable: true
      description: A disk record, without its serial number, LUN id and identifier.
      properties:
        name:
          type: string
          nullable: true
          description: The device name.
          example: "sdb"
        devname:
          type: string
          nullable: true
          description: The name under `/dev`.
          example: "sdb"
        subsystem:
          type: string
          nullable: true
          description: The kernel subsystem.
          example: "scsi"
        number:
          type: integer
          format: int64
          nullable: true
          description: The device number.
          example: 2064
        size:
          type: integer
          format: int64
          nullable: true
          description: Size in bytes.
          example: 4000000000000
        description:
          type: string
          nullable: true
          description: The administrator's note.
          example: "bay 2"
        model:
          type: string
          nullable: true
          description: The model.
          example: "EXAMPLE_4TB"
        type:
          type: string
          nullable: true
          description: "`HDD` or `SSD`."
          example: "HDD"
        bus:
          type: string
          nullable: true
          description: The bus.
          example: "ATA"
        rotationrate:
          type: integer
          format: int64
          nullable: true
          description: Revolutions a minute.
          example: 7200
        zfs_guid:
          type: string
          nullable: true
          description: The vdev's GUID.
          example: "1928374655647382910"
        pool:
          type: string
          nullable: true
          description: The pool that it belongs to.
          example: "tank"
        transfermode:
          type: string
          nullable: true
          description: The transfer mode.
          example: "Auto"
        hddstandby:
          type: string
          nullable: true
          description: Idle minutes before standby.
          example: "ALWAYS ON"
        advpowermgmt:
          type: string
          nullable: true
          description: The power management level.
          example: "DISABLED"
        togglesmart:
          type: boolean
          nullable: true
          description: Whether SMART is on.
          example: true
        supports_smart:
          type: boolean
          nullable: true
          description: Whether the disk has SMART.
          example: true
        smartoptions:
          type: string
          nullable: true
          description: Further options for smartd.
          example: "-a"
        critical:
          type: integer
          format: int64
          nullable: true
          description: The temperature of a critical alert, in °C.
          example: 55
        informational:
          type: integer
          format: int64
          nullable: true
          description: The temperature of a notice, in °C.
          example: 45
        difference:
          type: integer
          format: int64
          nullable: true
          description: The change of temperature that is reported, in °C.
          example: 5
        expiretime:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When TrueNAS will forget the disk.
        enclosure:
          allOf: [{ $ref: "#/components/schemas/Enclosure" }]
          description: The disk's location.

    Enclosure:
      type: object
      nullable: true
      description: A disk's location.
      properties:
        number:
          type: integer
          format: int64
          nullable: true
          description: The enclosure.
          example: 0
        slot:
          type: integer
          format: int64
          nullable: true
          description: The slot.
          example: 2

    Dataset:
      type: object
      description: A filesystem or volume. A property that does not apply to its type is absent. Above a limited scope, a dataset has only `id`, `name`, `pool`, `children`, `encrypted`, `available.value` and `readonly.parsed`; a pool's root also has `used` and `available` in full.
      required: [id, name, pool]
      properties:
        id:
          type: string
          description: The same as `name`.
          example: "tank/photos"
          x-normalize: path
        name:
          type: string
          description: The full name.
          example: "tank/photos"
          x-normalize: path
        pool:
          type: string
          description: The pool that holds it.
          example: "tank"
          x-normalize: path
        type:
          type: string
          description: "`FILESYSTEM` or `VOLUME`."
          example: "FILESYSTEM"
          x-normalize: upper
          x-known-values: DatasetType
        children:
          type: array
          items: { $ref: "#/components/schemas/Dataset" }
          description: The datasets directly below, each with its own.
        child_count:
          type: integer
          format: int64
          description: The number of direct children that the client can see. Only if the query names this field.
          example: 3
        in_scope:
          type: boolean
          description: True inside the client's scope, and false for an ancestor that only leads to it. Only if the query names this field.
          example: true
        mountpoint:
          type: string
          nullable: true
          description: Where it is mounted. Null for a volume.
          example: "/mnt/tank/photos"
          x-normalize: path
        encrypted:
          type: boolean
          description: Whether it is encrypted.
          example: false
        encryption_root:
          type: string
          nullable: true
          description: The dataset whose key it uses. Null also if that is out of scope.
          example: "tank/private"
          x-normalize: path
        key_loaded:
          type: boolean
          description: Whether that key is loaded.
          example: false
        locked:
          type: boolean
          description: Whether it is encrypted and its key is not loaded.
          example: false
        snapshot_count:
          type: integer
          format: int64
          description: The number of snapshots. Only with `extra.snapshots_count`.
          example: 14
        used:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes used, with descendants and snapshots.
        available:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes that can still be written.
        usedbychildren:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes used by descendants. From 22.12.
        usedbydataset:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes used by its own data. From 22.12.
        usedbyrefreservation:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes used by `refreservation`. From 22.12.
        usedbysnapshots:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes used by snapshots. From 22.12.
        referenced:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes that its current data refers to, which is what `refquota` limits. From 25.10, and only if the query or `extra.properties` names it.
        logicalused:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Like `used`, before compression. From 25.10, and only if the query or `extra.properties` names it.
        logicalreferenced:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Like `referenced`, before compression. From 25.10, and only if the query or `extra.properties` names it.
        written:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes of `referenced` that were written since the last snapshot. From 25.10, and only if the query or `extra.properties` names it.
        quota:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: The limit with descendants, in bytes; null for none.
        refquota:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: The limit without descendants; null for none.
        reservation:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes guaranteed, with descendants; null for none.
        refreservation:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Bytes guaranteed, without descendants; null for none.
        recordsize:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: A filesystem's largest block, in bytes.
        volsize:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: A volume's size in bytes.
        volblocksize:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: A volume's block size in bytes.
        copies:
          allOf: [{ $ref: "#/components/schemas/IntegerProperty" }]
          description: Copies kept of each block.
        readonly:
          allOf: [{ $ref: "#/components/schemas/BooleanProperty" }]
          description: Whether it is read-only.
        atime:
          allOf: [{ $ref: "#/components/schemas/BooleanProperty" }]
          description: Whether access times are kept.
        exec:
          allOf: [{ $ref: "#/components/schemas/BooleanProperty" }]
          description: Whether programs may run from it.
        compression:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The compression algorithm.
        compressratio:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The compression achieved.
        refcompressratio:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The compression achieved for `referenced`. From 25.10, and only if the query or `extra.properties` names it.
        guid:
          allOf: [{ $ref: "#/components/schemas/GuidProperty" }]
          description: ZFS's id of the dataset, which a rename keeps. From 25.10, and only if the query or `extra.properties` names it.
        deduplication:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The deduplication setting.
        sync:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: How synchronous writes are treated.
        aclmode:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: What chmod does to an ACL.
        acltype:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The kind of ACL.
        casesensitivity:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: Whether file names tell case apart.
        origin:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: A clone's snapshot. Empty also if that is out of scope.
        key_format:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The encryption key's format.
        encryption_algorithm:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The cipher.
        checksum:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: The checksum algorithm.
        xattr:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: How extended attributes are stored.
        snapdir:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Whether `.zfs` is visible.
        snapdev:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Whether snapshots of volumes have devices. From 22.12.
        pbkdf2iters:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Rounds of key derivation for a passphrase.
        special_small_block_size:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: The largest block that goes to a special vdev.
        creation:
          allOf: [{ $ref: "#/components/schemas/TimeProperty" }]
          description: When it was created. From 22.12.
        managedby:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The system that manages it, if set.
        quota_warning:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: The percentage of `quota` that raises a warning, if set.
        quota_critical:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: The percentage of `quota` that raises a critical alert, if set.
        refquota_warning:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Like `quota_warning`, for `refquota`.
        refquota_critical:
          allOf: [{ $ref: "#/components/schemas/Property" }]
          description: Like `quota_critical`, for `refquota`.
        comments:
          allOf: [{ $ref: "#/components/schemas/TextProperty" }]
          description: The administrator's note. Redacted unless the scope's user properties include `comments`.
        user_properties:
          type: object
          additionalProperties: { $ref: "#/components/schemas/Property" }
          description: The user properties that the scope allows, which is none by default. From 22.12.
        tier:
          allOf: [{ $ref: "#/components/schemas/Tier" }]
          description: The storage tier, where tiering is on. From 27.0.

    IntegerProperty:
      type: object
      description: A ZFS property that is a number.
      properties:
        parsed:
          type: integer
          format: int64
          nullable: true
          description: The number.
          example: 1073741824
        rawvalue:
          type: string
          description: The value as ZFS stores it.
          example: "1073741824"
        value:
          type: string
          nullable: true
          description: Text for display. Its format depends on the release.
          example: "1 GiB"
        source:
          type: string
          nullable: true
          description: "`LOCAL`, `INHERITED`, `DEFAULT`, `RECEIVED` or `NONE`."
          example: "LOCAL"
        source_info:
          type: string
          nullable: true
          description: The dataset that it is inherited from. Null also if that is out of scope.
          example: "tank"

    BooleanProperty:
      type: object
      description: A ZFS property that is on or off.
      properties:
        parsed:
          type: boolean
          nullable: true
          description: True for on.
          example: false
        rawvalue:
          type: string
          description: The value as ZFS stores it.
          example: "off"
        value:
          type: string
          nullable: true
          description: Text for display. Its format depends on the release.
          example: "OFF"
        source:
          type: string
          nullable: true
          description: "`LOCAL`, `INHERITED`, `DEFAULT`, `RECEIVED` or `NONE`."
          example: "LOCAL"
        source_info:
          type: string
          nullable: true
          description: The dataset that it is inherited from. Null also if that is out of scope.
          example: "tank"

    TextProperty:
      type: object
      description: A ZFS property that is text.
      properties:
        parsed:
          type: string
          nullable: true
          description: The text.
          example: "lz4"
        rawvalue:
          type: string
          description: The value as ZFS stores it.
          example: "lz4"
        value:
          type: string
          nullable: true
          description: Text for display. Its format depends on the release.
          example: "LZ4"
        source:
          type: string
          nullable: true
          description: "`LOCAL`, `INHERITED`, `DEFAULT`, `RECEIVED` or `NONE`."
          example: "LOCAL"
        source_info:
          type: string
          nullable: true
          description: The dataset that it is inherited from. Null also if that is out of scope.
          example: "tank"

    GuidProperty:
      type: object
      description: A ZFS GUID. It has no `parsed`, since the number can exceed a signed 64-bit integer.
      properties:
        rawvalue:
          type: string
          description: Its decimal digits.
          example: "14986242210286407626"
        value:
          type: string
          description: The same as `rawvalue`.
          example: "14986242210286407626"

    TimeProperty:
      type: object
      description: A ZFS property that is a time.
      properties:
        parsed:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: The time.
        rawvalue:
          type: string
          description: The value as ZFS stores it.
          example: "1767225600"
        value:
          type: string
          nullable: true
          description: Text for display. Its format depends on the release.
          example: "Thu Jan  1  0:00 2026"
        source:
          type: string
          nullable: true
          description: "`LOCAL`, `INHERITED`, `DEFAULT`, `RECEIVED` or `NONE`."
          example: "LOCAL"
        source_info:
          type: string
          nullable: true
          description: The dataset that it is inherited from. Null also if that is out of scope.
          example: "tank"

    Property:
      type: object
      description: A ZFS property whose type depends on its value or on the release.
      properties:
        parsed:
          nullable: true
          description: Text, a number, a boolean or null.
          example: true
        rawvalue:
          type: string
          description: The value as ZFS stores it.
          example: "on"
        value:
          type: string
          nullable: true
          description: Text for display. Its format depends on the release.
          example: "ON"
        source:
          type: string
          nullable: true
          description: "`LOCAL`, `INHERITED`, `DEFAULT`, `RECEIVED` or `NONE`."
          example: "LOCAL"
        source_info:
          type: string
          nullable: true
          description: The dataset that it is inherited from. Null also if that is out of scope.
          example: "tank"

    Tier:
      type: object
      nullable: true
      description: A filesystem's storage tier.
      properties:
        tier_type:
          type: string
          description: "`REGULAR` or `PERFORMANCE`."
          example: "REGULAR"
        tier_job:
          allOf: [{ $ref: "#/components/schemas/TierJob" }]
          description: The latest job that moved its data.

    TierJob:
      type: object
      nullable: true
      description: A job that moves data between tiers.
      properties:
        tier_job_id:
          type: string
          description: The dataset's name and the job's UUID.
          example: "tank/photos@0b1e7c52-3f0a-4c59-9d11-6a2f8e4d7b30"
        dataset_name:
          type: string
          description: The dataset.
          example: "tank/photos"
        job_uuid:
          type: string
          description: The job's UUID.
          example: "0b1e7c52-3f0a-4c59-9d11-6a2f8e4d7b30"
        status:
          type: string
          description: Its state, such as `RUNNING`.
          example: "COMPLETE"

    DirectoryEntry:
      type: object
      description: An entry of a directory. A symlink's fields are null, except `name`, `path`, `type` and, if its target is in the allowed paths, `realpath`. A directory on the way to an allowed path has only the first three and `acl`.
      required: [name, path, type]
      properties:
        name:
          type: string
          description: The entry's name.
          example: "photos"
          x-normalize: path
        path:
          type: string
          description: Its full path.
          example: "/mnt/tank/photos"
          x-normalize: path
        type:
          type: string
          description: "`DIRECTORY`, `FILE`, `SYMLINK` or `OTHER`."
          example: "DIRECTORY"
          x-normalize: upper
          x-known-values: DirectoryEntryType
        realpath:
          type: string
          nullable: true
          description: Its path with symlinks resolved.
          example: "/mnt/tank/photos"
          x-normalize: path
        size:
          type: integer
          format: int64
          nullable: true
          description: Size in bytes.
          example: 12
        allocation_size:
          type: integer
          format: int64
          nullable: true
          description: Bytes on disk. From 24.04.
          example: 8192
        mode:
          type: integer
          format: int64
          nullable: true
          description: The type and permission bits.
          example: 16877
        uid:
          type: integer
          format: int64
          nullable: true
          description: The owner's id.
          example: 1000
        gid:
          type: integer
          format: int64
          nullable: true
          description: The group's id.
          example: 1000
        acl:
          type: boolean
          nullable: true
          description: Whether it has an ACL beyond its mode.
          example: false
        is_mountpoint:
          type: boolean
          nullable: true
          description: Whether a filesystem is mounted here. From 22.12.
          example: true
        is_ctldir:
          type: boolean
          nullable: true
          description: Whether it is `.zfs` or inside it. From 22.12.
          example: false
        mount_id:
          type: integer
          format: int64
          nullable: true
          description: The id of its filesystem's mount. From 24.10.
          example: 64
        attributes:
          type: array
          items: { type: string }
          nullable: true
          description: Its statx attributes. From 24.04.
          example: ["MOUNT_ROOT"]
        xattrs:
          type: array
          items: { type: string }
          nullable: true
          description: The names of its extended attributes. From 24.10.
          example: ["user.tag"]
        zfs_attrs:
          type: array
          items: { type: string }
          nullable: true
          description: Its ZFS flags. From 24.10.
          example: ["ARCHIVE"]

    SystemInfo:
      type: object
      description: The system, without its serial number and licence.
      required: [version, hostname, loadavg, uptime_seconds]
      properties:
        version:
          type: string
          description: The TrueNAS version. Its format depends on the release.
          example: "25.10.1"
        hostname:
          type: string
          description: The host name.
          example: "nas.example.com"
        model:
          type: string
          nullable: true
          description: The CPU model.
          example: "Example CPU"
        physmem:
          type: integer
          format: int64
          nullable: true
          description: Physical memory in bytes.
          example: 34359738368
        cores:
          type: integer
          format: int64
          description: Logical CPU cores.
          example: 8
        physical_cores:
          type: integer
          format: int64
          nullable: true
          description: Physical CPU cores. Absent on CORE.
          example: 4
        loadavg:
          type: array
          items: { type: number, format: double }
          description: The load average over 1, 5 and 15 minutes.
          example: [0.42, 0.31, 0.25]
        uptime:
          type: string
          description: The uptime as text.
          example: "2 days, 3:04:05.500000"
        uptime_seconds:
          type: number
          format: double
          description: The uptime in seconds.
          example: 183845.5

    Alert:
      type: object
      description: An alert, without its `args`, `key` and `mail`.
      required: [id, uuid, klass, level, dismissed]
      properties:
        id:
          type: string
          description: The same as `uuid`.
          example: "a6c2f1d0-52b7-4e0c-8d3a-7f19b4e6c205"
        uuid:
          type: string
          description: The alert's UUID.
          example: "a6c2f1d0-52b7-4e0c-8d3a-7f19b4e6c205"
        klass:
          type: string
          description: The alert class.
          example: "ZpoolCapacityWarning"
        level:
          type: string
          description: Its severity, such as `WARNING` or `CRITICAL`.
          example: "WARNING"
          x-normalize: upper
          x-known-values: AlertLevel
        datetime:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it was first raised.
        last_occurrence:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When it was last raised.
        dismissed:
          type: boolean
          description: Whether an administrator dismissed it.
          example: false
        formatted:
          type: string
          nullable: true
          description: The message. It can contain HTML, so escape it before display.
          example: "Space usage for pool tank is 91%."

    ReplicationTask:
      type: object
      description: A replication task.
      required: [id, name, direction, enabled]
      properties:
        id:
          type: integer
          format: int64
          description: The id in TrueNAS's database.
          example: 1
        name:
          type: string
          description: The task's name.
          example: "offsite"
        direction:
          type: string
          description: "`PUSH` or `PULL`."
          example: "PUSH"
          x-normalize: upper
          x-known-values: ReplicationDirection
        enabled:
          type: boolean
          description: Whether it is enabled.
          example: true
        state:
          allOf: [{ $ref: "#/components/schemas/ReplicationState" }]
          description: The state of its current or last run.

    ReplicationState:
      type: object
      description: The state of a replication task's run.
      properties:
        state:
          type: string
          description: The state's name, such as `FINISHED` or `ERROR`.
          example: "FINISHED"
          x-normalize: upper
          x-known-values: ReplicationStatus
        datetime:
          allOf: [{ $ref: "#/components/schemas/EpochTime" }]
          description: When the task entered the state. Absent if it has not run.

    PoolStatus:
      type: string
      description: The known values of a pool's `status`.
      enum: [ONLINE, DEGRADED, FAULTED, OFFLINE, UNAVAIL, REMOVED, SUSPENDED]

    VdevType:
      type: string
      description: The known values of a vdev's `type`.
      enum: [DISK, FILE, MIRROR, RAIDZ1, RAIDZ2, RAIDZ3, DRAID, SPARE, REPLACING]

    VdevStatus:
      type: string
      description: The known values of a vdev's `status`.
      enum: [ONLINE, DEGRADED, FAULTED, OFFLINE, UNAVAIL, REMOVED, AVAIL, INUSE]

    ScanFunction:
      type: string
      description: The known values of a scan's `function`.
      enum: [SCRUB, RESILVER]

    ScanState:
      type: string
      description: The known values of a scan's `state`.
      enum: [SCANNING, FINISHED, CANCELED]

    DatasetType:
      type: string
      description: The known values of a dataset's `type`.
      enum: [FILESYSTEM, VOLUME]

    DirectoryEntryType:
      type: string
      description: The known values of a directory entry's `type`.
      enum: [DIRECTORY, FILE, SYMLINK, OTHER]

    AlertLevel:
      type: string
      description: The known values of an alert's `level`.
      enum: [INFO, NOTICE, WARNING, ERROR, CRITICAL, ALERT, EMERGENCY]

    ReplicationDirection:
      type: string
      description: The known values of a replication task's `direction`.
      enum: [PUSH, PULL]

    ReplicationStatus:
      type: string
      description: The known values of a replication task's `state.state`.
      enum: [PENDING, WAITING, RUNNING, FINISHED, ERROR, HOLD]
