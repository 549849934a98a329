package source_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/vestige-k8s/vestige/internal/source"
)

func newKey(t *testing.T) (signer ssh.Signer, file string) {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err = ssh.NewSignerFromKey(key)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	check(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveSSH answers every session of one user with git's own upload-pack on the repository.
func serveSSH(t *testing.T, r repository, host ssh.Signer, allowed ssh.PublicKey) (address string) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), allowed.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go uploadPack(connection, config, r.dir)
		}
	}()
	return listener.Addr().String()
}

func uploadPack(connection net.Conn, config *ssh.ServerConfig, dir string) {
	defer connection.Close()
	_, sessions, global, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for session := range sessions {
		channel, requests, err := session.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		git := exec.Command("git", "upload-pack", dir)
		git.Stdout = channel
		stdin, _ := git.StdinPipe()
		go func() {
			_, _ = io.Copy(stdin, channel)
			stdin.Close()
		}()
		_ = git.Run() // The client sees any failure.
		channel.Close()
	}
}

func TestGitOverSSH(t *testing.T) {
	host, _ := newKey(t)
	own, ownFile := newKey(t)
	other, otherFile := newKey(t)
	address := serveSSH(t, twoTags(t), host, own.PublicKey())
	t.Setenv("SSH_AUTH_SOCK", "")
	for name, test := range map[string]struct {
		key   string
		known ssh.Signer
		want  outcome
	}{
		"the user's key":     {ownFile, host, releases("v1.0.0 v2.0.0")},
		"another key":        {otherFile, host, failure("unable to authenticate")},
		"a changed host key": {ownFile, other, failure("key mismatch")},
	} {
		t.Run(name, func(t *testing.T) {
			home := files{".ssh/id_ed25519": test.key, ".ssh/known_hosts": knownhosts.Line([]string{address}, test.known.PublicKey()) + "\n"}.write(t)
			t.Setenv("HOME", home)
			from().with(source.Options{Git: "ssh://git@" + address + "/app", Paths: []string{"deploy"}}).expect(t, test.want)
		})
	}
}
