# From the repository's root:
#   docker build -f examples/replay-agent/Dockerfile -t replay-agent .
FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY examples/replay-agent examples/replay-agent
RUN CGO_ENABLED=0 go build -trimpath -o /agent ./examples/replay-agent

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /agent /agent
USER 65532:65532
ENTRYPOINT ["/agent"]
