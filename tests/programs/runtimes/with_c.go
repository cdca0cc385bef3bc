// Makes spinner.go go on to spend time in C.
package main

// __attribute__((noinline)) void burn_in_c(void) { for (volatile long step = 0; step < 300000000; step++); }
import "C"

func init() {
	inC = func() { C.burn_in_c() }
}
