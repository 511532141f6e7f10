//go:build !linux

package guard

// Where no child can run, names alone decide.
type index struct{}

func indexOf(string, Rules) *index { return &index{} }

func (*index) findings() *findings { return &findings{partial: true} }

func (*index) subscribe(*Guard, func()) {}
