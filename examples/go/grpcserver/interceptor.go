package main

import (
	"context"
	"net"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"throttled/examples/limiter"
)

// unaryRateLimit charges each call.
func unaryRateLimit(l *limiter.Limiter) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if err := admit(ctx, l); err != nil {
			return nil, err
		}
		return handler(ctx, request)
	}
}

// streamRateLimit charges each stream once, as it opens.
func streamRateLimit(l *limiter.Limiter) grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		if err := admit(stream.Context(), l); err != nil {
			return err
		}
		return handler(service, stream)
	}
}

// admit limits each peer address. RESOURCE_EXHAUSTED is gRPC's 429.
//
// It sets trailers and never headers. A client that has received headers treats
// the call as committed, and its retry policy no longer applies to it.
func admit(ctx context.Context, l *limiter.Limiter) error {
	var host string
	if p, ok := peer.FromContext(ctx); ok {
		host, _, _ = net.SplitHostPort(p.Addr.String())
	}
	decision, err := l.Take(ctx, "api:"+host)
	if err != nil {
		return status.Error(codes.Unavailable, "rate limiter unavailable")
	}
	waitMs := strconv.FormatInt(decision.Wait.Milliseconds(), 10)
	if !decision.Allowed {
		// A client with a retry policy waits this long first. A negative value tells it not to retry.
		trailer := metadata.Pairs("grpc-retry-pushback-ms", waitMs)
		if decision.Wait >= 0 {
			trailer.Set("retry-after", strconv.Itoa(decision.RetryAfter()))
		}
		if err := grpc.SetTrailer(ctx, trailer); err != nil {
			return err
		}
		return status.Error(codes.ResourceExhausted, "too many requests")
	}
	if err := decision.Pause(ctx); err != nil {
		return status.FromContextError(err).Err()
	}
	return grpc.SetTrailer(ctx, metadata.Pairs("x-ratelimit-wait-ms", waitMs))
}
