package secrets

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

const (
	// sampleWidth is how many bytes of a token a child would have to guess at once, to learn anything from a search's time.
	sampleWidth   = 16
	longestStride = 64
)

// A filter tells quickly that data holds none of some texts. It hashes samples of the
// data, which lie so close together that one falls wholly within any such text.
type filter struct {
	width, stride int
	key           [2]uint64
	hashes        map[uint64]bool
	hashStarts    [1 << 14]bool // faster to ask than the map
}

// newFilter takes texts of at least 8 bytes.
func newFilter(texts []string) *filter {
	span := sampleWidth + longestStride - 1
	for _, text := range texts {
		span = min(span, len(text))
	}
	f := &filter{width: min(span, sampleWidth), key: [2]uint64{rand.Uint64(), rand.Uint64()}, hashes: map[uint64]bool{}}
	f.stride = span - f.width + 1
	for _, text := range texts {
		for i := range f.stride {
			hash := f.hash([]byte(text[i : i+f.width]))
			f.hashes[hash], f.hashStarts[hash>>50] = true, true
		}
	}
	return f
}

func (f *filter) hash(sample []byte) uint64 {
	high, low := bits.Mul64(binary.LittleEndian.Uint64(sample)^f.key[0], binary.LittleEndian.Uint64(sample[len(sample)-8:])^f.key[1])
	return high ^ low
}

func (f *filter) mayHold(data []byte) bool {
	for i := 0; i+f.width <= len(data); i += f.stride {
		if hash := f.hash(data[i : i+f.width]); f.hashStarts[hash>>50] && f.hashes[hash] {
			return true
		}
	}
	return false
}
