package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// readFile reads a file or a pipe of at most limit bytes.
func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, tree.Fault(path, err)
	}
	defer file.Close()
	return readLimited(path, file, limit)
}

func readLimited(name string, r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, tree.Fault(name, err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, limit>>20)
	}
	return data, nil
}
