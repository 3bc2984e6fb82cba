# KUBERNETES_VERSION=1.32.3 picks the version of the local control planes.
# KUBEBUILDER_ASSETS=DIR uses the programs in DIR instead of installing any.

TARGET_DIR = $(or $(CARGO_TARGET_DIR),target)

.PHONY: build demo test bench-placement lint generate

build:
	cargo build --locked --release

# STAY=1 keeps the fleet running, to play with.
demo:
	cargo build --locked --workspace --bins --example demo
	$(TARGET_DIR)/debug/examples/demo $(TARGET_DIR)/debug/jobferry $(if $(STAY),--stay)

# The demo fails if a job ends otherwise than it should, so it is the last test.
test:
	cargo test --locked --workspace
	$(MAKE) demo

bench-placement:
	cargo bench --locked --bench placement

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run

generate:
	cargo run --locked --example generate
