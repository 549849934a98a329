package mask

import (
	"cmp"
	"encoding/base64"
	"index/suffixarray"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// survey is the text of a result.
type survey struct {
	// public is printed in any case, as names and other fields. To hide it in a message would only garble that.
	public           set
	hidden, messages set
}

// needle is one spelling of a hidden value.
type needle struct {
	text string
	// glue are the characters, beside letters and digits, that make it part of a longer word.
	glue string
}

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }

// minWord is the shortest of the user's values that is looked for outside quotes.
const minWord = 4

var (
	version = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)
	// word matches what could be a word or number of the message itself.
	word = regexp.MustCompile(`^(.{0,5}|[A-Za-z][a-z]{0,14})$`)
)

// needles returns the hidden values that the messages hold, longest first.
func (s *survey) needles(w *walker) []needle {
	candidates := set{}
	for _, known := range []set{s.hidden, w.live, w.given} {
		maps.Copy(candidates, known)
	}
	for _, source := range w.sources {
		if source.Bare != nil {
			maps.Copy(candidates, source.literals())
		}
		for _, o := range source.Objects {
			s.public.add(o.ID().String())
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	messages := suffixarray.New([]byte(strings.Join(s.messages.sorted(), "\x00")))
	public := strings.Join(s.public.sorted(), "\x00")
	var found []needle
	for value := range candidates {
		held := slices.DeleteFunc(spellings(value, w.given[value]), func(n needle) bool { return len(messages.Lookup([]byte(n.text), 1)) == 0 })
		if len(held) == 0 || strings.Contains(public, value) {
			continue
		}
		if w.given[value] && !s.hidden[value] && (version.MatchString(value) || w.inChart(value)) || !w.given[value] && !w.hides(value) {
			continue
		}
		found = append(found, held...)
	}
	slices.SortFunc(found, func(a, b needle) int {
		return cmp.Or(len(b.text)-len(a.text), cmp.Compare(a.text, b.text), cmp.Compare(a.glue, b.glue))
	})
	return slices.Compact(found)
}

// quotings are a value as JSON and Go write it, and as both stand in a shell's single quotes.
func quotings(value string) []string {
	forms := []string{finding.Text(value), strconv.Quote(value)}
	return append(forms, strings.ReplaceAll(forms[0], "'", `'\''`), strings.ReplaceAll(forms[1], "'", `'\''`))
}

// spellings lists the ways in which a message may hold a value. A plain word counts only in
// quotes, unless the user gave it: a chart's own error can print that in any way.
func spellings(value string, given bool) []needle {
	var found []needle
	bare := []string{value, strings.Join(strings.Fields(value), " ")}
	for _, form := range quotings(value) {
		found, bare = append(found, needle{text: form}), append(bare, form[1:len(form)-1])
	}
	if given {
		// A YAML parser names what follows a * or a !, and templates encode.
		bare = append(bare, strings.TrimFunc(value, func(r rune) bool { return !isAlphanumeric(r) }), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	for _, text := range bare {
		if !word.MatchString(text) {
			found = append(found, needle{text: text})
		} else if given && len(value) >= minWord && len(text) >= minWord {
			found = append(found, needle{text, "/_-"})
		}
	}
	return found
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

const quotedText = `"(?:[^"\\]|\\.)*"`

var (
	quoted = regexp.MustCompile(quotedText)
	// printed finds literals by their place where a server prints a pod's spec, as JSON or Go, and
	// where a container runtime names a command. No object that was read need hold them.
	printed = regexp.MustCompile(`("?[Nn]ame"?: ?` + quotedText + `, ?"?[Vv]alue"?: ?|\bexec: )(` + quotedText + `)` +
		`|("?\b(?:[Aa]rgs|[Cc]ommand)"?: ?(?:\[\]string\{|\[))((?:` + quotedText + `,? ?)+)`)
)

// message masks free text. Own are the hidden values of its finding, which are masked in quotes however common they are.
func (w *walker) message(text string, own []string) string {
	for _, value := range own {
		for _, form := range quotings(value) {
			text = strings.ReplaceAll(text, form, `"`+Hidden+`"`)
		}
	}
	text = printed.ReplaceAllStringFunc(text, func(match string) string {
		parts := printed.FindStringSubmatch(match)
		return parts[1] + parts[3] + quoted.ReplaceAllStringFunc(parts[2]+parts[4], func(form string) string {
			if value, err := strconv.Unquote(form); err == nil && (value == "" || !w.hides(value)) {
				return form
			}
			return `"` + Hidden + `"`
		})
	})
	for _, n := range w.needles {
		text = n.replace(text)
	}
	return text
}

func (n needle) replace(text string) string {
	standIn := Hidden
	if len(n.text) > 1 && n.text[0] == '"' && strings.HasSuffix(n.text, `"`) {
		standIn = `"` + Hidden + `"`
	}
	joins := func(r rune, _ int) bool {
		return n.glue != "" && (isAlphanumeric(r) || strings.ContainsRune(n.glue, r))
	}
	parts := strings.Split(text, n.text)
	var b strings.Builder
	for i, part := range parts {
		if i > 0 && (joins(utf8.DecodeLastRuneInString(parts[i-1])) || joins(utf8.DecodeRuneInString(part))) {
			b.WriteString(n.text)
		} else if i > 0 {
			b.WriteString(standIn)
		}
		b.WriteString(part)
	}
	return b.String()
}
