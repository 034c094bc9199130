package policy

import (
	"errors"
	"strings"
)

// lookups gathers the questions of the first walk, and holds the answers for
// the second.
type lookups struct {
	query    Query
	found    Found
	answered bool
	// probing reports that some globs are the policy's own, so that too many
	// matches are not the line's fault.
	probing bool
	index   map[question]int
	// matches holds the matches of globs that the line may go on to name.
	matches map[string]Entry
}

type question struct {
	list *[]string
	text string
}

func (s *lookups) hasQuestions() bool { return len(s.index) > 0 }

func (s *lookups) ask(look Lookup) (err error) {
	s.found, err = look(s.query)
	if err != nil {
		return err
	}
	q, f := s.query, s.found
	if len(f.Paths) != len(q.Paths) || len(f.Repos) != len(q.Repos) || len(f.Globs) != len(q.Globs) && !f.TooMany {
		return errors.New("the target's answer about paths does not fit the question")
	}
	s.answered = true
	return nil
}

// find returns where the answer to a question is. Before there are answers, it
// notes the question.
func (s *lookups) find(list *[]string, text string) (int, bool) {
	i, asked := s.index[question{list, text}]
	if !asked && !s.answered && len(text) <= maxPath && !strings.Contains(text, "\x00") {
		if s.index == nil {
			s.index = map[question]int{}
		}
		s.index[question{list, text}] = len(*list)
		*list = append(*list, text)
	}
	return i, asked && s.answered
}

func (s *lookups) path(name string) (Entry, bool) {
	if i, ok := s.find(&s.query.Paths, name); ok {
		return s.found.Paths[i], true
	}
	e, ok := s.matches[name]
	return e, ok
}

func (s *lookups) paths(names []string) {
	for _, name := range names {
		s.path(name)
	}
}

func (s *lookups) remember(match Entry) {
	if s.matches == nil {
		s.matches = map[string]Entry{}
	}
	s.matches[match.Path] = match
}

func (s *lookups) glob(pattern string) ([]Entry, bool) {
	if i, ok := s.find(&s.query.Globs, pattern); ok && !s.found.TooMany {
		return s.found.Globs[i], true
	}
	return nil, false
}

func (s *lookups) repo(dir string, submodules bool) (Repo, bool) {
	s.query.Submodules = s.query.Submodules || submodules && !s.answered
	if i, ok := s.find(&s.query.Repos, dir); ok && (s.query.Submodules || !submodules) {
		return s.found.Repos[i], true
	}
	return Repo{}, false
}
