version: 2
project_name: termgate

builds:
  - main: ./cmd/termgate
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.stampedVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - README*
      - docs/*
      - configs/config.example.yaml
      - configs/termgate.service

nfpms:
  - formats: [deb]
    maintainer: The termgate project
    description: Gateway through which AI agents run commands locally and over SSH
    section: admin
    recommends: [openssh-client]
    # The unit is an example: it needs an account and tokens before it can start.
    contents:
      - {src: configs/config.example.yaml, dst: /usr/share/termgate/config.example.yaml}
      - {src: configs/termgate.service, dst: /usr/share/termgate/termgate.service}
      - {src: docs/*.md, dst: /usr/share/doc/termgate/}

changelog:
  disable: true

release:
  disable: true
