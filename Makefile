# Flags for go test, such as -race.
TESTFLAGS ?=
# The seed of the property tests. 0 draws a new one for each run.
export RAPID_SEED ?= 1
# The seed of the soak, and how long it runs each fuzz target.
SOAK_SEED ?= 1
FUZZTIME ?= 10s

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.bin/$(GOLANGCI_LINT_VERSION)/golangci-lint
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := $(CURDIR)/.bin/apidiff-$(APIDIFF_VERSION)/apidiff
KINE_VERSION := v0.17.6
KINE_PROGRAM := $(CURDIR)/.bin/kine-$(KINE_VERSION)/kine
KUBE_APISERVER_137 := $(CURDIR)/.bin/kubernetes-1.37/kube-apiserver
DEBIAN_PROMTOOL := $(CURDIR)/.bin/promtool/usr/bin/promtool
PROMTOOL := $(or $(shell command -v promtool),$(DEBIAN_PROMTOOL))

# The commits that have been released. Programs written against them must keep compiling.
RELEASES := 7bd7dd9

# The nested modules keep Kubernetes itself, etcd's server and controller-runtime out of the library's.
MODULES := . store/kubetest bench/peers examples/controllertest store/integration
in_each_module = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: demo test test-short test-kubernetes test-install test-install-kubetest test-controller-runtime test-kubetest-137 test-kube138 soak bench bench-pods bench-many bench-million bench-apiserver bench-serve bench-kubetest bench-kine bench-go lint check-api check-alerts

# make demo EVENTS=events.json runs it on a file from "kubectl get events -A -o json".
demo:
	go run ./examples/quickstart $(if $(EVENTS),"$(EVENTS)")

# The tag turns on the assertions of store/internal/base/invariant.
test:
	$(call in_each_module,go test -tags invariants -timeout 30m $(TESTFLAGS) ./...)

# For the edit loop: the library and the command, with the long tests cut short or left out.
test-short:
	go test -tags invariants -short $(TESTFLAGS) ./...

# The tests that need kubectl, kube-apiserver, kube-controller-manager and kube-scheduler on PATH.
test-kubernetes:
	go test $(TESTFLAGS) -tags invariants,kubernetes -run Kubectl ./examples/apiserver
	go test -C store/integration $(TESTFLAGS) -tags invariants,kubernetes -timeout 30m -run Kubernetes .

# Compares kubetest with a kube-apiserver of its own version, which is built from source. It needs kube-controller-manager on PATH.
test-kubetest-137: $(KUBE_APISERVER_137)
	PATH=$(dir $<):$$PATH go test -C store/integration $(TESTFLAGS) -tags invariants,kubernetes -count 1 -run KubetestAgree .

# The root module's tests on k8s.io v0.38. The go command fetches Go 1.27 for it.
test-kube138:
	.ci/test-kube138 $(TESTFLAGS)

# Installs the command and the quickstart outside the checkout, as a user would. It needs git.
test-install:
	go mod download
	go mod tidy -diff # which downloads what a user's tidy needs too
	go test -count 1 -timeout 30m -tags install -run 'Install$$' ./cmd/logbook

# The same for a module that tests with store/kubetest. It compiles Kubernetes twice more.
# The download uses a copy of go.sum, as it adds to it.
test-install-kubetest:
	copy=$$(mktemp -d) && cp store/kubetest/go.* $$copy && go -C store/kubetest mod download -modfile=$$copy/go.mod all && rm -r $$copy
	go test -count 1 -timeout 30m -tags install -run InstallKubetest ./cmd/logbook

# controller-runtime's own suites, on kubetest.
test-controller-runtime:
	.ci/test-controller-runtime

# The tests of the store and its add-ons at length, and then every fuzz target.
soak: export LOGBOOK_SOAK := 1
soak: export LOGBOOK_SEED := $(SOAK_SEED)
soak:
	go test $(TESTFLAGS) -tags invariants -v -count 1 -timeout 2h ./store/...
	go test -C store/integration $(TESTFLAGS) -tags invariants -v -count 1 -timeout 2h .
	set -e; for file in $$(grep -rl --include '*_test.go' '^func Fuzz' *); do \
		for target in $$(sed -n 's/^func \(Fuzz[[:alnum:]_]*\).*/\1/p' $$file); do \
			go test -C $$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s -timeout 2h; \
		done; \
	done

# Logbook beside etcd and the cacher. BENCHFLAGS=-help lists the flags.
bench:
	go run -C bench/peers . -out $(CURDIR)/bench-results $(BENCHFLAGS)

# The same on large objects, and on many.
bench-pods:
	$(MAKE) bench BENCHFLAGS="-kind pods -objects 10000 -backends logbook,logbook-shared,etcd,cacher $(BENCHFLAGS)"

bench-many:
	$(MAKE) bench BENCHFLAGS="-objects 400000 -workloads reads -backends logbook,logbook-shared,cacher $(BENCHFLAGS)"

bench-million:
	$(MAKE) bench BENCHFLAGS="-objects 1000000 -workloads reads -backends logbook-shared,logbook-roomy,cacher $(BENCHFLAGS)"

# A whole apiserver with a CRD, on Logbook and on etcd with the cacher.
bench-apiserver:
	go run -C bench/peers ./endtoend $(BENCHFLAGS)

# kube-apiserver, which must be on PATH, on "logbook serve" and on etcd.
bench-serve:
	go test -C store/integration -tags kubernetes -run '^$$' -bench KubeAPIServer -benchtime 1x -count 3 -timeout 30m .

# kubetest beside envtest. KUBEBUILDER_ASSETS must name a folder with etcd and kube-apiserver.
bench-kubetest:
	go test -C examples/controllertest -run '^$$' -bench . -benchtime 3s -count 3 .

# make bench with kine too, which needs a C compiler and takes much longer.
bench-kine: $(KINE_PROGRAM)
	KINE=$(KINE_PROGRAM) $(MAKE) bench

# The Go benchmarks: collections, series, codecs, the fakes and upstream's own.
bench-go:
	go test -run '^$$' -bench . -benchmem -benchtime 3s -timeout 1h ./bench/...
	go test -C bench/peers -run '^$$' -bench . -timeout 1h

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	$(call in_each_module,go mod tidy -diff && go vet -tags kubernetes ./... && $(GOLANGCI_LINT) run)
	.ci/check-layers $(GOLANGCI_LINT)

check-api: $(APIDIFF)
	.ci/check-api $(APIDIFF) $(RELEASES)

check-alerts: $(PROMTOOL)
	$(PROMTOOL) check rules store/metrics/alerts.yaml
	$(PROMTOOL) test rules store/metrics/testdata/alerts_test.yaml

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(KINE_PROGRAM):
	GOBIN=$(@D) go install github.com/k3s-io/kine@$(KINE_VERSION)

# It needs modules that kubetest does not, so those are added to a copy of go.mod.
$(KUBE_APISERVER_137):
	mkdir -p $(@D)
	cp store/kubetest/go.mod store/kubetest/go.sum $(@D)
	go build -C store/kubetest -mod=mod -modfile=$(@D)/go.mod -o $@ k8s.io/kubernetes/cmd/kube-apiserver

# The package is only unpacked, as installing it would start a server. From Debian 13 on, promtool has its own.
$(DEBIAN_PROMTOOL):
	mkdir -p .bin/promtool
	cd .bin/promtool && { apt-get download promtool 2>/dev/null || apt-get download prometheus; } && dpkg-deb --extract *.deb . && rm *.deb
