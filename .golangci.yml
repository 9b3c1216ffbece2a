version: "2"

run:
  build-tags: [kubernetes, install]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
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
      ignore-rules: [creater] # upstream spells it so
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # an independent check should not hide the ones after it

    # Only the object layer commits. Above it, take a view: see objects/views.go.
    forbidigo:
      forbid:
        - pattern: ^mvcc\.(Engine|Open)$
          msg: only the object layer may use the engine

    # What each package may import. Tests are exempt. Imports go down only:
    #   base < log < mvcc < objects < store < addon < the public add-ons
    # A program that uses only the store links no apiserver, client-go, gRPC or etcd.
    depguard:
      rules:
        rv-and-codec:
          list-mode: strict
          files:
            - "${base-path}/rv/**"
            - "${base-path}/codec/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
        cache:
          list-mode: strict
          files:
            - "${base-path}/cache/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
        base:
          list-mode: strict
          files:
            - "${base-path}/store/internal/base/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/google/btree
            - github.com/logbook/logbook/store/internal/base/
        log:
          list-mode: strict
          files:
            - "${base-path}/store/internal/log/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - go.etcd.io/bbolt
            - golang.org/x/sys
            - github.com/logbook/logbook/store/internal/base/
            - github.com/logbook/logbook/store/internal/log
        mvcc:
          list-mode: strict
          files:
            - "${base-path}/store/internal/mvcc/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/cache
            - github.com/logbook/logbook/store/internal/base/
            - github.com/logbook/logbook/store/internal/log
            - github.com/logbook/logbook/store/internal/mvcc
        objects:
          list-mode: strict
          files:
            - "${base-path}/store/internal/objects/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/cache
            - github.com/logbook/logbook/store/internal/base/
            - github.com/logbook/logbook/store/internal/log
            - github.com/logbook/logbook/store/internal/mvcc
            - github.com/logbook/logbook/store/internal/objects
        store:
          list-mode: strict
          files:
            - "${base-path}/store/*.go"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/cache
            - github.com/logbook/logbook/store/internal/base/
            - github.com/logbook/logbook/store/internal/log
            - github.com/logbook/logbook/store/internal/mvcc
            - github.com/logbook/logbook/store/internal/objects
            - github.com/logbook/logbook/store/internal/kube/selectors
            - github.com/logbook/logbook/store/internal/kube/patchcopy
            - github.com/logbook/logbook/store/internal/kube/etcdkeys
            - gopkg.in/evanphx/json-patch.v4 # apimachinery depends on these two itself
            - sigs.k8s.io/json
        addon:
          list-mode: strict
          files:
            - "${base-path}/store/internal/addon/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal/base/
            - github.com/logbook/logbook/store/internal/log
            - github.com/logbook/logbook/store/internal/mvcc
            - github.com/logbook/logbook/store/internal/objects
            - github.com/logbook/logbook/store/internal/addon/
            - github.com/logbook/logbook/store/internal/kube/sealed
        kube:
          list-mode: strict
          files:
            - "${base-path}/store/internal/kube/**"
            - "!${base-path}/store/internal/kube/decorator/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery
            - k8s.io/apiextensions-apiserver/pkg/apis
            - k8s.io/apiextensions-apiserver/pkg/client
            - k8s.io/client-go
            - k8s.io/utils/ptr
            - golang.org/x/text
            - go.yaml.in/yaml
            - gopkg.in/evanphx/json-patch.v4
            - sigs.k8s.io/json
            - sigs.k8s.io/yaml
            - github.com/logbook/logbook/store/internal/kube/
        decorator:
          list-mode: strict
          files: ["${base-path}/store/internal/kube/decorator/**"]
          allow: [k8s.io/apimachinery, k8s.io/apiserver, k8s.io/client-go/tools/cache$]

        # The public add-ons.
        dynamic:
          list-mode: strict
          files:
            - "${base-path}/store/dynamic/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/logbook/logbook/store/dynamic/internal
            - k8s.io/api/
            - k8s.io/apiextensions-apiserver/pkg/apis
            - k8s.io/apimachinery
            - sigs.k8s.io/json
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/series
        admin:
          list-mode: strict
          files:
            - "${base-path}/store/admin/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/dynamic$
        metrics:
          list-mode: strict
          files:
            - "${base-path}/store/metrics/*.go"
            - "!$test"
          allow:
            - $gostd
            - github.com/prometheus/client_golang/prometheus$
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        metrics-collectors:
          list-mode: strict
          files:
            - "${base-path}/store/metrics/collectors/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/prometheus/client_golang/prometheus$
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store/mirror
            - github.com/logbook/logbook/store/series
        series:
          list-mode: strict
          files:
            - "${base-path}/store/series/**"
            - "!$test"
          allow:
            - $gostd
            - golang.org/x/sync/semaphore
            - k8s.io/api/
            - k8s.io/apimachinery
            - k8s.io/client-go
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        mirror:
          list-mode: strict
          files:
            - "${base-path}/store/mirror/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery
            - k8s.io/client-go
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/series
        apistorage:
          list-mode: strict
          files:
            - "${base-path}/store/apistorage/**"
            - "!${base-path}/store/apistorage/options/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - k8s.io/apiserver
            - google.golang.org/grpc/codes # upstream's handlers recognise gRPC's errors
            - google.golang.org/grpc/status
            - k8s.io/client-go/tools/cache$ # for the type of a StorageDecorator's indexers
            - github.com/logbook/logbook/rv
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        serving:
          list-mode: strict
          files:
            - "${base-path}/store/serving/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/prometheus/client_golang/prometheus$
            - github.com/spf13/pflag
            - go.etcd.io/etcd/client/
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/admin
            - github.com/logbook/logbook/store/etcd$
            - github.com/logbook/logbook/store/metrics
        apistorage-options:
          list-mode: strict
          files:
            - "${base-path}/store/apistorage/options/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - k8s.io/apiserver
            - k8s.io/component-base/metrics/legacyregistry
            - k8s.io/klog/v2
            - github.com/go-logr/logr
            - github.com/spf13/pflag
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/apistorage$
            - github.com/logbook/logbook/store/serving
        fake:
          list-mode: strict
          files:
            - "${base-path}/store/fake/**"
            - "${base-path}/store/internal/cluster/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - sigs.k8s.io/yaml
            - gopkg.in/evanphx/json-patch.v4
            - github.com/google/uuid
            - github.com/logbook/logbook/codec
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/apistorage
            - github.com/logbook/logbook/store/series
        kubetest:
          list-mode: strict
          files:
            - "${base-path}/store/kubetest/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - sigs.k8s.io/structured-merge-diff
            - github.com/emicklei/go-restful/v3
            - gopkg.in/go-jose/go-jose.v2/jwt
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/fake$
            - github.com/logbook/logbook/store/internal
            - github.com/logbook/logbook/store/kubetest
        etcd:
          list-mode: strict
          files:
            - "${base-path}/store/etcd/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - go.etcd.io/etcd/api/v3
            - go.etcd.io/etcd/client/v3
            - google.golang.org/grpc
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal
        etcdserver:
          list-mode: strict
          files:
            - "${base-path}/store/etcdserver/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/apimachinery
            - go.etcd.io/etcd/api/v3
            - golang.org/x/net/netutil
            - golang.org/x/sync/semaphore
            - google.golang.org/grpc
            - google.golang.org/protobuf/proto
            - github.com/logbook/logbook/store$
            - github.com/logbook/logbook/store/internal

        testing:
          files: ["$all", "!${base-path}/store/internal/testing/**", "!${base-path}/store/integration/**", "!$test"]
          deny:
            - pkg: github.com/logbook/logbook/store/internal/testing
              desc: only tests may import it
        opaque:
          files:
            - $all
            - "!${base-path}/store/*.go"
            - "!${base-path}/store/internal/objects/unbox.go"
            - "!${base-path}/store/internal/addon/access/*.go"
            - "!${base-path}/store/fake/options.go"
            - "!${base-path}/store/kubetest/kubetest.go"
          deny:
            - pkg: github.com/logbook/logbook/store/internal/base/opaque
              desc: the way into a public handle is addon/access
        fake-in-programs:
          files: ["${base-path}/cmd/**", "${base-path}/examples/**", "!$test"]
          deny:
            - pkg: github.com/logbook/logbook/store/fake
              desc: it is for tests
        btree:
          files: ["$all", "!${base-path}/store/internal/base/ordered/set.go"]
          deny:
            - pkg: github.com/google/btree
              desc: its repository is no longer maintained, so it stays behind base/ordered
  exclusions:
    rules:
      - path: ^store/internal/(mvcc|objects)/
        linters: [forbidigo]
      - path: ^store/(db|options|tx|dynamic/view|fake/options)\.go # their boxes are reached through an interface of package opaque
        linters: [unused]
        text: Box is unused
      - path: _test\.go|^examples/hello/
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
