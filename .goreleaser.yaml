# Without publishing: FACADE_VERSION=1.2.3 goreleaser release --snapshot --clean
version: 2
project_name: truenas-facade

before:
  hooks:
    - deploy/collect-licenses THIRD_PARTY_LICENSES

snapshot:
  version_template: '{{ envOrDefault "FACADE_VERSION" "0.0.0-snapshot" }}'

builds:
  - main: ./cmd/truenas-facade
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, freebsd_amd64, darwin_amd64, darwin_arm64]

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files:
      - LICENSE
      - THIRD_PARTY_LICENSES
      - README.md
      - CHANGELOG.md
      - openapi.yaml
      - docs
      - deploy/prometheus/rules.yaml
      - { src: deploy/truenas-facade.service, strip_parent: true }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    description: Small, typed, read-only HTTP API in front of TrueNAS
    maintainer: The truenas-facade project
    license: MIT
    section: net
    recommends: [ca-certificates]
    contents:
      - { src: deploy/truenas-facade.service, dst: /usr/lib/systemd/system/truenas-facade.service }
      - { src: deploy/truenas-facade.env, dst: /etc/truenas-facade/env, type: config, file_info: { mode: 0o600 } }
      - { src: LICENSE, dst: /usr/share/doc/truenas-facade/copyright }
      - { src: THIRD_PARTY_LICENSES, dst: /usr/share/doc/truenas-facade/ }
      - { src: README.md, dst: /usr/share/doc/truenas-facade/ }
      - { src: CHANGELOG.md, dst: /usr/share/doc/truenas-facade/ }
      - { src: openapi.yaml, dst: /usr/share/doc/truenas-facade/ }
      - { src: docs, dst: /usr/share/doc/truenas-facade/docs, type: tree }
    scripts:
      postinstall: deploy/deb/postinst
      preremove: deploy/deb/prerm

checksum:
  name_template: SHA256SUMS

release:
  prerelease: auto
  header: The changes and upgrade steps are in CHANGELOG.md, which every archive and package contains.

changelog:
  disable: true
