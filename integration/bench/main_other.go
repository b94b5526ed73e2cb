//go:build !linux

package main

import "log"

func main() { log.Fatal("the benchmark runs only on Linux") }
