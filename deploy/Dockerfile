# From the repository's root: docker build -f deploy/Dockerfile -t truenas-facade:local .
# Only BuildKit sets BUILDPLATFORM.
FROM --platform=${BUILDPLATFORM:-linux/amd64} golang:1.27 AS build
WORKDIR /src
COPY . .
RUN deploy/collect-licenses /THIRD_PARTY_LICENSES
# Go cross-compiles, so a multi-architecture build needs no emulation.
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /truenas-facade ./cmd/truenas-facade

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /truenas-facade /src/LICENSE /THIRD_PARTY_LICENSES /
USER 65532:65532
# Inside the container. Where the port is published decides who can reach it.
ENV LISTEN_ADDR=:8080
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s CMD ["/truenas-facade", "health"]
ENTRYPOINT ["/truenas-facade"]
