// Package jsontest generates JSON for property tests, in all the spellings that
// decoding and encoding again would lose.
package jsontest

import (
	"strings"

	"pgregory.net/rapid"
)

// Value generates a valid value on one line, nested at most depth deep.
func Value(depth int) *rapid.Generator[string] {
	scalars := []*rapid.Generator[string]{
		String(),
		rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?`),
		rapid.SampledFrom([]string{"true", "false", "null"}),
	}
	if depth == 0 {
		return rapid.OneOf(scalars...)
	}
	inner := Value(depth - 1)
	return rapid.OneOf(append(scalars, container("[", inner, "]"), objectOf(inner))...)
}

// Object generates a valid object on one line, whose names may repeat.
func Object(depth int) *rapid.Generator[string] { return objectOf(Value(depth - 1)) }

// String generates a valid string.
func String() *rapid.Generator[string] {
	return rapid.StringMatching(`"([a-z !#]{0,19}|[é漢😀\x7f\x{2028}<>&{}\[\]]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}){0,8}"`)
}

func objectOf(values *rapid.Generator[string]) *rapid.Generator[string] {
	names := String()
	return container("{", rapid.Custom(func(t *rapid.T) string {
		return names.Draw(t, "name") + space(t) + ":" + space(t) + values.Draw(t, "value")
	}), "}")
}

func container(opener string, parts *rapid.Generator[string], closer string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		inside := strings.Join(rapid.SliceOfN(parts, 0, 4).Draw(t, "parts"), space(t)+","+space(t))
		return opener + space(t) + inside + space(t) + closer
	})
}

func space(t *rapid.T) string {
	return rapid.SampledFrom([]string{"", "", " ", "\t "}).Draw(t, "space")
}
