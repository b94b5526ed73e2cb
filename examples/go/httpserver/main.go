// Command httpserver says hello behind a rate-limiting net/http middleware.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"throttled/examples/limiter"
)

func main() {
	l, err := limiter.New(os.Getenv("LIMITER_URL"), limiter.OnOutage(os.Getenv("ON_OUTAGE")))
	if err != nil {
		log.Fatal(err)
	}
	l.ChargeOnce = os.Getenv("CHARGE_ONCE") == "1"
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: rateLimit(l, hello), ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
