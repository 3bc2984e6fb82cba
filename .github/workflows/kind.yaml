name: kind
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  end-to-end:
    # This image has Docker, Go, kubectl, Helm, Chrome with its driver, and rustup.
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Raise the inotify limits, which three clusters exceed
        run: sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512
      - run: pip install --break-system-packages kubernetes
      - run: go install sigs.k8s.io/kind@v0.31.0 && go env GOPATH | sed 's|$|/bin|' >>"$GITHUB_PATH"
      - run: make test-kind
