package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/cli/config"
)

const defaultConfig = "vestige.yaml"

// configFlag is --config, and the file that it names.
type configFlag struct {
	path string
	file *config.File
}

func (c *configFlag) add(flags *pflag.FlagSet) {
	flags.StringVar(&c.path, "config", "", "the configuration `FILE` (default "+defaultConfig+", if the working directory has one)")
}

// load reads the file, once. Its keys are always replay's, whichever command runs.
func (c *configFlag) load() error {
	if c.file != nil {
		return nil
	}
	path := cmp.Or(c.path, defaultConfig)
	data, err := readFile(path, config.MaxSize)
	if err != nil && (c.path != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	flags := newReplayCommand().Flags()
	if c.file, err = config.Parse(path, data, flags); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	for i, source := range c.file.Sources {
		c.file.Sources[i] = rebaseIfLocal(dir, source)
	}
	for _, s := range c.file.Settings {
		// Running vestige in someone else's checkout must not run their programs.
		if s.Flag == "verify-bin-dir" && c.path == "" {
			return fmt.Errorf("%s: %s names programs to run; if you trust the file, name it with --config", s.Source, config.Key(s.Flag))
		}
		for i, value := range s.Values {
			s.Values[i] = rebaseSetting(dir, flags.Lookup(s.Flag), value)
		}
	}
	return nil
}

// apply fills in the flags and sources that the command line leaves out.
func (c *configFlag) apply(flags *pflag.FlagSet, args []string) ([]string, error) {
	if err := c.load(); err != nil {
		return nil, err
	}
	if len(args) == 0 {
		args = c.file.Sources
	}
	return args, c.file.Apply(flags)
}

// rebaseSetting makes a path relative to the file. A flag's help says whether it takes one.
func rebaseSetting(dir string, flag *pflag.Flag, value string) string {
	switch placeholder, _ := pflag.UnquoteUsage(flag); strings.ToUpper(placeholder) {
	case "FILE", "DIR", "DUMP":
		// These lie in the repository that --git names.
		if flag.Name != "path" && flag.Name != "operands" {
			return rebase(dir, value)
		}
	case "[VERSION=]FILE":
		if _, err := os.Stat(rebase(dir, value)); err != nil {
			if version, file := cutVersion(value); version != "" {
				return version + "=" + rebase(dir, file)
			}
		}
		return rebase(dir, value)
	case "REPO":
		return rebaseIfLocal(dir, value)
	case "KEY=PATH":
		if key, path, ok := strings.Cut(value, "="); ok {
			return key + "=" + rebase(dir, path)
		}
	}
	return value
}

func rebase(dir, path string) string {
	if path == "" || path == "-" || filepath.IsAbs(path) || strings.Contains(path, "://") || dir == "." {
		return path
	}
	return filepath.Join(dir, path)
}

// rebaseIfLocal leaves alone what may be an image or a remote repository.
func rebaseIfLocal(dir, source string) string {
	if _, err := os.Stat(rebase(dir, source)); err != nil && !strings.HasPrefix(source, ".") {
		return source
	}
	return rebase(dir, source)
}
