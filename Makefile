# Flags for go test. CI passes -race.
TESTFLAGS ?=
# The seed of the property tests. 0 draws a new one for each run.
export RAPID_SEED ?= 1
# The seed of the soak, and how long it runs each fuzz target.
SOAK_SEED ?= 1
FUZZTIME ?= 10s

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.bin/$(GOLANGCI_LINT_VERSION)/golangci-lint
KINE_VERSION := v0.17.6
KINE_PROGRAM := $(CURDIR)/.bin/kine-$(KINE_VERSION)/kine

# The nested modules keep etcd's server and controller-runtime out of the library's.
MODULES := . bench/peers examples/controllertest store/integration
in_each_module = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: demo test test-kubernetes test-install soak bench bench-kine bench-go lint

# make demo EVENTS=events.json runs it on a file from "kubectl get events -A -o json".
demo:
	go run ./examples/quickstart $(if $(EVENTS),"$(EVENTS)")

test:
	$(call in_each_module,go test -timeout 30m $(TESTFLAGS) ./...)

# The tests that need kubectl, kube-apiserver and kube-controller-manager on PATH.
test-kubernetes:
	go test $(TESTFLAGS) -tags kubernetes -run Kubectl ./examples/apiserver
	go test -C store/integration $(TESTFLAGS) -tags kubernetes -run Kubernetes .

# Installs the command and the quickstart outside the checkout, as a user would. It needs git.
test-install:
	go mod download
	go test -count 1 -timeout 30m -tags install -run Install ./cmd/logbook

# The fault proofs at length, and then every fuzz target.
soak:
	go test $(TESTFLAGS) -v -count 1 -timeout 2h ./store/internal/testing/proof -soak -seed $(SOAK_SEED)
	set -e; for file in $$(grep -rl --include '*_test.go' '^func Fuzz' *); do \
		for target in $$(sed -n 's/^func \(Fuzz[[:alnum:]_]*\).*/\1/p' $$file); do \
			go test -C $$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s -timeout 2h; \
		done; \
	done

# Logbook beside etcd and the cacher. BENCHFLAGS=-help lists the flags.
bench:
	go run -C bench/peers . -out $(CURDIR)/bench-results $(BENCHFLAGS)

# The same with kine too, which needs a C compiler and takes much longer.
bench-kine: $(KINE_PROGRAM)
	KINE=$(KINE_PROGRAM) $(MAKE) bench

# The Go benchmarks: collections, series, codecs, the fakes and upstream's own.
bench-go:
	go test -run '^$$' -bench . -benchmem -benchtime 3s -timeout 1h ./bench/...
	go test -C bench/peers -run '^$$' -bench . -timeout 1h

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	$(call in_each_module,go mod tidy -diff && go vet -tags kubernetes ./... && $(GOLANGCI_LINT) run)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(KINE_PROGRAM):
	GOBIN=$(@D) go install github.com/k3s-io/kine@$(KINE_VERSION)
