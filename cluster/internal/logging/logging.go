// Package logging keeps repeated warnings from flooding the log, and passes Raft's messages to
// log/slog. It knows nothing of what is logged.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatInterval is how long a warning is not repeated for. A dead peer would cause several a second.
const repeatInterval = 10 * time.Second

// Warnings logs conditions that persist, each at most once in repeatInterval. It is safe for
// concurrent use.
type Warnings struct {
	logger *slog.Logger
	mutex  sync.Mutex
	last   map[string]time.Time
}

// NewWarnings returns a Warnings that writes to logger.
func NewWarnings(logger *slog.Logger) *Warnings {
	return &Warnings{logger: logger, last: map[string]time.Time{}}
}

// Warn logs a message, unless it has lately logged the same one with any attributes.
func (w *Warnings) Warn(message string, attributes ...any) {
	w.mutex.Lock()
	maps.DeleteFunc(w.last, func(_ string, at time.Time) bool { return time.Since(at) > repeatInterval })
	_, repeated := w.last[message]
	if !repeated {
		w.last[message] = time.Now()
	}
	w.mutex.Unlock()
	if !repeated {
		w.logger.Warn(message, attributes...)
	}
}

// ForRaft returns a logger for the Raft library. Raft's warnings become warnings here, and its
// routine messages are logged at the debug level.
func (w *Warnings) ForRaft() hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(raftSink{w})
	return logger
}

type raftSink struct{ *Warnings }

func (s raftSink) Accept(_ string, level hclog.Level, message string, attributes ...any) {
	// Every node starts with an election, and one that is joining has nobody to elect.
	routine := level < hclog.Warn || strings.HasPrefix(message, "heartbeat timeout reached") || strings.HasPrefix(message, "no known peers")
	if routine && !s.logger.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	attributes = slices.Clone(attributes)
	for i, value := range attributes {
		if format, ok := value.(hclog.Format); ok {
			attributes[i] = fmt.Sprintf(format[0].(string), format[1:]...)
		}
	}
	if routine {
		s.logger.Debug("raft: "+message, attributes...)
	} else {
		s.Warn("raft: "+message, attributes...)
	}
}
