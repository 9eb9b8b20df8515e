# A schema without a type has `nullable`, because kin-openapi rejects null without it.
# Only x-known-values refers to the unused components.
../../../openapi.yaml:
  no-invalid-schema-examples:
    - '#/components/schemas/Property/properties/parsed/schema'
    - '#/components/schemas/Expansion/properties/waiting_for_resilver/schema'
    - '#/components/schemas/QueryFilters/schema'
  nullable-type-sibling:
    - '#/components/schemas/Property/properties/parsed/nullable'
    - '#/components/schemas/Expansion/properties/waiting_for_resilver/nullable'
    - '#/components/schemas/QueryFilter/items/nullable'
  no-invalid-media-type-examples:
    - '#/paths/~1filesystem~1listdir/post/requestBody/content/application~1json/schema'
  no-unused-components:
    - '#/components/schemas/VdevType'
    - '#/components/schemas/VdevStatus'
    - '#/components/schemas/ScanFunction'
    - '#/components/schemas/ScanState'
    - '#/components/schemas/DirectoryEntryType'
