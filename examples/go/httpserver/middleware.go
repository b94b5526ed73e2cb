package main

import (
	"net"
	"net/http"
	"strconv"

	"throttled/examples/limiter"
)

// rateLimit limits each client address. Behind a proxy, or for signed-in users,
// build the key from an identity that you have verified instead.
func rateLimit(l *limiter.Limiter, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		decision, err := l.Take(r.Context(), "api:"+host)
		switch {
		case err != nil:
			http.Error(w, "rate limiter unavailable", http.StatusServiceUnavailable)
		case !decision.Allowed:
			if decision.Wait >= 0 {
				w.Header().Set("Retry-After", strconv.Itoa(decision.RetryAfter()))
			}
			http.Error(w, "too many requests", http.StatusTooManyRequests)
		case decision.Pause(r.Context()) != nil:
			// The client may still be reading, and would take an empty reply for a 200.
			http.Error(w, "request cancelled", http.StatusRequestTimeout)
		default:
			w.Header().Set("X-RateLimit-Wait-Ms", strconv.FormatInt(decision.Wait.Milliseconds(), 10))
			next.ServeHTTP(w, r)
		}
	})
}
