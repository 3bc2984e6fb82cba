# From the top of the repository: docker build -f deploy/Dockerfile -t jobferry .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/jobferry /jobferry
ENTRYPOINT ["/jobferry"]
CMD ["controller"]
