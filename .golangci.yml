version: "2"

run:
  build-tags: [kubernetes]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      check-type-assertions: false
    gocognit:
      min-complexity: 25
    misspell:
      locale: ""
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # an independent check should not hide the ones after it

    # What each package may import. It keeps a program that uses only the store
    # from linking an apiserver, client-go, gRPC or etcd. Tests are exempt.
    depguard:
      rules:
        rv-and-codec:
          list-mode: strict
          files: ["${base-path}/rv/**", "${base-path}/codec/**", "!$test"]
          allow: [$gostd, k8s.io/apimachinery]
        cache:
          list-mode: strict
          files: ["${base-path}/cache/**", "!$test"]
          allow: [$gostd, k8s.io/apimachinery, github.com/logbook/logbook/rv]
        store:
          list-mode: strict
          files:
            - ${base-path}/store/*.go
            - ${base-path}/store/internal/**
            - "!${base-path}/store/internal/{manifest,checker,suite}/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/cache
            - github.com/logbook/logbook/store/internal
            - go.etcd.io/bbolt
            - github.com/google/btree
        checker:
          list-mode: strict
          files: ["${base-path}/store/internal/checker/**", "!$test"]
          allow:
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery
            - github.com/anishathalye/porcupine
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/store$
        checker-only-in-tests:
          files: ["$all", "!$test"]
          deny:
            - pkg: github.com/logbook/logbook/store/internal/checker
              desc: it would link Porcupine into the library
        manifest:
          list-mode: strict
          files: ["${base-path}/store/internal/manifest/**", "!$test"]
          allow: [$gostd, k8s.io/apimachinery, golang.org/x/text]
        series:
          list-mode: strict
          files: ["${base-path}/store/series/**", "!$test"]
          allow:
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery
            - k8s.io/client-go
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        apistorage:
          list-mode: strict
          files: ["${base-path}/store/apistorage/**", "!$test"]
          allow:
            - $gostd
            - k8s.io/apimachinery
            - k8s.io/apiserver
            - k8s.io/client-go/tools/cache$ # for the type of a StorageDecorator's indexers
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        fake:
          list-mode: strict
          files: ["${base-path}/store/fake/**", "!$test"]
          allow:
            - $gostd
            - k8s.io/
            - sigs.k8s.io/structured-merge-diff
            - github.com/google/uuid
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/apistorage
            - github.com/logbook/logbook/store/fake/internal
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/series
        etcd:
          list-mode: strict
          files: ["${base-path}/store/etcd/**", "!$test"]
          allow:
            - $gostd
            - k8s.io/apimachinery
            - go.etcd.io/etcd/api/v3
            - go.etcd.io/etcd/client/v3
            - google.golang.org/grpc
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        btree:
          files: ["$all", "!${base-path}/store/internal/ordered/set.go"]
          deny:
            - pkg: github.com/google/btree
              desc: it is archived, so it stays behind store/internal/ordered
  exclusions:
    rules:
      - path: _test\.go
        linters: [errcheck]
        source: "^\\s*(defer|go) .*Close\\(\\)$"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/logbook/logbook]
