# Any image with Go and a shell will do.
ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w ${VERSION:+-X main.version=$VERSION}" -o /out/throttled ./cmd/throttled \
	&& sh deploy/third-party.sh >/out/THIRD_PARTY \
	&& mkdir /out/data

FROM scratch
COPY --from=build /out/throttled /out/THIRD_PARTY /
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# Variables, not flags, so that the health check finds the server by them too.
ENV PATH=/ \
	THROTTLED_LISTEN=:6379 \
	THROTTLED_HTTP=:9379 \
	THROTTLED_DATA_DIR=/data
VOLUME /data
EXPOSE 6379 9379
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["/throttled", "health"]
ENTRYPOINT ["/throttled"]
