package controlplane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// process is a server that runs in dir, and logs to a file there.
type process struct {
	program string
	args    []string
	dir     string

	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) log() string { return filepath.Join(p.dir, filepath.Base(p.program)+".log") }

func (p *process) start() error {
	log, err := os.Create(p.log())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := exec.Command(p.program, p.args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, log, log, ownProcessGroup()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		// It ends by being killed, or else its log says why.
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// ended returns the last log line of a process that is no longer running.
func (p *process) ended() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.log())
		text := strings.TrimSpace(string(log))
		return fmt.Errorf("%s ended with %s: %.500s", filepath.Base(p.program), p.cmd.ProcessState, text[strings.LastIndex(text, "\n")+1:])
	default:
		return nil
	}
}

func (p *process) kill() {
	// It may have ended already.
	_ = p.cmd.Process.Kill()
	<-p.exited
}
