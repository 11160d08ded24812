FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked -p sqlgate \
    && install -D target/dist/sqlgate /image/usr/local/bin/sqlgate \
    && mkdir /state

# It has a C library and the public CAs, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /state /var/lib/sqlgate
USER 65532:65532
WORKDIR /var/lib/sqlgate
ENV SQLGATE_CONFIG=/etc/sqlgate/sqlgate.toml
EXPOSE 8080
ENTRYPOINT ["sqlgate"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
