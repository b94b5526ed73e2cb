package service

import (
	"slices"

	"throttled/engine/call"
	"throttled/internal/secret"
)

// The names of the users.
const (
	DefaultName = "default"
	AdminName   = "admin"
)

var errWrongPass = &call.Error{Code: "WRONGPASS", Text: "invalid username-password pair or user is disabled."}

// User is who a client has proved to be. A nil *User is a client that has not signed in, and
// every method may be called on it. A User never changes, and each exists once, so pointers can be compared.
type User struct {
	name   string
	rights []Right
	// operations are those that the rights allow.
	operations operationSet
}

func newUser(name string, rights ...Right) *User {
	user := &User{name: name, rights: rights}
	user.operations = operationsWhere(func(op call.Op) bool { return user.Has(RightFor(op)) })
	return user
}

// Name is empty for a client that has not signed in.
func (u *User) Name() string {
	if u == nil {
		return ""
	}
	return u.name
}

// Has reports whether the user holds a right.
func (u *User) Has(right Right) bool {
	return right == Public || u != nil && slices.Contains(u.rights, right)
}

// mayMake is the one test of whether a finished call is allowed.
func (u *User) mayMake(request *call.Call) bool {
	return u != nil && u.operations&setOf(request.Op) != 0
}

// Users knows every user and password. It is safe for concurrent use.
type Users struct {
	password, adminPassword *secret.Secret
	defaultUser, admin      *User
}

func newUsers(password, adminPassword *secret.Secret) *Users {
	defaultRights := []Right{Use}
	if adminPassword == nil {
		// Nobody can sign in as the admin, so the default user has to be able to do everything.
		defaultRights = append(defaultRights, Administer)
	}
	return &Users{
		password: password, adminPassword: adminPassword,
		defaultUser: newUser(DefaultName, defaultRights...), admin: newUser(AdminName, Use, Administer),
	}
}

// NeedPassword reports whether a client has to sign in before it may do anything.
func (u *Users) NeedPassword() bool { return u.password != nil }

// Initial returns who a client is before it signs in: the default user, or nil if that user has a password.
func (u *Users) Initial() *User {
	if u.NeedPassword() {
		return nil
	}
	return u.defaultUser
}

// Default returns the default user without asking for a password. It is for
// reads that the server makes itself, on behalf of clients that have all signed in.
func (u *Users) Default() *User { return u.defaultUser }

// Exists reports whether there is a user with that name.
func (*Users) Exists(name []byte) bool {
	return string(name) == DefaultName || string(name) == AdminName
}

// SignIn returns the user with that name and password. If the default user has no password, any is accepted for it.
func (u *Users) SignIn(name, password []byte) (*User, *call.Error) {
	switch {
	case string(name) == AdminName && u.adminPassword.Matches(password):
		return u.admin, nil
	case string(name) == DefaultName && (!u.NeedPassword() || u.password.Matches(password)):
		return u.defaultUser, nil
	default:
		return nil, errWrongPass
	}
}

// WithPassword returns the user who has that password, or nil if there is none.
func (u *Users) WithPassword(password []byte) *User {
	// Both are compared, so that the time taken does not tell which one matched.
	isDefault, isAdmin := u.password.Matches(password), u.adminPassword.Matches(password)
	switch {
	case isAdmin:
		return u.admin
	case isDefault:
		return u.defaultUser
	default:
		return nil
	}
}
