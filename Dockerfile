ARG BUILDER_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static:nonroot

# Go cross-compiles, so the builder runs natively whatever the target.
FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS builder
WORKDIR /workspace
COPY go.mod go.sum ./
RUN go mod download
COPY main.go ./
COPY api/ api/
COPY cmd/gateway/ cmd/gateway/
COPY cmd/render/ cmd/render/
COPY config/crd/ config/crd/
COPY controllers/ controllers/
COPY internal/ internal/

ARG TARGETOS TARGETARCH
ARG VERSION=dev
ARG COMMIT=unknown
RUN CGO_ENABLED=0 GOOS=${TARGETOS:-linux} GOARCH=${TARGETARCH} go build -trimpath -buildvcs=false -o bin/ -ldflags \
    "-s -w -X github.com/secretscluster/operator/internal/version.Version=${VERSION} -X github.com/secretscluster/operator/internal/version.Commit=${COMMIT}" . ./cmd/gateway ./cmd/render

FROM ${BASE_IMAGE}
ARG VERSION=dev
ARG COMMIT=unknown
LABEL org.opencontainers.image.source=https://github.com/secretscluster/operator \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=${VERSION} \
      org.opencontainers.image.revision=${COMMIT}
# Copied, so that the image has CA roots on any base.
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=builder /workspace/bin/operator /manager
COPY --from=builder /workspace/bin/gateway /gateway
COPY --from=builder /workspace/bin/render /render
USER 65532:65532
ENTRYPOINT ["/manager"]
