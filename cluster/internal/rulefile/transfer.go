package rulefile

import (
	"io"
	"net"
	"time"

	"throttled/engine/rules"
)

// transferTimeout is enough for the largest rules file on a narrow link.
const transferTimeout = time.Minute

// Send writes the text of this node's file to a peer, if the file is valid. The text
// ends where the connection does, and its digest shows the peer whether it is whole.
func Send(conn net.Conn, own *File) {
	if file, _ := own.read(); file != nil {
		_ = conn.SetDeadline(time.Now().Add(transferTimeout))
		_, _ = conn.Write(file.Text)
	}
}

// Receive reads what a peer's Send writes.
func Receive(conn net.Conn) ([]byte, error) {
	_ = conn.SetDeadline(time.Now().Add(transferTimeout))
	return io.ReadAll(io.LimitReader(conn, rules.MaxFile))
}
