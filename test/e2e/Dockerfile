# What the end-to-end tests run on workers. On local clusters it is the pause image too.
FROM docker.io/library/busybox:1.37 AS rootfs

FROM scratch
COPY --from=rootfs / /
USER 65534
CMD ["/bin/sleep", "2147483647"]
