# Build from the root of the repository: docker build -f configs/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.stampedVersion=${VERSION}" -o /termgate ./cmd/termgate

# Commands need a shell and tools to run, so the image cannot be an empty one.
FROM debian:trixie-slim
# The mounted workspace belongs to another user, which git refuses unless told.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git iproute2 openssh-client procps \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 termgate \
    && useradd --uid 10001 --gid 10001 --create-home termgate \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/termgate \
    && install -d /workspace \
    && git config --system safe.directory /workspace
COPY --from=build /termgate /usr/local/bin/termgate

USER 10001:10001
ENV WORKSPACE_ROOT=/workspace XDG_STATE_HOME=/var/lib XDG_CONFIG_HOME=/etc
WORKDIR /workspace
VOLUME /var/lib/termgate
ENTRYPOINT ["termgate"]
CMD ["stdio"]
