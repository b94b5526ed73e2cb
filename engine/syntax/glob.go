package syntax

// Match reports whether name matches a Redis glob pattern: * for any bytes, ?
// for one, [a-z] and [^a-z] for a class, and \ to take the next byte as it is.
// path.Match will not do: it stops at a slash and wants UTF-8.
func Match(pattern, name []byte) bool {
	matched, _ := MatchCounting(pattern, name)
	return matched
}

// MatchCounting is like Match, and also returns its work: about how many bytes of the pattern it has read.
func MatchCounting(pattern, name []byte) (matched bool, steps int) {
	// Only the latest * is ever retried, so the cost is at most the product of the lengths.
	p, n, star, starAt := 0, 0, -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			p, steps = p+1, steps+1
			if p == len(pattern) {
				return true, steps
			}
			star, starAt = p, n
			continue
		}
		used, ok := matchByte(pattern[p:], name[n])
		steps += used
		if ok {
			p, n = p+used, n+1
			continue
		}
		if star < 0 {
			return false, steps
		}
		starAt++
		p, n = star, starAt
	}
	stars := span(pattern[p:], func(c byte) bool { return c == '*' })
	return stars == len(pattern)-p, steps + stars
}

// matchByte matches c against the first element of pattern, and returns that element's length.
func matchByte(pattern []byte, c byte) (used int, ok bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	case pattern[0] != '[':
		return 1, pattern[0] == c
	}
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		low, high := pattern[i], pattern[i]
		if low == '\\' && i+1 < len(pattern) {
			i++
			low, high = pattern[i], pattern[i]
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			i += 2
			high = pattern[i]
		}
		ok = ok || min(low, high) <= c && c <= max(low, high)
	}
	return min(i+1, len(pattern)), ok != negated
}
