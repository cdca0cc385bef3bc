// Leaks 1,000 bytes through C, beneath main.main and main.hold.
package main

// #include <stdlib.h>
// void *volatile held;
// void hold_in_c(void) { held = malloc(1000); }
import "C"

//go:noinline
func hold() { C.hold_in_c() }

func main() { hold() }
