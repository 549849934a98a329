package manual

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// pages returns the docs and the pages beside the README, by their path from the repository's root.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	top, _ := filepath.Glob(filepath.Join(testenv.Root(), "*.md"))
	all := map[string]string{}
	for _, path := range append(paths, top...) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(testenv.Root(), path)
		all[name] = string(data)
	}
	return all
}

func anchors(page string) (found []string) {
	punctuation := regexp.MustCompile(`[^a-z0-9 _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(page, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil || anchor != "" && !slices.Contains(anchors(all[target]), anchor) {
				t.Errorf("%s links to %s, which does not exist", name, link[1])
			}
		}
		if name != "README.md" && !strings.Contains(all["README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestCommandsInProseExistWithTheirFlags(t *testing.T) {
	for name, page := range pages(t) {
		for _, span := range regexp.MustCompile("`vestige ([^`|\n]*)").FindAllStringSubmatch(page, -1) {
			cmd, args, err := cli.NewRoot(io.Discard).Find(strings.Fields(span[1]))
			if err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.ParseFlags(args)
			}
			if err != nil {
				t.Errorf("%s: vestige %s: %v", name, span[1], err)
			}
		}
	}
}

func TestMakeTargetsInProseExist(t *testing.T) {
	for name, page := range pages(t) {
		for _, span := range regexp.MustCompile("`make ([^`|\n]*)").FindAllStringSubmatch(page, -1) {
			args := append([]string{"-n", "-C", testenv.Root()}, strings.Fields(span[1])...)
			if out, err := exec.CommandContext(t.Context(), "make", args...).CombinedOutput(); err != nil {
				t.Errorf("%s: make %s: %v\n%s", name, span[1], err, out)
			}
		}
	}
}
