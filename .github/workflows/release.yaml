name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  linux:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Refuse a tag of another version
        run: 'grep --line-regexp --fixed-strings "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml'
      - name: Build the image, and take the program from it
        run: |
          docker build --file deploy/Dockerfile --tag jobferry .
          docker cp "$(docker create jobferry):/jobferry" "$RUNNER_TEMP/jobferry"
          deploy/release.sh archive "$RUNNER_TEMP/jobferry" linux "$ARCH" dist
      - name: Push it under its architecture's tag
        env:
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker tag jobferry "$image"
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with: {name: "linux-${{ matrix.arch }}", path: dist}

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make build && deploy/release.sh archive target/release/jobferry darwin arm64 dist
      - uses: actions/upload-artifact@v4
        with: {name: darwin-arm64, path: dist}

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: deploy/release.sh finish "$GITHUB_REF_NAME" "$GITHUB_REPOSITORY" dist
      - name: Join the architectures' images under one tag
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
