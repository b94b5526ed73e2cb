package monitor_test

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"

	"throttled/cluster"
	"throttled/engine"
	"throttled/monitor"
	"throttled/service"
)

func Example() {
	e := engine.New(engine.Options{})
	backend, err := cluster.NewStandalone(e, new(cluster.RuleFile), slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := monitor.Serve(listener, monitor.Options{
		Engine: e, Service: service.New(service.Options{Runner: backend}), Timings: monitor.NewTimings(),
		RuleFile: backend.RuleFileStatus, UnusableFiles: func() map[string]bool { return nil },
		MaxConnections: 10, Logger: slog.Default(),
	})
	defer server.Close()

	response, err := http.Get("http://" + listener.Addr().String() + "/readyz")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	fmt.Printf("%d %s", response.StatusCode, body)
	// Output: 200 ready
}
