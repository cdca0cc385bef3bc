// Spends its time in one call, main.outer -> main.inner.
package main

import "os"

//go:noinline
func inner(state uint64) uint64 {
	for i := 0; i < 1000; i++ {
		state = state*state + 1
	}
	return state
}

//go:noinline
func outer(state uint64) uint64 { /* mark: outer */
	for i := 0; i < 200000; i++ {
		state = inner(state) /* mark: call */
	}
	return state
}

func main() {
	if outer(3) == 0 {
		os.Exit(1)
	}
}
