package shim

import (
	"go/build"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPlanSurvivesTheTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := rapid.Make[Plan]().Draw(t, "plan")
		encoded := decoder(plan.Encode())
		if size := encoded.number(); size != len(encoded) {
			t.Fatalf("the length says %d of %d bytes", size, len(encoded))
		}
		if got := encoded.plan(); !reflect.DeepEqual(*got, plan) {
			t.Fatalf("got %#v", got)
		}
	})
}

// One more import would let the binary's libraries initialize first, at every launch.
func TestImportsOnlySyscall(t *testing.T) {
	if shim, err := build.ImportDir(".", 0); err != nil || !slices.Equal(shim.Imports, []string{"syscall", "unsafe"}) {
		t.Error(shim.Imports, err)
	}
}
