# From the root of the checkout:
#   docker build --file deploy/Dockerfile --tag REPOSITORY:0.1.0 .
# The AWS SDK needs about 8 GB of memory to compile.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package spotwright --no-default-features --features aws

# The binary for downloads also has the commands of the feature `lab`, which no cluster needs.
FROM build AS download
RUN cargo build --release --locked --package spotwright --features aws

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/LICENSE /usr/share/doc/spotwright/
# The tables that the binary embeds, with their credits and licences.
COPY --from=build /source/benchmarks-data/tables /usr/share/doc/spotwright/tables
COPY --from=build /source/target/release/spotwright /usr/local/bin/
# Karpenter's user too, so that both containers can read the pod's projected tokens.
USER 65532:65532
ENTRYPOINT ["spotwright"]
