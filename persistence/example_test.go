package persistence_test

import (
	"bytes"
	"fmt"
	"log"

	"throttled/engine/format"
	"throttled/persistence"
)

func ExampleReadSnapshot() {
	var backup bytes.Buffer
	w := persistence.NewSnapshotWriter(&backup, format.Newest)
	w.Add([]byte("some changes"))
	if err := w.Finish(persistence.Position{Index: 7, Entry: persistence.Entry{Format: format.Newest}}); err != nil {
		log.Fatal(err)
	}

	at, err := persistence.ReadSnapshot(&backup, func(changes []byte) error {
		fmt.Printf("apply %s\n", changes)
		return nil
	})
	fmt.Println(at.Index, err)
	// Output:
	// apply some changes
	// 7 <nil>
}
