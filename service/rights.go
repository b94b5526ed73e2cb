package service

import "throttled/engine/call"

// Right is what a command or a call requires of its user.
type Right uint8

// The rights.
const (
	// Forbidden is held by no user. It is the zero value, so whatever has not named its right is refused.
	Forbidden Right = iota
	// Public is held by everyone, even by a client that has not signed in.
	Public
	// Use lets a user take from limits, and read and reset keys.
	Use
	// Administer lets a user change the rules and the members, drop all keys, and close connections.
	Administer
)

// operationRights leaves out the operations that only the server itself asks for.
var operationRights = [call.Ops]Right{
	call.OpTake:       Use,
	call.OpPeek:       Use,
	call.OpAdjust:     Use,
	call.OpRelease:    Use,
	call.OpRenew:      Use,
	call.OpInspect:    Use,
	call.OpDelete:     Use,
	call.OpExists:     Use,
	call.OpTTL:        Use,
	call.OpSize:       Use,
	call.OpScan:       Use,
	call.OpKeys:       Use,
	call.OpTop:        Use,
	call.OpGetRule:    Use,
	call.OpListRules:  Use,
	call.OpReport:     Use,
	call.OpStatistics: Use,
	call.OpFlush:      Administer,
	call.OpSetRule:    Administer,
	call.OpDeleteRule: Administer,
	call.OpLoadRules:  Administer,
}

// RightFor returns the right that an operation needs. [Service.Run] enforces it. A front end
// needs it only to describe a command, or to refuse one before it has parsed the arguments.
func RightFor(op call.Op) Right { return operationRights[op] }

// ErrNoAuth is the error for a client that has not signed in.
var ErrNoAuth = &call.Error{Code: "NOAUTH", Text: "Authentication required."}

// Refusal returns the error for a user who lacks a right. The action completes "has no permissions to".
func Refusal(user *User, action string) *call.Error {
	if user == nil {
		return ErrNoAuth
	}
	text := "User " + user.name + " has no permissions to " + action
	if !user.Has(Administer) {
		text += ": AUTH as admin"
	}
	return &call.Error{Code: "NOPERM", Text: text}
}

// operationSet has one bit for each operation.
type operationSet uint64

// This fails to compile once there are more operations than bits.
const _ = operationSet(1) << (call.Ops - 1)

func setOf(op call.Op) operationSet { return 1 << (op % 64) }

func operationsWhere(test func(call.Op) bool) (set operationSet) {
	for op := range call.Ops {
		if test(op) {
			set |= setOf(op)
		}
	}
	return set
}
