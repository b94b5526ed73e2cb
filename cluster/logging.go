package cluster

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

// quietTime is how long a warning is not repeated for. A dead peer would cause several a second.
const quietTime = 10 * time.Second

// quietLog logs conditions that persist.
type quietLog struct {
	logger *slog.Logger
	mutex  sync.Mutex
	last   map[string]time.Time
}

func newQuietLog(logger *slog.Logger) *quietLog {
	return &quietLog{logger: logger, last: map[string]time.Time{}}
}

func (q *quietLog) warn(message string, attributes ...any) {
	q.mutex.Lock()
	maps.DeleteFunc(q.last, func(_ string, at time.Time) bool { return time.Since(at) > quietTime })
	_, repeated := q.last[message]
	if !repeated {
		q.last[message] = time.Now()
	}
	q.mutex.Unlock()
	if !repeated {
		q.logger.Warn(message, attributes...)
	}
}

// raftLogger passes Raft's log to ours. What it calls information is debugging here.
func raftLogger(q *quietLog) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(raftSink{q})
	return logger
}

type raftSink struct{ *quietLog }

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
		s.warn("raft: "+message, attributes...)
	}
}
