// Package nilmap writes to maps that are nil while they are empty.
package nilmap

// Set sets a key, making the map if need be.
func Set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
