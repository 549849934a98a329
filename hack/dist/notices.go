package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// notices joins the licences of the modules that a platform's binary links, which most of them ask for.
func notices(p platform) ([]byte, error) {
	listed, err := p.goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", mainPackage).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the linked modules: %w", err)
	}
	var out bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		if err := writeLicences(&out, module, dir); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

var licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice)([-_.].*)?$`)

func writeLicences(out *bytes.Buffer, module, dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	before := out.Len()
	for _, file := range files {
		if file.IsDir() || !licenceName.MatchString(file.Name()) || filepath.Ext(file.Name()) == ".go" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "==== %s: %s\n\n%s\n", module, file.Name(), text)
	}
	if out.Len() == before {
		return fmt.Errorf("module %s has no licence file, so it cannot be shipped", module)
	}
	return nil
}
