// outer() holds middle(), which holds innermost(). It is looked at, never run.
package main

var sink uint32

func innermost() {
	sink = sink*sink ^ 0x5eed0001 /* mark: innermost */
}

func middle() {
	innermost() /* mark: middle */
}

//go:noinline
func outer() {
	middle() /* mark: outer */
}

func main() {
	outer()
}
