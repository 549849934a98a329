package fetch

import (
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// display is the progress bars, started by the first download.
type display struct {
	once sync.Once
	bars *mpb.Progress
}

// Track shows the reading of a download, whose size may be unknown (-1), until done is called.
func (c *Client) Track(label string, size int64, content io.Reader) (tracked io.Reader, done func()) {
	c.display.once.Do(func() {
		if file, ok := c.Progress.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
			c.display.bars = mpb.New(mpb.WithOutput(file), mpb.WithWidth(24))
		}
	})
	if c.display.bars == nil {
		return content, func() {}
	}
	bar := c.display.bars.AddBar(size, mpb.BarRemoveOnComplete(),
		mpb.AppendDecorators(decor.CurrentKibiByte("% .1f", decor.WCSyncWidth), decor.Name("  "+shorten(label))))
	return counted{content, bar}, func() { bar.Abort(true) }
}

// shorten keeps the end of a label, where the version is, with control characters escaped.
func shorten(label string) string {
	const width = 40
	label = strconv.QuoteToASCII(label)
	label = label[1 : len(label)-1]
	if len(label) > width {
		return "…" + label[len(label)-width:]
	}
	return label
}

type counted struct {
	io.Reader
	bar *mpb.Bar
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bar.IncrBy(n)
	return n, err
}

// Close clears the progress display and ends idle connections. No download may be running.
func (c *Client) Close() {
	if c.display.bars != nil {
		c.display.bars.Wait()
	}
	for _, t := range c.transports.Range {
		t.(*transport).base.CloseIdleConnections()
	}
}
