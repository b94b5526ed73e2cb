// Command grpcserver serves gRPC's ready-made health service, standing in for
// yours, behind rate-limiting interceptors.
package main

import (
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"throttled/examples/limiter"
)

func main() {
	l, err := limiter.New(os.Getenv("LIMITER_URL"), limiter.OnOutage(os.Getenv("ON_OUTAGE")))
	if err != nil {
		log.Fatal(err)
	}
	l.ChargeOnce = os.Getenv("CHARGE_ONCE") == "1"
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT"))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(unaryRateLimit(l)), grpc.StreamInterceptor(streamRateLimit(l)))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	log.Fatal(server.Serve(listener))
}
