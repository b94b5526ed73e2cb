package format_test

import (
	"fmt"

	"throttled/engine/format"
)

func ExampleNeedsV2() {
	if cluster := format.V1; cluster < format.V2 {
		fmt.Println(format.NeedsV2("an address range"))
	}
	// Output:
	// an address range needs data format 2, which the cluster gets once every member has been upgraded: CL.NODE LIST shows their releases
}
