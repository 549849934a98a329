package chart

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
)

// recordSize is the size of a record, and of the rendered text in it.
type recordSize struct{ rendered, encoded int }

// oversize returns a Rendering's Oversize. Helm keeps the chart without its subcharts, the user's values and the
// rendered text as JSON, compresses that, and stores it in a Secret as base64 (pkg/storage/driver/util.go in Helm 4).
func (out *output) oversize() func() *history.Oversize {
	j, c, rendered := out.job, out.job.chart, 0
	for _, file := range out.files {
		rendered += file.size
	}
	return sync.OnceValue(func() *history.Oversize {
		files, stored := slices.Concat(c.root.Templates, c.root.Files), rendered+len(c.root.Schema)
		for _, f := range files {
			stored += len(f.Data)
		}
		// Compression undoes the base64 of files in JSON, so only the last encoding adds bytes. The margin is for values.
		if len(files) == 0 || stored < corev1.MaxSecretSize/2 {
			return nil
		}
		// Other values change little of a record, and can add no more than their own text and what they render.
		given := len(finding.Text(map[string]any(j.env.Values)))
		if known := c.measured.Load(); known != nil && known.encoded+2*(max(rendered-known.rendered, 0)+given) < corev1.MaxSecretSize*98/100 {
			return nil
		}
		record, err := j.record()
		if err != nil {
			return nil
		}
		// Helm's compression is slow, and never much worse than the fastest.
		size := encodedSize(record, gzip.BestSpeed)
		if size >= corev1.MaxSecretSize*9/10 {
			size = encodedSize(record, gzip.BestCompression)
		}
		c.measured.CompareAndSwap(nil, &recordSize{rendered, size})
		if size <= corev1.MaxSecretSize {
			return nil
		}
		return &history.Oversize{Bytes: size, LargestFile: c.paths[largestCompressed(files)]}
	})
}

// record renders again, for an empty cluster, so that no Rendering has to keep its text.
func (j *job) record() ([]byte, error) {
	texts, err := (&run{job: j, cluster: &recorder{}, revision: j.revision(), effects: newEffects()}).texts()
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		for _, doc := range split(texts[name]) {
			text.WriteString("---\n# Source: " + name + "\n" + doc.text)
		}
	}
	return json.Marshal(release.Release{Name: j.env.Name, Namespace: j.env.Namespace, Chart: j.chart.root, Config: j.env.Values, Manifest: text.String()})
}

func largestCompressed(files []*common.File) *common.File {
	sizes := map[*common.File]int{}
	for _, f := range files {
		sizes[f] = encodedSize(f.Data, gzip.BestSpeed)
	}
	return slices.MaxFunc(files, func(a, b *common.File) int { return cmp.Compare(sizes[a], sizes[b]) })
}

type byteCount int

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func encodedSize(data []byte, level int) int {
	var size byteCount
	// The level is valid, and counting cannot fail.
	w, _ := gzip.NewWriterLevel(&size, level)
	_, _ = w.Write(data)
	_ = w.Close()
	return base64.StdEncoding.EncodedLen(int(size))
}
