// stacks MILLISECONDS: spends that long in each of the ways in which Go uses a stack, and leaks 1,000 bytes
// through C.
package main

// #include <stdlib.h>
// void *volatile held;
// __attribute__((noinline)) void hold_in_c(void) { held = malloc(1000); }
// __attribute__((noinline)) void burn_in_c(void) { for (volatile long step = 0; step < 1000000; step++); }
import "C"

import (
	"os"
	"strconv"
	"time"
)

var sink []byte

//go:noinline
func leaf(state uint64) uint64 {
	for step := 0; step < 1000000; step++ {
		state = state*state + 1
	}
	return state
}

//go:noinline
func compute() { leaf(3) }

//go:noinline
func callC() { C.burn_in_c() }

//go:noinline
func readClock() {
	for step := 0; step < 1000; step++ {
		time.Now()
	}
}

//go:noinline
func allocate() { sink = make([]byte, 1<<16) }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

// Each goroutine begins with a small stack, and must grow it.
//
//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(300) }()
	<-done
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	for _, work := range []func(){compute, callC, readClock, allocate, grow} {
		for start := time.Now(); time.Since(start).Milliseconds() < int64(milliseconds); {
			work()
		}
	}
	C.hold_in_c()
}
