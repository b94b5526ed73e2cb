package auxiliary

import (
	"throttled/engine/internal/codec"
	"throttled/engine/internal/store"
)

// Nodes keeps the nodes of long timelines. It implements limit.Nodes.
type Nodes struct{ Tx *store.Tx }

func (n Nodes) name(id int64) []byte {
	return n.Tx.Keep(codec.AppendInt64(append(n.Tx.Draft(), kindNode), id))
}

// NewNode implements limit.Nodes.
func (n Nodes) NewNode() int64 { return n.Tx.NewID() }

// Node implements limit.Nodes.
func (n Nodes) Node(id int64) []byte {
	data, _ := n.Tx.Get(n.name(id))
	return data
}

// PutNode implements limit.Nodes.
func (n Nodes) PutNode(id int64, data []byte, expires int64) { n.Tx.Put(n.name(id), data, expires) }

// RemoveNode implements limit.Nodes.
func (n Nodes) RemoveNode(id int64) { n.Tx.Remove(n.name(id)) }

// Buffer implements limit.Nodes.
func (n Nodes) Buffer(data []byte, extra int) []byte {
	return n.Tx.Keep(append(append(n.Tx.Draft(), data...), make([]byte, extra)...))[:len(data)]
}
