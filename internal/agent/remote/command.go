package remote

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/ebb/ebb/internal/agent/supervise"
)

// A command has two ends. Shell is the caller's, and Help is on the node that runs it.
// Frames go between them. The caller always hangs up first, so that none is lost.

// ShellName is the agent's program when it stands in for ssh.
const ShellName = "ebb-rsh"

// stream says what a frame carries.
type stream int

const (
	input stream = iota + 1
	endOfInput
	output
	errorOutput
	exit
)

type frame struct {
	Stream stream
	Data   []byte
	Code   int
}

// framer turns writes into frames. An Encoder is safe for concurrent use.
type framer struct {
	frames *gob.Encoder
	stream stream
}

func (f framer) Write(p []byte) (int, error) {
	return len(p), f.frames.Encode(frame{Stream: f.stream, Data: p})
}

// Shell takes the arguments of ssh: options, a host, and the words of a command. The
// options that MPI libraries pass have no value, and no meaning here.
func (f Folder) Shell(args, env []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		args = args[1:]
	}
	if len(args) < 2 {
		return 0, errors.New(ShellName + " needs a host and a command")
	}
	helper, err := f.ask(request{Kind: runCommand, Host: args[0], Line: strings.Join(args[1:], " "), Env: env})
	if err != nil {
		return 0, err
	}
	defer helper.Close()
	go func() {
		frames := gob.NewEncoder(helper)
		// A connection that breaks shows below.
		_, _ = io.Copy(framer{frames, input}, stdin)
		_ = frames.Encode(frame{Stream: endOfInput})
	}()
	for frames := gob.NewDecoder(helper.reader); ; {
		var next frame
		err := frames.Decode(&next)
		switch {
		case err != nil:
			return 0, fmt.Errorf("the connection to %s broke (%w)", args[0], err)
		case next.Stream == exit:
			return next.Code, nil
		case next.Stream == output:
			_, err = stdout.Write(next.Data)
		default:
			_, err = stderr.Write(next.Data)
		}
		if err != nil {
			return 0, err
		}
	}
}

// Help runs one command for a caller. Its arguments come from the Exchange.
func (f Folder) Help(args []string) error {
	if len(args) != 2 {
		return errors.New(supervise.RemoteName + " is started by the agent")
	}
	line, id := args[0], args[1]
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	caller, err := f.Attach(id)
	if err != nil {
		return err
	}
	frames := gob.NewEncoder(caller)
	cmd := exec.Command(supervise.Shell(), "-c", line)
	cmd.Stdout, cmd.Stderr = framer{frames, output}, framer{frames, errorOutput}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	callerGone := make(chan struct{})
	go func() {
		feed(stdin, caller)
		close(callerGone)
	}()
	go f.endWhenAsked(terminated, callerGone)
	_ = cmd.Wait() // the code says it all
	// A launcher whose ranks have all ended may hang up without waiting for this.
	_ = frames.Encode(frame{Stream: exit, Code: supervise.ExitCode(cmd.ProcessState)})
	<-callerGone
	return nil
}

// feed passes the caller's input on, until the caller hangs up.
func feed(stdin io.WriteCloser, caller io.Reader) {
	defer stdin.Close()
	for frames := gob.NewDecoder(caller); ; {
		var next frame
		if frames.Decode(&next) != nil {
			return
		}
		if next.Stream == endOfInput {
			stdin.Close()
		}
		_, _ = stdin.Write(next.Data) // a command need not read it
	}
}

// endWhenAsked ends the command when its caller is gone, or when the job is stopped on
// this node. The daemon of a launch has to outlive its ranks, so there only they are stopped.
func (f Folder) endWhenAsked(terminated <-chan os.Signal, callerGone <-chan struct{}) {
	select {
	case <-terminated:
		if launch := os.Getenv(LaunchVariable); launch != "" && f.StopRanks(ThisNode, launch) == nil {
			<-callerGone
		}
	case <-callerGone:
	}
	supervise.TerminateDescendants()
}
