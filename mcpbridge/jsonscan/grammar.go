package jsonscan

// Each endOf function returns the offset just past what it read, or one of these.
const (
	invalid = -1
	tooDeep = -2
)

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\t' || data[i] == '\n' || data[i] == '\r') {
		i++
	}
	return i
}

// endOfValue reads a value that lies inside depth containers.
func endOfValue(data []byte, i, depth int) int {
	if i >= len(data) {
		return invalid
	}
	switch data[i] {
	case '"':
		return endOfString(data, i+1)
	case '{':
		return endOfContainer(data, i+1, depth+1, '}')
	case '[':
		return endOfContainer(data, i+1, depth+1, ']')
	case 't':
		return endOfWord(data, i, "true")
	case 'f':
		return endOfWord(data, i, "false")
	case 'n':
		return endOfWord(data, i, "null")
	}
	return endOfNumber(data, i)
}

// endOfContainer reads an object or array whose opening bracket is before i.
func endOfContainer(data []byte, i, depth int, closer byte) int {
	if depth > MaxDepth {
		return tooDeep
	}
	if i = skipSpace(data, i); at(data, i, closer) {
		return i + 1
	}
	for {
		if closer == '}' {
			if !at(data, i, '"') {
				return invalid
			}
			if i = endOfString(data, i+1); i < 0 {
				return i
			}
			if i = skipSpace(data, i); !at(data, i, ':') {
				return invalid
			}
			i = skipSpace(data, i+1)
		}
		if i = endOfValue(data, i, depth); i < 0 {
			return i
		}
		if i = skipSpace(data, i); !at(data, i, ',') {
			break
		}
		i = skipSpace(data, i+1)
	}
	if !at(data, i, closer) {
		return invalid
	}
	return i + 1
}

func endOfWord(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return invalid
}

func endOfNumber(data []byte, i int) int {
	if at(data, i, '-') {
		i++
	}
	if at(data, i, '0') {
		i++
	} else {
		i = endOfDigits(data, i)
	}
	if at(data, i, '.') {
		i = endOfDigits(data, i+1)
	}
	if at(data, i, 'e') || at(data, i, 'E') {
		if i++; at(data, i, '+') || at(data, i, '-') {
			i++
		}
		i = endOfDigits(data, i)
	}
	return i
}

func endOfDigits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' < 10 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func at(data []byte, i int, c byte) bool { return 0 <= i && i < len(data) && data[i] == c }
