overlay: 1.0.0
info:
  title: The Go client's names and field types
  version: 1.0.0
actions:
  - description: A Go struct decodes without its required fields, so select is type-safe here.
    target: $.components.schemas.QueryOptions.properties.select
    update:
      x-sdk: true
  - description: Likewise in a query string.
    target: $.paths['/pool','/pool/dataset'].get.parameters
    update:
      - $ref: "#/components/parameters/Select"
  - target: $.components.parameters
    update:
      Select:
        name: select
        in: query
        description: Only these fields, even without the required ones.
        explode: false
        schema: { type: array, items: { type: string } }
  - description: Options that change the response's type are omitted.
    target: $.components.schemas.*.properties[?(@['x-sdk'] == false)]
    remove: true
  - description: ListDirectory has no params argument. A RequestEditorFn can set If-None-Match.
    target: $.paths['/filesystem/listdir'].post.parameters
    remove: true

  - description: Timestamp is not the schema's name only because it collides in Java.
    target: $.components.schemas.EpochTime
    update:
      x-go-name: Timestamp
      properties:
        $date: { x-go-name: UnixMilli }

  - description: A filter is []any, not []*any.
    target: $.components.schemas.QueryFilter.items.nullable
    remove: true
  - description: Null must not decode as zero.
    target: $.components.schemas.*.properties[?(@.nullable == true && @.type && @.type != 'array')]
    update:
      x-go-type-skip-optional-pointer: false
  - description: Nor as an empty struct.
    target: $.components.schemas.*.properties['scan','expand','topology','unavail_disk','enclosure','expiretime','start_time','end_time','pause','tier','tier_job','datetime','last_occurrence']
    update:
      x-go-type-skip-optional-pointer: false
  - description: Nor must a field that depends on the query or the release.
    target: $.components.schemas.*.properties['is_upgraded','encrypt','is_decrypted','snapshot_count','child_count','in_scope']
    update:
      x-go-type-skip-optional-pointer: false
  - description: A parameter that is not given differs from false, 0 and "".
    target: $..parameters[?(@.in == 'query' || @.in == 'header')]
    update:
      x-go-type-skip-optional-pointer: false

  - description: Go has a type that holds every counter exactly.
    target: $.components.schemas..[?(@['x-counter'] == true)]
    update:
      type: integer
      format: uint64
  - description: These sizes have that type too. For the int64 ones, sizes.go decodes larger values.
    target: $.components.schemas.VdevStats.properties['size','allocated']
    update:
      format: uint64
  - target: $.components.schemas.Pool.properties.dedup_table_size
    update:
      format: uint64

  - description: Encoding keeps an empty list, which omitempty would drop.
    target: $.components.schemas.*.properties.*
    update:
      x-omitempty: false
  - description: It omits a nil pointer, so an absent field does not become null.
    target: $.components.schemas.*.properties[?(@['x-go-type-skip-optional-pointer'] == false)]
    update:
      x-omitzero: true
  - description: It keeps false and 0 in a response's other fields.
    target: $.components.schemas[?(@.additionalProperties != false)].properties[?(!@['x-omitzero'] && (@.type == 'boolean' || @.type == 'integer'))]
    update:
      x-omitzero: false
  - description: And stats whose counters are all 0, and a raw value that is "".
    target: $.components.schemas['Vdev','TextProperty','Property'].properties['stats','rawvalue']
    update:
      x-omitzero: false
