# See docs/install.md for how to build and run this, and for the sandbox level that it gets.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# The build context has no .git, so this is what `runward --version` reports.
ARG RUNWARD_BUILD_COMMIT
RUN cargo build --release --locked --package runward --bin runward

# `docker build --target binary --output DIRECTORY .` gives a binary that needs no glibc newer than Debian 12's.
FROM scratch AS binary
COPY --from=build /source/target/release/runward /

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bash ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --user-group --shell /bin/bash runward \
    && install --directory --owner runward --group runward /workspace \
    && install --directory --owner runward --group runward --mode 700 /state
COPY --from=binary /runward /usr/local/bin/runward
COPY LICENSE /usr/local/share/doc/runward/
USER 1000:1000
ENV LANG=C.UTF-8 RUNWARD_STATE_DIR=/state
WORKDIR /workspace
# The server and the supervisors detach, so PID 1 has to reap them.
ENTRYPOINT ["tini", "--", "runward"]
CMD ["mcp"]
