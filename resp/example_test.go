package resp_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"time"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/resp"
	"throttled/service"
)

type localRunner struct{ *engine.Engine }

func (r localRunner) Run(b *call.Batch) { r.Engine.Run(b, time.Now().UnixNano()) }

func Example() {
	e := engine.New(engine.Options{})
	defer e.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := resp.Serve(listener, resp.Options{
		Service: service.New(service.Options{Runner: localRunner{e}}), Stats: e.Stats, MaxClients: 10, Logger: slog.Default(),
	})
	defer server.Shutdown(context.Background())

	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	fmt.Fprint(client, "EXISTS user:1\r\n")
	reply, _ := bufio.NewReader(client).ReadString('\n')
	fmt.Printf("%q\n", reply)
	// Output: ":0\r\n"
}
