// Makes inlines.go a program that is linked with C.
package main

// int in_c(void) { int value; __asm__ volatile("movl $0x5eed0002, %0" : "=r"(value)); return value; }
import "C"

func init() {
	sink = uint32(C.in_c())
}
