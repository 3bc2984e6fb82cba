# From the top of the repository: docker build -f deploy/Dockerfile -t jobferry:0.1.0 .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release && deploy/rootfs.sh target/release/jobferry /rootfs

# image.sh puts a directory in this stage's place, so that nothing is pulled.
FROM scratch AS rootfs
COPY --from=build /rootfs /

FROM scratch
COPY --from=rootfs / /
USER 65532:65532
ENTRYPOINT ["/jobferry"]
CMD ["controller"]
