//go:build !linux

package persistence

import "os"

func overwritesInPlace(*os.File) bool { return false }

func fillHole(_ *os.File, from int64) int64 { return from }
