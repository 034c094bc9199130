package redact

// blockScalar masks the lines under YAML's "password: |", and reports whether
// the value is of that kind. It stops at a line of several words, which the
// other rules judge. In a command line the bar is a pipe, and nothing is masked.
func (s *scanner) blockScalar(b binding) bool {
	data := s.data
	if s.shell || !b.colon || !oneOf(data[b.value], "|>") {
		return false
	}
	end := blank.skip(data, (dash|plusSlash|digit).skip(data, b.value+1))
	if !oneOf(at(data, end), "\r\n") {
		return false
	}
	column := len(s.lineBefore(b.start))
	for oneOf(at(data, end), "\r\n") {
		if hasPrefix(data[end:], "\r\n") {
			end++
		}
		line := end + 1
		from := line
		if oneOf(at(data, from), "+-") { // of a diff
			from++
		}
		from = blank.skip(data, from)
		to := space.find(data, from)
		end = blank.skip(data, to)
		if from == to {
			continue
		}
		if from-line <= column || !control.has(at(data, end)) {
			break
		}
		if end == len(data) {
			s.hold(from)
		}
		word := data[from:to]
		if !oneOf(word[0], "#[]{}") && !isPlaceholder(word) && (!b.needsRandomValue || looksRandom(word)) {
			s.mask(from, to)
		}
	}
	return true
}
