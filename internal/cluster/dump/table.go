package dump

import (
	"regexp"
	"slices"
	"strings"
)

// table is the layout of a table that kubectl printed.
type table struct {
	// kind is that of its rows; "" if no rule reads them.
	kind string
	// columns are in upper case, without spaces. starts says where each begins.
	columns []string
	starts  []int
	// hasHeader is unset if the layout is taken from a row, as after grep.
	hasHeader bool
}

// row holds a row's cells by column.
type row map[string]string

var (
	heading = regexp.MustCompile(`(?i:(?:last|first) seen|nominated node|readiness gates)|\S+`)
	// cell keeps "7 (2m ago)" and "12m (x9 over 14m)" together.
	cell       = regexp.MustCompile(`\S+(?: \((?:x\d+ over \S+|\S+ ago)\))?`)
	spacedCell = regexp.MustCompile(`\S+(?: \S+)*`)
	headerLine = regexp.MustCompile(`^[A-Za-z][-A-Za-z_.()/ \t]*$`)
	readyCell  = regexp.MustCompile(`^\d+/\d+$`)
	statusCell = regexp.MustCompile(`^[A-Z][\w:/]*$`)

	eventRow = regexp.MustCompile(`^([-a-z0-9]+\s+)?(\d\w*|<unknown>)( \(x\d+ over \S+\))?\s+(Normal|Warning)\s+\w+\s+[\w.]+/\S+\s+\S`)
	podRow   = regexp.MustCompile(`^([-a-z0-9]+\s+)?[-a-z0-9./]+\s+\d+/\d+\s+[A-Z][\w:/]*\s+\d+( \(\S+ ago\))?\s+\d\w*(\s|$)`)
)

// columnNames holds the columns that are read, under each name that kubectl or a user's custom columns give them.
var columnNames = map[string]string{
	"NAMESPACE": "NAMESPACE", "NS": "NAMESPACE", "NAME": "NAME", "POD": "NAME", "KIND": "KIND", "OBJECT": "OBJECT",
	"TYPE": "TYPE", "REASON": "REASON", "MESSAGE": "MESSAGE", "MSG": "MESSAGE", "NOTE": "MESSAGE", "COUNT": "COUNT",
	"FIRSTSEEN": "FIRST", "FIRSTTIMESTAMP": "FIRST", "FIRST": "FIRST", "FROM": "SOURCE", "SOURCE": "SOURCE",
	"LASTSEEN": "LAST", "LASTTIMESTAMP": "LAST", "LAST": "LAST", "TIME": "LAST", "TIMESTAMP": "LAST", "AGE": "LAST",
	"READY": "READY", "STATUS": "STATUS", "PHASE": "STATUS", "RESTARTS": "RESTARTS", "AVAILABLE": "AVAILABLE", "DEGRADED": "DEGRADED",
}

// tableOf returns the table that a line is the header of, or looks like a row of; nil if neither.
func tableOf(line string) *table {
	headless := func(kind string, match []string, columns ...string) *table {
		if match[1] != "" {
			columns = slices.Insert(columns, 0, "NAMESPACE")
		}
		return &table{kind: kind, columns: columns}
	}
	if match := eventRow.FindStringSubmatch(line); match != nil {
		return headless("Event", match, "LAST", "TYPE", "REASON", "OBJECT", "MESSAGE")
	}
	if match := podRow.FindStringSubmatch(line); match != nil {
		return headless("Pod", match, "NAME", "READY", "STATUS", "RESTARTS", "LAST")
	}
	if !headerLine.MatchString(line) {
		return nil
	}
	t, known := &table{hasHeader: true}, 0
	for _, span := range heading.FindAllStringIndex(line, -1) {
		column := columnNames[strings.ToUpper(strings.NewReplacer(" ", "", "_", "", "-", "").Replace(line[span[0]:span[1]]))]
		if column != "" {
			known++
		}
		t.columns, t.starts = append(t.columns, column), append(t.starts, span[0])
	}
	has := func(column string) bool { return slices.Contains(t.columns, column) }
	switch upper := line == strings.ToUpper(line); {
	case len(t.columns) < 2, !upper && 3*known < 2*len(t.columns):
		return nil
	case has("NAME") && has("AVAILABLE") && has("DEGRADED"):
		t.kind = "ClusterOperator"
	case has("MESSAGE") && !has("STATUS"):
		t.kind = "Event"
	// Nodes, namespaces and claims have a STATUS too.
	case has("NAME") && has("STATUS") && (has("RESTARTS") || has("REASON") && !strings.Contains(line, "CLAIM") || !slices.Contains(t.columns, "") && !has("LAST") && !has("READY")):
		t.kind = "Pod"
	case !upper || !has("NAME"):
		return nil
	}
	return t
}

// cells cuts a row where the header's columns begin, since a cell may be empty or hold spaces.
// If the row has lost its alignment, as on a web page, it goes by the gaps.
func (t *table) cells(line string) row {
	text := []rune(line)
	aligned := t.hasHeader && !slices.ContainsFunc(t.starts[1:], func(start int) bool {
		return start < len(text) && string(text[start-2:start]) != "  "
	}) && len(text) > t.starts[1]
	cells := row{}
	if aligned {
		for i, start := range t.starts {
			end := len(text)
			if i+1 < len(t.starts) {
				end = min(end, t.starts[i+1])
			}
			cells[t.columns[i]] = strings.TrimSpace(string(text[min(start, end):end]))
		}
		return cells.withoutBlanks()
	}
	spans := spacedCell.FindAllStringIndex(line, len(t.columns))
	if len(spans) < len(t.columns) {
		spans = cell.FindAllStringIndex(line, len(t.columns))
	}
	for i, span := range spans {
		if i == len(t.columns)-1 {
			span[1] = len(line)
		}
		cells[t.columns[i]] = line[span[0]:span[1]]
	}
	return cells.withoutBlanks()
}

func (r row) withoutBlanks() row {
	for column, text := range r {
		if text == "<none>" || text == "<nil>" || text == "<unknown>" {
			r[column] = ""
		}
	}
	return r
}

// fits tells a row from other text.
func (t *table) fits(r row) bool {
	lacks := func(column string) bool { return !slices.Contains(t.columns, column) }
	switch t.kind {
	case "Event":
		_, _, isAge := parseAge(r["LAST"])
		return r["MESSAGE"] != "" && (r["TYPE"] == "Normal" || r["TYPE"] == "Warning" ||
			lacks("TYPE") && (lacks("REASON") || statusCell.MatchString(r["REASON"])) && (r["LAST"] == "" || isAge || isTime(r["LAST"])))
	case "Pod":
		return isName(strings.TrimPrefix(r["NAME"], "pod/")) && statusCell.MatchString(r["STATUS"]) && (!t.hasDefaultReady() || readyCell.MatchString(r["READY"]))
	case "ClusterOperator":
		return isName(r["NAME"][strings.LastIndex(r["NAME"], "/")+1:]) && slices.Contains([]string{"True", "False", "Unknown", ""}, r["AVAILABLE"])
	}
	return false
}

func (t *table) hasDefaultReady() bool {
	i := slices.Index(t.columns, "READY")
	return i >= 0 && slices.Equal(t.columns[i:min(i+3, len(t.columns))], []string{"READY", "STATUS", "RESTARTS"})
}
