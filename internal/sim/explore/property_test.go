package explore_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
)

// part is one component of a generated chart: a workload, with an optional second one and a claim.
type part struct {
	name        string
	on, extra   bool
	disk        bool
	label, tier string
	// dropsDisk and dropsLevel leave those keys unread.
	dropsDisk, dropsLevel bool
	// broken makes the second workload fail to render.
	broken bool
}

func generate(random *rand.Rand, count int) []part {
	parts := make([]part, count)
	for i := range parts {
		parts[i] = part{
			name: fmt.Sprint("part", i), on: random.IntN(2) == 0, extra: random.IntN(2) == 0, disk: random.IntN(2) == 0,
			label: "extra", tier: "tiered",
		}
	}
	return parts
}

// chartOf returns the names and texts of a release's files. The second workload is there when its toggle is not at its default.
func chartOf(release string, parts []part) (namesAndTexts []string) {
	values := ""
	for _, p := range parts {
		values += fmt.Sprintf("%s: {enabled: %t, extra: %t, disk: %t, level: info, tier: \"\"}\n", p.name, p.on, p.extra, p.disk)
		flipped := func(key string, standard bool) string {
			return map[bool]string{true: "not "}[standard] + "$.Values." + p.name + "." + key
		}
		extra := deployment(p.name+"-extra", p.label)
		if p.broken {
			extra += "{{ .level.name }}"
		}
		level := "{{ .level }}"
		if p.dropsLevel {
			level = "info"
		}
		text := strings.Join([]string{
			deployment(p.name, "main"), strings.Replace(settings("level: "+level), "settings", p.name, 1),
			when(flipped("extra", p.extra), extra), when(".tier", deployment(p.name+"-tier", p.tier)),
		}, "\n---\n")
		if !p.dropsDisk {
			text += "\n---\n" + when(flipped("disk", p.disk), strings.Replace(claim, "name: data", "name: "+p.name, 1))
		}
		text = strings.ReplaceAll(text, "web:1.0", "web:"+map[string]string{"old": "1.0", "new": "1.1"}[release])
		namesAndTexts = append(namesAndTexts, release+"/templates/"+p.name+".yaml", "{{- with .Values."+p.name+" }}\n"+when(".enabled", text)+"\n{{- end }}")
	}
	return append(namesAndTexts, release+"/values.yaml", values, release+"/templates/settings.yaml", settings(""))
}

func TestAPlantedBreakIsFoundWithExactlyItsValues(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 17))
			count := 1 + random.IntN(4)
			before := generate(random, count)
			if got := brief(run(t, files(append(chartOf("old", before), chartOf("new", before)...)...), all())); got != nil {
				t.Errorf("a new image alone gives %q", got)
			}
			after := append([]part{}, before...)
			p, values := &after[random.IntN(count)], map[string]any{}
			want := finding.UpgradeBlocked
			switch seed % 5 {
			case 0:
				p.label, values["extra"] = "other", !p.extra
			case 1:
				p.broken, values["extra"] = true, !p.extra
			case 2:
				p.tier, values["tier"] = "other", explore.Marker
			case 3:
				p.dropsDisk, values["disk"], want = true, !p.disk, finding.DataLoss
			case 4:
				p.dropsLevel, values["level"], want = true, explore.Marker, finding.ValueIgnored
			}
			if !p.on {
				values["enabled"] = true
			}
			result, hits := run(t, files(append(chartOf("old", before), chartOf("new", after)...)...), all()), 0
			for _, f := range result.Found {
				if !object.Equal(f.Values, map[string]any{p.name: values}) || f.Suppressed != nil {
					t.Errorf("%s needs %s, and the break %v", f.Type, f.Flags(), values)
				}
				if f.Type == want {
					hits++
				}
			}
			if hits != 1 {
				t.Errorf("got %q, want one %s", brief(result), want)
			}
		})
	}
}

// BenchmarkFiftyToggles explores a chart of 17 components with three toggles and two keys each, in which every image changes.
func BenchmarkFiftyToggles(b *testing.B) {
	parts := generate(rand.New(rand.NewPCG(1, 17)), 17)
	archive := files(append(chartOf("old", parts), chartOf("new", parts)...)...)
	for b.Loop() {
		if result := run(b, archive, all()); !strings.Contains(result.Summary, "51 toggles") || result.Notices != nil || result.Found != nil {
			b.Fatalf("%+v", result)
		}
	}
}
