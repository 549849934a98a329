package gitrepo

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
)

// storedLogin asks git's credential helpers, without prompting. It is nil if they have none, or git is not installed.
func storedLogin(ctx context.Context, url string) transport.AuthMethod {
	fill := exec.CommandContext(ctx, "git", "credential", "fill")
	fill.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0")
	fill.Stdin = strings.NewReader("url=" + url + "\n\n")
	answer, err := fill.Output()
	if err != nil {
		return nil
	}
	login := &githttp.BasicAuth{}
	for line := range strings.Lines(string(answer)) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			login.Username = value
		case "password":
			login.Password = value
		}
	}
	return login
}

// sshKeys offers the agent's keys, then the usual key files that need no passphrase.
func sshKeys(user string) transport.AuthMethod {
	return &gitssh.PublicKeysCallback{User: cmp.Or(user, gitssh.DefaultUsername), Callback: func() ([]ssh.Signer, error) {
		var keys []ssh.Signer
		if agent, err := gitssh.NewSSHAgentAuth(user); err == nil {
			keys, _ = agent.Callback()
		}
		home, _ := os.UserHomeDir()
		for _, name := range [...]string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			if file, err := gitssh.NewPublicKeysFromFile(user, filepath.Join(home, ".ssh", name), ""); err == nil {
				keys = append(keys, file.Signer)
			}
		}
		return keys, nil
	}}
}
