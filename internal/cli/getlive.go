package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/outputs"
	"github.com/ebb/ebb/job"
)

// liveFiles takes files from a node's working directory, in the form that node.Request describes.
type liveFiles struct {
	*app
	// download is nil until there is something to write, and for a list.
	*download
	jobID, dir string
	from       *bufio.Reader
	got        gotten
	links      []job.Output
}

// getLive writes the files into dir or, if that is empty, only lists them.
func (a *app) getLive(ctx context.Context, c *client.Client, j job.Job, request node.Request, dir string) (gotten, error) {
	call, err := a.openCall(ctx, c, j, request)
	if err != nil {
		return gotten{}, err
	}
	defer call.close()
	defer context.AfterFunc(ctx, func() { call.end(nil) })()
	defer a.screen.live("")
	l := &liveFiles{app: a, jobID: j.ID, dir: dir, from: bufio.NewReader(call)}
	err = l.takeAll()
	if call.result != nil && call.result.Problem != "" {
		err = errors.New(call.result.Problem)
	}
	if ctx.Err() != nil {
		err = exit(interrupted)
	}
	if l.download == nil {
		return l.got, err
	}
	defer l.root.Close()
	err = cmp.Or(err, l.write(ctx, nil, l.links))
	if err == nil {
		a.say("wrote %s from node %d of job %s to %s (%s)", counted(len(l.got.Outputs), "file"), request.Node, j.ID, dir, size(l.progress.done))
	}
	return l.got, err
}

func (l *liveFiles) takeAll() error {
	for {
		var header node.FileHeader
		err := l.readLine(&header)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f := outputs.View(header.Entry)
		if header.IsFile() {
			f.Bytes = header.Bytes
			l.got.Outputs = append(l.got.Outputs, f)
		} else {
			l.got.Others = append(l.got.Others, f)
		}
		if l.dir != "" {
			err = l.take(header, f)
		} else if header.Problem != "" {
			l.say("warning: %s: %s", f.Path, header.Problem)
		}
		if err != nil {
			return err
		}
	}
}

func (l *liveFiles) readLine(into any) error {
	line, err := l.from.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, into)
}

// take fails only if nothing more can be taken.
func (l *liveFiles) take(header node.FileHeader, f job.Output) error {
	if l.download == nil {
		root, err := makeRoot(l.dir)
		if err != nil {
			return err
		}
		l.download = l.newDownload(l.jobID, root)
	}
	switch {
	case header.Problem != "":
		l.note(f, errors.New("on the node: "+header.Problem))
	case f.Folder:
		l.note(f, l.makeFolder(f))
	case f.Link != "":
		l.links = append(l.links, f)
	default:
		return l.takeFile(f)
	}
	return nil
}

// takeFile reads all of a file's bytes even if it cannot write them, since the next file follows.
func (l *liveFiles) takeFile(f job.Output) error {
	l.progress.total += f.Bytes
	name, content := exactName(f.Path, f.PathBase64), io.TeeReader(io.LimitReader(l.from, f.Bytes), l.progress)
	scratch, failure := l.makeRoom(name)
	var out *os.File
	if failure == nil {
		out, failure = l.root.Create(scratch)
	}
	if failure == nil {
		_, failure = io.Copy(out, content)
		failure = errors.Join(failure, out.Close())
	}
	var trailer node.FileTrailer
	_, broken := io.Copy(io.Discard, content)
	broken = cmp.Or(broken, l.readLine(&trailer))
	if trailer.Problem != "" {
		failure = errors.New(trailer.Problem)
	}
	if out != nil {
		failure = l.finish(scratch, name, cmp.Or(broken, failure, l.setMode(scratch, f, 0)))
	}
	if broken != nil {
		return fmt.Errorf("%s did not arrive whole: %v", f.Path, broken) //nolint:errorlint // It must not pass for the end of the files.
	}
	l.note(f, failure)
	if failure == nil && trailer.Changed {
		l.say("warning: the job wrote to %s while it was read", f.Path)
	}
	return nil
}
