package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

var (
	// promptLine is a shell's prompt, or anything that ends in a command of kubectl or oc.
	promptLine = regexp.MustCompile(`^(\[[^\]]*@[^\]]*\] ?[$#%]|[^\s:]+@\S+( \S+)? ?[$#%]|[$%❯]|PS \S.*>)(\s|$)|` +
		`^(([^-:{"']([^:]|:\S)*)?[$#%>❯➜✗] *(\S+ +)?)?([\w./]*/)?(oc|kubectl|omc|omg|k)(\.exe)? +(\S+ +)*?(get|describe|events)\b`)
	namespaceFlag = regexp.MustCompile(`\s(?:-n|--namespace)[ =]*["']?([a-z0-9][-a-z0-9]*)`)
	// fenceLine opens or closes a block of code in Markdown or Jira.
	fenceLine = regexp.MustCompile("^(```|~~~|\\{code(:[^}]*)?\\}|\\{noformat\\})")
	yamlStart = regexp.MustCompile(`^(- +)?(apiVersion|kind|metadata|items|data|spec|status|[a-z]+[A-Z]\w*):(\s|$)|^---(\s|$)|^\{|^\[\s*(\{|$)`)
	yamlLine  = regexp.MustCompile(`^[a-z"][\w."/-]*:(\s|$)|^[-#{}\[\]]`)
	failure   = regexp.MustCompile(`^(Error from server|error: |Unable to connect to the server|The connection to the server)`)
	// quoteMarks begin each line of a reply in a bug tracker or a mail.
	quoteMarks = regexp.MustCompile(`^(> ?)+`)
	colourCode = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
)

// splitIndent cleans a line of what terminals and web pages add, and returns its text and how far that is indented.
func splitIndent(raw string) (line string, indent int) {
	raw = strings.ReplaceAll(colourCode.ReplaceAllString(raw, ""), "\u00a0", " ")
	raw = strings.TrimRight(raw[len(quoteMarks.FindString(raw)):], " \t\r\n")
	line = strings.TrimLeft(raw, " \t")
	return line, len(raw) - len(line)
}

// isPasted reports whether a file holds a prompt, a table or a description, other than inside a YAML value.
func (t *text) isPasted() bool {
	head, _, _ := bytes.Cut(t.head(), []byte(logsStart))
	yamlIndent := -1
	for raw := range bytes.Lines(head) {
		if yamlIndent == 0 && raw[0] == ' ' {
			continue
		}
		switch line, indent := splitIndent(string(raw)); {
		case line == "", line[0] == '#', yamlIndent >= 0 && indent > yamlIndent:
		case fenceLine.MatchString(line), promptLine.MatchString(line), beginsDescription(line), tableOf(line) != nil:
			return true
		case yamlStart.MatchString(line), yamlIndent < 0 && yamlLine.MatchString(line) && line[0] != '-':
			yamlIndent = indent
		}
	}
	return false
}

// paste reads what people copy from a terminal into a bug report. As a reader it yields the YAML and JSON
// among that, each on its own line, and it collects what the tables and descriptions in between say.
type paste struct {
	source *text
	sink   *sink
	name   string
	line   int
	rest   []byte

	// namespace is the one that the last command named.
	namespace string
	// At most one of inYAML, table and description is set. Its block starts at indent.
	inYAML      bool
	table       *table
	description *description
	indent      int
	afterBlank  bool

	excerpts excerpts
	// passedOver holds the first line of each stretch of other text.
	passedOver []string
	inOther    bool
}

func parsePasted(name string, content *text, s *sink) error {
	p := &paste{source: content, sink: s, name: name}
	if err := parseYAML(newText(p), s); err != nil {
		return err
	}
	p.endBlock()
	for _, o := range p.excerpts.objects() {
		if err := s.document(o.object, o.line); err != nil {
			return err
		}
	}
	if len(p.passedOver) > 0 {
		s.builder.Unknown(fmt.Sprintf("the text in %s from line %s", name, words.List(p.passedOver, 5)),
			"it is no object, and no table or description that a rule reads; give other kinds with -o yaml")
	}
	return nil
}

func (p *paste) Read(buffer []byte) (int, error) {
	if len(p.rest) == 0 {
		raw, err := p.nextLine()
		if err != nil {
			return 0, err
		}
		p.line++
		p.rest = []byte(p.take(string(raw)) + "\n")
	}
	n := copy(buffer, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func (p *paste) nextLine() (line []byte, err error) {
	for {
		part, err := p.source.next()
		if errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		}
		line = append(line, part...)
		if err != nil || !p.source.midLine {
			return line, err
		}
		if len(line) > manifest.MaxFileSize {
			return nil, errorAt(p.line+1, "one line is longer than the limit of %d MiB", manifest.MaxFileSize>>20)
		}
	}
}

// take returns the line if it is YAML, dashes if it ends some, and otherwise nothing.
func (p *paste) take(raw string) string {
	line, indent := splitIndent(raw)
	afterBlank := p.afterBlank
	p.afterBlank = line == ""
	nested := indent > p.indent
	switch {
	case line == "":
		return ""
	case p.inYAML && (nested || line[0] == '#'):
		if !nested && promptLine.MatchString(line) {
			p.noteCommand(line)
		}
		return strings.Repeat(" ", max(0, indent-p.indent)) + line
	case p.description != nil && nested:
		p.description.add(line, indent, p.line)
		return ""
	}

	wasYAML, t := p.inYAML, tableOf(line)
	switch {
	case fenceLine.MatchString(line):
		p.endBlock()
	case promptLine.MatchString(line):
		p.endBlock()
		p.noteCommand(line)
	case failure.MatchString(line):
		p.endBlock()
		p.unread(p.line, "the command failed; run it again, or take this line out")
	case beginsDescription(line):
		p.endBlock()
		p.description, p.indent = &description{line: p.line}, indent
		p.description.add(line, indent, p.line)
	case t != nil && t.hasHeader:
		p.endBlock()
		p.table = t
		if t.kind == "" {
			p.passOver()
		}
	case wasYAML && t == nil && (!afterBlank || yamlLine.MatchString(line)):
		return line
	case yamlStart.MatchString(line):
		p.endBlock()
		p.inYAML, p.indent = true, indent
		return line
	case p.description != nil && t == nil:
		p.description.add(line, indent, p.line)
	default:
		p.takeRow(line, t, afterBlank)
	}
	if wasYAML {
		return "---"
	}
	return ""
}

// takeRow takes a line that begins no block. Guessed is the table that it looks like a row of, or nil.
func (p *paste) takeRow(line string, guessed *table, afterBlank bool) {
	if p.table == nil || !p.table.hasHeader || afterBlank {
		if guessed != nil {
			p.endBlock()
			p.table = guessed
		} else if p.table == nil || afterBlank && !p.table.fits(p.table.cells(line)) {
			if p.table != nil || p.inYAML {
				p.endBlock()
			}
			p.passOver()
			return
		}
	}
	if !p.excerpts.addRow(p.table, line, p.namespace, p.line) {
		p.unread(p.line, "the row does not fit its table; paste it as it was printed, or use -o yaml")
	}
}

func (p *paste) noteCommand(line string) {
	p.namespace = ""
	if match := namespaceFlag.FindStringSubmatch(line); match != nil {
		p.namespace = match[1]
	}
}

func (p *paste) endBlock() {
	if d := p.description; d != nil && !p.excerpts.addDescription(d, cmp.Or(d.text("Namespace"), p.namespace)) {
		p.passedOver = append(p.passedOver, strconv.Itoa(d.line))
	}
	p.inYAML, p.table, p.description, p.inOther = false, nil, nil, false
	p.excerpts.continued = nil
}

func (p *paste) passOver() {
	if !p.inOther {
		p.passedOver = append(p.passedOver, strconv.Itoa(p.line))
	}
	p.inOther = true
}

func (p *paste) unread(line int, why string) {
	place := fmt.Sprintf("%s:%d", p.name, line)
	fault := fmt.Errorf("%s: %s", place, why)
	p.sink.firstFault.CompareAndSwap(nil, &fault)
	p.sink.builder.Unread(place, why)
}
