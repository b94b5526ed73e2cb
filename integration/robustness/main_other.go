//go:build !linux

package main

import "log"

func main() { log.Fatal("these tests need Linux") }
