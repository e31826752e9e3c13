FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/... && mkdir /data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /data /data
ENV COUNTERFOIL_HOME=/data
USER 65532:65532
EXPOSE 4317 4318 8470
ENTRYPOINT ["counterfoil"]
# These addresses reach beyond loopback, so set COUNTERFOIL_TLS_CERT and COUNTERFOIL_TLS_KEY,
# or COUNTERFOIL_PLAINTEXT=true if a proxy or a mesh encrypts.
CMD ["serve", "--otlp-http", ":4318", "--otlp-grpc", ":4317", "--listen", ":8470", "--log-format", "json"]
