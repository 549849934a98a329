// Command dist builds the release archives, which are Helm plugins too, their checksums and the krew manifest, into dist/.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

const (
	outDir      = "dist"
	mainPackage = "./cmd/vestige"
)

// platform is one archive.
type platform struct {
	os, arch     string
	file, sha256 string
}

func (p platform) executable(name string) string {
	if p.os == "windows" {
		return name + ".exe"
	}
	return name
}

func (p platform) goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch), os.Stderr
	return cmd
}

func main() {
	version := flag.String("version", "", "the release's version")
	ldflags := flag.String("ldflags", "", "the linker's flags")
	platforms := flag.String("platforms", "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64", "OS/ARCH pairs, separated by spaces")
	url := flag.String("url", "", "the address under which the archives will be published (default this project's GitHub release)")
	flag.Parse()
	if err := run(semantic(*version), *ldflags, strings.Fields(*platforms), *url); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// semantic makes a tag or a commit's name fit for krew, which wants a version with a v.
func semantic(version string) string {
	if v, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
		return "v" + v.String()
	}
	return strings.TrimSuffix("v0.0.0-g"+version, "-g")
}

func run(version, ldflags string, targets []string, url string) error {
	common, err := commonFiles()
	if err == nil {
		err = errors.Join(os.RemoveAll(outDir), os.Mkdir(outDir, 0o755))
	}
	if err != nil {
		return err
	}
	var built []platform
	var checksums bytes.Buffer
	for _, target := range targets {
		p, err := build(target, version, ldflags, common)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		built = append(built, p)
		fmt.Fprintf(&checksums, "%s  %s\n", p.sha256, p.file)
		fmt.Println(filepath.Join(outDir, p.file))
	}
	if url == "" {
		url = "https://github.com/vestige-k8s/vestige/releases/download/" + version
	}
	manifest, err := krewManifest(version, url, built)
	if err != nil {
		return err
	}
	return errors.Join(
		atomicfile.Write(filepath.Join(outDir, "checksums.txt"), checksums.Bytes(), 0o644),
		atomicfile.Write(filepath.Join(outDir, "vestige.yaml"), manifest, 0o644))
}

func commonFiles() ([]entry, error) {
	var files []entry
	for _, name := range []string{"LICENSE", "README.md"} {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, entry{name: name, data: data, mode: 0o644})
	}
	var bash, zsh, fish, powershell bytes.Buffer
	root := cli.NewRoot(io.Discard)
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh),
		root.GenFishCompletion(&fish, true), root.GenPowerShellCompletionWithDesc(&powershell))
	return append(files,
		entry{name: "completions/vestige.bash", data: bash.Bytes(), mode: 0o644},
		entry{name: "completions/_vestige", data: zsh.Bytes(), mode: 0o644},
		entry{name: "completions/vestige.fish", data: fish.Bytes(), mode: 0o644},
		entry{name: "completions/vestige.ps1", data: powershell.Bytes(), mode: 0o644},
	), err
}

func build(target, version, ldflags string, common []entry) (platform, error) {
	var p platform
	p.os, p.arch, _ = strings.Cut(target, "/")
	path := filepath.Join(outDir, "binary")
	if err := p.goCommand("build", "-trimpath", "-ldflags", ldflags, "-o", path, mainPackage).Run(); err != nil {
		return p, err
	}
	binary, err := os.ReadFile(path)
	if err = errors.Join(err, os.Remove(path)); err != nil {
		return p, err
	}
	licences, err := notices(p)
	if err != nil {
		return p, err
	}
	files := append([]entry{
		{name: p.executable("vestige"), data: binary, mode: 0o755},
		// A copy, as Helm refuses to install an archive that has a link.
		{name: p.executable("kubectl-vestige"), data: binary, mode: 0o755},
		{name: "plugin.yaml", data: helmPlugin(version, p), mode: 0o644},
		{name: "THIRD_PARTY_LICENSES", data: licences, mode: 0o644},
	}, common...)
	pack, extension := zipArchive, ".zip"
	if p.os != "windows" {
		pack, extension = tarArchive, ".tar.gz"
		files = append(files, entry{name: "kubectl_complete-vestige", data: []byte("#!/bin/sh\nexec kubectl vestige __complete \"$@\"\n"), mode: 0o755})
	}
	archive, err := pack(files)
	if err != nil {
		return p, err
	}
	p.file, p.sha256 = fmt.Sprintf("vestige_%s_%s_%s%s", version, p.os, p.arch, extension), fmt.Sprintf("%x", sha256.Sum256(archive))
	return p, atomicfile.Write(filepath.Join(outDir, p.file), archive, 0o644)
}
