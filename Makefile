# KUBERNETES_VERSION=1.32.3 picks the version of the local control planes.
# KUBEBUILDER_ASSETS=DIR uses the programs in DIR instead of installing any.

TARGET_DIR = $(or $(CARGO_TARGET_DIR),target)

.PHONY: build image image-offline demo test test-ui test-release test-e2e test-kind test-clusters test-clients simulate soak bench bench-placement lint generate

build:
	cargo build --locked --release

IMAGE ?= jobferry
TAG = $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
image:
	docker build --file deploy/Dockerfile --tag $(IMAGE):$(TAG) .

# The same image as an archive, from a local build. It needs buildah, and fails past 30 MB.
image-offline: build
	rm -rf $(TARGET_DIR)/rootfs
	deploy/rootfs.sh $(TARGET_DIR)/release/jobferry $(TARGET_DIR)/rootfs
	deploy/image.sh deploy/Dockerfile $(TARGET_DIR)/rootfs $(IMAGE):$(TAG) $(TARGET_DIR)/jobferry.tar
	test "$$(wc -c <$(TARGET_DIR)/jobferry.tar)" -lt 30000000

# STAY=1 keeps the fleet running, to play with.
demo:
	cargo build --locked --workspace --bins --example demo
	$(TARGET_DIR)/debug/examples/demo $(TARGET_DIR)/debug/jobferry $(if $(STAY),--stay)

# The demo and a short soak fail if a job ends otherwise than it should, so they are tests too.
test:
	cargo test --locked --workspace
	$(MAKE) demo
	$(MAKE) soak JOBS=100

# The web page, in Chromium. SCREENSHOTS=DIR keeps a picture of each page.
test-ui:
	cargo test --locked --workspace --test ui

# A release's files, of the debug build.
test-release:
	cargo build --locked --workspace --bins --example demo
	test/release.sh $(TARGET_DIR)/debug/jobferry

# One suite with real containers: on local clusters, on kind, or on those in E2E_KUBECONFIGS.
test-e2e: ON = test/e2e/local.sh
test-kind: ON = test/e2e/kind.sh
test-e2e test-kind test-clusters:
	cargo build --locked --workspace --bins --example e2e
	$(ON) $(TARGET_DIR)/debug/examples/e2e $(TARGET_DIR)/debug/jobferry

# Airflow, Prefect and Dagster, from PyPI. Airflow gives a Job's first pod only milliseconds to
# appear, so this takes a release build.
test-clients: build
	test/clients/install.sh $(TARGET_DIR)/clients
	cargo build --locked --workspace --bins --example e2e
	E2E_CLIENTS=$(abspath $(TARGET_DIR))/clients test/e2e/local.sh $(TARGET_DIR)/debug/examples/e2e $(TARGET_DIR)/release/jobferry clients

# HISTORIES=1000000 for a long run; FIRST_SEED=N HISTORIES=1 to repeat one.
simulate:
	cargo test --locked --profile simulation --package jobferry-simulation -- --nocapture

JOBS ?= 1000
SEED ?= 1
soak:
	cargo build --locked --workspace --bins --example soak
	$(TARGET_DIR)/debug/examples/soak $(TARGET_DIR)/debug/jobferry $(JOBS) $(SEED)

# PARTS="compare tenfold" runs only those. KUEUE_BINARY and KUEUE_CRDS add MultiKueue.
# The part "pods" has real containers, so it needs what test-e2e needs.
bench:
	cargo build --locked --release --workspace --bins --example bench
ifneq ($(PARTS),pods)
	$(TARGET_DIR)/release/examples/bench $(TARGET_DIR)/release/jobferry $(TARGET_DIR)/performance.svg $(filter-out pods,$(PARTS))
endif
ifneq ($(filter pods,$(or $(PARTS),pods)),)
	cargo build --locked --workspace --bins --example e2e
	test/e2e/local.sh $(TARGET_DIR)/debug/examples/e2e $(TARGET_DIR)/release/jobferry cost
endif

bench-placement:
	cargo bench --locked --bench placement

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test ui -- -D warnings
	shellcheck .ci/run $$(git ls-files '*.sh')
	ruff check --no-cache test
	mypy --cache-dir=/dev/null --strict --ignore-missing-imports --allow-untyped-decorators $$(git ls-files '*.py')
	biome lint --error-on-warnings crates/cli/src/ui/assets/*.js
	actionlint
	test/layers.sh
	test/chart.sh

generate:
	cargo build --locked --workspace --bins --example generate
	$(TARGET_DIR)/debug/examples/generate
	deploy/render.sh
	$(TARGET_DIR)/debug/jobferry manual >docs/cli.md
