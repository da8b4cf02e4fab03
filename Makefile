# Fedora keeps Open MPI off the PATH.
export PATH := $(PATH):/usr/lib64/openmpi/bin
# As in a release, so that all targets share one compilation.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath $(GOFLAGS)

GROUP ?= ebb
QUEUES ?= servicebus
AUTH ?= key
SEEDS ?= 100000
FROM ?= 0
VERSION ?= $(shell git describe --tags --always --dirty)

# The stub is plain sh, and has no first line that says so.
STUB = $(shell find internal -name stub.sh)
SCRIPTS = .ci/run test/e2e/testdata/mpi/show \
	$(filter-out $(STUB),$(shell find scripts examples internal -type f \( -name '*.sh' -o -path '*/bin/*' \) -not -path '*/testdata/*'))
PYTHON = $(shell find examples internal -name '*.py' -not -path '*/testdata/*')

.PHONY: build demo check test test-race lint soak bench release package dev-azurite deploy destroy test-azure test-upgrade test-torch test-slurm test-workflows

build:
	go build -o bin/ebb ./cmd/ebb

demo: build
	@scripts/setup.sh mpi
	bin/ebb run --local examples/allreduce/job.yaml

# packages gives the folders of the tests that match a pattern.
packages = $(sort $(dir $(shell grep -rlE --include='*_test.go' '$(1)' ./client ./handlers ./internal ./job ./orchestration)))
# The quick tests are those of the packages whose tests run no command and need no emulator.
UNIT = $(filter-out $(call packages,exec\.Command|testkit\.(Azurite|ServiceBus|WithDisk)),$(call packages,^func Test))
check:
	go test $(UNIT)
	go test ./test/simulation -seeds 200

# test/e2e goes first, since it takes longest. The others run two at a time beside it.
test:
	@scripts/setup.sh mpi node
	@! command -v micromamba >/dev/null || scripts/setup.sh real
	go test -p 3 -vet off -timeout 20m ./test/e2e ./test/simulation ./...

# The race detector needs a C compiler.
CONCURRENT := $(addprefix ./internal/,agent/srun agent/remote agent/answer agent/peers files/tree) \
	$(addprefix ./orchestration/internal/,placement sweep)
test-race:
	CGO_ENABLED=1 go test -race -vet off $(CONCURRENT)

# The linter's cache holds absolute paths, so checkouts cannot share one.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint:
	@scripts/setup.sh node lint
	go vet -tags azure,upgrade,torch,slurm,workflows ./...
	GOOS=windows go vet ./cmd/ebb-node
	.tools/lint/bin/golangci-lint run --build-tags azure,upgrade,torch,slurm,workflows ./...
	cd bench && go vet . && ../.tools/lint/bin/golangci-lint run .
	shellcheck $(SCRIPTS)
	shellcheck -s sh $(STUB)
	.tools/dask/bin/ruff check --quiet --no-cache --extend-select ANN $(PYTHON)
	.tools/dask/bin/mypy --strict --allow-untyped-calls --ignore-missing-imports --follow-imports silent --cache-dir .tools/mypy $(PYTHON)
	cd tools/node && npm run --silent lint
	tools/node/node_modules/.bin/tsc -p internal/server/web
	tools/node/node_modules/.bin/tsc -p internal/server/web/test
	tools/node/node_modules/.bin/eslint --config tools/node/eslint.config.js internal/server/web
	scripts/check-bicep.sh

soak:
	go test ./test/simulation -count 1 -run TestPromisesHoldUnderFaults -v -timeout 0 -seeds $(SEEDS) -from $(FROM)

bench:
	@scripts/setup.sh node bench mpi slurm
	$(if $(ARGS),,go test ./test/simulation -run - -bench 'Reuse|Shortages' -benchtime 1x)
	@cd bench && go run . $(ARGS)

release:
	go run ./tools/release -version $(VERSION)

package:
	go run ./tools/package -queues $(QUEUES) -auth $(AUTH)

dev-azurite: build
	@scripts/setup.sh mpi node
	go build -o bin/dev-azurite ./tools/dev-azurite
	exec bin/dev-azurite

# PARAMS goes by a variable, so that neither make nor a shell reads its quotes and dollars.
unexport PARAMS
# Only the command line can set RESET, since shells often have a colour of that name.
RESET :=
deploy: export EBB_PARAMS := $(value PARAMS)
deploy: export EBB_RESET := $(strip $(RESET))
deploy: build
	scripts/deploy.sh "$(GROUP)" "$(LOCATION)"

destroy:
	scripts/destroy.sh $(GROUP)

test-azure:
	go test -tags azure -count 1 -v -timeout 2h ./test/azure -group $(GROUP)

test-upgrade:
	go test -tags upgrade -vet off -count 1 -run EarlierRelease ./test/e2e

test-torch:
	@scripts/setup.sh torch
	go test -tags torch -count 1 -run PyTorch ./test/e2e

test-slurm:
	@scripts/setup.sh slurm
	go test -tags slurm -count 1 -run RealSlurm ./test/e2e

# The drivers are other people's programs, so they get a network with nothing but loopback.
test-workflows:
	@scripts/setup.sh real workflows
	go test -exec "unshare --map-current-user --keep-caps --net sh -ec 'ip link set lo up; exec \$$0 \$$@'" \
		-tags workflows -count 1 -run AsOneJob ./test/e2e
