// Goroutines, garbage, the vDSO and system calls, for about three seconds.
package main

import (
	"encoding/json"
	"os"
	"sync"
	"time"
)

type node struct {
	Left, Right *node
	Made        time.Time
}

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1), time.Now()}
}

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for round := 0; round < 200; round++ {
				json.Marshal(tree(12))
				os.Stat("/")
			}
		}()
	}
	group.Wait()
}
