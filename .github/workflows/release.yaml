name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: "1.27"
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none

      - name: Install GoReleaser and Helm
        run: |
          "$RUNNER_TEMP/bin/micromamba" create -qy -p "$RUNNER_TEMP/tools" -c conda-forge goreleaser kubernetes-helm
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"

      # Registry paths are lower case; a GitHub owner's name may not be.
      - name: Derive the version and the registry paths
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHART_REPOSITORY=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"

      - name: Log in to the registry
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"

      - name: Publish the image
        run: |
          tags=(--tag "$IMAGE_REPOSITORY:$VERSION")
          [[ $VERSION == *-* ]] || tags+=(--tag "$IMAGE_REPOSITORY:latest")
          docker buildx create --use
          docker buildx build --push --file deploy/Dockerfile --platform linux/amd64,linux/arm64 "${tags[@]}" \
            --build-arg "VERSION=$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" .

      - name: Publish the chart
        run: |
          deploy/helm/package "$VERSION" "$IMAGE_REPOSITORY" "$RUNNER_TEMP"
          helm push "$RUNNER_TEMP/truenas-facade-$VERSION.tgz" "$CHART_REPOSITORY"

      # Last, so that a visible release always has its image and chart.
      - name: Publish the archives, packages and checksums
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GORELEASER_CURRENT_TAG: ${{ github.ref_name }}
        run: goreleaser release --clean
