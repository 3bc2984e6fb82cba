# KUBERNETES_VERSION=1.32.3 picks the version of the local control planes.
# KUBEBUILDER_ASSETS=DIR uses the programs in DIR instead of installing any.

TARGET_DIR = $(or $(CARGO_TARGET_DIR),target)

.PHONY: build demo test simulate soak bench-placement lint generate

build:
	cargo build --locked --release

# STAY=1 keeps the fleet running, to play with.
demo:
	cargo build --locked --workspace --bins --example demo
	$(TARGET_DIR)/debug/examples/demo $(TARGET_DIR)/debug/jobferry $(if $(STAY),--stay)

# The demo and a short soak fail if a job ends otherwise than it should, so they are tests too.
test:
	cargo test --locked --workspace
	$(MAKE) demo
	$(MAKE) soak JOBS=100

# HISTORIES=1000000 for a long run; FIRST_SEED=N HISTORIES=1 to repeat one.
simulate:
	cargo test --locked --workspace --lib every_history -- --nocapture

JOBS ?= 1000
SEED ?= 1
soak:
	cargo build --locked --workspace --bins --example soak
	$(TARGET_DIR)/debug/examples/soak $(TARGET_DIR)/debug/jobferry $(JOBS) $(SEED)

bench-placement:
	cargo bench --locked --bench placement

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run

generate:
	cargo run --locked --example generate
