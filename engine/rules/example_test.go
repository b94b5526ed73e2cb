package rules_test

import (
	"fmt"

	"throttled/engine/format"
	"throttled/engine/rules"
)

func Example() {
	load, err := rules.NewParser(0, format.Newest).ReadLoad([]byte("ip:* token-bucket 10 1s\nip:203.0.113.0/24 block"))
	if err != nil {
		panic(err)
	}
	for _, key := range []string{"ip:198.51.100.4", "ip:203.0.113.9"} {
		rule, _ := load.Rules.Enforced([]byte(key), nil, rules.Hint{}, rules.View{})
		fmt.Println(rule)
	}
	// Output:
	// ip:* token-bucket 10 1s
	// ip:203.0.113.0/24 BLOCK
}
