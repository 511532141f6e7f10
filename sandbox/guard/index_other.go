//go:build !linux

package guard

// Where no child can run, names alone decide.
type index struct{ root string }

func indexOf(root string, _ Rules) *index { return &index{root} }

func (*index) findings() *findings { return &findings{partial: true} }

func (*index) subscribe(*Guard, func()) {}
