FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin syncgate && deploy/image/root.sh target/release/syncgate /image

FROM scratch
COPY --from=build /image /
COPY LICENSE /usr/share/doc/syncgate/LICENSE
ENV PATH=/usr/local/bin
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/syncgate"]
CMD ["--help"]
