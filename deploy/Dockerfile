# From the repository's root: docker build --file deploy/Dockerfile --tag fleetward .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package fleetward-cli \
    && install --strip target/release/fleetward /fleetward \
    && mkdir /data

# The C library and the public CAs, with no shell. Its Debian must be no older than the one above.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /fleetward /usr/local/bin/fleetward
COPY --from=build --chown=65532:65532 /data /data
ENV FLEETWARD_DATA=/data
ENV FLEETWARD_LISTEN=0.0.0.0:7420
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/fleetward"]
CMD ["serve"]
