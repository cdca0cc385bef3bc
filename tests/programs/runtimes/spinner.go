// Spends its time in main.main -> main.a -> main.b.
package main

var inC = func() {}

//go:noinline
func b(state uint64) uint64 {
	for step := 0; step < 1000000; step++ {
		state = state*state + 1
	}
	return state
}

//go:noinline
func a(state uint64) uint64 {
	return b(state) + 1
}

func main() {
	for round := 0; round < 200; round++ {
		a(3)
	}
	inC()
}
