package syntax_test

import (
	"fmt"
	"time"

	"throttled/engine/syntax"
)

func ExampleSplit() {
	words, _ := syntax.Split(nil, []byte(`"partner 7:*" BLOCK FOR 1h30m # for tonight`), true)
	length, _ := syntax.Duration(words[3])
	fmt.Println(len(words), syntax.Quote(words[0]), time.Duration(length))
	// Output:
	// 4 "partner 7:*" 1h30m0s
}
