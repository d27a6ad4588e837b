# syntax=docker/dockerfile:1
# One node. From the top of the checkout: docker build -f deploy/Dockerfile -t skillway .
# This file has not been built with a Docker engine.

FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --features cluster && cp target/release/skillway /skillway

FROM debian:trixie-slim
# tini reaps what a skill's processes leave behind, and curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl python3 python3-venv tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home skillway \
    && install --directory --owner skillway --group skillway --mode 700 /var/lib/skillway /var/cache/skillway
COPY --from=build /skillway /usr/local/bin/skillway

# The sandbox needs no capability, only a host with Linux 5.14 or later and Landlock: `skillway doctor` checks it.
USER 10001:10001
WORKDIR /home/skillway
ENV SKILLWAY_HOME=/var/lib/skillway HF_HOME=/var/cache/skillway
EXPOSE 8750
ENTRYPOINT ["tini", "--", "skillway"]
CMD ["serve", "--listen", "0.0.0.0:8750"]
